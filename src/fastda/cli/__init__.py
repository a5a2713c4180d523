"""The `fastda` command. Nothing heavy is imported until the arguments have been parsed."""

import contextvars
import gc
import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from .._core.text import escape_control_characters
from .arguments import make_parser
from .terminal import discard_stdout

# The library's advice, as the command's user would follow it.
_OPTIONS = {
    "adjust=True": "--adjust",
    "call_unfamiliar=True": "--call-unfamiliar",
    'columns="': '--columns "',
    "columns=": "--columns",
    "na_values=": "--na-values ",
    "layer=": "--layer",
    "long=": "--long",
    'set genes_in="columns"': "pass --genes-in columns",
    "set duplicates to": "set --duplicates to",
    "give the decimal mark": "give the decimal mark by --decimal",
    "rename them; or": "rename them by --gene-map; or",
    "that both have": "that both have, by --only-genes",
}


def translate_option_names(text: str) -> str:
    text = re.sub(r"long=\('(.*?)', '(.*?)', '(.*?)'\)", r'--long "\1,\2,\3"', text)
    for in_python, here in _OPTIONS.items():
        text = text.replace(in_python, here)
    return text


def print_message(message: object) -> None:
    """One line on stderr."""
    line = escape_control_characters(" ".join(str(message).split()))
    print("fastda:", translate_option_names(line), file=sys.stderr)


def program() -> int:
    """What the shell runs, in a process that ends with the command."""
    return main(owns_process=True)


def main(argv: Sequence[str] | None = None, *, owns_process: bool = False) -> int:
    """Run a command. Unless it owns the process, it leaves every setting as it was."""
    options = make_parser().parse_args(argv)
    try:
        # Notes wait for success, so that a failure is one line.
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("default", UserWarning)
            if owns_process:
                _start_up(options)
            _run_command(options)
    except KeyboardInterrupt:
        print_message("interrupted")
        return 130
    except BrokenPipeError:  # such as `--out /dev/stdout | head`
        discard_stdout()
    except OSError as error:
        print_message(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
        return 1
    except (ValueError, ImportError, MemoryError, LookupError) as error:
        print_message(f"error: {error}")
        return 1
    for message in dict.fromkeys(str(note.message) for note in notes):
        print_message(f"note: {message}")
    return 0


def _start_up(options: Namespace) -> None:
    """Load the libraries, with settings that last as long as the process."""
    if options.threads:  # so that BLAS starts no more than these
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(options.threads)
    # What they define is never garbage. Searching it, now and again at exit, takes half a second.
    gc.disable()
    import_module("fastda.cli.commands")
    if options.command != "evaluate":  # the others save or load a model
        import_module("fastda.io.models")
    gc.freeze()
    gc.enable()


def _run_command(options: Namespace) -> None:
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    from .._engine.progress import LOGS_PROGRESS
    from .._kernels.threads import thread_count
    from . import commands

    context = contextvars.copy_context()
    context.run(LOGS_PROGRESS.set, True)
    is_limited = options.threads is not None and options.threads < thread_count()
    with threadpool_limits(options.threads) if is_limited else nullcontext():
        context.run(getattr(commands, options.command), options)
