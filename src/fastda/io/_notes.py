"""Telling the user how a file was read."""

import warnings
from pathlib import Path


def emit_note(path: Path, message: str) -> None:
    warnings.warn(f"{path}: {message}", stacklevel=1)
