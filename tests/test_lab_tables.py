"""Tables and sheets as sequencing and proteomics tools write them, however they were saved."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastda.io import read_expression, read_samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENES, SAMPLES = ["G1", "G2", "G3", "G4"], ["S01", "S02", "S03"]
COUNTS = pd.DataFrame([[5, 0, 17], [210, 330, 12], [7, 7, 9], [1, 40, 3]], GENES, SAMPLES)
SAVED = {
    "tabs": lambda rows: "\n".join("\t".join(row) for row in rows),
    "commas": lambda rows: "\r\n".join(",".join(row) for row in rows) + "\r\n",
    "semicolons": lambda rows: "\n".join(";".join(f'"{c}"' for c in row) for row in rows),
    "titled": lambda rows: "Study 7\n\n" + "\n\n".join("\t".join(row) for row in rows),
    "upper case": lambda rows: "\n".join("\t".join(row) for row in rows).upper(),
}


@pytest.fixture(params=SAVED)
def save(request, tmp_path):
    def save(rows):
        if isinstance(rows, pd.DataFrame):
            rows = [list(rows), *rows.astype(str).to_numpy().tolist()]
        (tmp_path / "file.txt").write_bytes(SAVED[request.param](rows).encode())
        return tmp_path / "file.txt"

    return save


def beside(**columns):
    return pd.DataFrame({"gene": GENES, **columns}, GENES).join(COUNTS)


def assert_counts(table):
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table.T, COUNTS)


@pytest.mark.parametrize(
    "counters",
    [
        "__no_feature __ambiguous __too_low_aQual __not_aligned __alignment_not_unique",
        "no_feature ambiguous too_low_aQual not_aligned alignment_not_unique",
        "N_unmapped N_multimapping N_noFeature N_ambiguous",
        "_ambiguous _empty _lowaqual _notaligned",
        "REV__P1 CON__P2",
    ],
)
def test_counter_rows_are_no_genes(counters, save):
    extra = pd.DataFrame(9, counters.split(), SAMPLES)
    for parts in ([COUNTS, extra], [extra, COUNTS]):
        with pytest.warns(UserWarning, match=rf"(?i)ignored {len(extra)} row.*{extra.index[0]}"):
            assert_counts(read_expression(save(pd.concat(parts).reset_index(names="gene"))))


@pytest.mark.parametrize(
    "name",
    ["gene_length", "Entrez", "width", "baseMean", "log2FoldChange", "Gene Start (bp)", "Total"],
)
def test_annotation_columns_are_no_samples(name, save):
    path = save(beside(**{name: [800, 90, 1200, 31]}))
    with pytest.warns(UserWarning, match=f"(?i)ignored 1 column.*{name[:8]}"):
        assert_counts(read_expression(path))
    assert len(read_expression(path, columns="*")) == 4


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("{}.Detection Pval", 0.01), ("Detection Pval", 0.01), ("{}.BEAD_STDERR", 2), ("call", "P")],
)
def test_detection_columns_are_no_samples(heading, cell, save):
    parts = [COUNTS[[name]].assign(**{heading.format(name): cell}) for name in SAMPLES]
    assert_counts(read_expression(save(pd.concat(parts, axis=1).reset_index(names="ID_REF"))))


def test_featurecounts_exon_columns_are_no_samples(save):
    places = {
        "Chr": "1;1;1",
        "Start": "10;50;90",
        "End": "20;60;99",
        "Strand": "+;+;+",
        "Length": 32,
    }
    assert_counts(read_expression(save(beside(**places))))


def test_the_column_that_names_the_genes_is_found(save):
    assert_counts(read_expression(save(COUNTS.assign(gene=GENES))))
    assert_counts(read_expression(save(COUNTS.assign(marker=GENES))))
    described = beside(accession=GENES).rename(columns={"gene": "Gene Description"})
    assert_counts(read_expression(save(described.assign(**{"Gene Description": "a gene"}))))
    numbered = beside().assign(gene=GENES, EG=[11, 12, 13, 14])[["EG", "gene", *SAMPLES]]
    assert list(read_expression(save(numbered))) == ["11", "12", "13", "14"]
    blank = beside(Entrez_Gene_Id=[11, 12, 13, 14]).assign(gene=["", *GENES[1:]])
    assert list(read_expression(save(blank))) == ["11", *GENES[1:]]


def test_comments_and_units_around_the_header_are_skipped(save):
    header, body = ["gene", *SAMPLES], beside().astype(str).to_numpy().tolist()
    assert_counts(read_expression(save([["#about", "a", "b", "c"], header, *body])))
    for above in (["# made by x", "y", "z", "w"], ["", "ill", "ill", "well"]):
        table = read_expression(save([above, ["gene", "101", "205", "309"], *body]))
        assert (list(table.index), list(table)) == (["101", "205", "309"], GENES)
    assert_counts(read_expression(save([["#gene", *SAMPLES], *body])))
    assert_counts(read_expression(save([header, ["gene_id", *["normalized_count"] * 3], *body])))


def test_a_first_gene_never_names_the_samples(save):
    rows = beside().astype(str).to_numpy().tolist()
    with pytest.raises(ValueError, match="expected a header"):
        read_expression(save(rows))
    counted = [*(row[:2] for row in rows), ["__no_feature", "9"]]
    assert list(read_expression(save(counted))) == GENES


@pytest.mark.parametrize("cell", ["#VALUE!", "#WERT!", "failed"])
def test_a_sample_of_text_is_refused_by_name(cell, save):
    with pytest.raises(ValueError, match=r"not a number \(column 'S02'\)"):
        read_expression(save(beside().assign(S02=cell)))


def test_several_kinds_of_value_need_columns(save):
    table = COUNTS.add_prefix("LFQ intensity ").reset_index(names="Protein IDs")
    path = save(table.assign(Peptides=3, Score=7.5, Fraction=2, Reverse="", id=range(4)))
    with pytest.raises(ValueError, match=r'(?i)columns="LFQ intensity \*"'):
        read_expression(path)
    assert_array_equal(read_expression(path, columns="LFQ intensity *").T, COUNTS)
    with pytest.raises(ValueError, match=r"no column .* matches 'iBAQ\*'"):
        read_expression(path, columns="iBAQ*")
    path = save(COUNTS.add_suffix("_count").join(COUNTS.add_suffix("_FPKM")).reset_index())
    with pytest.raises(ValueError, match="several kinds"):
        read_expression(path)
    with pytest.raises(ValueError, match="matches 'S09_count'"):
        read_expression(path, columns=["S01_count", "S09_count"])
    assert len(read_expression(path, columns=["S01_count", "*2_count"])) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("genes\tA.txt B.txt\ng1 1 2\ng2 3 4\ng3 0 9\n", [1, 2]),
        ("gene;a;b\ng1;2 538,23;1\ng2;3,5;4\n", [2538.23, 1]),
        ("gene\ta\tb\ng1\t2\u202f538,23\t1'000\ng2\t3,5\t4\n", [2538.23, 1000]),
    ],
)
def test_spaces_may_part_cells_or_thousands(text, expected, tmp_path):
    (tmp_path / "x").write_text(text, "utf-8")
    assert list(read_expression(tmp_path / "x")["g1"]) == expected


def sheet_rows(*header, n=8):
    columns = {"patient": [f"P{i // 2}" for i in range(n)], "name": [f"S{i}" for i in range(n)]}
    columns |= {"number": list(map(str, range(1, n + 1))), "status": ["ILL", "WELL"] * (n // 2)}
    return [list(row) for row in zip(*(columns[name] for name in header), strict=True)]


def assert_named(sheet):
    assert list(sheet.index) == [f"S{i}" for i in range(8)]
    assert list(sheet.iloc[:, -1]) == ["ILL", "WELL"] * 4


def test_cbioportal_tcga_and_qiime_header_rows_are_no_samples(save):
    body = sheet_rows("patient", "name", "status")
    comments = [
        ["#Patient", "Sample Identifier", "Subtype"],
        ["#STRING"] + ["STRING"] * 2,
        ["#1", "1", "1"],
    ]
    assert_named(read_samples(save([*comments, ["PATIENT_ID", "SAMPLE_ID", "SUBTYPE"], *body])))
    extra = [["uuid", "barcode", "status"], ["CDE_ID:", "CDE_ID:2003301", "CDE_ID:5"]]
    assert_named(read_samples(save([["patient", "sample", "status"], *extra, *body])))
    body = sheet_rows("name", "status")
    assert_named(read_samples(save([["#SampleID", "status"], ["#q2:types", "text"], *body])))
    assert_named(read_samples(save([["sample", "status"], *body, ["Total", "8"]])))


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0), (1, 2)])
def test_a_cbioportal_sheet_is_read_with_its_columns_moved(save, order):
    rows = [
        ["#Patient", "Sample Identifier", "Subtype"],
        ["#The patient", "The sample", "Its kind"],
        ["#STRING", "STRING", "STRING"],
        ["#1", "1", "1"],
        ["PATIENT_ID", "SAMPLE_ID", "SUBTYPE"],
        *sheet_rows("patient", "name", "status"),
    ]
    with pytest.warns(UserWarning, match="describe the columns"):
        sheet = read_samples(save([[row[j] for j in order] for row in rows]))
    assert_named(sheet[["SUBTYPE"]])


def test_a_title_as_wide_as_the_sheet_is_no_header(save):
    rows = [["Study 7", "March 2024"], ["Sample ID", "status"], *sheet_rows("name", "status")]
    with pytest.warns(UserWarning, match="above the header"):
        assert_named(read_samples(save(rows)))


def test_samples_are_named_by_the_column_that_can(save):
    for header, order in (
        (["Run", "Sample Name", "status"], ["name", "patient", "status"]),
        (["sample", "array", "status"], ["number", "name", "status"]),
        (["", "sample", "status"], ["name", "number", "status"]),
    ):
        with pytest.warns(UserWarning, match="samples are named by"):
            assert_named(read_samples(save([header, *sheet_rows(*order)])))


@pytest.mark.parametrize("word", ["[Not Available]", "'--", "not reported", "Unknown", "?", "#N/A"])
def test_words_for_a_missing_answer_are_gaps(word, save):
    rows = [
        [name, word if name == "S0" else status, word if name == "S1" else "50"]
        for name, status in sheet_rows("name", "status")
    ]
    sheet = read_samples(save([["sample", "status", "age"], *rows]))
    assert list(sheet.isna().sum()) == [1, 1] and sheet.iloc[0, 1] == 50


def test_labels_are_what_the_user_sees(tmp_path):
    (tmp_path / "x").write_text("sample,kind,er\na,\u00e9t\u00e9,+\nb,e\u0301te\u0301,-\n", "utf-8")
    sheet = read_samples(tmp_path / "x")
    assert sheet["kind"].nunique() == 1 and list(sheet["er"]) == ["+", "-"]
    (tmp_path / "x.cls").write_text("3 2 1\n# t(9;22) inv(16),del\n0 0 1\n")
    assert list(read_samples(tmp_path / "x.cls")["class"]) == ["t(9;22)", "t(9;22)", "inv(16),del"]


def test_a_workbook_gives_its_first_visible_sheet_or_the_named_one(tmp_path):
    pytest.importorskip("openpyxl")
    values = COUNTS / 7
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        for name, table in {"old": 2 * values, "values": values, "other": 3 * values}.items():
            table.assign(length=9).to_excel(book, sheet_name=name, startrow=2, startcol=1)
        book.book["old"].sheet_state = "hidden"
        book.book["values"]["A1"] = "A title"
    with pytest.warns(UserWarning, match="read the sheet 'values'"):
        np.testing.assert_allclose(read_expression(tmp_path / "x.xlsx").T, values, 1e-15)
    assert read_expression(tmp_path / "x.xlsx", layer="Other").iloc[0, 0] == pytest.approx(15 / 7)
    assert read_samples(tmp_path / "x.xlsx").iloc[0, 0] == pytest.approx(5 / 7)
    beside().assign(S02="#DIV/0!").to_excel(tmp_path / "x.xlsx", index=False)
    with pytest.raises(ValueError, match="column 'S02'"):
        read_expression(tmp_path / "x.xlsx")


def test_parquet_gives_tables_and_sheets(tmp_path):
    pytest.importorskip("pyarrow")
    path = tmp_path / "x.parquet"
    for table in (
        COUNTS,
        beside(symbol="TP53", Length=9).reset_index(drop=True),
        COUNTS.astype("Int64"),
        COUNTS.assign(chr="X", gene=GENES).reset_index(drop=True),
    ):
        table.to_parquet(path)
        assert_counts(read_expression(path))
    COUNTS.T.astype(np.float32).to_parquet(path)
    assert_counts(table := read_expression(path, genes_in="columns"))
    assert set(table.dtypes) == {np.dtype(np.float32)}
    pd.DataFrame(sheet_rows("name", "status"), columns=["id", "status"]).to_parquet(path)
    assert_named(read_samples(path))
    path.write_text("gene,a\n")
    with pytest.raises(ValueError, match="not a readable Parquet"):
        read_expression(path)


@pytest.mark.parametrize("title", [["Study 7"], ["Study 7", "", ""]])
def test_a_title_in_the_empty_margin_of_a_narrow_sheet(save, title):
    rows = [["", *row] for row in [["array", "status"], *sheet_rows("name", "status")]]
    with pytest.warns(UserWarning, match="above the header"):
        assert_named(read_samples(save([title, *rows])))


def test_cbioportal_lines_above_a_header_with_no_corner(save):
    opening = [["#Sample Identifier", "Status"], ["#STRING", "STRING"], ["#1", "1"]]
    assert_named(read_samples(save([*opening, ["", "status"], *sheet_rows("name", "status")])))


def test_a_table_without_names_is_refused_though_some_of_its_values_are_whole(save):
    values = [["1.5", "2.5"], ["3", "4.5"], ["0", "6"]]
    with pytest.raises(ValueError, match="first column holds values"):
        read_expression(save([["s1", "s2"], *values]))
    assert list(read_expression(save([["gene", "s2"], *values])).columns) == ["1.5", "3", "0"]
