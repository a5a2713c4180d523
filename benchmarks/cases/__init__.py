"""Each case sets up one job and returns fastda's call and its peers'.

`side_by_side.py` prints their ratios, and `track.py` hands fastda's calls to asv.
"""

from . import classifiers, distances, files, linear, new_samples, resampling, steps
from .registry import CASES

__all__ = [
    "CASES",
    "classifiers",
    "distances",
    "files",
    "linear",
    "new_samples",
    "resampling",
    "steps",
]
