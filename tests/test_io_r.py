"""R's files, as r_files/generate.R wrote them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastda.io import read_expression, read_samples
from fastda.io.expression import Reading, read_as_stored

pytest.importorskip("rdata")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FILES = Path(__file__).parent / "r_files"
GENES, SAMPLES = ["G1", "G2", "NA", "G\u00e94"], ["S01", "S02", "S03"]
COUNTS = np.array([[5, 210, 7, 1], [0, 330, 7, 40], [17, 12, 9, 3]])
CONTAINERS = ["expression_set", "experiment", "ranged_experiment", "dge_list"]
MATRICES = ["matrix", "matrix_version2", "matrix_ascii", "dense_matrix", "frame"]
MATRICES += ["sparse_C", "sparse_R", "sparse_T"]


def assert_counts(table):
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table, COUNTS)


@pytest.mark.parametrize("name", [*MATRICES, *CONTAINERS, "grouped_experiment", "frame_columns"])
def test_each_kind_of_object_gives_the_counts(name):
    assert_counts(read_expression(FILES / f"{name}.rds"))


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_may_have_its_genes_in_columns(name):
    assert_counts(read_expression(FILES / f"{name}.rds", genes_in="columns").T)


@pytest.mark.parametrize(
    "name", [*(f"{name}.rds" for name in CONTAINERS), "sheet.rds", "workspace.RData"]
)
def test_annotations_come_with_the_object(name):
    sheet = read_samples(FILES / name)[["status", "age", "site", "smoker", "seen"]]
    assert list(sheet.index) == SAMPLES
    assert sheet.astype(object).fillna("-").to_numpy().tolist() == [
        ["case", 50, "x", "TRUE", "2020-03-01"],
        ["control", "-", "-", "FALSE", "2020-03-02"],
        ["-", 61, "y", "-", "2020-03-03"],
    ]


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_gives_symbols_and_says_if_it_holds_counts(name):
    table, _, find_symbols = read_as_stored(FILES / f"{name}.rds", Reading())
    assert list(find_symbols()) == list("ABCD")
    assert table.attrs == ({} if name == "expression_set" else {"scale": "counts"})


def test_layer_chooses_an_assay_or_an_object():
    with pytest.warns(UserWarning, match="layer= can choose 'half'"):
        read_expression(FILES / "experiment.rds")
    with pytest.raises(ValueError, match="several matrices; layer= can be 'counts', 'half'"):
        read_expression(FILES / "two_matrices.RData")
    for name in ("experiment.rds", "two_matrices.RData"):
        assert_counts(2 * read_expression(FILES / name, layer="half"))
    with pytest.raises(ValueError, match="no values in 'logs'"):
        read_expression(FILES / "experiment.rds", layer="logs")


def test_missing_values_and_names():
    expected = np.where(COUNTS == 210, np.nan, COUNTS)
    assert_array_equal(read_expression(FILES / "matrix_missing.rds"), expected)
    assert list(read_expression(FILES / "matrix_numeric_ids.rds")) == ["11", "12", "13", "14"]
    with pytest.raises(ValueError, match="has no gene names"):
        read_expression(FILES / "matrix_unnamed.rds")


def test_a_long_data_frame_needs_long():
    with pytest.raises(ValueError, match=r"long=\('Var2', 'Var1', 'Freq'\)"):
        read_expression(FILES / "frame_long.rds")
    assert_counts(read_expression(FILES / "frame_long.rds", long=("Var2", "Var1", "Freq")))


@pytest.mark.usefixtures("in_empty_folder")
def test_code_in_a_file_is_not_executed():
    assert_counts(read_expression(FILES / "workspace.RData"))
    with pytest.raises(ValueError, match="no numeric matrix"):
        read_expression(FILES / "call.rds")
    with pytest.raises(ValueError, match="save the matrix alone"):
        read_expression(FILES / "promise.RData")
    assert not Path("executed").exists() and not (FILES / "executed").exists()


@pytest.mark.parametrize("name", ["matrix", "matrix_version2", "matrix_ascii"])
def test_a_truncated_or_foreign_file_is_refused(name, tmp_path):
    path = tmp_path / "x.rds"
    for content in (
        (FILES / f"{name}.rds").read_bytes()[:100],
        b"",
        pd.Series([1]).to_csv().encode(),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a readable R file"):
            read_expression(path)


def serialize_object(value, **attributes):
    """Return the tokens of R's ASCII serialization of a dict, a data frame or a vector."""
    if isinstance(value, pd.DataFrame):
        columns = {name: list(column) for name, column in value.items()}
        return serialize_object(columns, **{"class": ["data.frame"], "row.names": [*value.index]})
    if isinstance(value, dict):
        return serialize_object(
            tuple(map(serialize_object, value.values())), names=[*value], **attributes
        )
    if isinstance(value, tuple):
        type_code, items = 19, value
    elif isinstance(value[0], str):
        type_code, items = 16, [f"9 {len(text)} {text}" for text in value]
    else:
        type_code, items = 13, map(str, value)
    pairs = [f"1026 1 9 {len(k)} {k} {serialize_object(v)}" for k, v in attributes.items()]
    flags = type_code + 512 * bool(pairs)
    return " ".join([f"{flags} {len(value)}", *items, *pairs, *["254"] * bool(pairs)])


def write_list(path, **members):
    tokens = "A 2 262400 131840 " + serialize_object(tuple(members.values()), names=[*members])
    path.write_text(tokens.replace(" ", "\n") + "\n", newline="\n")
    return path


@pytest.mark.parametrize("kind", ["matrix", "transposed", "frame"])
def test_a_list_may_hold_the_values_and_a_sheet(kind, tmp_path):
    genes, status = ["G1", "G2", "G3", "G4"], ["case", "control", "case"]
    table = pd.DataFrame(COUNTS, SAMPLES, genes)
    stored = table if kind == "transposed" else table.T
    dimnames = tuple(serialize_object(list(axis)) for axis in stored.axes)
    matrix = serialize_object(
        list(stored.to_numpy().ravel("F")), dim=[*stored.shape], dimnames=dimnames
    )
    path = write_list(
        tmp_path / "x.rds",
        expr=serialize_object(stored) if kind == "frame" else matrix,
        pheno=serialize_object(pd.DataFrame({"status": status}, SAMPLES)),
    )
    actual = read_expression(path, genes_in="columns" if kind == "transposed" else "rows")
    assert actual.to_dict() == table.to_dict()
    assert read_samples(path)["status"].to_dict() == dict(zip(SAMPLES, status, strict=True))
