"""The preprocessing that `--recipe` names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import preprocessing
from .._base.named import get_values
from .._base.pipelines import list_steps
from .._core.arrays import is_sparse
from ..fitted.parts import UnwrappedModel


class Recipe(NamedTuple):
    steps: Callable[[], list[Any]]
    sentence: str  # for the methods paragraph


def _make_affymetrix_recipe(inclusive: bool) -> Recipe:
    return Recipe(
        lambda: list_steps(preprocessing.affymetrix_recipe(inclusive)),
        "Intensities were limited to 100 to 16,000, genes were kept if they varied 5-fold and "
        "by 500, and arrays were log10-transformed and standardised.",
    )


RECIPES = {
    "auto": Recipe(list, ""),  # the work of AutoPreprocess, which describes itself
    "none": Recipe(list, "Expression values were used as given."),
    "affymetrix": _make_affymetrix_recipe(inclusive=False),
    "affymetrix-inclusive": _make_affymetrix_recipe(inclusive=True),
    "log2": Recipe(
        lambda: [preprocessing.Threshold(1, None), preprocessing.Log(2)],
        "Values were raised to at least 1 and log2-transformed.",
    ),
    "logcpm": Recipe(
        lambda: [preprocessing.LogCPM()], "Counts were converted to log2 counts per million."
    ),
    "counts": Recipe(
        # edgeR's own share, 0.7, would drop the genes that mark one class.
        lambda: [
            preprocessing.FilterCounts(min_samples=3, min_share=0),
            preprocessing.LogCPM(normalize="tmm-mean"),
        ],
        "Genes with few counts were dropped, and the rest converted to TMM-normalised log2 counts "
        "per million.",
    ),
    "quantile": Recipe(
        lambda: [preprocessing.QuantileNormalize()],
        "Arrays were quantile-normalised to the training arrays.",
    ),
    "loess": Recipe(
        lambda: [preprocessing.LoessNormalize()],
        "Arrays were loess-normalised to the mean training array.",
    ),
}


def check_recipe(name: str, genes: Any) -> None:
    if name != "log2":
        return
    values = genes.data if is_sparse(genes) else get_values(genes)
    if np.mean(values > 1) < 0.01:
        raise ValueError(
            "--recipe log2 raises values to at least 1, and hardly any here is above that. For "
            "proportions, such as methylation's beta values, use --recipe none"
        )


def describe_preprocessing(name: str, parts: UnwrappedModel) -> str:
    """Return sentences on what the recipe did to all the training samples."""
    steps = (step for step in parts.leaves if isinstance(step, preprocessing.AutoPreprocess))
    sentences = [*(step.describe() for step in steps), RECIPES[name].sentence]
    return " ".join(filter(None, sentences)) or RECIPES["none"].sentence
