"""AnnData files through the command: a sparse one stays sparse."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import make_arrays, read_tsv, run, traced_memory

import fastda

pytestmark = pytest.mark.usefixtures("in_empty_folder")
X, Y = make_arrays(0, n=24)


def test_a_categorical_column_of_numbers_is_no_number():
    anndata = pytest.importorskip("anndata")
    obs = Y.to_frame("status").assign(site=pd.Categorical(np.arange(24) % 3))
    anndata.AnnData(X, obs).write_h5ad("x.h5ad")
    assert run("fit x.h5ad --label status --covariates site --out m") == 0
    assert fastda.load("m")[0].levels_ == {"site": ["0", "1", "2"]}


@pytest.fixture
def cells(rng):
    """Writes sparse counts, and gives their size if they were dense."""
    anndata = pytest.importorskip("anndata")

    def cells(n, p, name="x.h5ad", form=lambda values: values):
        own, y = np.random.default_rng(n), np.arange(n) % 2
        rows, genes = np.arange(n).repeat(40), own.integers(p, size=40 * n)
        genes[::4] = own.integers(10, size=10 * n) + 10 * y[rows[::4]]
        values = scipy.sparse.csr_matrix((own.random(40 * n) + 1, (rows, genes)), (n, p))
        obs = pd.DataFrame({"kind": np.array(["B", "T"])[y]}, [f"c{i}" for i in range(n)])
        obs.iloc[3] = None
        anndata.AnnData(
            form(values), obs, pd.DataFrame(index=[f"g{j}" for j in range(p)])
        ).write_h5ad(name)
        return 8 * n * p

    return cells


@pytest.mark.parametrize(
    "options", ["--model dlda", "--model knn --genes 20", "--genes 30", "--model auto"]
)
def test_a_sparse_file_gives_the_dense_files_results(options, cells):
    pytest.importorskip("jinja2")
    for name, form in (
        ("sparse", lambda values: values),
        ("dense", lambda values: values.toarray()),
    ):
        cells(60, 1500, f"{name}.h5ad", form)
        data = f"{name}.h5ad --label kind"
        assert (
            run(
                f"evaluate {data} {options} --cv 3 --out {name}" + " --report" * ("dlda" in options)
            )
            == 0
        )
        assert run(f"fit {data} {options} --out m") == 0
        cells(50, 1500, f"{name}.h5ad", form)  # other cells
        assert run(f"validate m {data} --out v{name}") == 0
    for table in ("sparse/predictions.tsv", "sparse/genes.tsv", "vsparse/predictions.tsv"):
        pd.testing.assert_frame_equal(
            read_tsv(table), read_tsv(table.replace("sparse", "dense")), atol=1e-6
        )


def test_a_sparse_file_is_never_made_dense(cells):
    size = cells(4000, 20_000)
    with traced_memory() as memory:
        assert run("evaluate x.h5ad --label kind --model dlda --cv 2 --out out") == 0
        assert run("fit x.h5ad --label kind --model dlda --out m") == 0
        assert run("predict m x.h5ad --out calls.tsv") == 0
    assert memory.peak < size / 2
    calls = read_tsv("calls.tsv")["predicted"]
    assert (calls[::2] == "B").mean() >= 0.95 and (calls[1::2] == "T").mean() >= 0.95
