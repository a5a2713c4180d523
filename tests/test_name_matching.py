"""Labelled frames and arrays are matched by name, also where the spelling differs."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastda
from fastda._base.genes import translate_genes

X, Y = make_arrays(0, n=24)
X = X.iloc[:, :30]


def convert_to_xarray(frame, coordinate="gene"):
    coordinates = {"sample": list(frame.index), coordinate: ("gene", list(frame.columns))}
    return pytest.importorskip("xarray").DataArray(
        frame.to_numpy(), coordinates, ["sample", "gene"]
    )


def convert_to_arrow(frame):
    return pytest.importorskip("pyarrow").Table.from_pandas(frame)


def convert_to_polars(frame):
    return pytest.importorskip("polars").from_arrow(convert_to_arrow(frame))


CONVERTERS = {
    "Dask": lambda frame: pytest.importorskip("dask.dataframe").from_pandas(frame, 3, sort=False),
    "Table": convert_to_arrow,
    "Table without metadata": lambda frame: convert_to_arrow(frame).replace_schema_metadata(),
    "RecordBatch": lambda frame: convert_to_arrow(frame).to_batches()[0],
    "polars": convert_to_polars,
    "lazy polars": lambda frame: convert_to_polars(frame).lazy(),
    "DataArray": convert_to_xarray,
    "DataArray without an index": lambda frame: convert_to_xarray(frame, "symbol"),
    "Dataset": lambda frame: convert_to_xarray(frame).to_dataset("gene"),
    "list of Series": lambda frame: [row for _, row in frame.iterrows()],
}
MODELS = [fastda.DLDA, fastda.AutoDA, lambda: make_pipeline(fastda.SelectGenes(5), fastda.KNN())]


@pytest.mark.parametrize("build_model", MODELS)
@pytest.mark.parametrize("kind", CONVERTERS)
def test_labelled_input_is_matched_by_name(kind, build_model):
    convert, expected = CONVERTERS[kind], build_model().fit(X, Y)
    model, reordered = build_model().fit(convert(X), Y[::-1]), convert(X.iloc[:, ::-1])
    assert list(model.feature_names_in_) == list(X.columns)
    assert_allclose(model.predict_proba(reordered), expected.predict_proba(X), atol=1e-9)
    assert_array_equal(model.predict(reordered), expected.predict(X))
    calls = fastda.classify(model, reordered)["predicted"]
    assert calls.to_dict() == fastda.classify(expected, X)["predicted"].to_dict()
    assert (
        fastda.evaluate(model, convert(X), Y[::-1], cv=2).error
        == fastda.evaluate(model, X, Y, cv=2).error
    )


@pytest.mark.parametrize("kind", CONVERTERS)
def test_a_loaded_pipeline_with_a_scikit_learn_step_matches_by_name(kind, tmp_path):
    model = make_pipeline(StandardScaler(), fastda.DLDA()).fit(X, Y)
    fastda.save(model, tmp_path / "model")
    actual = fastda.load(tmp_path / "model").predict_proba(CONVERTERS[kind](X.iloc[:, ::-1]))
    assert_allclose(actual, model.predict_proba(X), atol=1e-9)


def test_a_transposed_array_is_refused_and_labelled_outcomes_are_aligned():
    model = fastda.DLDA().fit(X, Y)
    with pytest.raises(ValueError, match="missing"):
        model.predict(convert_to_xarray(X).T)
    for labels in (Y[::-1].to_xarray(), CONVERTERS["Dask"](Y[::-1])):
        assert_array_equal(fastda.DLDA().fit(X, labels).means_, model.means_)


@pytest.mark.parametrize(
    ("in_training", "in_new_data"),
    [
        ("GENE{}", "Gene{}"),
        ("{:04}", "{}"),
        ("ENSG{:011}.4", "ensg{:011}"),
        ("GENE{0}|71{0}", "GENE{}"),
        ("71{}", "GENE{0} (71{0})"),
    ],
)
def test_gene_names_are_matched_across_spellings(in_training, in_new_data):
    training, new = (
        X.set_axis([*map(p.format, range(30))], axis=1) for p in (in_training, in_new_data)
    )
    model = fastda.DLDA().fit(training, Y)
    with pytest.warns(UserWarning, match=r"matched 30 gene name\(s\) that are written differently"):
        assert_allclose(model.predict_proba(new.iloc[:, ::-1]), model.predict_proba(training))


def test_an_ambiguous_spelling_matches_nothing():
    training = X.iloc[:, :3].set_axis(["Dl", "dl", "wg"], axis=1)
    model = fastda.DLDA().fit(training, Y)
    for names in (["DL", "x", "wg"], ["Dl", "DL", "wg"]):
        with pytest.raises(ValueError, match="missing"):
            model.predict(training.set_axis(names, axis=1))
    with pytest.raises(ValueError, match=r"missing 1 .*'wg'"):
        model.predict(training.rename(columns={"wg": "Wg"}).assign(WG=0.0))


def test_sample_names_are_matched_across_spellings():
    padded = X.set_axis([f"{i + 101:04}" for i in range(24)])
    with pytest.warns(UserWarning, match=r"matched 24 sample name.*'0101' to 101"):
        model = fastda.DLDA().fit(padded, Y.set_axis(np.arange(24) + 101)[::-1])
    assert_array_equal(model.means_, fastda.DLDA().fit(X, Y).means_)


def test_ids_and_symbols_are_matched_where_a_symbol_has_one_gene():
    ids, known = pd.Index(["E1", "E2", "E3", "E4"]), pd.Index(["A", "B", "C"])
    symbols = pd.Series(["a", "B", "B"], ids[:3])
    with pytest.warns(UserWarning, match=r"matched 1 gene.* by their symbols"):
        assert list(translate_genes(ids, known, symbols, None)) == ["A", "E2", "E3", "E4"]
    with pytest.warns(UserWarning, match="'A' to 'E1'"):
        assert list(translate_genes(known, ids, None, symbols)) == ["E1", "B", "C"]
    probes = pd.Index(["P1", "P2", "P3"])
    assert translate_genes(probes, ids, symbols.set_axis(probes), symbols).equals(probes)
