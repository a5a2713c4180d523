"""What is done with a fitted model: calling new samples, validating it, and reading its genes."""

from .calls import classify
from .explanation import explain
from .signatures import signature
from .validation import validate

__all__ = ["classify", "explain", "signature", "validate"]
