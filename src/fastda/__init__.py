"""Fast discriminant analysis and honest error estimates for gene-expression data.

Names are resolved on first use, so that `fastda.distance` loads NumPy and nothing else.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import covariance as covariance
    from . import datasets as datasets
    from . import distance as distance
    from . import extend as extend
    from . import io as io
    from . import plot as plot
    from . import preprocessing as preprocessing
    from ._base.replicates import find_replicates
    from ._config import show_config
    from .assessment import (
        Bootstrap,
        Calibrated,
        Comparison,
        LearningCurve,
        MonteCarlo,
        RegressionResult,
        Result,
        Tuned,
        compare,
        evaluate,
        learning_curve,
    )
    from .classifiers import (
        CART,
        DLDA,
        DQDA,
        KNN,
        LDA,
        LVQ,
        PLSDA,
        QDA,
        RDA,
        AutoDA,
        FisherLDA,
        Logistic,
        NearestMean,
        ProjectionPursuit,
        ShrunkenCentroids,
        TreeBayes,
    )
    from .fitted import classify, explain, signature, validate
    from .io.models import load, save
    from .preprocessing import AutoPreprocess
    from .selection import ForwardSelect, SelectGenes

_MODULES = (
    "classifiers",
    "covariance",
    "datasets",
    "distance",
    "extend",
    "io",
    "plot",
    "preprocessing",
)
# Where the names are that are no classifier, selector or part of assessment.
_MODULE_NAMES = {"show_config": "_config", "load": "io.models", "save": "io.models"}
_MODULE_NAMES |= {"find_replicates": "_base.replicates", "AutoPreprocess": "preprocessing"}
_MODULE_NAMES |= dict.fromkeys(("classify", "explain", "signature", "validate"), "fitted")
__all__ = [
    "CART",
    "DLDA",
    "DQDA",
    "KNN",
    "LDA",
    "LVQ",
    "PLSDA",
    "QDA",
    "RDA",
    "AutoDA",
    "AutoPreprocess",
    "Bootstrap",
    "Calibrated",
    "Comparison",
    "FisherLDA",
    "ForwardSelect",
    "LearningCurve",
    "Logistic",
    "MonteCarlo",
    "NearestMean",
    "ProjectionPursuit",
    "RegressionResult",
    "Result",
    "SelectGenes",
    "ShrunkenCentroids",
    "TreeBayes",
    "Tuned",
    "classify",
    "compare",
    "evaluate",
    "explain",
    "find_replicates",
    "learning_curve",
    "load",
    "save",
    "show_config",
    "signature",
    "validate",
]


def __getattr__(name: str) -> Any:
    value: Any
    if name in _MODULES:
        value = import_module(f"{__name__}.{name}")
    elif name in __all__:
        module_names = (
            [_MODULE_NAMES[name]]
            if name in _MODULE_NAMES
            else ["classifiers", "selection", "assessment"]
        )
        modules = (import_module(f"{__name__}.{module_name}") for module_name in module_names)
        value = next(getattr(module, name) for module in modules if hasattr(module, name))
    elif name == "__version__":
        value = import_module("importlib.metadata").version(__name__)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
