"""`compare`: several models on the same splits."""

from collections.abc import Mapping
from typing import Any, ClassVar

import pandas as pd

from .classification import Result
from .evaluation import Options, evaluate_together
from .results import RegressionResult


class Comparison(pd.DataFrame):
    """A DataFrame with a row for each model. `results[name]` is that model's full result.

    Examples
    --------
    >>> from fastda import DLDA, KNN, compare, datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> table = compare({"DLDA": DLDA(), "1-NN": KNN(1)}, X, y, cv="loo")
    >>> table.results["1-NN"].class_errors.round(2).to_dict()
    {'BL': 0.09, 'EWS': 0.21, 'NB': 0.06, 'RMS': 0.2}
    """

    _metadata: ClassVar[list[str]] = ["results"]
    results: dict[Any, Any]


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    batch: Any = None,
    positive: Any = None,
    measure: Any = None,
    permutations: int = 0,
    group_replicates: bool = True,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Evaluate each of `{name: model}` on the same splits. Steps they begin with alike run once.

    The other arguments are those of `evaluate`. The lowest of many errors is itself optimistic:
    to choose a model and estimate its error, put the candidates in `Tuned`.

    Returns
    -------
    `Comparison`
        A row describes the chosen measure, by default the `error`: its value in a column of that
        name, its interval (`low`, `high`), its `baseline`, and its `difference` from the first
        model, with an interval from the paired predictions. The last columns hold the `error` and
        the `balanced_error`, or a regressor's `rmse` and `r_squared`, whatever the measure.

    Examples
    --------
    >>> from fastda import DLDA, KNN, datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> table = compare({"DLDA": DLDA(), "1-NN": KNN(1)}, X, y, cv="loo")
    >>> table["error"].round(2).to_dict(), table["difference"].round(2).to_dict()
    ({'DLDA': 0.1, '1-NN': 0.16}, {'DLDA': 0.0, '1-NN': 0.06})
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError("models must be a non-empty dict of {name: model}")
    options = Options(
        cv, groups, batch, positive, measure, permutations, group_replicates, random_state, n_jobs
    )
    results = evaluate_together(list(models.values()), X, y, options)
    rows = [_build_row(result, results[0]) for result in results]
    table = Comparison(rows, index=pd.Index(list(models), name="model", tupleize_cols=False))
    table.results = dict(zip(models, results, strict=True))
    return table


def _build_row(
    result: Result | RegressionResult, first: Result | RegressionResult
) -> dict[str, float]:
    low, high = result.measure_interval
    row = {result.measure: result.estimate, "low": low, "high": high}
    difference, low, high = result.difference_from(first)
    row |= {"baseline": result.measure_baseline, "difference": difference}
    row |= {"difference_low": low, "difference_high": high}
    if result.p_value is not None:
        row["p_value"] = result.p_value
    others = ("rmse", "r_squared") if result.is_continuous else ("balanced_error",)
    return row | {name: getattr(result, name) for name in ("error", *others) if name not in row}
