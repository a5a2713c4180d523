"""`AutoPreprocess`: the scale, the normalisation and the missing values, with no option."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._base.genes import (
    arrange_genes,
    find_kept_columns,
    keeps_by_name,
    learn_genes,
    locate_genes,
    require_genes,
)
from .._base.inputs import as_table, densify_folds, sample_names, to_dense, to_matrix
from .._base.scale import is_tolerant
from .._base.step import Traits
from .._base.transformer import Transformer, copy_labels
from .._core.arrays import Array, as_float, check_choice, format_names, is_sparse, sample_name
from .._core.cells import FoldMatrixView, materialize_values
from .._core.data import Data, Table, check_table
from .._core.folds import Folds, FullDataFolds
from .._core.scales import MAX_LOGARITHM, Scale, choose_scale, space_evenly
from .._core.values import Formula, Values
from . import _auto_transform as steps
from ._arrays import are_shared
from ._auto_transform import Parameters, Samples, Transformed

_SCALES = {scale.name.lower(): scale for scale in Scale}
_MIN_REFERENCE_SHARE, _ENOUGH_REFERENCE_GENES = 0.5, 100
_SAMPLED_ROWS = 200


class Preprocessed(NamedTuple):
    values: Array
    failed: Array | None = None  # by sample
    imputed: Array | None = None  # by (sample, gene), except where a value was below detection


class AutoPreprocess(OneToOneFeatureMixin, Transformer):
    """Puts counts and intensities on a normalised log scale, and fills missing values.

    It reads no labels. Complete data that are on a log scale already pass unchanged. Others become
    `log2(x / size + offset)`, with each sample's size factor. NaN, -inf, codes such as -999, and
    zeros far below all other values are missing. A gene that fewer than 3 training samples have
    becomes 0, and a failed sample, with next to no detected genes, gets the training means.

    Parameters
    ----------
    scale : {"auto", "counts", "intensities", "log"}, default="auto"
        What the values are. "auto" decides by a reader's `X.attrs["scale"]`, or by the values.
    keep : names or indices of columns, default=()
        Columns, such as age, that are neither normalised nor logged.
    impute_only : bool, default=False
        Fill the missing values, and leave all the values on their own scale.

    Attributes
    ----------
    scale_ : {"counts", "intensities", "log"}

    Examples
    --------
    >>> counts = np.outer([1, 2, 4], np.arange(30) ** 2 + 2)  # one library at three depths
    >>> step = AutoPreprocess().fit(counts)
    >>> step.scale_, step.transform(counts)[:, 1].round(6).tolist()
    ('counts', [3.0, 3.0, 3.0])
    """

    def __init__(self, scale: str = "auto", *, keep: Any = (), impute_only: bool = False) -> None:
        self.scale = scale
        self.keep = keep
        self.impute_only = impute_only

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return replace(
            Transformer.traits,
            uses_labels=False,
            memory=self._estimate_memory,
            takes_masks=keeps_by_name(self.keep),
            takes_nan=True,
        )

    @property
    def scale_(self) -> str:
        return Scale(self.parameters_["scale"]).name.lower()

    def _estimate_memory(self, folds: Folds) -> float:
        if np.size(self.keep) and folds.genes_differ:
            return np.inf
        if folds.reads_table and not folds.data.table.is_sparse:
            samples = _get_samples(folds.data.table, self._mark_exempt(folds))
            if self._passes_unchanged(samples, folds.data.table.source):
                return 1
            if samples.coded_missing is None and not samples.summary.zero_is_missing.any():
                return 4 * folds.n_genes
        return 3 * folds.data.n_samples * folds.n_genes

    def check_parameters(self) -> None:
        check_choice("scale", self.scale, ("auto", *_SCALES))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the training samples. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, then transform the training samples."""
        table = Table(as_table(X), to_dense)
        values = self.fit_table(table, np.ones(table.shape[0])).floats
        if (failed := find_failed_samples(table)).any():
            warnings.warn(describe_failed_samples(table.source, failed, "imputed"), stacklevel=2)
        return copy_labels(table.source, values)

    def fit_table(self, table: Table, weights: Array) -> Table:
        """Learn from the weighted rows of a dense table, and return it transformed."""
        self.check_parameters()
        samples = _get_samples(table, self._mark_exempt(FullDataFolds(Data.unlabelled(table))))
        parameters, rescaled = self._learn(samples, weights, table.source, with_fill_values=True)
        self.parameters_ = parameters._asdict()
        learn_genes(self, table.source)
        values = materialize_values(self._impute(samples, rescaled, parameters))
        return table if np.may_share_memory(values, samples.X) else table.like(values)

    def transform(self, X: Any) -> Any:
        """Transform each sample on its own. Of a DataFrame that lacks genes, give those it has."""
        table = as_table(X)
        positions = locate_genes(self, table)
        present = None if positions is None else positions >= 0
        if present is not None and not present.any():
            require_genes(self, table, np.arange(len(present)))
        arranged = arrange_genes(self, table, positions, lambda: False)
        output = copy_labels(
            arranged, self.transform_values(to_dense(arranged), present, table).values
        )
        return output if present is None or present.all() else output.loc[:, present]

    def transform_values(
        self, X: Array, present: Array | None, source: Any, refuses: bool = False
    ) -> Preprocessed:
        """Transform a matrix of the training genes, of which `present` masks the measured ones.

        `refuses` raises for logged values even where the checks of scale are turned off.
        """
        parameters = Parameters(**self.parameters_)
        present = None if present is None or present.all() else present
        samples = Samples(as_float(X), parameters.is_exempt, present, parameters.placeholder)
        is_plain = parameters.scale == Scale.LOG and not parameters.zero_is_missing
        if is_plain and samples.coded_missing is None and parameters.is_kept.all():
            return Preprocessed(X)
        check_table(samples.clean(Scale.LOG, False)[0], source if source.shape == X.shape else None)
        failed = steps.mark_failed(samples, parameters)
        if refuses or not is_tolerant():
            _check_unlogged(samples, parameters, failed, source)
        self._check_reference_genes(parameters, present)
        rescaled = steps.rescale_samples(samples, parameters, failed)
        values = materialize_values(self._impute(samples, rescaled, parameters))
        if rescaled.imputed is None:
            return Preprocessed(values)
        if (failed := np.asarray(rescaled.failed)).any() and not is_tolerant():
            warnings.warn(describe_failed_samples(source, failed, "imputed"), stacklevel=1)
        is_lost = (
            ~parameters.is_censored & parameters.is_kept & (True if present is None else present)
        )
        return Preprocessed(values, failed, rescaled.imputed & is_lost & ~failed[:, None])

    def transform_folds(self, folds: Folds) -> Folds:
        """Learn from each fold's training rows, and transform all its rows."""
        folds = densify_folds(folds)
        table, is_exempt, present = folds.data.table, self._mark_exempt(folds), folds.present
        if are_shared(folds) and present is None:
            every = [_get_samples(table, is_exempt)] * len(folds)
        else:
            matrices = FoldMatrixView(folds.data.values, None, folds.genes, folds.version).gather()
            stacked = Samples(matrices.reshape(-1, folds.n_genes), is_exempt)
            if self._passes_unchanged(stacked, None):
                return folds
            columns = [slice(None)] * len(folds) if present is None else present
            every = [Samples(X[:, c], is_exempt[c]) for X, c in zip(matrices, columns, strict=True)]
        source = table.source if folds.reads_table else None
        if all(self._passes_unchanged(samples, source) for samples in dict.fromkeys(every)):
            return folds
        layers = []
        weights = np.broadcast_to(folds.row_weights, (len(folds), folds.data.n_samples))
        for samples, row_weights in zip(every, weights, strict=True):
            parameters, rescaled = self._learn(samples, row_weights, source)
            layers.append(self._impute(samples, rescaled, parameters))
        return folds.with_values(_stack_layers(layers, present), folds.columns)

    def needed_genes(self, outputs: Any = True) -> Array:
        needed = np.broadcast_to(outputs, self.n_features_in_).copy()
        if not self.impute_only:
            needed[self.parameters_["reference_genes"]] = True
        return needed

    def mark_missing(self, table: Table) -> Array | None:
        """Return the missing values of the table that `fit_table` got, or None."""
        parameters = Parameters(**self.parameters_)
        samples = _get_samples(table, self._mark_exempt(FullDataFolds(Data.unlabelled(table))))
        return samples.clean(parameters.scale, parameters.zero_is_missing)[1]

    def get_missing_rates(self) -> Array:
        """Return how often each gene was missing at random in training."""
        return self.parameters_["missing_rates"] * ~self.parameters_["is_censored"]

    def changes_scale(self) -> bool:
        """Return whether the fitted step normalises or logs the values."""
        return not self.impute_only and self.scale_ != "log"

    def describe(self) -> str:
        """Return what the fitted step does, as sentences for a methods section."""
        parameters, sentences = Parameters(**self.parameters_), []
        if not self.impute_only:
            sentences.append(_describe_transform(parameters))
        if parameters.missing_rates.any():
            sentences.append(
                f"Missing values{' and zeros' if parameters.zero_is_missing else ''}, in "
                f"{np.count_nonzero(parameters.missing_rates):,} genes, were set to the gene's "
                "training mean, or to 3 standard deviations below it if the gene was missing too "
                "often for chance."
            )
        return " ".join(sentences)

    def _mark_exempt(self, folds: Folds) -> Array:
        is_exempt = np.zeros(folds.n_genes, bool)
        is_exempt[find_kept_columns(self.keep, folds)] = True
        return is_exempt

    def _get_stated_scale(self, source: Any) -> Scale | None:
        return _SCALES.get(self.scale) if self.scale != "auto" else get_reader_scale(source)

    def _passes_unchanged(self, samples: Samples, source: Any) -> bool:
        if self.impute_only and samples.coded_missing is None and not samples.needs_no_change:
            return not samples.summary.zero_is_missing.any() and not _mark_failed(samples).any()
        return self._get_stated_scale(source) in (None, Scale.LOG) and samples.needs_no_change

    def _learn(
        self, samples: Samples, weights: Array, source: Any, with_fill_values: bool = False
    ) -> tuple[Parameters, Transformed]:
        scale, gene_count = self._get_stated_scale(source), samples.X.shape[1]
        if scale in (None, Scale.LOG) and samples.needs_no_change:
            is_exempt = samples.is_exempt
            parameters = Parameters(
                0, False, is_exempt, np.ones(gene_count, bool), 1.0 * ~is_exempt
            )
            rescaled = Transformed(Values(samples.X[None]))
        else:
            parameters = steps.learn_scale(samples, weights, scale)
            failed = steps.mark_failed(samples, parameters)
            if failed.any() and (weights := weights * ~failed).any():
                parameters = steps.learn_scale(samples, weights, Scale(parameters.scale))
            parameters = steps.learn_normalization(samples, weights, parameters)
            rescaled = steps.rescale_samples(samples, parameters, failed)
        if with_fill_values or rescaled.imputed is not None:
            parameters = steps.learn_fill_values(rescaled, weights, parameters)
        return parameters, rescaled

    def _impute(self, samples: Samples, rescaled: Transformed, parameters: Parameters) -> Values:
        if self.impute_only:
            return steps.impute_as_given(samples.X, rescaled, parameters)
        return steps.impute_values(rescaled, parameters)

    def _check_reference_genes(self, parameters: Parameters, present: Array | None) -> None:
        genes = parameters.reference_genes
        if present is None or self.impute_only:
            return
        required = _MIN_REFERENCE_SHARE * len(genes)
        if parameters.uses_median:
            required = min(required, _ENOUGH_REFERENCE_GENES)
        if present[genes].sum() < required:
            absent = self.feature_names_in_[genes[~present[genes]]]
            raise ValueError(
                f"X is missing {len(absent):,} of the {len(genes):,} genes that each sample is "
                f"normalised on: {format_names(absent)}. Give all the genes, or fit a model on "
                "those that both have"
            )


