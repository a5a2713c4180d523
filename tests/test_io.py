"""Each file format gives the same table or sheet, and a damaged file names its line."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastda.io import read_expression, read_samples

GENES, SAMPLES = ["NA", "0012", "1-Mar"], ["s1", "s2", "s3"]
VALUES = np.array([[1.5, -666, 3], [4, np.nan, 6.25], [7, 8, 1e-3]]).T
BODY = "NA\t1.5\t-666\t3\n0012\t4\t\t6.25\n1-Mar\t7\t8\t1e-3\n"
TSV = "gene\ts1\ts2\ts3\n" + BODY
CSV = TSV.replace("\t", ",")


def annotated(extra):
    return "".join(line.replace("\t", f"\t{extra}\t", 1) for line in BODY.splitlines(True))


GCT = "#1.2\n3\t3\nName\tDescription\ts1\ts2\ts3\n" + annotated("a gene")
GCT13 = (
    "#1.3\n3\t3\t1\t2\nid\tsymbol\ts1\ts2\ts3\nkind\t-666\ta\tb\t-666\nage\tna\t50\t61\t7\n"
) + annotated("-666")
RES = (
    "Description\tAccession\ts1\t\ts2\t\ts3\t\n\tscan 1\t\tscan 2\t\tscan 3\n3\n"
    "x\tNA\t1.5\tP\t-666\tA\t3\tA\ny\t0012\t4\tP\t\tA\t6.25\tM\nz\t1-Mar\t7\tP\t8\tP\t1e-3\tA\n"
)
SERIES = (
    '!Series_title\t"A study"\n\n!Sample_geo_accession\t"s1"\t"s2"\t"s3"\n'
    '!Sample_characteristics_ch1\t"kind: a"\t"age: 61"\t"age: 7"\n'
    '!Sample_characteristics_ch1\t"age: 50"\t"kind: b"\t""\n'
    '!series_matrix_table_begin\n"ID_REF"\t"s1"\t"s2"\t"s3"\n' + BODY + "!series_matrix_table_end\n"
)
SAME_TABLE = {
    "tsv": TSV,
    "csv": CSV,
    "R's short header": TSV.removeprefix("gene\t"),
    "R's write.csv": '"","s1","s2","s3"\n"NA",1.5,-666,3\n"0012",4,NA,6.25\n"1-Mar",7,8,0.001\n',
    "R's write.table": '"s1" "s2" "s3"\n"NA" 1.5 -666 3\n"0012" 4 NA 6.25\n"1-Mar" 7 8 0.001\n',
    "decimal commas": TSV.replace("\t", ";").replace(".", ","),
    "decimal commas and tabs": TSV.replace(".", ","),
    "title and empty rows": "Study 7,,,\n,,,\n" + CSV.replace("\n0012", "\n,,,\n\n0012"),
    "a preamble": "Run,A\nScanner,B\n" + CSV,
    "trailing separators": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace(",", " , "),
    "symbols": "id\tsymbol\ts1\ts2\ts3\n" + annotated("TP53"),
    "remarks": CSV.replace("\n", ",checked\n"),
    "a row of totals": CSV + "Total,12.5,-658,9.251\n",
    "featureCounts": "# Program\nGeneid\tLength\ts1\ts2\ts3\n" + annotated("1200"),
    "gct": GCT,
    "gct with padding": GCT.replace("#1.2\n3\t3", "#1.2\t\t\t\t\n3\t3\t\t\t"),
    "gct from Windows": "\ufeff" + GCT.replace("\n", "\r\n").rstrip(),
    "gct with an open quote": GCT.replace("a gene", '"5 prime'),
    "gct saved as csv": GCT.replace("\t", ",")
    .replace("a gene", '"a, gene"')
    .replace("#1.2", "#1.2,,,,"),
    "gct with a line break": GCT.replace("a gene", '"two\nlines"', 1),
    "gct 1.3": GCT13,
    "res": RES,
    "pcl": "UID\tNAME\tGWEIGHT\ts1\ts2\ts3\nEWEIGHT\t\t\t1\t1\t1\n" + annotated("name\t1"),
    "series": SERIES,
}


@pytest.fixture
def write(tmp_path):
    def write(text, name="file.txt"):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


def assert_clean(table):
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table, VALUES)


@pytest.mark.parametrize("form", SAME_TABLE)
@pytest.mark.parametrize("name", ["file.txt", "file.gz"])
def test_every_form_gives_the_clean_table(form, name, write):
    assert_clean(read_expression(write(SAME_TABLE[form], name)))


def test_genes_may_be_in_columns(write):
    text = pd.DataFrame(VALUES, SAMPLES, GENES).to_csv()
    assert_clean(read_expression(write(text), genes_in="columns"))


def test_numbers_as_sample_names_stay_text(write):
    assert list(read_expression(write("id,01,02\nA|7,1.5,2\nB|8,3,4\n")).index) == ["01", "02"]


def test_row_numbers_before_the_names_are_skipped(write):
    assert list(read_expression(write('"",gene,a,b\n1,TP53,1,2\n2,MYC,3,4\n'))) == ["TP53", "MYC"]


def test_repeated_genes_are_refused_averaged_or_numbered(write):
    path = write("gene,s1,s2\nTP53,1,2\nMYC,0,0\nTP53,3,6\n")
    with pytest.raises(ValueError, match="gene 'TP53' more than once"):
        read_expression(path)
    assert list(read_expression(path, duplicates="mean")["TP53"]) == [2, 4]
    assert list(read_expression(path, duplicates="number")) == ["TP53", "MYC", "TP53#2"]


def test_an_ambiguous_comma_needs_the_decimal_mark(write):
    path = write("gene\ts1\ts2\na\t1,234\t5\nb\t7\t12,500\n")
    with pytest.raises(ValueError, match="line 2: '1,234' could have a decimal comma"):
        read_expression(path)
    assert [read_expression(path, decimal=mark).iloc[0, 0] for mark in ",."] == [1.234, 1234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GCT.replace("3\t3", "4\t3", 1), "line 2: 4 rows are declared, but 3 follow"),
        (GCT.replace("3\t3", "2\t3", 1), "line 2: 2 rows are declared"),
        (GCT.replace("3\t3", "3\t2", 1), "line 2: 2 samples are declared"),
        (GCT[:-8], "line 6: found 3 cells where 5 belong; is the file truncated"),
        (GCT[:9], "line 2: the file ends here"),
        (CSV + "x,1,2,3\ny,4,5,6\nz,1", "line 7: found 2 cells"),
        (CSV.replace("6.25", "6.25,9"), "line 3: found 5 cells"),
        (CSV.replace("6.25", "high"), "line 3: 'high' is not a number"),
        ("gene,a,b\ng0,low,2\ng1,1,2\ng2,3,4\n", "line 2: 'low' is not a number"),
        ("gene,a,b\ng0,1,2\n" + "g,saturated,2\n" * 3, "line 3: 'saturated'"),
        (CSV.replace("0012", ""), "line 3: this row has values but no name"),
        (CSV.replace("s2", "s1"), "sample 's1' twice"),
        (BODY, "line 1: expected a header"),
        (SERIES.replace(BODY, ""), "the series holds no values"),
        (SERIES[:-30], "does not end"),
        ("\n\n", "is empty"),
    ],
)
def test_damaged_files_name_the_line(text, message, write):
    with pytest.raises(ValueError, match=message):
        read_expression(write(text))


def test_another_encoding_and_a_cut_gzip_are_explained(tmp_path):
    (tmp_path / "x.csv").write_text(CSV, "utf-16")
    with pytest.raises(ValueError, match="not utf-8 text"):
        read_expression(tmp_path / "x.csv")
    assert_clean(read_expression(tmp_path / "x.csv", encoding="utf-16"))
    (tmp_path / "x.gz").write_bytes(gzip.compress(CSV.encode())[:-9])
    with pytest.raises(ValueError, match="truncated gzip"):
        read_expression(tmp_path / "x.gz")


SHEET = "sample,kind,age\ns1,a,50\ns2,b,61\ns3,,7\n"


def assert_sheet(sheet):
    assert list(sheet.index) == SAMPLES
    assert (list(sheet["kind"].fillna("-")), list(sheet["age"])) == (["a", "b", "-"], [50, 61, 7])


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeffPatients;;\n\n" + SHEET.replace(",", ";").replace("\ns2", "\n;;\ns2"),
        "Patients, 2024,\n" + SHEET,
        "Study,A\nSite,B\n" + SHEET,
        "kind\tage\ns1\ta\t50\ns2\t b \t61\ns3\tNA\t7\n",
        '"","kind","Sample ID","age"\n"1","a","s1",50\n"2","b","s2",61\n"3",NA,"s3",7\n',
        "patient,array,kind,age\np,s1,a,50\np,s2,b,61\nq,s3,,7\n",
        GCT13,
        SERIES,
    ],
)
def test_every_form_gives_the_clean_sheet(text, write):
    assert_sheet(read_samples(write(text)))


def test_a_sheet_reads_commas_as_an_expression_table_does(write):
    sheet = read_samples(write("id\ta\tb\tc\nx\t1,5\t1,234.5\t1,234\ny\t2\t3\t4\n"))
    assert list(sheet.loc["x"]) == [1.5, 1234.5, "1,234"]


def test_a_sheet_is_found_anywhere_in_a_workbook(write, tmp_path):
    pytest.importorskip("openpyxl")
    pd.read_csv(write(SHEET)).to_excel(tmp_path / "x.xlsx", index=False, startrow=2, startcol=1)
    assert_sheet(read_samples(tmp_path / "x.xlsx"))


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_h5ad_gives_the_table_and_the_sheet(form, write, tmp_path):
    anndata = pytest.importorskip("anndata")
    obs, var = read_samples(write(SHEET)), pd.DataFrame(index=GENES)
    anndata.AnnData(form(VALUES), obs, var).write_h5ad(tmp_path / "x.h5ad")
    assert_clean(read_expression(tmp_path / "x.h5ad"))
    assert_sheet(read_samples(tmp_path / "x.h5ad").astype({"kind": object}))


def test_a_sample_listed_twice_is_refused(write):
    with pytest.raises(ValueError, match="line 5: sample 's1' is listed twice"):
        read_samples(write(SHEET + "s1,b,3\n"))


def test_cls_labels_are_read_as_names_or_codes(write):
    def classes(labels):
        return "".join(read_samples(write(f"3 2 1\r\n# a b\r\n{labels}\r\n", "x.cls"))["class"])

    assert (classes("0 1 0"), classes("b a a")) == ("aba", "baa")
    with pytest.warns(UserWarning, match="reading 0 as a, 1 as b"):
        assert classes("1 0 0") == "baa"
    with pytest.warns(UserWarning, match="reading 1 as a, 2 as b"):
        assert classes("1 2 2") == "abb"
    for labels, message in (("2 1 1", "names are unclear"), ("0 1", "line 3: found 2 labels")):
        with pytest.raises(ValueError, match=message):
            classes(labels)


@pytest.mark.parametrize(
    ("name", "genes", "samples", "gaps"),
    [
        ("Dataset_C_MD_outcome2.csv", 7129, 60, 0),
        ("all_aml_train.gct", 7129, 38, 0),
        ("all_aml_test.gct", 7129, 35, 0),
        ("smaller.res", 11, 35, 0),
        ("cmap_mini_gctoo_for_testing.gct", 6, 6, 0),
        ("cmap_test_parse_gct_int_ids.gct", 3, 2, 0),
        ("phantasus_test.gct", 5, 7, 0),
        ("GSE19161_series_matrix.txt.gz", 658, 61, 0),
        ("GSE51280_series_matrix.txt.gz", 123, 24, 29),
        ("Dunham2002.pcl", 6694, 16, 7983),
    ],
)
def test_published_files_have_their_known_sizes_and_gaps(name, genes, samples, gaps, public_data):
    table = read_expression(public_data / "files" / name)
    assert (table.shape, np.isnan(table.to_numpy()).sum()) == ((samples, genes), gaps)


def test_published_files_agree(public_data):
    files, pomeroy = public_data / "files", np.load(public_data / "pomeroy_c.npz")
    assert_array_equal(read_expression(files / "Dataset_C_MD_outcome2.csv"), pomeroy["X"])
    assert (read_samples(files / "pomeroy_samples.tsv")["outcome"] == "died").sum() == 21
    assert read_expression(files / "all_aml_train.res").equals(
        read_expression(files / "all_aml_train.gct")
    )
    assert dict(read_samples(files / "Leukemia.cls")["class"].value_counts()) == {
        "ALL": 24,
        "AML": 24,
    }
    assert read_samples(files / "GSE19161_series_matrix.txt.gz")["survival in months"].iloc[0] == 66
    with pytest.raises(ValueError, match="holds no values"):
        read_expression(files / "GSE99709_series_matrix.txt.gz")
