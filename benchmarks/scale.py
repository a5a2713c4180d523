"""Time and extra memory on large data, beside a tenth of that size. Needs 12 GB of memory.

Usage: python -m benchmarks.scale
"""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.pipeline import make_pipeline

from fastda import DLDA, LDA, RDA, AutoDA, SelectGenes, evaluate
from fastda.covariance import covariance
from fastda.distance import nearest


def dense(n, p, dtype=np.float32):
    return np.random.default_rng(0).random((n, p), dtype)


def sparse(n, p=20_000, stored=400):
    rng, step = np.random.default_rng(0), p // stored
    columns = rng.integers(step, size=(n, stored), dtype=np.int32)
    columns += np.arange(0, p, step, dtype=np.int32)
    pointers = np.arange(n + 1, dtype=np.int32) * stored
    return scipy.sparse.csr_array((dense(n, stored).ravel(), columns.ravel(), pointers), (n, p))


def mapped(n, directory, p=200):
    path = Path(directory, f"{n}.npy")
    np.save(path, dense(n, p))
    return np.load(path, mmap_mode="r")


def diagonal_jobs(X, y):
    model = DLDA().fit(X, y)
    return {
        "DLDA fit": lambda: DLDA().fit(X, y),
        "DLDA predict_proba": lambda: model.predict_proba(X),
        "SelectGenes fit": lambda: SelectGenes().fit(X, y),
        "10-fold with selection": lambda: evaluate(
            make_pipeline(SelectGenes(), DLDA()), X, y, cv=10
        ),
    }


def streamed_jobs(X, y):
    return diagonal_jobs(X, y) | {
        "LDA fit": lambda: LDA().fit(X, y),
        "covariance": lambda: covariance(X),
        "nearest, 100 queries": lambda: nearest(X, X[:100], 5),
    }


def span_jobs(X, y):
    return {"RDA fit": lambda: RDA().fit(X, y), "LDA fit": lambda: LDA().fit(X, y)} | auto_job(X, y)


def auto_job(X, y):
    return {"AutoDA fit": lambda: AutoDA().fit(X, y)}


def measure(job):
    """The better time of two runs, and the peak of what the job allocates, its result included."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times = []
    for _ in range(2):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return f"{min(times):.3g} | {peak / 1e6:,.0f}"


def main():
    print("| Data | Work | A tenth: s | MB | Whole: s | MB |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for name, make, size, jobs in (
            ("1,000 x 850,000 float32 (3.4 GB)", lambda p: dense(1000, p), 850_000, diagonal_jobs),
            ("1,000,000 x 20,000 CSR, 2% (3.2 GB)", sparse, 1_000_000, diagonal_jobs),
            (
                "5,000,000 x 200 memory map (4 GB)",
                lambda n: mapped(n, directory),
                5_000_000,
                streamed_jobs,
            ),
            ("200 x 500,000 (0.8 GB)", lambda p: dense(200, p, np.float64), 500_000, span_jobs),
            ("20,000 x 2,000 (0.32 GB)", lambda n: dense(n, 2000, np.float64), 20_000, auto_job),
        ):
            columns = []
            for part in (size // 10, size):
                X = make(part)
                columns.append(
                    {w: measure(job) for w, job in jobs(X, np.arange(X.shape[0]) % 4).items()}
                )
                del X
            for row, work in enumerate(columns[0]):
                title = name if row == 0 else ""
                print(f"| {title} | {work} | {columns[0][work]} | {columns[1][work]} |", flush=True)


if __name__ == "__main__":
    main()
