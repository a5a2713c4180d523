"""Judging a batch against the training arrays, as it passes through a model's steps."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._base.genes import match_genes
from .._base.inputs import to_dense, to_matrix
from .._base.pipelines import list_steps
from .._base.scale import USUAL_FACTOR, get_profile, refuse_most
from .._base.transformer import copy_labels
from .._core.arrays import Array, format_names
from .._core.combat import apply_combat
from .._core.profile import Profile
from ..preprocessing import AutoPreprocess, CheckScale, Covariates
from ..preprocessing._filter import GeneFilter
from ..preprocessing._step import ArrayStep
from ..preprocessing.auto import describe_failed_samples
from ..preprocessing.covariates import get_encoded_names
from .missing import Imputed
from .parts import UnwrappedModel, get_input_names

MIN_COHORT_SIZE = 10
_AMONG_STRANGERS = 0.9  # of the limit. In a mostly unfamiliar batch, borderline cases are too
_MIN_OBSERVED = 0.5  # of the watched values that a training sample has
_WILD_ARRAY = 3  # times the usual distance from the batch's median array
_FAR_COVARIATE = 8  # standard deviations


def _find_reference_step(leaves: list[Any]) -> Any:
    """The last step that remembers the arrays while it still has all their genes."""
    watcher = None
    for step in leaves:
        if get_profile(step) is not None:
            watcher = step
        selects = hasattr(step, "get_support") and not isinstance(step, GeneFilter)
        if selects and watcher is not None:
            break
    return watcher


class Inspection:
    """`watcher` is the step that judges and adjusts; earlier ones only check the scale."""

    def __init__(
        self,
        parts: UnwrappedModel,
        source: Any,
        absent: pd.Index,
        adjust: bool,
        imputed: Imputed | None,
    ) -> None:
        leaves = parts.leaves
        self.source, self.adjust, self.watcher = source, adjust, _find_reference_step(leaves)
        self.odd = np.zeros(source.shape[0], bool)
        self.is_watching, self.saw_few_genes = self.watcher is not None, False
        self.parts, self.imputed = parts, imputed
        self.mark_training_samples: Callable[[], Array] | None = None
        self.absent, ignored = absent, list(absent)
        for step in leaves:
            if isinstance(step, Covariates):
                ignored += get_encoded_names(step.columns, step.levels_)
        self.present: dict[int, Array] = {}  # by a step's id, which of its columns are judged
        if ignored:
            for step, names in zip(leaves, parts.inputs(), strict=True):
                self.present[id(step)] = ~names.isin(ignored)
        if adjust:
            self._check_adjustable(leaves)

    def _check_adjustable(self, leaves: list[Any]) -> None:
        profile = None if self.watcher is None else get_profile(self.watcher)
        later = [] if profile is None else leaves[leaves.index(self.watcher) :]
        is_normalised_later = any(isinstance(step, ArrayStep) for step in later)
        if profile is None or (is_normalised_later and not profile.is_logged):
            raise ValueError(
                "adjust=True needs a summary of the normalised training arrays, which this model "
                "lacks. Fit it again by fastda fit, as an AutoDA, or with CheckScale() after its "
                "normalisation"
            )
        if len(self.odd) < MIN_COHORT_SIZE:
            raise ValueError(
                f"adjust=True estimates each gene's shift from the batch, so it needs "
                f"at least {MIN_COHORT_SIZE} samples, and got {len(self.odd)}"
            )

    def run(self, steps: list[Any], X: Any) -> Any:
        for step in steps:
            if isinstance(step, Covariates):
                X = step.around(X, partial(self.run, list_steps(step.steps_)))
                self._inspect_covariates(step, X)
            elif type(step) is AutoPreprocess:
                X = self._preprocess(step, X)
            elif type(step) is CheckScale and self.watcher is not None:
                X = self.inspect(step, X)
            else:
                X = step.transform(X)
        return X

    def _preprocess(self, step: AutoPreprocess, X: Any) -> Any:
        X, names = match_genes(step, X), getattr(step, "feature_names_in_", None)
        present = None if names is None or self.absent.empty else ~pd.Index(names).isin(self.absent)
        values, failed, imputed = step.transform_values(to_dense(X), present, X, refuses=True)
        if failed is not None and failed.any():
            self.odd |= failed
            warnings.warn(describe_failed_samples(X, failed, "not called"), stacklevel=1)
        if imputed is not None and imputed.any():
            self.imputed = Imputed(imputed, get_input_names(step), step.get_missing_rates())
        return copy_labels(X, values)

    def inspect(self, step: Any, X: Any) -> Any:
        """X, adjusted if this is the place for that."""
        profile, present = get_profile(step), self.present.get(id(step))
        if not self.is_watching or (profile is None and not isinstance(step, CheckScale)):
            return X
        values = to_dense(X) if self.adjust else to_matrix(X)
        if profile is None:
            self._inspect_levels(step, values)
            return X
        if self.mark_training_samples is None:
            self.mark_training_samples = partial(profile.mark_training_samples, values, present)
        seen, factor = profile.departures(values, present), getattr(step, "factor", USUAL_FACTOR)
        if self.adjust:  # ComBat undoes any shift and stretch, but no logarithm
            refuse_most(profile.find_other_scale_kind(seen), profile, seen, self.source)
            if step is not self.watcher:
                return X
            values = _adjust_values(values, profile, present)
            X, seen = copy_labels(X, values), profile.departures(values, present)
        else:
            refuse_most(
                profile.find_off_scale(seen, factor, len(self.odd)), profile, seen, self.source
            )
        self.odd |= profile.find_off_scale(seen, factor)
        if step is self.watcher:
            seen = seen._replace(distances=seen.distances * self._allow_for_imputed(profile))
            self.odd |= ~(seen.distances <= 1)
            if 2 * np.count_nonzero(self.odd) > len(self.odd):
                self.odd |= seen.distances > _AMONG_STRANGERS
            self.is_watching = False
            self.saw_few_genes = not profile.has_enough(present)
        return X

    def _allow_for_imputed(self, profile: Profile) -> Array | float:
        """Return factors for the distances, since an imputed value looks perfectly typical."""
        if self.imputed is None or not len(profile.watched):
            return 1
        genes = self.parts.inputs()[self.parts.leaves.index(self.watcher)][profile.watched]
        mask, _, rates = self.imputed.select_genes(genes)
        observed = (1 - mask.mean(axis=1)) / (1 - rates.mean())
        self.odd |= observed < _MIN_OBSERVED
        return 1 / np.sqrt(observed.clip(_MIN_OBSERVED, 1))

    def _inspect_levels(self, step: CheckScale, values: Array) -> None:
        present = self.present.get(id(step))
        values = values if present is None else values[:, present]
        odd = step.odd_arrays(values, None)
        if odd.mean() > 0.5:
            step.refuse(values, self.source, int(odd.argmax()))
        self.odd |= odd

    def _inspect_covariates(self, step: Covariates, X: pd.DataFrame) -> None:
        if step.scaler_ is None or self.watcher is None:
            return
        for name in step.scaler_.feature_names_in_:
            if (far := np.abs(X[name].to_numpy()) > _FAR_COVARIATE).any():
                warnings.warn(
                    f"covariate {name!r} is far outside its training range for sample "
                    f"{format_names(X.index[far])}; is it in the same units?",
                    stacklevel=1,
                )
                self.odd |= far


def _adjust_values(values: Array, profile: Profile, present: Array | None) -> Array:
    genes = profile.is_gene if present is None else profile.is_gene & present
    variances = profile.variances * (profile.size - 1) / profile.size
    # One wild array would set every gene's shift and spread.
    some = values[:, np.flatnonzero(genes)[:: genes.sum() // 500 + 1]]
    sizes = np.sqrt(np.nansum(np.square(some - np.median(np.nan_to_num(some), axis=0)), axis=1))
    typical = sizes <= _WILD_ARRAY * np.median(sizes)
    if genes.all():
        return apply_combat(values, typical, profile.means, variances)
    adjusted = values.astype(np.float64)
    adjusted[:, genes] = apply_combat(
        adjusted[:, genes], typical, profile.means[genes], variances[genes]
    )
    return adjusted
