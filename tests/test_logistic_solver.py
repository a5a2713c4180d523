"""Logistic's solver reports non-convergence, and can be interrupted."""

import signal
import threading
import warnings

import numpy as np
import pytest
from helpers import make_data
from sklearn.exceptions import ConvergenceWarning

from fastda import Logistic, evaluate
from fastda._kernels import threads


def make_collinear_data(noise=0.01, gene_count=6):
    """Genes that correlate at about 1 - noise ** 2, on which coordinate descent is slow."""
    rng, y = np.random.default_rng(0), np.arange(30) % 2
    shared = rng.normal(size=(30, 1))
    return shared + noise * (rng.normal(size=(30, gene_count)) + 2 * y[:, None]), y


def test_fit_warns_if_the_coefficients_do_not_converge(rng):
    """Adding one value to every class's coefficient changes only the tiny penalty."""
    X, y = rng.lognormal(sigma=2, size=(80, 20)), np.arange(80) % 3
    with pytest.warns(ConvergenceWarning, match="its coefficients"):
        Logistic(1e-4).fit(X, y)


def test_fit_warns_if_the_inner_folds_do_not_converge():
    with pytest.warns(ConvergenceWarning, match="choice of penalty"):
        Logistic(l1_ratio=1).fit(*make_collinear_data())


def test_evaluate_warns_if_a_fold_does_not_converge():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        evaluate(Logistic(l1_ratio=1), *make_collinear_data(), cv=5, groups=np.arange(30))


@pytest.mark.parametrize("penalty", ["auto", 0.1, 1e-4])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_well_conditioned_data_give_no_warning(penalty, l1_ratio):
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        Logistic(penalty, l1_ratio).fit(*make_data())


def test_a_signal_handler_stops_the_solver_on_every_thread(monkeypatch):
    """Uninterrupted, these fits take minutes."""
    poll, barrier = threads.raise_if_cancelled, threading.Barrier(2, timeout=60)
    polling_threads = set()

    def interrupt_once_both_threads_poll():
        if threading.current_thread() not in polling_threads:
            polling_threads.add(threading.current_thread())
            barrier.wait()
            if threading.current_thread() is threading.main_thread():
                signal.raise_signal(signal.SIGINT)
        poll()

    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    monkeypatch.setattr(threads, "raise_if_cancelled", interrupt_once_both_threads_poll)
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threads.thread_map(
                lambda _: Logistic(1e-8, l1_ratio=0).fit(*make_collinear_data(1e-3, 20)), range(2)
            )
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    threads.thread_map(lambda _: barrier.wait(), range(2))  # the worker is idle again
