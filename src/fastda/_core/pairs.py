"""Driving the tile loop: what to sum for each pair of samples, and where the results go."""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .. import _kernels
from .._kernels.threads import cut, piece_count, thread_map
from .arrays import Array, allocate_array

# Rough cost of one term, in the thread pool's unit of work.
_TERM_COST = {"relative": 0.6, "paired relative": 0.4, "whole power": 0.25, "power": 4.0}
_PLAIN_TERM_COST = 0.08  # any other, such as a product or a square
_RESULT_COST = 4  # of finishing and storing one pair's sum
_PANEL = 32  # columns are shared out among threads in multiples of this
_MIRROR_COST = 32  # in genes' terms, since mirroring writes against the grain


class Side(NamedTuple):
    """Samples by (layer, sample, gene). One layer stands for all."""

    values: Array
    centre: Array | None = None  # (layer, sample), subtracted while packing
    scale: Array | None = None
    seen: Array | None = None  # (layer, word, sample): a bit for each gene that is not missing


@dataclass
class Pairs:
    """Each result is `factor` times the sum of terms over genes, or times its `order`th root."""

    a: Side
    b: Side
    term: str = "product"
    order: float = 1.0
    root: bool = False
    factor: float = 1.0
    weights: Array | None = None  # (layer, gene)
    genes: Array | None = None  # a subset, which `weights` then follow
    single: bool = False
    ceiling: float = math.inf  # where rounding could carry a result past its known bound
    finite: bool = True  # whether every result so far was

    @property
    def depth(self) -> int:
        return self.a.values.shape[2] if self.genes is None else len(self.genes)

    @property
    def shape(self) -> tuple[int, int, int]:
        weights = () if self.weights is None else (len(self.weights),)
        layers = max(len(self.a.values), len(self.b.values), *weights)
        return layers, self.a.values.shape[1], self.b.values.shape[1]

    @property
    def dtype(self) -> DTypeLike:
        return np.float32 if self.single else np.float64

    def matrix(self) -> Array:
        out = allocate_array(self.shape, self.dtype)
        mirror = self.a is self.b and (self.depth > _MIRROR_COST or self.term == "product")
        self.run("mirrored" if mirror else "full", out)
        return out

    def condensed(self) -> Array:
        n = self.shape[1]
        out = allocate_array((1, n * (n - 1) // 2), self.dtype)
        self.run("condensed", out)
        return out[0]

    def nearest(self, k: int) -> tuple[Array, Array]:
        """The k smallest of each row, in order, and their columns; ties go to the earlier."""
        layers, m, n = self.shape
        # With few queries, threads share out the other side instead.
        parts = cut(n, self._count_pieces() if layers * m < 2 * _PANEL else 1, _PANEL)
        distances = allocate_array((len(parts), layers, m, k), np.float64)
        indices = allocate_array(distances.shape, np.intp)
        distances.fill(np.inf)
        indices.fill(n)
        thread_map(
            lambda i: self.run("nearest", distances[i], indices[i], parts[i]),
            list(range(len(parts))),
        )
        if len(parts) == 1:
            return distances[0], indices[0]
        distances, indices = np.concatenate(distances, axis=2), np.concatenate(indices, axis=2)
        best = distances.argsort(axis=2, kind="stable")[..., :k]
        return np.take_along_axis(distances, best, 2), np.take_along_axis(indices, best, 2)

    def run(
        self, layout: str, out: Array, indices: Array | None = None, columns: range | None = None
    ) -> None:
        layers, m, n = self.shape
        if not out.size:
            return
        pieces = self._count_pieces()
        shares = math.ceil(pieces / layers)
        rows, spans = [range(m)], [columns or range(n)]
        if shares > 1 and layout in ("mirrored", "added", "condensed"):
            # Early rows have the most pairs, so cut finer and let threads draw as they finish.
            rows = cut(m, max(2 * shares, m // 256), 16)
        elif shares > 1 and (layout == "nearest" or m >= n):
            rows = cut(m, shares, 8)
        elif shares > 1:
            spans = cut(n, shares, _PANEL)
        tasks = list(product(cut(layers, pieces), rows, spans))

        def compute(task: tuple[range, range, range]) -> bool:
            return _kernels.pairwise.compute(self, layout, out, indices, *task)

        if not all(thread_map(compute, tasks)):
            self.finite = False

    def _count_pieces(self) -> int:
        layers, m, n = self.shape
        terms = m * n * (self.depth * _TERM_COST.get(self.term, _PLAIN_TERM_COST) + _RESULT_COST)
        return piece_count(layers * (terms + (m + n) * self.depth))


def multiply_layers(A: Array, B: Array, weights: Array | None = None) -> Array:
    """(A * weights) @ B.T for each layer.

    Unlike BLAS, it gives a row the same bits wherever that row stands.
    """
    if len(B) == 1 < len(A) and weights is None and A.flags.c_contiguous:  # B is then packed once
        layers, rows, genes = A.shape
        return multiply_layers(A.reshape(1, layers * rows, genes), B).reshape(
            layers, rows, B.shape[1]
        )
    a = Side(A)
    return Pairs(a, a if B is A else Side(B), weights=weights).matrix()


def sum_powers(X: Array, order: int, weights: Array | None = None) -> Array:
    """The sum of |weights * X| ** order along each row of each layer, without a temporary array."""
    origin = Side(np.zeros((1, 1, X.shape[2]), X.dtype))
    term = {1: "absolute", 2: "square"}.get(order, "whole power")
    pairs = Pairs(origin, Side(X), term, order, weights=weights, single=X.dtype == np.float32)
    return pairs.matrix()[:, 0]
