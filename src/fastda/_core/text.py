"""Text that is safe to print on a terminal."""

import re

# C0 and C1 controls, line separators, and the marks that reorder bidirectional text.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str, keep: str = "\n") -> str:
    """Replace each control character that is not in `keep` with its Python escape sequence."""
    return _CONTROL_CHARACTER.sub(
        lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text
    )
