"""Neighbour lists long enough to hold k votes and all that tie with the last of them."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import BLOCK_CELLS, Array, split_blocks
from .copies import number_rows
from .folds import stack_padded
from .metrics import Metric
from .moments import count_classes
from .pairs import multiply_layers

TIE = 1e-9
_MANY = 64  # queries, and copies of one row, that repay merging the copies
_MIN_WEIGHTED_FRACTION = 0.4  # of the rows that have weight, for the first guess at a list's length
_GROWTH = 4  # of a list that was too short
_COPIES_HELD = 8  # of the lists, while they are compacted


class Neighbours(NamedTuple):
    """By (fold, query, rank), nearest first. A held-out or unreachable row has no weight."""

    distances: Array
    labels: Array
    weights: Array

    def radius(self, k: int) -> Array:
        """The distance, widened to take in ties, at which the weights reach k; else infinity."""
        enough = self.weights.cumsum(axis=2) >= k * (1 - TIE)
        kth = np.take_along_axis(self.distances, enough.argmax(axis=2)[..., None], axis=2)
        return np.where(enough[..., -1:], kth * (1 + TIE), np.inf)

    def votes(self, k: int, n_classes: int, by_distance: bool) -> tuple[Array, Array]:
        """Each class's vote, and which neighbours cast one."""
        shares = self.weights * (self.distances <= self.radius(k))
        if by_distance:
            nearest = np.where(shares > 0, self.distances, np.inf).min(axis=2, keepdims=True)
            # Relative to the nearest, so that at distance zero only exact copies vote.
            with np.errstate(invalid="ignore", divide="ignore"):
                shares *= np.where(
                    self.distances <= nearest, 1, np.nan_to_num(nearest / self.distances)
                )
        return count_classes(self.labels, shares, n_classes), shares > 0

    def nearness(self, which: Array, voters: Array, n_classes: int) -> Array:
        """For the (fold, query) in `which`, how many classes have their first voter farther off."""
        distances = np.where(voters[which], self.distances[which], np.inf)
        first = np.full((len(distances), n_classes), np.inf)
        np.minimum.at(first, (np.arange(len(first))[:, None], self.labels[which]), distances)
        farther = first[:, None] > first[..., None] * (1 + TIE)
        return (farther & np.isfinite(first)[:, None]).sum(axis=2)


def find_neighbours(
    metric: Metric, state: Any, points: Array, k: int, which: Array | None = None
) -> Neighbours:
    """Search `state.rows_` for (layer, query, gene) `points`.

    If all folds have the same rows, `which` says which points are each fold's queries.
    """
    voters = _Voters(state.rows_, state.row_classes_, state.row_weights_)
    n_queries = len(points) * points.shape[1] if which is None else which.size
    if n_queries >= _MANY * len(voters.rows) and _has_many_copies(voters.rows):
        voters = voters.merged()
    # Enough that the rows with weight seldom fall short.
    share = max((voters.weights > 0).mean(axis=1).min(), _MIN_WEIGHTED_FRACTION)
    count = k + 1 if share == 1 else int((k + 3) / share**3) + 1
    return _Search(metric, state, voters, k).complete(points, which, count)


class _Voters(NamedTuple):
    rows: Array  # (layer, row, gene)
    labels: Array  # (fold, row)
    weights: Array

    def merged(self) -> _Voters:
        """With the copies of a row in one class as one, unless that takes much more memory."""
        if len(self.rows) > 1:
            layers = (_Voters(*(field[f, None] for field in self)) for f in range(len(self.rows)))
            parts = zip(*(layer.merged() for layer in layers), strict=True)
            return _Voters(*(stack_padded(list(field), 0) for field in parts))
        distinct, numbers = number_rows(self.rows[0])
        n_classes = self.labels.max() + 1
        # A cell is a distinct row in a class. Under permutations, one row may be in every class.
        cells = numbers * n_classes + self.labels
        is_used = np.bincount(cells.ravel(), self.weights.ravel()) > 0
        number, labels = np.divmod(np.flatnonzero(is_used), n_classes)
        if len(labels) * self.rows.shape[2] > self.rows.size + BLOCK_CELLS:
            return self
        cell_indices = np.maximum(is_used.cumsum() - 1, 0)  # an unused cell adds nothing anywhere
        weights = count_classes(cell_indices[cells], self.weights, len(labels))
        rows = self.rows[:, distinct[number]]
        return _Voters(rows, np.broadcast_to(labels, weights.shape), weights)


