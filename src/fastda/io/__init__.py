"""Reading expression files and sample sheets."""

from .expression import read_expression
from .samples import read_samples

__all__ = ["read_expression", "read_samples"]
