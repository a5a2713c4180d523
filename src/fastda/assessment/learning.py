"""`learning_curve`: would more samples help?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._core.arrays import Unfittable, check_number
from .._core.folds import Folds, FullDataFolds
from .._engine.splits import Division, KFold, Units
from .evaluation import Options, build_results, build_study

_SHARES = (0.2, 0.35, 0.5, 0.75, 1)
_MIN_CLASS_SIZE = 3
_NEARLY_PERFECT, _NEARLY_BASELINE = 0.05, 0.9  # errors, as shares of the baseline
_CLEAR_FALL = 0.1  # as a share of the error that is left
_CHANCE_SAMPLES = 3  # a fall that so few samples could make shows nothing


class LearningCurve(pd.DataFrame):
    """A DataFrame with a row for each training size. `verdict` says whether more would help.

    Examples
    --------
    >>> from fastda import DLDA, datasets, learning_curve
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> curve = learning_curve(DLDA(), X, y, shares=[0.25, 1])
    >>> curve[["n_train", "error"]].round(2)
       n_train  error
    0       20   0.26
    1       75   0.09
    """

    _metadata: ClassVar[list[str]] = ["verdict", "baseline", "results"]
    verdict: str
    baseline: float
    results: list[Any]


class _Thinned(KFold):
    """The same test sets, with a share of each class in training. Smaller shares are nested."""

    def __init__(self, n_folds: int, n_repeats: int, random_state: Any, share: float) -> None:
        super().__init__(n_folds, n_repeats, random_state)
        self.share = share

    def _divide(self, units: Units, folds: Folds) -> Iterator[Division]:
        rng = np.random.default_rng([self.random_state, 2])
        for owner, train, _ in super()._divide(units, folds):
            lots, kept = np.where(train, rng.random(train.shape), np.inf), np.zeros_like(train)
            for stratum in np.unique(units.strata):
                members = train & (units.strata[owner] == stratum)
                target_sizes = np.maximum(
                    (members.sum(axis=1) * self.share).round(), _MIN_CLASS_SIZE
                )
                ranks = np.where(members, lots, np.inf).argsort(axis=1).argsort(axis=1)
                kept |= members & (ranks < target_sizes[:, None])
            yield owner, kept, units.valid[owner] & ~train


def learning_curve(
    model: Any,
    X: Any,
    y: Any,
    *,
    shares: Any = _SHARES,
    repeats: int = 10,
    groups: Any = None,
    group_replicates: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> LearningCurve:
    """The error of a model that trains on fewer and fewer of the samples.

    The test sets are those of `evaluate`'s default folds, at every size. The other arguments are
    as there.

    Parameters
    ----------
    shares : numbers above 0, up to 1
        Of each training set. A class keeps at least 3 samples, or groups. Sizes at which the model
        cannot be fitted are left out.
    repeats : int
        Of the folds.

    Returns
    -------
    `LearningCurve`
        With the columns `n_train`, `error`, and its 95% interval, `low` and `high`. Its `verdict`
        compares the largest size with about half of it.

    Examples
    --------
    >>> from fastda import DLDA, datasets
    >>> curve = learning_curve(DLDA(), *datasets.load_khan(return_X_y=True))
    >>> bool(curve["error"].iloc[-1] < curve["error"].iloc[0])
    True
    """
    shares = np.unique(np.asarray(shares, float))
    if not shares.size or not 0 < shares[0] <= shares[-1] <= 1:
        raise ValueError(f"shares must be above 0 and at most 1; got {shares}")
    check_number("repeats", repeats, 1, whole=True)
    options = Options(
        groups=groups, group_replicates=group_replicates, random_state=random_state, n_jobs=n_jobs
    )
    study = build_study([model], X, y, options)
    results, failure = {}, None
    for share in shares:
        plan = _Thinned(study.plan.get_params()["n_folds"], repeats, study.seed, share)
        sizes = [
            (folds.train >= 0).sum(axis=1) for _, folds in plan.draw(FullDataFolds(study.data))
        ]
        if (size := round(np.concatenate(sizes).mean())) not in results:
            try:
                (results[size],) = build_results(replace(study, plan=plan), options)
            except Unfittable as error:
                failure = error
    if not results and failure is not None:
        raise failure
    rows = [(size, result.error, *result.interval) for size, result in results.items()]
    curve = LearningCurve(rows, columns=["n_train", "error", "low", "high"])
    curve.results, curve.baseline = list(results.values()), results[max(results)].baseline
    curve.verdict = _describe_curve(results)
    return curve


def _describe_curve(results: dict[int, Any]) -> str:
    max_size = max(results)
    if len(results) < 2:
        return "There are too few samples to tell whether more would help."
    half = min(results.keys() - {max_size}, key=lambda size: abs(size - max_size / 2))
    fewer, more = results[half], results[max_size]
    form = "{:.3g}" if more.is_continuous else "{:.1%}"
    change = (
        f"The error is {form.format(fewer.error)} with {half:,} training samples, and "
        f"{form.format(more.error)} with {max_size:,}."
    )
    gain = fewer.error - more.error
    if more.error <= _NEARLY_PERFECT * more.baseline:
        return f"{change} Little is left to gain, but more samples would narrow the interval."
    if more.error >= _NEARLY_BASELINE * more.baseline:
        return f"{change} That is about the baseline, so nothing shows yet that more would help."
    _, high = more.interval
    if high >= more.baseline:
        return f"{change} That is not clearly below the baseline, so these samples cannot tell."
    if gain > max(_CLEAR_FALL * more.error, _CHANCE_SAMPLES * more.baseline / max_size):
        return f"{change} It is still falling, so more samples would probably help."
    if gain > _CLEAR_FALL * more.error:
        return f"{change} It may still be falling, but so few samples cannot tell."
    return f"{change} It has levelled off, so more samples would help this model little."
