"""What this installation runs on."""

import platform
from importlib.metadata import version

from . import _kernels
from ._kernels.threads import thread_count


def get_library_versions() -> dict[str, str]:
    """The versions of Python, fastda and the libraries that its results depend on."""
    names = ("fastda", "numpy", "scipy", "scikit-learn", "pandas")
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def show_config() -> None:
    """Print the instruction set in use, the number of threads and the library versions.

    Examples
    --------
    >>> show_config()  # doctest: +ELLIPSIS
    instruction set: ...
    supported:       baseline...
    threads:         ...
    bounds checks:   ...
    python:          3...
    fastda:          ...
    """
    settings = {
        "instruction set": _kernels.isa,
        "supported": ", ".join(_kernels.cpu.supported()),
        "threads": thread_count(),
        "bounds checks": "on" if _kernels.cpu.BOUNDS_CHECKED else "off",
    }
    for name, value in (settings | get_library_versions()).items():
        print(f"{name + ':':17}{value}")
