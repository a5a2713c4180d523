"""Gene statistics that depend only on class moments, and the choice of the best genes."""

from collections.abc import Callable

import numpy as np

from .. import _kernels
from .._kernels.threads import run_ranges
from .arrays import Array
from .folds import Folds
from .moments import Moments

MOMENT_STATISTICS = ("bw", "t", "welch", "snr")  # in the order of `Statistic` in statistics.pxd
CONSTANT = -1.0  # the score of a gene without spread, below that of any other
DROPPED = -2.0  # of a gene that a filter has taken out of the fold
KEPT = -3.0  # of a column that is kept anyway

# Where a shortlist repays its making under leave-one-out (see screening.pxd).
_MIN_FOLDS = 20  # for each labelling, which has a shortlist of its own
_MIN_GENES = 10  # for each gene that is wanted
_MAX_CELLS = 2e7  # of the matrix, part of which each thread copies


def score_moments(moments: Moments, statistic: str) -> Array:
    out = np.empty((len(moments.counts), moments.stack.shape[3]))
    code = MOMENT_STATISTICS.index(statistic)
    _kernels.ranking.score_moments(moments.counts, moments.stack, code, out)
    return out[:, : moments.anchor.shape[2]]


def select_top(scores: Array, k: int) -> Array:
    """For each fold, the positions of the k best scores, ascending. Ties go to the earlier."""
    best = np.empty((len(scores), k), np.intp)
    if k:
        run_ranges(_kernels.ranking.top, scores, best, size=len(best), work=4 * scores.size)
    return best


def select_nested_top(scores: Array, ends: Array) -> Array:
    """For each fold, an order of genes whose first k are the best, for each k in `ends`.

    Negative scores count as equal.
    """
    genes = select_top(scores, ends[-1])
    # One sort of integer keys. Single precision makes ties of rounding errors; the earlier wins.
    scores = np.take_along_axis(scores, genes, axis=1).astype(np.float32)
    keys = -scores.clip(0).view(np.int32).astype(np.int64) + (scores < 0)
    return np.sort(keys << 32 | genes, axis=1) & 0xFFFFFFFF


def compute_positive_median(values: Array) -> Array:
    """Along each row of values that are at least 0; 0 if none is more."""
    size, rows = values.shape[1], np.arange(len(values))
    ordered, zeros = np.sort(values, axis=1), size - np.count_nonzero(values, axis=1)
    high, low = (ordered[rows, np.minimum((size + zeros - odd) // 2, size - 1)] for odd in (0, 1))
    return (high + low) / 2


def can_fuse(folds: Folds, statistic: str) -> bool:
    return (
        statistic in MOMENT_STATISTICS
        and not folds.is_whole
        and folds.genes is None
        and not folds.data.table.is_sparse
    )


def score_and_select_top(folds: Folds, statistic: str, k: int) -> tuple[Array, Array]:
    """`select_top(score_moments(...))` and those scores, holding one fold at a time."""
    best, scores = np.empty((len(folds), k), np.intp), np.empty((len(folds), k))
    n, train = folds.data.n_samples, folds.train
    leaves_one_out = train.shape[1] == n - 1 and train[:, -1].min() >= 0
    many_folds = len(folds) >= _MIN_FOLDS * len(folds.data.labels)
    pays = many_folds and _MIN_GENES * k < folds.n_genes < _MAX_CELLS / n
    plain = folds.data.per_fold_values is None and (folds.data.weights == 1).all()
    kernel: Callable[..., None] = _kernels.ranking.rank_folds
    options = [MOMENT_STATISTICS.index(statistic)]
    if statistic == "bw" and leaves_one_out and pays and plain:
        kernel, options = _kernels.ranking.rank_leaving_one_out, []
    run_ranges(
        kernel,
        *(folds.for_kernels(), len(folds.data.classes), *options, best, scores),
        size=len(folds),
        work=folds.update_work(),
    )
    return best, scores
