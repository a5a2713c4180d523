"""Forward selection by Wilks' lambda."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._base.genes import find_kept_columns, learn_genes
from .._base.inputs import densify_folds
from .._base.step import Traits
from .._core.arrays import Array, check_number, compute_reciprocal, split_blocks
from .._core.folds import Folds
from .._core.ranking import select_top
from .._core.scatter import get_training_residuals
from ._selector import Selector, refuse_continuous

_COLLINEAR = 1e-9  # the share of a gene's scatter that must be its own
_SEPARATED = 1e-8  # a Wilks' lambda that counts as zero
# Scores below 0, for genes that have nothing to add. A spent one gets _SPENT plus its own share of
# between-class scatter, from 0 to 1.
_SPENT, _CONSTANT, _CHOSEN = -2, -3, -4


class ForwardSelect(Selector):
    """Adds, one at a time, the gene that most lowers Wilks' lambda, as klaR's greedy.wilks does.

    Unlike `SelectGenes`, it passes over genes that repeat what the chosen ones already say. Once
    those separate the training classes perfectly, the rest are taken by their own scores.

    Parameters
    ----------
    k : int
        `Tuned` tries 1 to 20.
    keep : names or positions
        Columns that enter first, besides the k genes.

    Attributes
    ----------
    order_ : the positions of the columns, as they entered
    wilks_lambda_ : the value after each
    support_ : the mask that `get_support` returns

    Examples
    --------
    >>> X = [[0, 0, 1], [1, 1, 0], [2, 2, 2], [4, 4, 1], [5, 5, 0], [6, 6, 1]]
    >>> ForwardSelect(2).fit(X, [0, 0, 0, 1, 1, 1]).order_
    array([0, 2])
    """

    def __init__(self, k: int = 10, keep: Any = ()) -> None:
        self.k = k
        self.keep = keep

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return replace(Selector.traits, memory=self._estimate_memory)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose the genes. `sample_weight` acts as repeated rows."""
        folds = self._read(X, y, sample_weight)
        order, lambdas = _search_forward(folds, self.k, find_kept_columns(self.keep, folds))
        learn_genes(self, folds.data.table.source)
        self.order_, self.wilks_lambda_ = order[0], lambdas[0]
        self.support_ = np.isin(np.arange(folds.n_genes), order)
        self._keep_moments(folds.moments)
        return self

    def check_parameters(self) -> None:
        check_number("k", self.k, 1, whole=True)

    def default_grid(self) -> dict[str, list[Any]]:
        return {"k": [1, 2, 3, 5, 10, 20]}

    def transform_folds(self, folds: Folds) -> Folds:
        """The folds on the genes that each chooses."""
        refuse_continuous(folds.data)
        kept, max_genes = (
            find_kept_columns(self.keep, folds),
            int(max(self._max_gene_count, self.k)),
        )

        def search() -> Array:
            parts = split_blocks(len(folds), 2 * folds.n_train * folds.n_genes)
            return np.concatenate(
                [_search_forward(folds.take(part), max_genes, kept)[0] for part in parts]
            )

        order = folds.remember(("forward", kept.tobytes(), max_genes), search)
        return folds.narrow(np.sort(order[:, : len(kept) + self.k]))


class _Remainder:
    """Each gene's scatter after regression on the chosen genes, by pivoted Cholesky steps."""

    def __init__(self, parts: list[Array], scatter: Array, steps: int) -> None:
        self.parts, self.floor, self.left = parts, _COLLINEAR * scatter, scatter.copy()
        self.factor, self.size = np.zeros((len(scatter), steps, scatter.shape[1])), 0

    def add(self, genes: Array) -> None:
        folds, factor = np.arange(len(genes)), self.factor[:, : self.size]
        products = sum(rows[folds, None, :, genes] @ rows for rows in self.parts)
        column = (products - factor[folds, None, :, genes] @ factor)[:, 0]
        column *= compute_reciprocal(np.sqrt(self.left[folds, genes, None]))
        self.factor[:, self.size] = column
        self.size += 1
        self.left -= column**2
        self.left[self.left <= self.floor] = 0


def _search_forward(folds: Folds, k: int, kept: Array) -> tuple[Array, Array]:
    folds = densify_folds(folds)
    moments, rows = folds.moments, get_training_residuals(folds)
    centre, between, _ = moments.pooled
    residuals = rows.residuals
    residuals *= np.sqrt(rows.weights)[..., None]
    shifts = (moments.means - centre[:, None]) * np.sqrt(moments.counts)[..., None]
    scatter, steps = moments.scatter.sum(axis=1), min(len(kept) + k, folds.n_genes)
    within = _Remainder([residuals], scatter, steps)
    total = _Remainder([residuals, shifts], scatter + between, steps)
    own_share = between * compute_reciprocal(scatter + between)
    alone = np.where(scatter + between > 0, _SPENT + own_share, _CONSTANT)
    order, ratios = np.empty((len(folds), steps), np.intp), np.ones((len(folds), steps))
    every, overlapping = np.arange(len(folds)), np.ones(len(folds), bool)
    for step in range(steps):
        informative = (total.left > 0) & overlapping[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = np.where(informative, np.maximum(total.left / within.left - 1, 0), alone)
        genes = np.full(len(folds), kept[step]) if step < len(kept) else select_top(scores, 1)[:, 0]
        order[:, step], alone[every, genes] = genes, _CHOSEN
        ratios[:, step] = 1 / (1 + np.maximum(scores[every, genes], 0))
        # Once a fold's classes are separated, rounding would choose the genes.
        overlapping &= ratios[:, : step + 1].prod(axis=1) > _SEPARATED
        within.add(genes)
        total.add(genes)
        within.left[moments.freedom.sum(axis=1) <= step + 1] = 0
        total.left[every, genes] = 0
    return order, ratios.cumprod(axis=1)
