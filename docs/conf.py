"""Sphinx's settings for `make docs`. The reference is listed from each module's `__all__`."""

import inspect
import re
from importlib import import_module
from typing import Any

import fastda
from fastda.extend import BayesClassifier, Step

project, release = "fastda", fastda.__version__
extensions = [
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinxcontrib.programoutput",
]
templates_path = ["_templates"]
default_role = "code"
myst_heading_anchors = 3
smartquotes = False  # they would turn --option into a dash, and curl the quotes of "auto"

# The tutorial runs in every build, and a warning from its code fails the build.
nb_execution_mode, nb_execution_timeout = "force", 300
nb_execution_raise_on_error, nb_output_stderr = True, "error"
nb_merge_streams = True

html_theme, html_title = "furo", f"fastda {release}"
html_static_path, html_css_files = ["_static"], ["manual.css"]
html_show_copyright = html_copy_source = False

autodoc_typehints = "none"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

SUBMODULES = ("preprocessing", "plot", "io", "datasets", "distance", "covariance", "extend")
MODULES = [fastda, *(getattr(fastda, name) for name in SUBMODULES)]
PUBLIC = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in m.__all__}
del PUBLIC["fastda.AutoPreprocess"]  # its one page is under fastda.preprocessing
TOPICS = {
    "Classifiers": "classifiers",
    "Gene selection": "selection",
    "Assessment": "assessment",
    "A fitted model": "fitted",
}
# What the engine calls. Only the pages of fastda.extend show these.
HOOKS = {*vars(Step), "learn", "log_likelihood", "genes_used"}
# What fastda's modules call on each other's classes. No page shows these.
INTERNAL = {
    *("around", "draw", "memory", "odd_arrays", "pairs", "required"),
    *("changes_scale", "fit_table", "get_missing_rates", "mark_missing", "transform_values"),
    *("compute_debiased_loss", "compute_no_information", "compute_relative_loss", "get_resolution"),
}
# The engine's own records, of which other packages need few methods.
FEW_MEMBERS = {
    "fastda.extend.Data": [],
    "fastda.extend.Folds": ["narrow", "transformed"],
    "fastda.extend.Unfittable": [],
}


def names_by_topic() -> dict[str, list[str]]:
    """`fastda.__all__`, divided by the package that each name comes from."""
    topics, rest = {}, {name for name in fastda.__all__ if f"fastda.{name}" in PUBLIC}
    for title, package in TOPICS.items():
        own = rest.intersection(import_module(f"fastda.{package}").__all__)
        topics[title] = sorted(own, key=str.lower)
        rest -= own
    return topics | {"Replicates, saving and settings": sorted(rest)}


def shown_members(kind: type) -> list[str]:
    """The methods and properties that fastda documents, and none of scikit-learn's or pandas'."""
    shown = []
    for name in dir(kind):
        if name.startswith("_") or name in INTERNAL or re.fullmatch("set_.*_request", name):
            continue
        if name in HOOKS and kind not in (Step, BayesClassifier):
            continue
        owner = next(base for base in kind.__mro__ if name in vars(base))
        member = vars(owner)[name]
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_code and owner.__module__.startswith("fastda") and member.__doc__:
            shown.append(name)
    return shown


MEMBERS = {name: shown_members(value) for name, value in PUBLIC.items() if inspect.isclass(value)}
autosummary_context = {
    "topics": {m.__name__: {"": m.__all__} for m in MODULES} | {"fastda": names_by_topic()},
    "shown": MEMBERS | FEW_MEMBERS,
    # Users are given these, and never call their constructors.
    "given": ["Comparison", "LearningCurve", "RegressionResult", "Result", "Data", "Folds"],
}

# A picture's short name, such as `roc`, is also that of other things.
TARGETS = {name.split(".")[-1]: name for name in PUBLIC if not name.startswith("fastda.plot.")}
TARGETS |= {name: name for name in PUBLIC}


def link_public_names(app: Any, what: str, name: str, value: Any, options: Any, lines: Any) -> None:
    """Make `DLDA` in a docstring a link, while `help` still shows plain text."""

    def link(match: re.Match[str]) -> str:
        return f":obj:`{match[1]} <{TARGETS[match[1]]}>`" if match[1] in TARGETS else match[0]

    lines[:] = [re.sub(r"(?<![:`])`([\w.]+)`", link, line) for line in lines]


def setup(app: Any) -> None:
    # After numpydoc, which has the default priority of 500.
    app.connect("autodoc-process-docstring", link_public_names, priority=600)
