from .._core.arrays import Array
from .._core.moments import TrainingSets

def score_moments(counts: Array, moments: Array, statistic: int, out: Array) -> None: ...
def top(scores: Array, out: Array, start: int, stop: int) -> None: ...
def rank_folds(
    training: TrainingSets,
    n_classes: int,
    statistic: int,
    best: Array,
    best_scores: Array,
    start: int,
    stop: int,
) -> None: ...
def rank_leaving_one_out(
    training: TrainingSets,
    n_classes: int,
    best: Array,
    best_scores: Array,
    start: int,
    stop: int,
) -> None: ...
