"""Printing to stdout."""

import os
import sys

from .._core.text import escape_control_characters


def print_text(text: str) -> None:
    """Print and flush `text`, escaped. A closed pipe does not stop the command."""
    encoding = sys.stdout.encoding or "utf-8"
    encoded = escape_control_characters(text, keep="\n\t").encode(encoding, "backslashreplace")
    try:
        print(encoded.decode(encoding), flush=True)
    except BrokenPipeError:  # such as `fastda signature MODEL | head`
        discard_stdout()


def discard_stdout() -> None:
    """Redirect stdout to the null device, so that the flush at exit cannot fail."""
    with open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), sys.stdout.fileno())
