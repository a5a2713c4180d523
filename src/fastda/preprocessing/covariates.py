"""Clinical covariates beside the genes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._base.genes import check_fitted, learn_genes
from .._base.inputs import as_table, to_dense
from .._base.matching import adapt_input, find_needed_genes
from .._base.pipelines import get_default_grid, list_steps
from .._base.step import Step, make_cache_key
from .._base.transformer import Transformer
from .._core.arrays import Array, format_names
from .._core.data import Data, Table
from .._core.folds import Folds
from .._core.values import Formula, Values
from ._arrays import Arrays
from .standardize import StandardizeGenes

Levels = dict[str, list[Any]]
_INDICATOR = -2  # as an origin. Any that is negative stands for none of the user's columns


class Covariates(Transformer):
    """Encodes covariates, such as age and sex, and keeps them out of the genes' preprocessing.

    Numbers are standardised, so that their units change no call. Any other column becomes one 0/1
    column for each level, named like `sex_M`; of two levels the first is left out. These come
    first, and then the genes. Name them in a selector's `keep` to carry them past it.

    Parameters
    ----------
    columns : names of columns of a DataFrame
        The levels of a column are its categories, or else its values. In `evaluate` they are those
        of all the samples, so that a rare level fails no fold.
    steps : a transformer or pipeline for the other columns, optional

    Attributes
    ----------
    levels_ : for each column that is not a number
    steps_ : `steps`, fitted

    Examples
    --------
    >>> from fastda.preprocessing import Log
    >>> X = pd.DataFrame({"TP53": [2, 8, 4], "age": [50, 60, 70], "sex": ["F", "M", "M"]})
    >>> Covariates(["age", "sex"], Log()).fit_transform(X)
       age  sex_M  TP53
    0 -1.0    0.0   1.0
    1  0.0    1.0   3.0
    2  1.0    1.0   2.0
    """

    traits = Transformer.traits

    def __init__(self, columns: Any, steps: Any = None) -> None:
        self.columns = columns
        self.steps = steps

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the levels and scales, and fit `steps` on the genes."""
        table = as_table(X)
        covariates, genes = _split_covariates(table, self.columns)
        levels = _list_levels(covariates)
        numbers = covariates.drop(columns=list(levels))
        self.steps_ = clone(self.steps).fit(genes, y) if list_steps(self.steps) else None
        self.scaler_ = StandardizeGenes().fit(numbers) if numbers.size else None
        self.levels_ = levels
        learn_genes(self, table)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """The encoded covariates, and the transformed genes."""
        check_fitted(self)
        steps = self.steps_
        if steps is None:
            return self.around(X, lambda genes: genes)
        return self.around(X, lambda genes: steps.transform(adapt_input(steps, genes)))

    def around(self, X: Any, prepare: Callable[[pd.DataFrame], Any]) -> pd.DataFrame:
        """`transform`, with `prepare` in place of the fitted steps."""
        covariates, genes = _split_covariates(as_table(X), self.columns)
        encoded = _encode_covariates(covariates, self.levels_)
        if self.scaler_ is not None:
            numbers = self.scaler_.transform(covariates.drop(columns=list(self.levels_)))
            encoded[numbers.columns] = numbers
        genes = prepare(genes)
        if not isinstance(genes, pd.DataFrame):
            genes = pd.DataFrame(
                to_dense(genes), covariates.index, _make_default_names(genes.shape[1])
            )
        if genes.size and (genes.dtypes == np.float32).all():
            encoded = encoded.astype(np.float32)
        joined = pd.concat([encoded, genes], axis=1)
        joined.attrs["covariates"] = list(encoded.columns)  # a later step may not refuse them
        return joined

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `transform` gives."""
        check_fitted(self)
        genes = self.feature_names_in_[self._is_gene()]
        genes = genes if self.steps_ is None else self.steps_.get_feature_names_out()
        return np.array([*get_encoded_names(self.columns, self.levels_), *genes], dtype=object)

    def needed_genes(self, outputs: Any = True) -> Array:
        count, needed = len(get_encoded_names(self.columns, self.levels_)), ~self._is_gene()
        needed[~needed] = find_needed_genes(
            self.steps_, outputs[count:] if np.ndim(outputs) else True
        )
        return needed

    def _is_gene(self) -> Array:
        return ~pd.Index(self.feature_names_in_).isin(_as_list(self.columns))

    def default_grid(self) -> dict[str, list[Any]]:
        return get_default_grid(self.steps, "steps__")

    def parts(self) -> list[Any]:
        return [_SetAside(self.columns), self.steps, _PutBack()]


def _make_default_names(count: int) -> pd.Index:
    """scikit-learn's names for columns that have none. It refuses numbers beside text."""
    return pd.Index([f"x{j}" for j in range(count)])


