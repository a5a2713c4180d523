"""The base of the linear classifiers that run inner folds of their own."""

from dataclasses import replace
from typing import Any, Self

from .._base.classifier import BayesClassifier
from .._base.inputs import read_data
from .._base.moment_rule import ChoosesGenes, KeepsMoments
from .._base.outcome_columns import refuse_outcome_columns
from .._base.replicates import group_replicates
from .._core.folds import FullDataFolds


class SelfTuning(ChoosesGenes, KeepsMoments):
    traits = replace(BayesClassifier.traits, takes_masks=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from samples in rows. Inner folds keep `groups` whole, or else any replicates."""
        self.check_parameters()
        data = read_data(X, y, sample_weight, groups=groups)
        refuse_outcome_columns(data, [self])
        return self._fit(FullDataFolds(group_replicates(data, certain_only=True)))
