"""The command line's grammar."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .._core.text import escape_control_characters

MODELS = (
    *("auto", "logistic", "plsda", "dlda", "dqda", "centroids", "nearest-mean", "lda", "fisher"),
    *("qda", "rda", "knn", "cart", "lvq", "tree-bayes", "ppr", "svm", "forest"),
)
RECIPES = (
    *("auto", "none", "affymetrix", "affymetrix-inclusive", "log2", "logcpm", "counts"),
    *("quantile", "loess"),
)
STATISTICS = ("bw", "t", "welch", "snr", "wilcoxon", "moderated", "cat")
MEASURES = ("error", "balanced_error", "expected_loss", "auc", "brier", "log_loss")
SCHEMES = ("loo", "monte-carlo", "bootstrap", "resubstitution")
_PURPOSES = {
    "evaluate": "estimate how well the classes can be predicted",
    "fit": "fit a model on all the samples and save it",
    "predict": "call new samples with a saved model",
    "validate": "score a saved model on another labelled cohort, with no refit",
    "signature": "list a saved model's genes, best first",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        line = escape_control_characters(" ".join(message.split()))
        self.exit(2, f"fastda: error: {line} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from .. import __version__

        print("fastda", __version__)
        parser.exit()


def _make_count_parser(words: tuple[str, ...], minimum: int | None) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        text = text.strip().lower()
        if text in words:
            return text
        if minimum is not None and text.isdecimal() and int(text) >= minimum:
            return int(text)
        expected = [*words, *([] if minimum is None else [f"a whole number from {minimum}"])]
        raise argparse.ArgumentTypeError(f"expected {' or '.join(expected)}, not {text!r}")

    return parse


def _list_of(parse: Callable[[str], Any]) -> dict[str, Any]:
    def split(text: str) -> list[Any]:
        return [parse(part) for part in text.split(",")]

    return {"type": split, "action": "extend"}


def _parse_probability(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number from 0 to 1, not {text!r}")


def _parse_class_values(text: str) -> Any:
    if text.lower() in ("empirical", "equal"):
        return text.lower()
    try:
        pairs = (part.rsplit("=", 1) for part in text.split(","))
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected CLASS=NUMBER,..., not {text!r}") from None


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastda", description="Classify samples from gene-expression files.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: commands.add_parser(name, help=p, description=p) for name, p in _PURPOSES.items()
    }
    evaluate, fit, predict, validate, signature = parsers.values()
    for command in (predict, validate, signature):
        command.add_argument("model", type=Path, metavar="MODEL", help="a file from fastda fit")
    outputs = {
        evaluate: ("DIR", "directory for the tables and the report"),
        fit: ("MODEL", "file for the model"),
        predict: ("CALLS", "TSV file for the calls"),
        validate: ("DIR", "directory for the tables and the report"),
    }
    for command, (metavar, purpose) in outputs.items():
        add = command.add_argument
        add(
            "expression",
            type=Path,
            metavar="EXPR",
            help="CSV, TSV, xlsx, Parquet, h5ad, rds, RData, GCT, RES, PCL or a series matrix; "
            "10x output; or a directory of per-sample counts",
        )
        add("--out", type=Path, required=True, metavar=metavar, help=purpose)
        add("--threads", type=_make_count_parser((), 1), metavar="N", help="default: all cores")
    for command in (evaluate, fit, validate):
        _add_label_options(command.add_argument)
    for command in (evaluate, fit):
        _add_model_options(command.add_argument_group("model").add_argument)
    for command in (evaluate, predict, validate):
        command.add_argument(
            "--min-probability",
            type=_parse_probability,
            default=0,
            metavar="P",
            help="make no call below this posterior",
        )
    for command in (predict, validate):
        command.add_argument(
            "--adjust",
            action="store_true",
            help="move the samples onto the training set by ComBat; for a cohort of 10 or more, "
            "with a similar mix of classes",
        )
    for command in (evaluate, validate):
        add = command.add_argument
        add(
            "--positive", metavar="CLASS", help="the class that sensitivity and specificity are for"
        )
        add("--report", action="store_true", help="also write report.html, with plots")
    _add_assessment_options(evaluate.add_argument_group("assessment").add_argument)
    for command in outputs:
        _add_file_options(command.add_argument_group("reading files").add_argument)
    add = predict.add_argument
    add("--samples", type=Path, metavar="SHEET", help="needed if the model has covariates")
    add("--call-unfamiliar", action="store_true", help="also call samples unlike the training set")
    add("--explain", type=Path, metavar="FILE", help="TSV file for each gene's part in each call")
    add = signature.add_argument
    add("--out", type=Path, metavar="FILE", help="TSV file for all the genes (default: print them)")
    add("--gene-map", type=Path, metavar="FILE", help="a table of probes and their symbols")
    add("--encoding", default="utf-8-sig", help="of that table (default: UTF-8)")
    for command in parsers.values():
        command.add_argument(
            "--overwrite",
            action="store_true",
            help="also replace files that fastda did not write, or that were edited; never inputs",
        )
    signature.set_defaults(threads=None)
    return parser


def _add_label_options(add: Callable[..., Any]) -> None:
    add(
        "--samples",
        type=Path,
        metavar="SHEET",
        help="CSV, TSV, xlsx or CLS (default: the annotations in EXPR)",
    )
    add("--label", metavar="COLUMN", help="the sheet's column of classes; a CLS file needs none")
    add("--groups", metavar="COLUMN", help="samples that must stay together, such as one patient's")


def _add_assessment_options(add: Callable[..., Any]) -> None:
    add(
        "--cv",
        type=_make_count_parser(SCHEMES, 2),
        help=f"a number of folds, {', '.join(SCHEMES)} (default: 10-fold, 10 times)",
    )
    add(
        "--batch",
        metavar="COLUMN",
        help="each sample's run or site, to check that the model has not just learned those",
    )
    add(
        "--permutations",
        type=_make_count_parser((), 0),
        default=0,
        metavar="N",
        help="shuffle the labels N times, for a p-value",
    )


def _add_model_options(add: Callable[..., Any]) -> None:
    add(
        "--recipe",
        type=str.lower,
        choices=RECIPES,
        default="auto",
        metavar="NAME",
        help=f"preprocessing: {', '.join(RECIPES)} (default: auto, which normalises and logs "
        "counts and intensities)",
    )
    add(
        "--impute",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="fill missing values (the default), or refuse them",
    )
    add(
        "--model",
        "--models",
        dest="models",
        **_list_of(_make_count_parser(MODELS, None)),
        metavar="NAMES",
        help=f"{', '.join(MODELS)}; of several, inner folds choose one (default: auto)",
    )
    add(
        "--genes",
        **_list_of(_make_count_parser(("all",), 1)),
        metavar="COUNTS",
        help="gene counts for inner folds to choose from, or all (default: 5,10,20,50,100,200; "
        "auto, logistic and plsda start from all)",
    )
    add(
        "--statistic",
        type=str.lower,
        choices=STATISTICS,
        metavar="NAME",
        help=f"ranks the genes: {', '.join(STATISTICS)} (default: bw)",
    )
    add(
        "--measure",
        type=lambda text: text.lower().replace("-", "_").replace(" ", "_"),
        choices=MEASURES,
        metavar="NAME",
        help=f"what is tuned, compared and permuted: {', '.join(MEASURES)} (default: error)",
    )
    add(
        "--only-genes",
        type=Path,
        metavar="FILE",
        help="use the genes in a list, or in another expression file",
    )
    add(
        "--covariates",
        **_list_of(str.strip),
        default=[],
        metavar="COLUMNS",
        help="columns of the sheet to use beside the genes",
    )
    add(
        "--priors",
        type=_parse_class_values,
        default="empirical",
        help="empirical (default), equal, or CLASS=P,...",
    )
    add(
        "--loss",
        type=_parse_class_values,
        help="costs other than 1: TRUE=COST,... or TRUE:CALLED=COST,...",
    )
    add(
        "--no-group-replicates",
        dest="group_replicates",
        action="store_false",
        help="let splits separate replicates, and the samples of one patient, subject or donor",
    )
    add(
        "--no-calibrate",
        dest="calibrate",
        action="store_false",
        help="keep the classifier's own posteriors",
    )
    add(
        "--seed",
        type=_make_count_parser((), 0),
        default=0,
        metavar="N",
        help="fixes all splits and permutations (default: 0)",
    )


def _add_file_options(add: Callable[..., Any]) -> None:
    add(
        "--gene-map",
        type=Path,
        metavar="FILE",
        help="a table of probes and their genes; a gene's probes are averaged",
    )
    add(
        "--columns",
        action="append",
        metavar="PATTERN",
        help="the columns to read, such as 'LFQ intensity *'; it may be repeated",
    )
    add(
        "--na-values",
        **_list_of(str.strip),
        metavar="WORDS",
        help="more words or numbers that mean a missing value",
    )
    add(
        "--long",
        **_list_of(str.strip),
        metavar="SAMPLE,GENE,VALUE",
        help="the three columns of a table that has a row for each measurement",
    )
    add("--layer", metavar="NAME", help="of an h5ad file; a workbook's sheet; an R object or assay")
    add(
        "--genes-in",
        choices=("rows", "columns"),
        help="of a plain table (default: found by matching names)",
    )
    add(
        "--duplicates",
        choices=("refuse", "mean", "number"),
        default="refuse",
        help="what to do with a repeated gene name",
    )
    add(
        "--decimal", choices=(".", ","), metavar="MARK", help="needed only where 1,234 is ambiguous"
    )
    add("--encoding", default="utf-8-sig", help="of text files (default: UTF-8)")
