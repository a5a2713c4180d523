"""Colours that colour-blind readers can tell apart, and helpers that every plot shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
from matplotlib.patches import Patch

# Okabe and Ito's palette. Markers differ too, and the pairs do not repeat within 56 classes.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
_MARKERS = "o^sDvPX"
GUIDE: dict[str, Any] = {"color": "0.45", "linestyle": "--", "linewidth": 1}


def get_colour(k: int) -> str:
    return _COLOURS[k % len(_COLOURS)]


def get_marker(k: int) -> str:
    return _MARKERS[k % len(_MARKERS)]


def disable_mathtext[**Arguments](draw: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Names stay text: a dollar sign in one must not start a formula."""

    @wraps(draw)
    def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> Any:
        # `rc_context` would also undo what a backend sets as it loads, during the first plot.
        # A notebook would then show no later one.
        before = matplotlib.rcParams["text.parse_math"]
        matplotlib.rcParams["text.parse_math"] = False
        try:
            return draw(*arguments, **options)
        finally:
            matplotlib.rcParams["text.parse_math"] = before

    return wrapper


def get_axes(
    ax: Any, rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.6, 4.2)
) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1]


def add_legend(ax: Any, handles: list[Any], labels: Any, **options: Any) -> None:
    ax.legend(handles, [str(label) for label in labels], fontsize="small", **options)


def add_patch_legend(ax: Any, labels: Any, height: float = 1) -> None:
    """Above the axes, in the colours of the classes."""
    patches = [Patch(color=get_colour(k)) for k in range(len(labels))]
    add_legend(
        ax,
        patches,
        labels,
        loc="lower center",
        bbox_to_anchor=(0.5, height),
        ncols=3,
        frameon=False,
    )


def name_ticks(axis: Any, names: Any, max_ticks: int = 60, **options: Any) -> None:
    """One tick for each name, or none where they would overlap."""
    if len(names) > max_ticks:
        axis.set_ticks([])
    else:
        size = "small" if len(names) <= 20 else 6
        labels = [str(name) for name in names]
        axis.set_ticks(range(len(names)), labels, fontsize=size, parse_math=False, **options)


def scatter_classes(ax: Any, points: Any, labels: Any, classes: Any) -> None:
    style = {"edgecolors": "0.15", "linewidths": 0.5, "s": 30 if len(points) < 300 else 10}
    dots = [
        ax.scatter(*points[labels == k].T, color=get_colour(k), marker=get_marker(k), **style)
        for k in range(len(classes))
    ]
    add_legend(ax, dots, classes)
