from typing import Any

from .._core.arrays import Array

def trimmed_means(genes: Any, ratio_trim: float, level_trim: float, out: Array) -> None: ...
