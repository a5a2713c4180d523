"""Label-free steps for expression arrays.

Each keeps gene names, and can transform one new array alone.
"""

from .auto import AutoPreprocess
from .counts import FilterCounts, LogCPM
from .covariates import Covariates
from .elementwise import Log, Threshold
from .impute import ImputeGenes
from .loess import LoessNormalize
from .quantile import QuantileNormalize
from .ranks import RankArrays
from .recipe import affymetrix_recipe
from .scale import CheckScale
from .standardize import StandardizeArrays, StandardizeGenes
from .variation import VariationFilter

__all__ = [
    "AutoPreprocess",
    "CheckScale",
    "Covariates",
    "FilterCounts",
    "ImputeGenes",
    "LoessNormalize",
    "Log",
    "LogCPM",
    "QuantileNormalize",
    "RankArrays",
    "StandardizeArrays",
    "StandardizeGenes",
    "Threshold",
    "VariationFilter",
    "affymetrix_recipe",
]
