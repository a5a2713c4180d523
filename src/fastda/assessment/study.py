"""Running some models on one data set under one plan, and keeping what results need."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._base.predictions import Needs, Predictions, assemble_predictions
from .._core.arrays import Array
from .._core.data import Data
from .._core.folds import Folds, FullDataFolds, stack_padded
from .._engine.schedule import Chunk, Schedule
from .._engine.splits import MAX_PAIRS, LeavePairOut, SplitStrategy
from .._engine.tree import Tree
from .auc import holds_out_pairs
from .intervals import Design, LossSummary, compute_effective_size
from .measures import Measure
from .permutations import generate_permutations


class ClassCounts(NamedTuple):
    """Numbers of held-out predictions, by class."""

    true: Array
    called: Array
    correct: Array


@dataclass
class CrossValidationOutput:
    """One model's predictions under the true labels, and its measures under all the labellings."""

    data: Data
    plan: SplitStrategy
    test: Array  # (split, position)
    predictions: Predictions
    gene_counts: Array | None  # the splits that chose each gene
    values: Sequence[Array]  # for each measure, by labelling, the true one first

    def value(self, measure: Measure) -> float:
        return float(measure.value(self.tally(measure, np.zeros_like(self.test), 1))[0])

    def tally(self, measure: Measure, keys: Array, size: int) -> Array:
        truth = self.data.labels[0, self.test]
        return measure.tally(self.predictions, truth, np.where(self.test < 0, -1, keys), size)

    @property
    def units(self) -> Array:
        return self.test if self.data.groups is None else self.data.groups[self.test]

    @cached_property
    def truth(self) -> Array:
        """The true label of each held-out prediction, without the padding."""
        return self.data.labels[0, self.test[self.test >= 0]]

    @cached_property
    def class_counts(self) -> ClassCounts:
        calls, class_count = self.predictions.calls[self.test >= 0], len(self.data.classes)
        labels = self.truth, calls, calls[calls == self.truth]
        return ClassCounts(*(np.bincount(part, minlength=class_count) for part in labels))

    @cached_property
    def tested_units(self) -> Array:
        """The sample or group of each held-out prediction, without the padding."""
        return self.units[self.test >= 0]

    @cached_property
    def effective_size(self) -> float:
        return compute_effective_size(self.tested_units)

    @cached_property
    def class_sizes(self) -> Array:
        """The effective sample size within each class."""
        by_class = self.tested_units[self.truth.argsort(kind="stable")]
        parts = np.split(by_class, self.class_counts.true.cumsum()[:-1])
        return np.array([compute_effective_size(units) for units in parts])

    @cached_property
    def design(self) -> Design:
        tested, data = self.test[self.test >= 0], self.data
        test_fraction = len(tested) / len(self.test) / data.n_samples
        repeats = len(tested) / np.count_nonzero(np.bincount(tested))
        unit_count = data.n_samples if data.groups is None else data.groups.max() + 1
        return Design(len(self.test), test_fraction, repeats, unit_count)

    def influences(self, measure: Measure) -> Array:
        """How far the measure falls without each unit's predictions in each split: the jackknife.

        A unit that is tested again and again stands for one, but its mean hides how much single
        fits differ. So these are scaled to what one test of each unit would show.
        """
        real = self.test >= 0
        splits = np.nonzero(real)[0]
        cells, keys = np.unique(
            splits * self.data.n_samples + self.units[real], return_inverse=True
        )
        by_cell = np.full(self.test.shape, -1)
        by_cell[real] = keys
        tallies = self.tally(measure, by_cell, len(cells))
        whole = tallies.sum(axis=0, keepdims=True)
        # A pair is tallied under both its samples, and goes when either does.
        without = whole - (2 if measure.compares_samples else 1) * tallies
        return (measure.value(whole) - measure.value(without)) * np.sqrt(len(cells) / self.n_units)

    @property
    def n_units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.tested_units)))

    def summarize_influences(
        self, estimate: float, influences: Array, step: float = 0
    ) -> LossSummary:
        """`step` is how far one more unit could move `estimate`, though none of these did."""
        variance = (len(influences) - 1) * influences.var() + step**2
        return LossSummary(estimate, variance, self.n_units)


class _Report(NamedTuple):
    """What is kept of one model on one chunk."""

    labellings: slice
    tallies: list[Array]
    test: Array  # from here on, of the folds under the true labels alone
    predictions: Predictions
    gene_counts: Array | None


