"""The engine's contract, for steps and measures that live in other packages.

The manual's page on contributing shows how the pieces fit, and `examples/extending.py` uses them.
"""

from ._base.classifier import BayesClassifier
from ._base.predictions import Needs, Predictions
from ._base.step import Step, Traits
from ._core.arrays import Unfittable
from ._core.data import Data
from ._core.folds import Folds
from .assessment.measures import Measure, sum_by

__all__ = [
    "BayesClassifier",
    "Data",
    "Folds",
    "Measure",
    "Needs",
    "Predictions",
    "Step",
    "Traits",
    "Unfittable",
    "sum_by",
]
