"""Refusing a batch that is on another scale than the training arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .._core.arrays import Array, sample_name
from .._core.profile import OutlierScores, Profile

USUAL_FACTOR = 2  # by which unlogged values may differ, where nothing will normalise them
_MAX_CHECKED_SAMPLES = 32  # samples, evenly spaced, that stand for a batch
_TOLERANT = ContextVar("tolerant", default=False)


@contextmanager
def disable_scale_checks() -> Iterator[None]:
    """No step refuses an array for its scale: it is a held-out one, or has been judged already."""
    token = _TOLERANT.set(True)
    try:
        yield
    finally:
        _TOLERANT.reset(token)


def is_tolerant() -> bool:
    return _TOLERANT.get()


def get_profile(step: Any) -> Profile | None:
    stored = getattr(step, "__dict__", {}).get("profile_")
    return Profile(**stored) if isinstance(stored, dict) else None


def check_scale(step: Any, X: Array, present: Array | None, source: Any) -> None:
    """Raise if most of the samples are on another scale than those that `step` was fitted on."""
    profile = get_profile(step)
    if profile is not None and not is_tolerant():
        stride = X.shape[0] // _MAX_CHECKED_SAMPLES + 1
        seen = profile.departures(X[::stride], present)
        factor = getattr(step, "factor", USUAL_FACTOR)
        odd = profile.find_off_scale(seen, factor, len(seen.distances))
        refuse_most(odd, profile, seen, source, stride)


def refuse_most(
    odd: Array, profile: Profile, seen: OutlierScores, source: Any, stride: int = 1
) -> None:
    if 2 * np.count_nonzero(odd) <= len(odd):
        return
    row, figures = int(odd.argmax()), "its genes are far outside their training range"
    if seen.levels is not None and seen.spreads is not None:
        figures = (
            f"its values have mean {seen.levels[row]:.3g} and standard deviation "
            f"{seen.spreads[row]:.3g}, and theirs {profile.usual_level.median:.3g} and "
            f"{profile.usual_spread.median:.3g}"
        )
    others = " So are most of the others." if len(odd) > 1 else ""
    advice = "Give values in the units of training: raw or logged, to the same base, not z-scores"
    if not profile.find_other_scale_kind(seen)[row]:
        advice += ". A whole cohort from another platform can be classified with adjust=True"
    raise ValueError(
        f"sample {sample_name(source, row * stride)} is on another scale than the training arrays: "
        f"{figures}.{others} {advice}"
    )