def get_reader_scale(source: Any) -> Scale | None:
    """Return the scale that a reader noted in `attrs`, unless the values have been logged since.

    pandas carries `attrs` through arithmetic, so the note can be stale.
    """
    if getattr(source, "attrs", {}).get("scale") != "counts":
        return None
    some = (
        source.data if is_sparse(source) else source.iloc[space_evenly(len(source), _SAMPLED_ROWS)]
    )
    some = np.asarray(some, float)
    are_whole = not (np.nan_to_num(some) % 1).any()
    is_unlogged = are_whole or np.fmax.reduce(some, None) > MAX_LOGARITHM
    return Scale.COUNTS if is_unlogged and np.fmin.reduce(some, None, initial=0) >= 0 else None


def infer_scale(table: Any) -> str:
    """Return the scale of a dense or sparse table of genes, from evenly spaced samples."""
    if (scale := get_reader_scale(table)) is None:
        rows = space_evenly(table.shape[0], _SAMPLED_ROWS)
        matrix = to_matrix(table)[rows]
        X = as_float(matrix.toarray() if is_sparse(matrix) else matrix)
        scale = choose_scale(Samples(X, np.zeros(X.shape[1], bool)).summary, np.ones(len(X)))
    return scale.name.lower()


def find_failed_samples(table: Table) -> Array:
    """Mark the samples with next to no detected genes, such as empty libraries."""
    if table.is_sparse:
        if infer_scale(table.source) == "log":
            return np.zeros(table.shape[0], bool)
        return steps.mark_few_detected(table.matrix.count_nonzero(axis=1))
    return table.remember(
        "failed", lambda: _mark_failed(_get_samples(table, np.zeros(table.shape[1], bool)))
    )


