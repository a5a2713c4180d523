"""Cutting the folds of all the permutations into chunks, and running them on threads or workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import joblib
import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._core.arrays import BLOCK_CELLS, Array, split_blocks
from .._core.data import Data
from .._core.folds import Folds, FullDataFolds
from .._kernels.threads import thread_map
from .plans import Listed
from .progress import Advance, track_progress
from .splits import SplitStrategy, gather_rows
from .tree import Tree

_LARGE_CHUNK = 2048  # folds, if all the steps work on batches
_SMALL_CHUNK = 16  # otherwise
_CHUNKS_FOR_THREADS, _CHUNKS_FOR_A_WORKER = 16, 4  # enough to be shared out evenly

Shuffles = Callable[[int], Iterator[Array]]  # gives blocks of so many orders of the labels


@dataclass
class Chunk:
    """No tuple, so that Dask sends it inside the task and can rerun that if a worker is lost."""

    tree: Tree
    folds: Folds
    first: int  # the number of its first labelling; 0 is the true one
    advance: Advance | None = None


@dataclass
class Schedule:
    tree: Tree
    data: Data
    plan: SplitStrategy
    permutations: int
    shuffles: Shuffles
    n_jobs: int | None

    def run(self, work: Callable[[Chunk], Any]) -> list[Any]:
        """`work` on every chunk, in an order that does not depend on threads or workers."""
        with track_progress(self._count_folds) as advance:
            if joblib.effective_n_jobs(self.n_jobs) > 1:
                return self._run_on_workers(work, advance)
            chunks = self._iterate_chunks()
            head = list(islice(chunks, 2))  # a lone chunk leaves the threads to its kernels
            each = thread_map if len(head) > 1 and self.tree.thread_safe else map
            return list(
                each(lambda chunk: work(replace(chunk, advance=advance)), chain(head, chunks))
            )

    def _run_on_workers(self, work: Any, advance: Any) -> list[Any]:
        try:  # scikit-learn's Parallel takes its configuration along
            parallel = Parallel(self.n_jobs, return_as="generator")
        except ValueError:  # a backend that returns everything at the end
            parallel = Parallel(self.n_jobs)
        results = []
        for count, result in parallel(
            delayed(_run_counted_chunk)(work, chunk) for chunk in self._iterate_chunks()
        ):
            advance(count)
            results.append(result)
        return results

    @cached_property
    def _n_splits(self) -> int:
        return sum(map(len, self._draw(self.data)))

    def _count_folds(self) -> int:
        return self._n_splits * (1 + self.permutations)

    @cached_property
    def _chunk_size(self) -> int:
        jobs = joblib.effective_n_jobs(self.n_jobs)
        size = _LARGE_CHUNK if self.tree.thread_safe else _SMALL_CHUNK
        if jobs > 1:
            size = min(size, self._count_folds() // (_CHUNKS_FOR_A_WORKER * jobs))
        elif self.permutations:
            size = min(size, max(self._count_folds() // _CHUNKS_FOR_THREADS, _LARGE_CHUNK // 4))
        return max(min(size, BLOCK_CELLS // self.data.n_samples), 1)  # each fold lists its rows

    def _draw(self, data: Data) -> Iterator[Folds]:
        return (folds for _, folds in self.plan.draw(FullDataFolds(data)))

    def _cut(self, drawn: Iterable[Folds], first: int) -> Iterator[Chunk]:
        for folds in drawn:
            for block in split_blocks(len(folds), 1, self._chunk_size):
                yield Chunk(self.tree, folds.take(block), first)

    def _iterate_chunks(self) -> Iterator[Chunk]:
        data, plan = self.data, self.plan
        # Listed splits may have been stratified, and cannot be drawn again.
        move_with_labels = isinstance(plan, Listed) and data.groups is None
        stay_put = not plan.uses_labels and not move_with_labels
        if self.permutations and self.tree.shares_fits and stay_put:
            yield from self._split_by_split()
            return
        yield from self._cut(self._draw(data), 0)
        if not self.permutations:
            return
        at_once = min(max(self._chunk_size // max(self._n_splits, 1), 1), data.most_versions)
        reused = not plan.uses_labels and self._n_splits <= self._chunk_size
        kept = list(self._draw(data)) if reused else None
        for number, orders in enumerate(self.shuffles(at_once)):
            if plan.uses_labels:
                drawn = self._draw(replace(data, labels=data.labels[0, orders]))
            else:
                splits = kept or self._draw(data)
                drawn = (_permute_folds(orders, folds, move_with_labels) for folds in splits)
            yield from self._cut(drawn, 1 + number * at_once)

    def _split_by_split(self) -> Iterator[Chunk]:
        """So that one fit of a step that ignores the labels serves many labellings."""
        true = np.arange(self.data.n_samples)
        size = int(np.clip(BLOCK_CELLS // len(true), 1, _LARGE_CHUNK))
        for folds in self._draw(self.data):
            for split in np.arange(len(folds))[:, None]:
                first = 0
                for orders in self.shuffles(size):
                    if first == 0:
                        orders = np.vstack([true, orders])
                    yield Chunk(self.tree, _permute_folds(orders, folds.take(split), False), first)
                    first += len(orders)


def _run_counted_chunk(work: Callable[[Chunk], Any], chunk: Chunk) -> tuple[int, Any]:
    return len(chunk.folds), work(chunk)


def _permute_folds(orders: Array, folds: Folds, move_with_labels: bool) -> Folds:
    """The same splits under each order of the labels."""
    version = np.repeat(np.arange(len(orders)), len(folds))
    sides = [np.tile(rows, (len(orders), 1)) for rows in (folds.train, folds.test)]
    if move_with_labels:
        sides = [gather_rows(orders.argsort(axis=1), version, rows) for rows in sides]
    return Folds(replace(folds.data, labels=folds.data.labels[0, orders]), version, *sides)
