"""Imports point down the table of layers in docs/contributing.md."""

import ast
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "src/fastda"
LAYERS = [
    "__version__ _optional _kernels",
    "_config _core",
    "covariance distance _base",
    "classifiers selection preprocessing",
    "_engine",
    "assessment",
    "fitted",
    "extend plot io datasets",
    "cli",
    "__init__ __main__",
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts.split()}


def parts_imported_by(path):
    """A name such as `DLDA`, taken from the package itself, counts as `__init__`."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                top, part, *_ = f"{module}.{alias.name}".split(".")
                if top == "fastda":
                    yield part if part in LEVELS else "__init__"


def test_imports_point_down_the_layers():
    imports = {
        (path.relative_to(PACKAGE).with_suffix("").parts[0], part)
        for path in PACKAGE.rglob("*.py")
        for part in parts_imported_by(path)
    }
    assert ("assessment", "_engine") in imports
    assert [(user, used) for user, used in imports if LEVELS[used] > LEVELS[user]] == []
