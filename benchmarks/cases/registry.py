import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

CASES = {}


class Peer(NamedTuple):
    name: str
    call: Callable
    target: float = 2
    times: float = 1  # `call` does this fraction of a job that is too slow to run whole
    self_timed: bool = False  # `call` returns its own time
    avx2_target: float | None = None


def case(name, setup, *arguments, **options):
    CASES[name] = partial(setup, *arguments, **options)


def data(n, p, classes=2, dtype=np.float64):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(n) % classes)
    X = rng.standard_normal((n, p), dtype)
    X[:, :20] += rng.normal(size=(classes, min(p, 20)))[y] / 2
    return X, y


def in_r(name, expression, X, y=(0,), target=2, times=1):
    """A peer in R, timed inside R. FASTDA_RSCRIPT lists the Rscript programs to try."""
    package = name.partition("::")[0]

    def call():
        with tempfile.TemporaryDirectory() as directory:
            np.concatenate([X.T.ravel(), y]).astype(float).tofile(Path(directory, "values"))
            script = f"""
                library({package})
                values <- readBin("values", "double", {X.size + len(y)})
                X <- matrix(values[1:{X.size}], {len(X)}); y <- factor(values[-(1:{X.size})])
                genes <- t(X); frame <- data.frame(X); clock <- function() as.numeric(Sys.time())
                times <- c()
                while (length(times) < 7 && sum(times) < 1) {{
                  start <- clock(); invisible({expression}); times <- c(times, clock() - start)
                }}
                cat("\\n", min(times))"""
            Path(directory, "peer.R").write_text(script)
            for program in os.environ.get("FASTDA_RSCRIPT", "Rscript").split(os.pathsep):
                done = subprocess.run(
                    [program, "peer.R"], cwd=directory, capture_output=True, text=True
                )
                if done.returncode == 0:
                    return times * float(done.stdout.split()[-1])
        raise ImportError(f"R package {package}")

    return Peer(f"R {name}", call, target, self_timed=True)
