"""Threads, forks, workers and clusters."""

import contextlib
import io
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import joblib
import numpy as np
import pytest
from helpers import make_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fastda import DLDA, DQDA, KNN, LDA, QDA, RDA, SelectGenes, Tuned, evaluate
from fastda._core import moments
from fastda._engine import tree
from fastda._kernels import threads
from fastda.covariance import covariance
from fastda.distance import cdist

MODEL = Tuned(make_pipeline(SelectGenes(), DLDA()), {"selectgenes__k": [3, 9]}, cv=3)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    (X, y), (tall, labels) = make_data(n=300, p=9000), make_data(n=40_000, p=70)

    def results(count):
        for module in (threads, moments, tree):  # each holds the function under its own name
            monkeypatch.setattr(module, "thread_count", lambda: count)
        result = evaluate(MODEL, X[:40], y[:40], cv=4, permutations=40)
        return [
            *(DQDA().fit(X, y).predict_log_proba(X), cdist(X, X[:99]), cdist(X[:1], X)),
            *(covariance(tall, labels), result.null_errors, result.predictions["p_0"]),
        ]

    for one, many in zip(results(1), results(5), strict=True):
        assert_array_equal(one, many)


def test_the_pool_passes_on_errors_and_stays_usable():
    with pytest.raises(ZeroDivisionError):
        threads.thread_map(lambda x: 1 / x, [3, 2, 1, 0] * 9)
    nested = threads.thread_map(lambda n: sum(threads.thread_map(abs, range(n))), range(50))
    assert nested == [n * (n - 1) // 2 for n in range(50)]


def test_omp_num_threads_and_a_cpu_quota_limit_the_threads(monkeypatch, tmp_path):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.thread_count() == 1
    for text, cores in (("150000 100000", 2), ("max 100000", np.inf)):
        (tmp_path / "cpu.max").write_text(text)
        assert threads._cpu_quota.__wrapped__(tmp_path) == cores


def test_threadpoolctl_limits_the_pool():
    def thread_of(_):
        time.sleep(0.001)
        return threading.get_ident()

    before = threads.thread_count()
    with threadpool_limits(1):
        assert set(threads.thread_map(thread_of, range(30))) == {threading.get_ident()}
    assert threads.thread_count() == before


def assert_pool_uses_all_threads(thread_count):
    barrier = threading.Barrier(thread_count, timeout=30)
    assert not threads._pool(os.getpid()).in_use
    threads.thread_map(lambda _: barrier.wait(), range(thread_count))


@pytest.mark.parametrize("is_started", [True, False], ids=["running pool", "new pool"])
def test_the_pool_is_free_wherever_an_interrupt_lands(monkeypatch, is_started):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)

    def interrupt_at(step):
        steps = itertools.count()

        def profile(frame, event, _):
            is_checked = frame.f_code.co_filename in (threads.__file__, threading.__file__)
            if is_checked and next(steps) == step:
                raise KeyboardInterrupt

        return profile

    assert_pool_uses_all_threads(2)
    for step in itertools.count():
        if not is_started:
            monkeypatch.setattr(threads, "_pool", cache(lambda _: threads._Pool()))
        sys.setprofile(interrupt_at(step))
        try:
            threads.thread_map(abs, (item for item in range(2)))
            break
        except KeyboardInterrupt:
            assert_pool_uses_all_threads(2)
        finally:
            sys.setprofile(None)
    assert step > 10
    with ThreadPoolExecutor(1) as executor:  # the locks of `threading` are free too
        assert executor.submit(abs, -1).result(30) == 1


@posix
@pytest.mark.parametrize("exception", ["KeyboardInterrupt", "TimeoutError"])
def test_the_pool_survives_timer_signals(exception):
    done = python(f"""
import os, random, signal, threading
from fastda._kernels import threads
def raise_exception(*_):
    raise {exception}
signal.signal(signal.SIGALRM, raise_exception)
threads.thread_count = lambda: 3
random.seed(0)
def map_until_signal():
    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 3e-4))
    while True:
        assert threads.thread_map(abs, (-item for item in range(9))) == list(range(9))
for _ in range(1000):
    try:
        map_until_signal()
    except {exception}:
        assert not threads._pool(os.getpid()).in_use
barrier = threading.Barrier(3, timeout=30)
print(sorted(threads.thread_map(lambda _: barrier.wait(), range(3))))
""")
    assert done.stdout.strip() == "[0, 1, 2]", done.stderr


