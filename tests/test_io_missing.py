"""Missing values in expression files, and the scale that a format declares."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from test_lab_directories import TOOLS, write

from fastda._base.named import as_frame, make_table, merge_columns, select_columns, select_rows
from fastda.io import read_expression

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def write_table(directory, cell, separator=","):
    rows = [["gene", "a", "b", "c"], ["G1", *[cell] * 3], ["G2", cell, "2", "3"]]
    rows += [["G3", cell, "5", "6"]]
    (directory / "x.csv").write_text("\n".join(map(separator.join, rows)))
    return directory / "x.csv"


def get_expected(value):
    return [[value] * 3, [value, 2, 5], [value, 3, 6]]


@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize(
    "word", ["Filtered", "Undetermined", "UNDETERMINED", "No Ct", "N/D", "n.d.", "<LOD", "< LLOQ"]
)
def test_instrument_words_are_missing_values_and_counted(word, separator, tmp_path):
    with pytest.warns(UserWarning, match=rf"read 5 value\(s\) as missing: '{word}'"):
        table = read_expression(write_table(tmp_path, word, separator))
    assert_array_equal(table, get_expected(np.nan))


@pytest.mark.parametrize(
    ("cell", "na_values"), [("Low", "low"), ("40.0", 40), ("40", ["x", "40.00"]), ("0", [0])]
)
def test_na_values_adds_words_and_numbers(cell, na_values, tmp_path):
    with pytest.warns(UserWarning, match=r"read 5 value\(s\) as missing"):
        table = read_expression(write_table(tmp_path, cell), na_values=na_values)
    assert_array_equal(table, get_expected(np.nan))


def test_an_unknown_word_names_na_values(tmp_path):
    (tmp_path / "x.csv").write_text("gene,a,b\nG1,1,2\nG2,low,Filtered\nG3,3,4\n")
    with pytest.raises(ValueError, match=r"line 3: 'low' is not a number.*na_values="):
        read_expression(tmp_path / "x.csv")


@pytest.mark.parametrize("cell", ["-inf", "-Inf", "-INF", "-Infinity"])
def test_the_logarithm_of_zero_is_a_value(cell, tmp_path):
    assert_array_equal(read_expression(write_table(tmp_path, cell)), get_expected(-np.inf))


@pytest.mark.parametrize("tool", TOOLS)
def test_quantifiers_declare_counts(tool, tmp_path):
    write(tmp_path, tool)
    assert read_expression(tmp_path).attrs == {"scale": "counts"}
    if "tpm" in TOOLS[tool][1].lower():
        assert read_expression(tmp_path, columns="tpm*").attrs == {}


def test_only_tables_of_a_counting_format_declare_counts(tmp_path):
    path = write_table(tmp_path, "1")
    assert read_expression(path).attrs == {}
    path.write_text("Geneid,Chr,Start,End,Strand,Length,a,b\n" + "G1,1,5,9,+,4,7,8\n" * 2)
    for duplicates in ("mean", "number"):
        assert read_expression(path, duplicates=duplicates).attrs == {"scale": "counts"}
    (tmp_path / "genes.tsv").write_text("G1\tA\nG2\tB\n")
    (tmp_path / "barcodes.tsv").write_text("a\n")
    for values, attrs in (([[1], [2]], {"scale": "counts"}), ([[1.5], [2]], {})):
        scipy.io.mmwrite(tmp_path / "matrix.mtx", scipy.sparse.coo_array(values))
        assert read_expression(tmp_path).attrs == attrs


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_operations_on_named_tables_keep_attrs(container):
    table = make_table(container(np.eye(2)), ["a", "b"], ["G1", "G2"], {"scale": "counts"})
    for result in (
        select_rows(table, np.array([1])),
        select_columns(table, np.array([True, False])),
        merge_columns(table, pd.Index(["G", "G"])),
        as_frame(table),
    ):
        assert result.attrs == {"scale": "counts"}
