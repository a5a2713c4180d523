"""A recoding of the outcome is found among genes, and real genes are not taken for one."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.pipeline import make_pipeline

from fastda import DLDA, AutoDA
from fastda._base.inputs import read_data
from fastda._base.outcome_columns import find_outcome_columns, refuse_outcome_columns
from fastda.preprocessing import Covariates

Y = np.arange(60) % 3


def find_columns(X, y, **options):
    return find_outcome_columns(read_data(X, y, **options)).tolist()


@pytest.mark.parametrize("layout", [np.asarray, np.float32, pd.DataFrame, scipy.sparse.csc_array])
@pytest.mark.parametrize("codes", [(0, 1, 2), (3, 2, 1), (0, 0, 1), (-1, 0.5, -1), (1, np.nan, 1)])
@pytest.mark.parametrize("kind", ["logs", "counts", "sparse"])
def test_any_coding_of_the_classes_is_found(layout, codes, kind, rng):
    X = rng.normal(8, 1, (60, 400))
    if kind == "counts":
        X = rng.poisson(rng.lognormal(1, 3, 400), X.shape).astype(float)
    elif kind == "sparse":
        X *= rng.random(X.shape) < rng.beta(0.5, 2, 400)
    X[:, 7] = np.take(codes, Y)
    assert find_columns(layout(X), Y) == [7]


@pytest.mark.parametrize("seed", range(20))
def test_a_recoding_is_found_despite_missing_values(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rng.integers(10, 200)) % 2)
    X, column = rng.normal(size=(len(y), 50)), rng.integers(50)
    X[:, column] = y
    X[rng.random(X.shape) < 0.1] = np.nan
    assert find_columns(X, y) == [column]


def test_a_linear_transform_of_a_continuous_outcome_is_found(rng):
    X, y = rng.normal(size=(60, 5000)), rng.uniform(20, 80, 60)
    X[:, 1], X[:, 2], X[:, 3], X[:, 4] = y, 5 - 12 * y, (y / 12).round(3), 7
    X[:, 5] = y + rng.normal(0, 0.5, 60)  # a very good marker
    X[[y.argmin(), 3], 2] = np.nan
    assert find_columns(X, y, continuous=True) == [1, 2, 3]


@pytest.mark.parametrize("sample_count", [6, 12, 300])
def test_a_genotype_that_determines_the_class_is_a_gene(sample_count, rng):
    X, y = rng.binomial(2, 0.3, (sample_count, 100)).astype(float), np.arange(sample_count) % 2
    X[:, 0], X[:, 1] = 2 * y, rng.normal(size=sample_count)
    assert find_columns(X, y) == find_columns((X - X.mean(axis=0)) / 3, y) == []


def test_on_off_markers_and_clipped_intensities_are_genes(rng):
    X, y = rng.lognormal(6, 2, (60, 300)).clip(100, 16000), Y % 2
    X[y == 0, 0], X[y == 0, 1], X[:, 2], X[:, 3] = 100, np.nan, 100, np.nan
    X[:, 4] = np.where(y, 100, 16000)
    assert find_columns(X, y) == []


@pytest.mark.parametrize("sample_count", [6, 8, 10])
def test_low_counts_that_match_by_chance_are_genes(sample_count, rng):
    X = rng.poisson(rng.lognormal(1, 3, 20000), (sample_count, 20000))
    assert find_columns(X, np.arange(sample_count) % 2) == []


def test_a_toy_example_is_accepted():
    assert (
        find_columns([[0, 0.1], [0, 0.2], [0, 0.4], [1, 0.3], [1, 0.5], [1, 0.9]], list("aaabbb"))
        == []
    )


def test_the_refusal_names_the_column_and_spares_covariates(rng):
    X = pd.DataFrame(rng.normal(size=(60, 30))).add_prefix("g")
    X.insert(0, "sex", ["F", "M"] * 30)
    data = read_data(X.assign(OS_STATUS=Y == 1), Y)
    with pytest.raises(ValueError, match=r"'OS_STATUS' of X .* Drop it"):
        refuse_outcome_columns(data, [make_pipeline(Covariates("sex"), DLDA())])
    refuse_outcome_columns(data, [make_pipeline(Covariates(["sex", "OS_STATUS"]), DLDA())])
    refuse_outcome_columns(data, [AutoDA(keep=["OS_STATUS"])])