def _has_many_copies(rows: Array) -> bool:
    """Judged by a mixture of a few genes, which is the same for copies."""
    head = rows[0, :, :: rows.shape[2] // _MANY + 1]
    if len(head) < _MANY:
        return False
    keys = np.sort(
        multiply_layers(head[None], np.sqrt(np.arange(1.5, head.shape[1] + 1))[None, None]), None
    )
    return bool((keys[_MANY - 1 :] == keys[: 1 - _MANY]).any())


class _Search(NamedTuple):
    metric: Metric
    state: Any
    voters: _Voters
    k: int

    def nearest(self, points: Array, which: Array | None, count: int) -> Neighbours:
        rows, labels, weights = self.voters
        n, folds = rows.shape[1], np.arange(len(weights))[:, None, None]
        single = points.dtype == rows.dtype == np.float32
        distances, index = self.metric.pairs(points, rows, self.state, single).nearest(count)
        if which is not None:
            distances, index = distances[0, which], index[0, which]
        reached, index = index < n, np.minimum(index, n - 1)
        return Neighbours(distances, labels[folds, index], weights[folds, index] * reached)

    def complete(self, points: Array, which: Array | None, count: int) -> Neighbours:
        """Lists of `count`, made longer for the queries whose ties go on past that."""
        n_folds, n = self.voters.weights.shape
        found = self.nearest(points, which, min(count, n))
        last = found.distances[..., -1]
        open_ended = (last <= found.radius(self.k)[..., 0]) & (last < np.inf)
        if count >= n or not open_ended.any():
            return found
        again, longer = np.flatnonzero(open_ended.any(axis=0)), min(_GROWTH * count, n)
        parts = [again[part] for part in split_blocks(len(again), n_folds * longer * _COPIES_HELD)]
        redone = [
            _compact_neighbours(
                self.complete(*_select_queries(points, which, part), longer), self.k
            )
            for part in parts
        ]
        width = max(count, *(neighbours.distances.shape[2] for neighbours in redone))
        found = _pad_neighbours(found, width)
        for part, result in zip(parts, redone, strict=True):
            for whole, piece in zip(found, _pad_neighbours(result, width), strict=True):
                whole[:, part] = piece
        return found


def _select_queries(points: Array, which: Array | None, part: Array) -> tuple[Array, Array | None]:
    if which is None:
        return points[:, part], None
    used, positions = np.unique(which[:, part], return_inverse=True)
    return points[:, used], positions.reshape(len(which), -1)


def _compact_neighbours(found: Neighbours, k: int) -> Neighbours:
    """Merge neighbours of one class at one distance, and drop those that can never vote."""
    weights = found.weights * (found.distances <= found.radius(k))
    order = np.lexsort((found.labels, np.where(weights > 0, found.distances, np.inf)))
    distances, labels, weights = (
        np.take_along_axis(values, order, axis=2)
        for values in (found.distances, found.labels, weights)
    )
    starts = np.ones(weights.shape, bool)
    starts[..., 1:] = (distances[..., 1:] != distances[..., :-1]) | (np.diff(labels) != 0)
    slots = np.maximum((starts & (weights > 0)).cumsum(axis=2) - 1, 0)
    width = int(slots.max()) + 2
    merged = _pad_neighbours(Neighbours(*(values[..., :0] for values in found)), width)
    fold, query, rank = np.nonzero(starts & (weights > 0))
    for target, source in ((merged.distances, distances), (merged.labels, labels)):
        target[fold, query, slots[fold, query, rank]] = source[fold, query, rank]
    return merged._replace(weights=count_classes(slots, weights, width))


def _pad_neighbours(found: Neighbours, width: int) -> Neighbours:
    extra = ((0, 0), (0, 0), (0, width - found.distances.shape[2]))
    pads = zip(found, (np.inf, 0, 0), strict=True)
    return Neighbours(*(np.pad(values, extra, constant_values=fill) for values, fill in pads))
