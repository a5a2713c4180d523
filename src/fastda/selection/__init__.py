"""Gene selection."""

from .forward import ForwardSelect
from .univariate import SelectGenes

__all__ = ["ForwardSelect", "SelectGenes"]