def test_an_interrupt_cancels_the_workers(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    caller, barrier = threading.get_ident(), threading.Barrier(2, timeout=30)

    def poll_until_cancelled(_):
        barrier.wait()
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        while True:
            threads.raise_if_cancelled()

    with pytest.raises(KeyboardInterrupt):
        threads.thread_map(poll_until_cancelled, range(2))
    assert_pool_uses_all_threads(2)


def test_concurrent_callers_get_their_own_results(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    with ThreadPoolExecutor(4) as executor:
        results = executor.map(lambda size: threads.thread_map(abs, iter(range(size))), range(200))
        assert list(results) == [list(range(size)) for size in range(200)]
    assert threads.thread_map(abs, iter([])) == []
    with pytest.raises(StopIteration):
        threads.thread_map(next, [iter([]), iter([])])


def test_only_the_callers_thread_draws_progress(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    drawers, X, y = set(), *make_data(p=3000)
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setattr(tqdm, "update", lambda *_: drawers.add(threading.get_ident()))
    with tqdm.get_lock(), ThreadPoolExecutor(1) as other:  # as an earlier interrupt may leave it
        caller = other.submit(threading.get_ident).result()
        other.submit(evaluate, DLDA(), X, y, cv=5, permutations=2000).result(60)
    assert drawers == {caller}


def test_workers_do_not_oversubscribe(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    jobs = max(joblib.cpu_count(), 2)
    assert joblib.Parallel(jobs)(joblib.delayed(threads.thread_count)() for _ in range(2)) == [1, 1]


@pytest.mark.parametrize("model", [DQDA(), LDA(), RDA(), KNN()], ids=repr)
def test_one_model_serves_many_threads(model):
    X, y = make_data(n=200, p=7000, effect=0.05)
    expected = model.fit(X, y).predict_proba(X)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(model.predict_proba, [X] * 8):
            assert_array_equal(result, expected)


@posix
def test_a_forked_child_can_predict():
    done = python("""
import os, numpy as np, fastda
X, y = np.random.default_rng(0).normal(size=(400, 9000)), np.arange(400) % 2
model = fastda.DLDA().fit(X, y)
before = model.predict(X)
if os.fork() == 0:
    os._exit(7 if (model.predict(X) == before).all() else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
""")
    assert done.stdout.split() == ["7"]


@posix
def test_a_long_run_shows_progress_and_stops_on_ctrl_c():
    import pty
    import termios

    code = """
import signal, numpy as np, fastda
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(60, 3000))
fastda.evaluate(fastda.DLDA(), X, np.arange(60) % 2, permutations=5_000_000)
"""
    terminal, side = pty.openpty()
    termios.tcsetwinsize(side, (24, 100))
    with subprocess.Popen([sys.executable, "-c", code], stderr=side) as process:
        os.close(side)
        watchdog, shown = threading.Timer(120, process.kill), b""
        watchdog.start()
        while b"folds" not in shown:
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # a full terminal would block the traceback
            while os.read(terminal, 1000):
                pass
        assert process.wait() == -signal.SIGINT
        watchdog.cancel()
    os.close(terminal)


def test_imports_are_lazy_and_change_no_shared_state():
    done = python("""
import os, signal, sys, threading, warnings, numpy as np
def state():
    subnormal = np.float64(1e-310) * 1 > 0
    handlers = list(warnings.filters), signal.getsignal(2), np.geterr()
    return dict(os.environ), threading.active_count(), handlers, subnormal
before = state()
import fastda.distance, fastda.covariance, fastda.cli
print(state() == before, sorted({"scipy", "sklearn", "pandas"} & set(sys.modules)))
import pandas, sklearn.compose, sklearn.tree, sklearn.feature_selection, skops.io
before = state()
from fastda import *
print(state() == before)
""")
    assert done.stdout.split() == ["True", "[]", "True"], done.stderr


def test_the_instruction_set_can_be_capped():
    code = "import fastda; fastda.show_config()"
    assert "instruction set: baseline" in python(code, FASTDA_ISA="baseline").stdout
    assert "FASTDA_ISA must be one of" in python(code, FASTDA_ISA="sse9").stderr


def assert_same(a, b):
    assert_array_equal(a.null_errors, b.null_errors)
    assert a.predictions.equals(b.predictions)


def test_joblib_workers_give_the_same_result():
    X, y = make_data(effect=0.5)
    assert_same(*(evaluate(MODEL, X, y, cv=5, permutations=30, n_jobs=jobs) for jobs in (2, None)))


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_dask_arrays_are_fitted_on_the_workers(cluster):
    import dask.array

    X, y = make_data(n=200, p=6)
    X, y = X[y.argsort()], np.sort(y)
    partitioned = dask.array.from_array(X, chunks=((3, 0, 47, 50, 20, 20, 60), (4, 2)))
    for model in (DQDA(), LDA("auto"), QDA(), make_pipeline(SelectGenes(3), RDA())):
        fitted = clone(model).fit(partitioned, dask.array.from_array(y))
        assert_allclose(
            fitted.predict_proba(partitioned), model.fit(X, y).predict_proba(X), atol=1e-10
        )


def test_a_cluster_that_loses_a_worker_gives_the_same_result(cluster, tmp_path):
    marker = tmp_path / "lost"

    class Fatal(DLDA):
        """Kills the worker that makes the first fit after the work is under way."""

        def fit(self, X, y):
            with open(tmp_path / "fits", "ab", buffering=0) as count:
                count.write(b".")
                if count.tell() == 30:
                    marker.touch()
                    os._exit(1)
            time.sleep(0.002)
            return super().fit(X, y)

    X, y = make_data(p=400, effect=0.3)
    with joblib.parallel_config(backend="dask"):
        assert_same(
            evaluate(MODEL, X, y, cv=5, permutations=20, n_jobs=-1),
            evaluate(MODEL, X, y, cv=5, permutations=20, n_jobs=1),
        )
        result = evaluate(Fatal(), X, y, cv=5, permutations=20, n_jobs=-1)
    assert marker.exists()
    assert_array_equal(
        result.null_errors, evaluate(DLDA(), X, y, cv=5, permutations=20).null_errors
    )
