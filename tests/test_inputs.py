"""Any form of table gives one result, rows and columns pair by name, and bad input is refused."""

import numpy as np
import pandas as pd
import pytest
from helpers import CLASSIFIERS, LAYOUTS, every_classifier, make_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastda
from fastda import DLDA, KNN, QDA, Calibrated, SelectGenes, Tuned, evaluate
from fastda.covariance import covariance
from fastda.distance import cdist
from fastda.preprocessing import ImputeGenes, Threshold


@pytest.fixture
def named():
    X, y = make_data(p=6, effect=3)
    table = pd.DataFrame(X, index=[f"s{i}" for i in range(30)]).add_prefix("g")
    return table, pd.Series(y, table.index)


def strided(X):
    matrix = sparse.csr_array(X)
    matrix.data = matrix.data.repeat(2)[::2]
    return matrix


def with_mixed_index_types(X):
    matrix = sparse.csr_array(X)
    matrix.indptr = matrix.indptr.astype(np.int64)
    return matrix


def big_endian(X):
    return pd.DataFrame(X.astype(">f8")).add_prefix("g")


@pytest.mark.parametrize("form", [strided, with_mixed_index_types, big_endian])
@pytest.mark.parametrize("last", [DLDA(), SVC()], ids=repr)
def test_odd_strides_and_byte_orders_change_no_call(form, last):
    X, y = make_data()
    for model in (last, make_pipeline(SelectGenes(5), last)):
        expected = evaluate(model, X, y, cv=3).predictions["predicted"]
        assert_array_equal(evaluate(model, form(X), y, cv=3).predictions["predicted"], expected)
    model = make_pipeline(SelectGenes(5), DLDA())
    expected = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(form(X), y).predict_proba(form(X)), expected)


@pytest.mark.parametrize("form", [lambda t: t.astype("Float64"), lambda t: t.astype(object)])
def test_pandas_na_is_a_missing_value(form, named):
    plain, odd = named[0].copy(), form(named[0])
    assert_allclose(covariance(odd), plain.cov())
    plain.iloc[1, 2], odd.iloc[1, 2] = np.nan, pd.NA
    for table in (odd, odd.to_numpy()):
        assert_allclose(ImputeGenes(2).fit_transform(table), ImputeGenes(2).fit_transform(plain))
        assert_allclose(*(cdist(X, X, missing="pairwise") for X in (table, plain)))
        with pytest.raises(ValueError, match="NaN at row 1"):
            DLDA().fit(table, named[1].to_numpy())


def test_polars_columns_are_matched_by_name(named):
    polars = pytest.importorskip("polars")
    table, y = named[0], named[1].to_numpy()
    frame = polars.DataFrame(table.to_dict("list"))
    reordered = frame.select(frame.columns[::-1])
    for model in (DLDA(), make_pipeline(Threshold(-1, 1), SelectGenes(2), KNN()), Tuned(KNN())):
        expected = model.fit(table, y).predict_proba(table)
        assert_allclose(model.fit(frame, y).predict_proba(reordered), expected)
    assert_allclose(cdist(reordered, frame), distance.cdist(table, table))
    genes = evaluate(make_pipeline(SelectGenes(2), DLDA()), frame, y).genes
    assert list(genes.index) == list(table.columns)


def test_a_labelled_inverse_covariance_is_matched_by_name(named):
    table, y = named
    inverse = pd.DataFrame(np.linalg.inv(table.cov()), table.columns, table.columns)
    reordered = inverse.iloc[::-1, [1, 0, 2, 3, 5, 4]]
    expected = distance.cdist(table, table, "mahalanobis", VI=inverse)
    assert_allclose(cdist(table, table, "mahalanobis", VI=reordered), expected, atol=1e-12)
    own, plain = (KNN(3, "mahalanobis", "distance", VI=VI) for VI in (reordered, inverse.values))
    assert_allclose(*(model.fit(table, y).predict_proba(table + 0.1) for model in (own, plain)))
    with pytest.raises(ValueError, match="only one of them has gene 'g0', 'other'"):
        own.fit(table.rename(columns={"g0": "other"}), y)


@pytest.mark.parametrize("model", [DLDA(), Tuned(KNN()), Calibrated(DLDA())], ids=repr)
def test_evaluate_fit_and_score_all_pair_by_name(model, named):
    table, y = named
    shuffled = y.sample(frac=1, random_state=0)
    assert evaluate(model, table, shuffled).error == evaluate(model, table, y).error < 0.4
    assert model.fit(table, shuffled).score(table, shuffled) == model.fit(table, y).score(table, y)


