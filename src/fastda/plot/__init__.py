"""Pictures, on matplotlib. Each function takes `ax=` and returns what it drew on."""

from .._optional import import_optional

import_optional("matplotlib", "fastda.plot")

from .assessment import (  # noqa: E402
    calibration,
    comparison,
    confusion,
    learning_curve,
    permutation_null,
    roc,
    tuning,
)
from .genes import explanation, signature  # noqa: E402
from .models import covariances, heatmap, partition, variates  # noqa: E402

__all__ = [
    "calibration",
    "comparison",
    "confusion",
    "covariances",
    "explanation",
    "heatmap",
    "learning_curve",
    "partition",
    "permutation_null",
    "roc",
    "signature",
    "tuning",
    "variates",
]
