"""Several models as one tree of steps, in which a common beginning runs once.

There is one failure policy. A step that cannot be fitted in some folds raises `Unfittable`; those
folds are marked in the model's predictions, and the others go on.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from .._base.matching import MatchingPipeline
from .._base.pipelines import iterate_steps, list_steps
from .._base.predictions import Needs, Predictions, assemble_predictions
from .._base.step import Step, Variants, is_faithful, make_cache_key
from .._core.arrays import BLOCK_CELLS, Array, Unfittable
from .._core.folds import Folds
from .._kernels.threads import thread_count, thread_map
from .batches import Batch, iterate_batches, transform_once
from .progress import Advance
from .refit import Refit, is_pairwise

_UNEVEN = 1.25  # times a thread's even share of the folds, the most that a batch may hold
_LARGE_FOLD = 2 * BLOCK_CELLS  # values. Such folds go one at a time, with threads in the kernels

Piece = tuple[int, Array, Predictions]  # a model, positions of folds, and its predictions there


class _Node(NamedTuple):
    step: Step
    models: list[int]  # all that pass through it
    branches: list[list[_Node]]  # the next steps, by class; none after a step that predicts


class _Model(NamedTuple):
    number: int
    steps: list[Any]  # that remain


class _Task(NamedTuple):
    needs: Needs
    advance: Advance | None


class Tree:
    def __init__(self, models: Sequence[Any]) -> None:
        self.size = len(models)
        self._branches = _build_nodes(
            [_Model(index, _separate_steps(model)) for index, model in enumerate(models)]
        )
        traits = [node.step.traits for node in _iterate_nodes(self._branches)]
        self.thread_safe = all(step_traits.thread_safe for step_traits in traits)
        self.shares_fits = any(
            step_traits.learns and not step_traits.uses_labels for step_traits in traits
        )

    def predict(
        self, folds: Folds, needs: Needs, advance: Advance | None = None
    ) -> list[Predictions]:
        """Each model's held-out predictions. `advance` hears of the folds as they finish."""
        pieces: list[list[tuple[Array, Predictions]]] = [[] for _ in range(self.size)]
        task = _Task(needs, advance)
        for model, which, predictions in _run_branches(
            self._branches, folds, np.arange(len(folds)), task
        ):
            pieces[model].append((which, predictions))
        return [assemble_predictions(model_pieces, folds.test.shape) for model_pieces in pieces]


def _separate_steps(model: Any) -> list[Any]:
    def opens(pipeline: Pipeline) -> bool:
        # A subclass may do more than chain its steps, and a kernel's columns are the training rows.
        plain = type(pipeline) in (Pipeline, MatchingPipeline)
        return plain and not any(map(is_pairwise, list_steps(pipeline)))

    steps = [step for _, step in iterate_steps(model, opens)]
    if not steps or any(isinstance(step, type) or not hasattr(step, "fit") for step in steps):
        raise ValueError(f"a model must be an estimator or a pipeline; got {model!r}")
    if not hasattr(steps[-1], "predict"):
        raise ValueError(f"a model must end in a step that predicts; {steps[-1]!r} does not")
    *transformers, last = steps
    parts = (s.parts() if is_faithful(s, "transform_folds") else [s] for s in transformers)
    return [
        step
        for step_parts in parts
        for part in step_parts
        for _, step in iterate_steps(part, opens)
    ] + [last]


def _build_nodes(members: list[_Model]) -> list[list[_Node]]:
    """The nodes for the first of each model's remaining steps."""
    families: dict[Any, dict[Any, list[_Model]]] = {}
    for index, steps in members:
        predicts = len(steps) == 1
        key = index if predicts or len(members) == 1 else make_cache_key(steps[0])
        family = families.setdefault((type(steps[0]), predicts), {})
        family.setdefault(key, []).append(_Model(index, steps))
    branches = []
    for (_, predicts), family in families.items():
        variants, nodes = Variants(alike[0].steps[0] for alike in family.values()), []
        for step, alike in zip(variants, family.values(), strict=True):
            onward = [] if predicts else _build_nodes([_Model(i, steps[1:]) for i, steps in alike])
            ready = _as_step(step, "predict_folds" if predicts else "transform_folds", variants)
            nodes.append(_Node(ready, [index for index, _ in alike], onward))
        branches.append(nodes)
    return branches


def _as_step(step: Any, method: str, variants: Variants) -> Step:
    if isinstance(step, Step):
        step.check_parameters()
    if not is_faithful(step, method):
        return Refit(step)
    ready = step.prepare(variants)
    if getattr(type(ready), method) is getattr(Step, method):
        return Refit(step, step.traits.uses_labels)
    return ready


def _iterate_nodes(branches: list[list[_Node]]) -> Iterator[_Node]:
    for nodes in branches:
        for node in nodes:
            yield node
            yield from _iterate_nodes(node.branches)


def _run_branches(
    branches: list[list[_Node]], folds: Folds, which: Array, task: _Task
) -> Iterator[Piece]:
    """`which` numbers these folds for the caller."""
    for nodes in branches:
        work = partial(_run_batch, nodes, which, task)
        parts = iterate_batches(folds, [node.step.traits for node in nodes])
        first = next(parts)
        shared = _should_use_threads(nodes, folds, first)
        parts = chain(iter([first]), parts)
        del first  # what it remembers must not outlive its turn
        for pieces in thread_map(work, parts) if shared else map(work, parts):
            yield from pieces


def _should_use_threads(nodes: list[_Node], folds: Folds, batch: Batch) -> bool:
    """Threads share out batches like this if each gets one, and none is a lone, large fold."""
    positions, _ = batch
    return (
        len(positions) < len(folds)
        and len(positions) * thread_count() < _UNEVEN * len(folds)
        and nodes[0].step.traits.memory(folds) < _LARGE_FOLD
        and all(node.step.traits.thread_safe for node in _iterate_nodes([nodes]))
    )


def _run_batch(nodes: list[_Node], which: Array, task: _Task, batch: Batch) -> list[Piece]:
    part, folds = batch
    return [piece for node in nodes for piece in _run_node(node, folds, which[part], task)]


def _run_node(node: _Node, folds: Folds, which: Array, task: _Task) -> Iterator[Piece]:
    try:
        if not node.branches:
            predictions = node.step.predict_folds(folds, task.needs)
            if task.needs == Needs.GENES and predictions.genes is None:
                predictions = predictions._replace(genes=folds.origins())
            if task.advance and node.models[0] == 0:  # each fold counts once, not once a model
                task.advance(len(folds))
            yield node.models[0], which, predictions
            return
        transformed = transform_once(node.step, folds)
    except Unfittable as error:
        failed = np.broadcast_to(error.folds, len(folds))
        nothing = np.zeros((failed.sum(), folds.test.shape[1]), folds.data.labels.dtype)
        predictions = Predictions(nothing, failure=error.of(failed[failed]))
        yield from ((model, which[failed], predictions) for model in node.models)
        if not failed.all():
            yield from _run_node(node, folds.take(~failed), which[~failed], task)
        return
    if not isinstance(transformed, Folds):
        raise TypeError("transform_folds must return folds.narrow(...) or folds.transformed(...)")
    yield from _run_branches(node.branches, transformed, which, task)