def _as_list(columns: Any) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _split_covariates(table: Any, columns: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    if not isinstance(table, pd.DataFrame):
        raise ValueError("Covariates needs a DataFrame, to find its columns by name")
    names = _as_list(columns)
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(f"columns must list the names of one or more covariates; got {columns!r}")
    if unclear := [name for name in names if (table.columns == name).sum() != 1]:
        raise ValueError(f"X needs exactly one column for the covariate {format_names(unclear)}")
    for name in names:
        if (missing := table[name].isna()).any():
            raise ValueError(
                f"covariate {name!r} is missing for sample {format_names(table.index[missing])}"
            )
    return pd.DataFrame({name: _normalize_column(table[name]) for name in names}), table.drop(
        columns=names
    )


def _normalize_column(column: pd.Series) -> pd.Series:
    """Numbers as numbers, and levels such as intervals or dates as text, which can be saved."""
    column = column.infer_objects()
    if column.dtype.kind in "iufb":
        return column
    levels = column.astype("category").cat
    return levels.rename_categories(lambda v: v if isinstance(v, str | int | float) else str(v))


def _list_levels(covariates: pd.DataFrame) -> Levels:
    columns = {
        name: column for name, column in covariates.items() if column.dtype.kind not in "iuf"
    }
    return {
        name: column.astype("category").cat.categories.tolist() for name, column in columns.items()
    }


def _select_encoded_levels(levels: list[Any]) -> list[Any]:
    return levels[1:] if len(levels) == 2 else levels


def get_encoded_names(columns: Any, levels: Levels) -> list[str]:
    numbers = [name for name in _as_list(columns) if name not in levels]
    return numbers + [
        f"{name}_{level}" for name in levels for level in _select_encoded_levels(levels[name])
    ]


def _encode_covariates(covariates: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """The numbers as they are, and then the indicators of the levels."""
    columns = [covariates[name] for name in covariates if name not in levels]
    for name, column_levels in levels.items():
        values = covariates[name].astype(object)
        if len(unknown := values[~values.isin(column_levels)]):
            raise ValueError(
                f"covariate {name!r} is {unknown.iloc[0]!r} for sample {unknown.index[0]!r}, "
                f"which is none of its levels: {format_names(column_levels)}"
            )
        columns += [values == level for level in _select_encoded_levels(column_levels)]
    frame = pd.concat(columns, axis=1).set_axis(get_encoded_names(covariates, levels), axis=1)
    return pd.DataFrame(to_dense(frame).astype(float), frame.index, frame.columns)


def _estimate_table_memory(folds: Folds) -> float:
    """One fold at a time, if an earlier step has given each a table of its own."""
    return 1 if folds.reads_table else np.inf


class _SetAside(Step):
    """Moves the covariates from the table to the samples' annotations."""

    traits = replace(
        Transformer.traits, learns=False, uses_labels=False, memory=_estimate_table_memory
    )

    def __init__(self, columns: Any) -> None:
        self.columns = columns

    def transform_folds(self, folds: Folds) -> Folds:
        folds = folds if folds.reads_table else folds.alone()
        data, table = folds.data, folds.data.table
        genes, covariates = table.remember(make_cache_key(self), lambda: self._tables(table))
        return folds.on(replace(data, table=genes, covariates=(*data.covariates, covariates)))

    def _tables(self, table: Table) -> tuple[Table, Table]:
        covariates, genes = _split_covariates(table.source, self.columns)
        levels, names = _list_levels(covariates), table.source.columns
        encoded = _encode_covariates(covariates, levels)
        numbers = [names.get_loc(name) for name in covariates if name not in levels]
        origins = np.full(encoded.shape[1], _INDICATOR)
        origins[: len(numbers)] = table.origins_of(np.array(numbers, np.intp))
        others = table.origins_of(np.flatnonzero(~names.isin(covariates.columns)))
        return Table(genes, table.read, others), Table(encoded, to_dense, origins)


def _estimate_joined_memory(folds: Folds) -> float:
    """A formula is passed on as it is; values of each fold's own are copied."""
    fold_values = folds.data.per_fold_values
    is_formula = folds.genes is None and (fold_values is None or len(fold_values.base) == 1)
    return folds.n_genes * (2 if is_formula else 3 * folds.data.n_samples)


class _PutBack(Step):
    """Puts them before the genes, with the numbers standardised in each fold."""

    traits = replace(
        Transformer.traits, uses_labels=False, memory=_estimate_joined_memory, takes_masks=True
    )

    def transform_folds(self, folds: Folds) -> Folds:
        data, covariates = folds.data, folds.data.covariates[-1]
        plain = folds.with_data(Data.unlabelled(covariates))
        leading = np.repeat(covariates.floats[None], len(folds), axis=0)
        scaled = StandardizeGenes().transform_folds(plain).every_row
        np.copyto(leading, scaled, where=covariates.origins != _INDICATOR)
        if not folds.n_genes:
            values = Values(np.empty((1, data.n_samples, 0)))
        elif folds.genes is None:
            values = data.values.take(folds.version)
        else:
            arrays = Arrays(folds, allow_nan=True)
            values = Values(arrays.X, kept=arrays.kept)
        count, columns = leading.shape[2], folds.columns
        by_gene = ("kept", "first", "second") if values.formula == Formula.BY_GENE else ("kept",)
        wider = {name: _prepend_columns(getattr(values, name), count, 1) for name in by_gene}
        base = values.base
        is_same_in_next_batch = len(base) == 1 and (
            data.per_fold_values is None or len(data.labels) > 1
        )
        if is_same_in_next_batch:
            # The original is kept too, so that no other array can take its address.
            key, original = ("widened", base.ctypes.data, count), base
            base, _ = data.table.remember(
                key, lambda: (_prepend_columns(original, count, 0), original)
            )
        else:
            base = _prepend_columns(base, count, 0)
        values = values._replace(base=base, leading=leading, **wider)
        table = data.table.remember(
            covariates, lambda: _describe_joined_columns(covariates, data.table)
        )
        if columns is not None:
            columns = _prepend_columns(columns + count, count, np.arange(count))
        joined = replace(data, table=table, covariates=data.covariates[:-1], columns=None)
        return replace(folds, data=joined, genes=None).with_values(values, columns)


def _prepend_columns(array: Array | None, count: int, fill: Any) -> Any:
    """With `count` columns of `fill` in front."""
    if array is None:
        return None
    front = np.full((*array.shape[:-1], count), fill, array.dtype)
    return np.concatenate([front, array], axis=-1)


def _describe_joined_columns(covariates: Table, genes: Table) -> Table:
    """The names and origins of the joined columns. The folds hold the values."""
    names = (
        genes.source.columns
        if hasattr(genes.source, "columns")
        else _make_default_names(genes.shape[1])
    )
    names = covariates.source.columns.append(names)
    nothing = np.broadcast_to(0.0, (genes.shape[0], len(names)))
    origins = np.concatenate(
        [table.origins_of(np.arange(table.shape[1])) for table in (covariates, genes)]
    )
    return Table(
        pd.DataFrame(nothing, covariates.source.index, names, copy=False), genes.read, origins
    )
