"""The files that `evaluate` and `validate` write."""

from argparse import Namespace
from typing import Any

import pandas as pd

from .._config import get_library_versions
from .inputs import Dataset
from .tables import to_json, to_tsv, withhold_calls

_FIGURES = (
    *("method", "optimistic", "verdict", "notes", "error", "interval", "baseline"),
    *("balanced_error", "class_errors", "positive", "sensitivity", "specificity"),
    *("expected_loss", "brier", "auc", "bootstrap", "p_value", "log_loss", "measure", "estimate"),
    *("null_errors", "null_estimates", "replicates", "unfamiliar"),
    *("measure_interval", "measure_baseline"),
)


def build_output_files(
    options: Namespace, data: Dataset, result: Any, genes: pd.DataFrame, preprocessing: str = ""
) -> dict[str, bytes]:
    record = {name: getattr(result, name) for name in _FIGURES}
    record["intervals"] = result.intervals.to_dict("index")
    record["batch"] = result.batch and result.batch._asdict()
    if options.min_probability:
        share, error = result.confident(options.min_probability)
        record |= {"called": share, "error_when_called": error}
    record |= {"samples": len(data.y), "classes": data.y.value_counts().sort_index()}
    if preprocessing:
        record["preprocessing"] = preprocessing
    record |= {"options": vars(options), "versions": get_library_versions()}
    errors = result.sample_errors.to_numpy()
    tables = {
        "predictions.tsv": withhold_calls(result.predictions, options.min_probability),
        "samples.tsv": pd.DataFrame({"sample": data.X.index, "true": data.y, "error": errors}),
        "confusion.tsv": result.sample_confusion.reset_index(allow_duplicates=True),
        "genes.tsv": genes.reset_index(),
    }
    files = {name: to_tsv(table) for name, table in tables.items()}
    return files | {"summary.json": to_json(record)}


def format_result(options: Namespace, result: Any) -> str:
    if not options.min_probability:
        return str(result)
    share, error = result.confident(options.min_probability)
    called = f"At a posterior of {options.min_probability:g} or more: {share:.1%} called"
    if share > 0:
        called += f", {error:.1%} of those wrongly"
    return f"{result}\n\n{called}"