def test_row_numbers_in_another_order_are_ambiguous(named):
    table, y = (part.reset_index(drop=True) for part in named)
    order = np.random.default_rng(0).permutation(30)
    for X, labels in ((table, y[order]), (table.loc[order], y)):
        for call in (DLDA().fit, DLDA().fit(table, y).score, lambda *data: evaluate(DLDA(), *data)):
            with pytest.raises(ValueError, match="ambiguous"):
                call(X, labels)
    subset = table.loc[order[:20]]
    assert_array_equal(DLDA().fit(subset, y).means_, DLDA().fit(subset, y[order[:20]]).means_)


@pytest.mark.parametrize(
    ("odd", "message"),
    [("EWS ", "differ only in typing"), ("ews", "differ only in typing"), (np.nan, "missing")],
)
def test_a_mistyped_or_missing_label_is_no_class(odd, message):
    X, y = make_data(classes=2)
    with pytest.raises(ValueError, match=message):
        DLDA().fit(X, [odd, *(["EWS", "RMS"][k] for k in y[1:])])


def test_genotypes_are_classes():
    X, y = make_data()
    assert len(DLDA().fit(X, np.array(["AA", "Aa", "aa"])[y]).classes_) == 3


@every_classifier
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_memory_layout_changes_no_posterior(model, layout):
    X, y = make_data(p=5)
    expected, odd = clone(model).fit(X, y).predict_proba(X), LAYOUTS[layout](X)
    assert_allclose(clone(model).fit(odd, y).predict_proba(odd), expected, atol=1e-12)


@pytest.mark.parametrize(
    "model", [*CLASSIFIERS, make_pipeline(SelectGenes(3), DLDA()), fastda.Tuned(KNN())], ids=repr
)
@pytest.mark.parametrize("names", [list("abcde"), [70, 10, 30, 20, 50], range(5)])
def test_genes_are_matched_by_name(model, names):
    X, y = make_data(p=5, effect=3)
    table = pd.DataFrame(X, columns=names)
    model = clone(model).fit(table, y)
    shuffled = table.iloc[:, ::-1].copy()
    shuffled[99] = "an extra column"
    assert_allclose(model.predict_proba(shuffled), model.predict_proba(X))


def test_missing_and_repeated_genes_are_named():
    X, y = make_data(p=4)
    table = pd.DataFrame(X, columns=["TP53", "MYC", "EGFR", "KRAS"])
    model = DLDA().fit(table, y)
    assert list(model.feature_names_in_) == list(table.columns)
    with pytest.raises(ValueError, match=r"missing 1 .*'MYC'"):
        model.predict(table.drop(columns="MYC"))
    with pytest.raises(ValueError, match="'EGFR' occurs more than once"):
        model.predict(pd.concat([table, table[["EGFR"]]], axis=1))


def test_labels_are_matched_by_name():
    X, y = make_data()
    table = pd.DataFrame(X, index=[f"s{i}" for i in range(30)])
    labels = pd.Series(y, table.index)[::-1]
    assert_array_equal(DLDA().fit(table, labels).means_, DLDA().fit(X, y).means_)
    with pytest.raises(ValueError, match="no entry for sample 's29'"):
        DLDA().fit(table, labels[1:])
    with pytest.raises(ValueError, match="another index"):
        make_pipeline(SelectGenes(), DLDA()).fit(table, labels)


@every_classifier
def test_bad_input_names_its_cause(model):
    X, y = make_data(p=4)
    X[:, 2] = 1  # even a gene that is ignored must be finite
    fitted = clone(model).fit(X, y)
    missing = [] if model.traits.takes_nan else [(np.nan, "NaN"), (-np.inf, "infinity")]
    for value, name in (*missing, (np.inf, "infinity")):
        bad = X.copy()
        bad[7, 2] = value
        for call in (lambda Z: clone(model).fit(Z, y), fitted.predict, fitted.decision_function):
            with pytest.raises(ValueError, match=f"{name} at row 7, column 2"):
                call(bad)
    for labels, message in ((y * 0, "only one class"), (y[1:], "30 rows in X and 29 in y")):
        with pytest.raises(ValueError, match=message):
            clone(model).fit(X, labels)
    for priors in ([-0.1, 0.6, 0.5], [0.5, 0.5], {0: 0.5, 7: 0.5}, "flat", [1, 1, 1]):
        with pytest.raises(ValueError, match="priors must be"):
            clone(model).set_params(priors=priors).fit(X, y)
    for loss in ([1, 2], -np.eye(3), {(0, 9): 1}, [np.nan] * 3):
        with pytest.raises(ValueError, match="loss must be"):
            clone(model).set_params(loss=loss).fit(X, y)


def test_a_failed_fit_leaves_the_model_as_it_was():
    X, y = make_data(p=4)
    model = QDA().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="too small"):
        model.fit(*make_data(p=20))
    assert_array_equal(model.predict_proba(X), before)