def describe_failed_samples(source: Any, failed: Array, treatment: str = "left out") -> str:
    return (
        f"{np.count_nonzero(failed):,} failed sample(s), with next to no detected genes, were "
        f"{treatment}: {format_names(sample_names(source)[failed], 20)}."
    )


def _mark_failed(samples: Samples) -> Array:
    if samples.needs_no_change:
        return np.zeros(len(samples.X), bool)
    return steps.mark_failed(samples, steps.learn_scale(samples, np.ones(len(samples.X)), None))


def _get_samples(table: Table, is_exempt: Array) -> Samples:
    def read() -> Samples:
        samples = Samples(table.floats, is_exempt)
        if samples.coded_missing is not None or not samples.needs_no_change:
            check_table(samples.clean(Scale.LOG, False)[0], table.source)  # +inf is an error
        return samples

    return table.remember(("samples", np.flatnonzero(is_exempt).tobytes()), read)


def _check_unlogged(samples: Samples, parameters: Parameters, failed: Array, source: Any) -> None:
    """Refuse logarithms, if the training values were plainly none."""
    is_large = parameters.typical_upper > 2 * MAX_LOGARITHM
    if not (is_large or parameters.is_whole) or failed.all():
        return
    rows = space_evenly(len(failed), _SAMPLED_ROWS // 8)
    summary = samples.summarize(rows)
    is_logged = (summary.scale == Scale.LOG) & ~summary.is_whole & ~failed[rows]
    is_logged &= summary.upper < min(MAX_LOGARITHM, parameters.typical_upper) / 2
    if 2 * is_logged.sum() > (~failed[rows]).sum():
        row = np.arange(len(failed))[rows][is_logged.argmax()]
        raise ValueError(
            f"sample {sample_name(source, row)} is on another scale than the training arrays: its "
            f"values reach about {summary.upper[is_logged.argmax()]:.3g}, and theirs were "
            f"{Scale(parameters.scale).name.lower()} that reach {parameters.typical_upper:g}. Give "
            "unlogged values, as in training"
        )


def _stack_layers(layers: list[Values], present: Array | None) -> Values:
    """One layer for each fold. A formula on a shared matrix is passed on without being applied."""
    base, shape = layers[0].base, layers[0].base.shape[1:]
    is_shared = all(
        layer.formula == Formula.LOGARITHM and layer.base.ctypes.data == base.ctypes.data
        for layer in layers
    )
    if is_shared and present is None:
        ones = np.ones((1, shape[1]))
        return Values(
            base,
            Formula.LOGARITHM,
            np.concatenate([np.asarray(layer.first) for layer in layers]),
            np.concatenate([np.asarray(layer.second) for layer in layers]),
            np.concatenate([ones if layer.kept is None else layer.kept for layer in layers]),
        )
    if present is None:
        return Values(np.stack([materialize_values(layer) for layer in layers]))
    matrices = np.zeros((len(layers), shape[0], present.shape[1]), base.dtype)
    for matrix, layer, columns in zip(matrices, layers, present, strict=True):
        matrix[:, columns] = materialize_values(layer)
    return Values(matrices, kept=1.0 * present)


def _describe_transform(parameters: Parameters) -> str:
    if parameters.scale == Scale.LOG:
        return "Expression values were used as given."
    size = "median ratio to the mean training sample" if parameters.uses_median else "library size"
    normalized = f"divided by each sample's {size}, and " if len(parameters.reference_genes) else ""
    return (
        f"{Scale(parameters.scale).name.capitalize()} were {normalized}log2-transformed with an "
        f"offset of {parameters.offset:g}."
    )