@dataclass
class CrossValidationRun:
    models: Sequence[Any]
    data: Data
    plan: SplitStrategy
    permutations: int = 0
    seed: int = 0
    n_jobs: int | None = None

    def run(self, measures: Sequence[Sequence[Measure]]) -> list[CrossValidationOutput]:
        """`measures` lists each model's."""
        data, count = self.data, self.permutations
        shuffles = partial(
            generate_permutations, data.labels[0], data.groups, count, self.seed, batch=data.batch
        )
        schedule = Schedule(Tree(self.models), data, self.plan, count, shuffles, self.n_jobs)
        by_model = zip(*schedule.run(partial(_report_chunk, measures)), strict=True)
        findings = [
            self._join_reports(*arguments) for arguments in zip(by_model, measures, strict=False)
        ]
        if not findings:
            raise ValueError("cv gives no split with samples to test")
        return findings

    def _join_reports(
        self, reports: Sequence[_Report], measures: Sequence[Measure]
    ) -> CrossValidationOutput:
        totals = [np.zeros((1 + self.permutations, *part.shape[1:])) for part in reports[0].tallies]
        for report in reports:
            for total, part in zip(totals, report.tallies, strict=True):
                total[report.labellings] += part
        values = [measure.value(total) for measure, total in zip(measures, totals, strict=True)]
        true = [report for report in reports if len(report.test)]
        test = stack_padded([part.test for part in true])
        fold_indices = np.split(
            np.arange(len(test)), np.cumsum([len(part.test) for part in true])[:-1]
        )
        pieces = list(zip(fold_indices, (part.predictions for part in true), strict=True))
        # Where no step chose, every gene was used.
        each = [len(part.test) if part.gene_counts is None else part.gene_counts for part in true]
        counts = None if np.ndim(used := sum(each)) == 0 else np.asarray(used)
        return CrossValidationOutput(
            self.data, self.plan, test, assemble_predictions(pieces, test.shape), counts, values
        )

    def to_pair_splits(self, max_pairs: int = MAX_PAIRS) -> CrossValidationRun:
        """This study, or leave-pair-out if its splits do not hold classes out together."""
        plan = make_pair_plan(self.plan, FullDataFolds(self.data), self.seed, max_pairs)
        return self if plan is self.plan else replace(self, plan=plan)


def make_pair_plan(
    plan: SplitStrategy, folds: Folds, seed: int, max_pairs: int = MAX_PAIRS
) -> SplitStrategy:
    held_out = ((block.test, block.labels_of(block.test)) for _, block in plan.draw(folds))
    return plan if holds_out_pairs(held_out) else LeavePairOut(seed, max_pairs)


def _report_chunk(measures: Sequence[Sequence[Measure]], chunk: Chunk) -> list[_Report]:
    folds, reports = chunk.folds, []
    size, n_genes = len(folds.data.labels), folds.data.table.shape[1]
    needs = (
        max(m.needs for model_measures in measures for m in model_measures)
        if chunk.first
        else Needs.GENES
    )
    truth, keys = folds.labels_of(folds.test), np.where(folds.test < 0, -1, folds.version[:, None])
    true = np.flatnonzero(chunk.first + folds.version == 0)
    labellings = slice(chunk.first, chunk.first + size)
    for predictions, model_measures in zip(
        chunk.tree.predict(folds, needs, chunk.advance), measures, strict=True
    ):
        calls, scores, probabilistic, genes, _ = predictions.required()
        tallies = [measure.tally(predictions, truth, keys, size) for measure in model_measures]
        kept = Predictions(calls[true], None if scores is None else scores[true], probabilistic)
        counts = (
            _count_selections([genes[f] for f in true], n_genes) if genes and len(true) else None
        )
        reports.append(_Report(labellings, tallies, folds.test[true], kept, counts))
    return reports


def _count_selections(chosen: list[Array], n_genes: int) -> Array:
    """Folds that use the same genes often share one array, which is then read once."""
    distinct, times = (
        {id(genes): genes for genes in chosen}.values(),
        Counter(map(id, chosen)).values(),
    )
    shared = len(distinct) < len(chosen)
    weights = np.repeat(list(times), list(map(len, distinct))) if shared else None
    return np.bincount(np.concatenate(list(distinct)), weights, n_genes)
