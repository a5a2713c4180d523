"""The search behind `Tuned`, for a batch of folds."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from .._base.inputs import as_seed
from .._base.pipelines import get_complexity, get_default_grid, get_loss
from .._base.predictions import Needs, Predictions, assemble_predictions
from .._base.step import Step, Traits, make_cache_key
from .._core.arrays import Array, MemoizeMixin, Unfittable
from .._core.folds import Folds
from .._engine.plans import make_plan
from .._engine.splits import SplitStrategy
from .._engine.tree import Tree
from .measures import Measure, choose_measure
from .study import make_pair_plan

MAX_CANDIDATES = 20_000
_TIE = 1e-10  # losses that are relatively nearer than this differ only by rounding
_MIN_DEGREES_OF_FREEDOM = 10  # samples minus classes, from which inner fits are stable
Trial = tuple[Array, Folds, list[Predictions]]  # inner folds' owners, those folds, each candidate's


def find_tiny_folds(folds: Folds) -> Array:
    """Return a mask of the `folds` whose classes have under 10 degrees of freedom in all."""
    if folds.data.is_continuous:
        return np.zeros(len(folds), bool)
    return np.maximum(folds.counts - 1, 0).sum(axis=1) < _MIN_DEGREES_OF_FREEDOM


class Search(MemoizeMixin, Step):
    """A `Tuned` with its candidates built."""

    def __init__(self, tuned: Any) -> None:
        grid = ParameterGrid(get_default_grid(tuned.model) if tuned.grid is None else tuned.grid)
        if not 0 < len(grid) <= MAX_CANDIDATES:
            raise ValueError(f"grid must have 1 to {MAX_CANDIDATES:,} points; got {len(grid):,}")
        self.tuned, self.candidates, self.seed = tuned, list(grid), as_seed(tuned.random_state)
        copies = clone(self.candidates, safe=False)
        self.models = [clone(tuned.model).set_params(**candidate) for candidate in copies]
        self.tree, self.plan = Tree(self.models), make_plan(tuned.cv, self.seed)
        keys = [get_complexity(model) for model in self.models]
        self.simplest_first = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        safe = self.tree.thread_safe
        self.traits = Traits(thread_safe=safe, memory=self._estimate_memory, takes_masks=True)

    def _estimate_memory(self, folds: Folds) -> float:
        """Roughly: the inner splits, and the scores that each candidate gives every row."""
        n_classes = 1 if folds.data.is_continuous else len(folds.data.classes)
        return folds.n_train * (16 + (8 + len(self.models)) * n_classes) + 2048

    @cached_property
    def _loss(self) -> Any:
        """A loss that all the candidates share, or else the model's own."""
        losses = [get_loss(model) for model in self.models]
        shared = all(make_cache_key(loss) == make_cache_key(losses[0]) for loss in losses)
        return losses[0] if shared else get_loss(self.tuned.model)

    def decision_loss(self) -> Any:
        return self._loss

    def _measure(self, folds: Folds) -> Measure:
        costed = self.tuned.measure is None and self._loss is not None
        return choose_measure("expected_loss" if costed else self.tuned.measure, self, folds.data)

    def make_plan(self, folds: Folds) -> SplitStrategy:
        pairs = self._measure(folds).compares_samples
        return make_pair_plan(self.plan, folds, self.seed) if pairs else self.plan

    def trials(self, folds: Folds, needs: Needs = Needs.CALLS) -> Iterator[Trial]:
        needs = max(needs, self._measure(folds).needs)
        for owner, inner in self.make_plan(folds).draw(folds):
            yield owner, inner, self.tree.predict(inner, needs)

    def losses(self, folds: Folds, trials: Iterable[Trial] | None = None) -> Array:
        """The inner loss by (candidate, fold); infinite where a candidate cannot be fitted."""
        measure, size = self._measure(folds), len(folds)
        tallies: dict[int, Array] = {}
        failed, reasons = np.zeros((len(self.models), size), bool), {}
        for owner, inner, every in trials or self.trials(folds):
            truth, keys = inner.labels_of(inner.test), np.where(inner.test < 0, -1, owner[:, None])
            for index, predictions in enumerate(every):
                if predictions.failure is not None:
                    reasons[index] = predictions.failure
                    failed[index, owner[predictions.failure.folds]] = True
                if predictions.failure is None or not predictions.failure.folds.all():
                    tally = measure.tally(predictions, truth, keys, size)
                    tallies[index] = tally + tallies.get(index, 0)
        losses = np.full(failed.shape, np.inf)
        for index, tally in tallies.items():
            losses[index] = measure.as_loss(measure.value(tally))
        losses[failed | np.isnan(losses)] = np.inf
        hopeless = (losses == np.inf).all(axis=0)
        if hopeless.any() and reasons:
            reason = next(reasons[i] for i in self.simplest_first.tolist() if i in reasons)
            raise Unfittable(f"no candidate fits the inner folds: {reason}", hopeless)
        if hopeless.any():
            raise ValueError(f"cv gives no inner split with samples to measure {measure.name} on")
        return losses

    def best(self, losses: Array, folds: Folds) -> Array:
        """Each fold's candidate. Ties go to the simplest, but in a tiny fold to the most flexible.

        There nearly all candidates tie, and a few genes are likely to have been chosen by chance.
        """
        ordered = losses[self.simplest_first]
        minima = ordered.min(axis=0)
        tied = ordered <= minima + _TIE * np.abs(minima)
        last = len(tied) - 1 - tied[::-1].argmax(axis=0)
        return self.simplest_first[np.where(find_tiny_folds(folds), last, tied.argmax(axis=0))]

    def predict_chosen(self, folds: Folds, chosen: Array, needs: Needs) -> Predictions:
        """By each fold's own candidate."""
        pieces = []
        for index in np.unique(chosen):
            tree = self.remember(index, partial(Tree, [self.models[index]]))
            which = np.flatnonzero(chosen == index)
            pieces.append((which, tree.predict(folds.take(which), needs)[0]))
        return assemble_predictions(pieces, folds.test.shape)

    def predict_folds(self, folds: Folds, needs: Needs) -> Predictions:
        return self.predict_chosen(folds, self.best(self.losses(folds), folds), needs)
