"""Layouts of plain tables and sheets that a reader could misread without an error."""

import datetime
import gzip
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fastda.io import read_expression, read_samples
from fastda.io._gene_lists import read_gene_map

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings(
        "error::DeprecationWarning", "error::pandas.errors.PandasChangeWarning"
    ),
]
GENES, SAMPLES = ["G1", "G2", "G3"], ["S1", "S2", "S3", "S4"]
TABLE = pd.DataFrame(np.arange(12).reshape(3, 4) * 7 % 11 + 10, GENES, SAMPLES)
LINES = TABLE.to_csv(index_label="gene").splitlines()
STATUS = "status,case,control,case,control"


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        (tmp_path / "x.csv").write_text("\n".join(lines) + "\n")
        return tmp_path / "x.csv"

    return write


def assert_clean(table):
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table.T, TABLE)


def write_workbook(path, rows):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("ending", [",", ",,", ',""', ", "])
@pytest.mark.parametrize("corner", ["gene", "", "marker"])
def test_a_trailing_delimiter_shifts_no_sample(corner, ending, write):
    header = LINES[0].replace("gene", corner)
    assert_clean(read_expression(write(header, *(line + ending for line in LINES[1:]))))
    assert_clean(read_expression(write(header + ending, *LINES[1:])))


def test_a_short_header_is_aligned_or_refused(write):
    short = LINES[0].removeprefix("gene,")
    assert_clean(read_expression(write(short, *(line + "," for line in LINES[1:]))))
    assert_clean(read_expression(write(LINES[0], *(line + ",checked" for line in LINES[1:]))))
    with pytest.raises(ValueError, match="column 6 has no name"):
        read_expression(write(LINES[0], *(line + ",7" for line in LINES[1:])))
    with pytest.raises(ValueError, match="could head the names or the first values"):
        read_expression(write("S1,S2,S3", "G1,1,2,", "G2,3,4,"))


@pytest.mark.parametrize(
    "heading", ["Score", "Andromeda score", "Q-value", "Mol. weight [kDa]", "id"]
)
def test_a_column_of_scores_is_no_sample(heading, write):
    assert_clean(read_expression(write(TABLE.assign(**{heading: [3.5, 9, 1]}).to_csv())))


@pytest.mark.parametrize(
    "header",
    ["S1,S2,S3,S4", "ctrl,treat,rescue,mock", "SampleA,SampleB,SampleC,SampleD", "V1,V2,V3,V4"],
)
def test_counts_without_gene_names_are_refused(header, write):
    with pytest.raises(ValueError, match="has no gene names"):
        read_expression(write(header, TABLE.to_csv(header=False, index=False)))


@pytest.mark.parametrize("status_index", [0, 3])
def test_samples_without_names_are_numbered(status_index, write):
    frame = TABLE.T / 4
    frame.insert(status_index, "status", STATUS.split(",")[1:])
    path = write(frame.to_csv(index=False))
    with pytest.warns(UserWarning, match="numbered from 1"):
        table = read_expression(path, genes_in="columns")
    assert_array_equal(table, TABLE.T / 4)
    assert list(table.index) == list(read_samples(path).index) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("index", range(5))
@pytest.mark.parametrize("name", ["status", "Knockout"])
def test_a_row_of_labels_is_an_annotation(name, index, write):
    path = write(*LINES[:index], STATUS.replace("status", name), *LINES[index:])
    with pytest.warns(UserWarning, match=f"annotations, not values: '{name}'"):
        assert_clean(read_expression(path))
    assert read_samples(path)[name].to_dict() == dict(
        zip(SAMPLES, STATUS.split(",")[1:], strict=True)
    )


@pytest.mark.parametrize("name", ["status", "age", "survival_days"])
def test_a_numeric_clinical_row_is_an_annotation(name, write):
    path = write(*LINES, f"{name},1,2,1,2")
    with pytest.warns(UserWarning, match=f"not genes: '{name}'"):
        assert_clean(read_expression(path))
    assert read_samples(path)[name].astype(int).tolist() == [1, 2, 1, 2]


def test_several_rows_of_labels_and_numbers_are_annotations(write):
    path = write("class,0,1,0,1", LINES[0], STATUS, "stage,1,2a,3,", *LINES[1:])
    assert_clean(read_expression(path))
    assert list(read_samples(path).loc["S2"]) == [1, "control", "2a"]
    assert list(read_samples(write(LINES[0], "Label,0,1,0,1", *LINES[1:]))["Label"]) == [0, 1, 0, 1]
    levels = pd.MultiIndex.from_arrays([SAMPLES, list("abab")], names=["sample", "group"])
    path = write(TABLE.set_axis(levels, axis=1).rename_axis("gene").to_csv())
    assert_clean(read_expression(path))
    assert list(read_samples(path)["group"]) == list("abab")


def test_a_sheet_with_units_or_an_unanswered_row_is_not_transposed(write):
    rows = ["unit,mg,mg,ml,ml", "S1,1,2,3,4", "S2,unknown,unknown,?,?", "S3,5,6,7,8", "S4,1,1,2,2"]
    assert list(read_samples(write("sample,a,b,c,d", *rows))) == list("abcd")


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize("margin", [0, 2])
def test_olinks_wide_export(suffix, margin, tmp_path):
    rows = [
        ["project", "version 1"],
        ["NPX data"],
        ["Panel", *["Panel A"] * 6],
        ["Assay", *GENES, "Det Ctrl", "Plate ID", "QC Warning"],
        ["Uniprot ID", "P1", "P2", "P3", "-"],
        ["OlinkID", "OID1", "OID2", "OID3", "OID4"],
        [],
        *([name, *values, 9, "plate 1", "Pass"] for name, values in TABLE.items()),
        [],
        ["LOD", 1, 1, 1],
        ["Missing Data freq.", "0%", "5%", "0%"],
    ]
    path, rows = tmp_path / f"x.{suffix}", [[""] * margin + row for row in rows]
    if suffix == "xlsx":
        write_workbook(path, rows)
    else:
        path.write_text("\n".join(";".join(map(str, [*row, *[""] * 9][:9])) for row in rows))
    assert_clean(read_expression(path))
    assert_clean(read_expression(path, genes_in="columns"))
    assert read_samples(path)["QC Warning"].to_dict() == dict.fromkeys(SAMPLES, "Pass")


@pytest.mark.parametrize("suffix", ["txt", "parquet"])
@pytest.mark.parametrize("flag", ["Reverse", "Potential contaminant", "Only.identified.by.site"])
def test_maxquants_columns_decide_which_groups_stay(flag, suffix, tmp_path):
    frame = pd.concat([TABLE, TABLE[:2]]).assign(Contaminant="", **{flag: ["", "", "", "+", "+"]})
    frame.index = pd.Index(["P1;CON__P9", "CON__P8;P2", "P3", "P4", ""], name="Protein IDs")
    path = tmp_path / f"x.{suffix}"
    frame.to_csv(path, sep="\t") if suffix == "txt" else frame.to_parquet(path)
    with pytest.warns(UserWarning, match=r"ignored 2 row\(s\) that MaxQuant marks with \+: 'P4'"):
        table = read_expression(path)
    assert list(table) == list(frame.index[:3])
    assert_array_equal(table.T, TABLE)


@pytest.mark.parametrize(("decimal", "thousands"), [(",", "2.500"), (None, "2.500,0")])
def test_a_workbooks_decimal_mark_applies_to_text_only(decimal, thousands, tmp_path):
    rows = [
        ["gene", "a", "b"],
        ["G1", 1.234, 12.345],
        ["G2", "1,5", 0.1 + 0.2],
        ["G3", thousands, 3],
    ]
    table = read_expression(write_workbook(tmp_path / "x.xlsx", rows), decimal=decimal)
    np.testing.assert_allclose(table, [[1.234, 1.5, 2500], [12.345, 0.3, 3]], 1e-15)


def test_dates_as_gene_names_and_uncomputed_formulas_are_named(write, tmp_path):
    rows = [
        ["gene", "a", "b"],
        [datetime.date(2020, 9, 2), 1, 2],
        ["G2", "=B2+1", 4],
        ["G3", None, 5],
    ]
    with pytest.warns(UserWarning) as notes:
        table = read_expression(write_workbook(tmp_path / "x.xlsx", rows))
    messages = " ".join(str(note.message) for note in notes)
    assert "'2020-09-02'" in messages and "1 formula(s) have no stored value, in 'B3'" in messages
    assert_array_equal(table, [[1, np.nan, np.nan], [2, 4, 5]])
    with pytest.warns(UserWarning, match=r"2 gene name.* are dates.*'2-Sep', 'Mar-01'"):
        read_expression(write("gene,a", "2-Sep,1", "Mar-01,2", "NKX2-1,3", "SEPT2,4", "OCT-4,5"))
    rows[2][1] = datetime.date(2020, 5, 1)
    with pytest.raises(ValueError, match=r"line 3: '2020-05-01.*' is not a number"):
        read_expression(write_workbook(tmp_path / "x.xlsx", rows))


def test_parquet_from_dask_and_arrow_is_read_as_from_pandas(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    dask = pytest.importorskip("dask.dataframe")
    frame = pd.concat([TABLE] * 4).set_axis([f"G{i}" for i in range(12)])
    columns = frame.reset_index(names="gene")
    for number, source in enumerate([frame, columns, columns.set_axis([0, 1, 2] * 4)]):
        directory, file = tmp_path / f"dask{number}", tmp_path / "arrow.parquet"
        dask.from_pandas(source, npartitions=12, sort=False).to_parquet(directory)
        table = pyarrow.Table.from_pandas(source, preserve_index=True)
        parquet.write_table(table.replace_schema_metadata(), file)
        for path in (directory, file):
            assert read_expression(path).T.equals(frame.astype(float))
    dask.from_pandas(frame.reset_index(drop=True), npartitions=2).to_parquet(tmp_path / "x.parquet")
    with pytest.raises(ValueError, match="has no gene names"):
        read_expression(tmp_path / "x.parquet")


def test_rows_of_a_sheet_that_agree_are_merged(write):
    header = "project.project_id,cases.submitter_id,status,treatment"
    rows = [f"X,S{i},{'ab'[i % 2]},{kind}" for i in range(6) for kind in ("drug", "radiation")]
    with pytest.warns(UserWarning, match="where they differ, in 'treatment', the value is missing"):
        sheet = read_samples(write(header, *rows[:-1]))
    assert sheet["status"].to_dict() == {f"S{i}": "ab"[i % 2] for i in range(6)}
    assert list(sheet["treatment"].fillna("-")) == [*"-----", "drug"]
    assert len(read_samples(write(header, *rows[::2], rows[0]))) == 6
    with pytest.raises(ValueError, match="line 13: sample 'S5' is listed twice"):
        read_samples(write(header, *rows[:-1], "X,S5,a,radiation"))
    with pytest.raises(
        ValueError, match=r"line 8: sample 'S0' is listed twice.*'cases.submitter_id'"
    ):
        read_samples(write(header, *rows[::2], "X,S0,b,drug"))


@pytest.mark.parametrize(
    ("word", "age", "is_label"),
    [("null", "7", True), ("null", "null", False), ("NULL", "7", False)],
)
def test_null_is_a_genotype_unless_the_sheet_uses_it_for_missing(word, age, is_label, write):
    sheet = read_samples(write("sample,genotype,age", "a,wt,1", f"b,{word},2", f"c,het,{age}"))
    assert sheet["genotype"].notna()["b"] == is_label


def test_empty_columns_are_harmless(write):
    sheet = read_samples(write("sample,status,comment,,age", "a,x,,,1", "b,y,,,2"))
    assert list(sheet) == ["status", "comment", "age"] and sheet["comment"].isna().all()
    assert_clean(read_expression(write(*(line.replace(",", ",,", 2) for line in LINES))))


def build_random_layout(rng):
    """Return samples by genes, the rows of a file that holds them, and the options it needs."""
    sample_count, gene_count = rng.choice([2, 3, 6, 12]), rng.choice([3, 8, 40])
    pattern = rng.choice(["S{}", "{:04}", "tumour {}", "GSM10{}", "Sample_{}.bam"])
    samples = [pattern.format(i + 101) for i in range(sample_count)]
    pattern = rng.choice(["GENE{}", "ENSG{:011}.2", "{}_at", "hsa-miR-{}", "7{}"])
    genes = [pattern.format(j) for j in rng.sample(range(10, 999), gene_count)]
    divisor = rng.choice([1, 4, 1000])
    values = [[rng.randrange(20_000) / divisor for _ in genes] for _ in samples]
    expected, mark = pd.DataFrame(values, samples, genes), rng.choice("..,")
    word = rng.choice(["", "NA", "Filtered", "Undetermined"])
    for _ in range(rng.choice([0, 0, 1, 3])):
        expected.iloc[rng.randrange(sample_count), rng.randrange(gene_count)] = np.nan
    text = expected.map(lambda v: word if np.isnan(v) else f"{v:g}".replace(".", mark))

    layout = rng.choice(["rows", "rows", "rows", "columns", "long"])
    if layout == "long":
        rows = [[s, g, text.loc[s, g]] for s in samples for g in genes]
        return expected, [["Sample", "Target", "Ct"], *rows], {"long": ("Sample", "Target", "Ct")}
    text, corner = (text.T, "gene") if layout == "rows" else (text, "sample")
    rows = [[rng.choice([corner, "", "ID", "marker"]), *text.columns]]
    rows += [[name, *cells] for name, cells in text.iterrows()]
    is_named = rows[0][0] == corner

    def insert_column(index, heading, build_cell):
        for number, row in enumerate(rows):
            row.insert(index, build_cell(number) if number else heading)

    if layout == "rows" and sample_count > 2 and rng.random() < 0.08:
        return None, [row[1:] for row in rows], {}
    if layout == "rows" and sample_count > 2 and rng.random() < 0.3:
        labels = [rng.choice(["status", "Arm"]), *(["a", "b"] * sample_count)[:sample_count]]
        rows.insert(rng.choice([1, 1, 3, len(rows)]), labels)
    if rng.random() < 0.3:
        insert_column(rng.choice([1, len(rows[0])]), "description", lambda n: f"kind {n % 3}, a")
    if rng.random() < 0.3:
        insert_column(
            rng.choice([1, len(rows[0])]), rng.choice(["Length", "Score"]), lambda n: str(97 * n)
        )
    if is_named and rng.random() < 0.2:
        insert_column(0, "", str)
    elif is_named and rng.random() < 0.1:
        rows = [row[1:] + row[:1] for row in rows]
    elif not rows[0][0] and rng.random() < 0.4:
        del rows[0][0]
    return expected, rows, {"genes_in": layout}


def write_random_file(rng, rows, directory):
    separator, quote_all = rng.choice(",\t;"), rng.random() < 0.2
    header_end, row_end = rng.choice([("", "")] * 3 + [("", separator), (separator, separator)])
    header, *body = (
        separator.join(f'"{c}"' if quote_all or separator in c else c for c in row) for row in rows
    )
    lines = [header + header_end, *(line + row_end for line in body)]
    if rng.random() < 0.2:
        lines.insert(rng.randrange(2, len(lines)), rng.choice(["", separator * 2]))
    lines = rng.choice([[], [], ["Study 7", ""], ["# exported on Monday"]]) + lines
    text = (
        rng.choice(["", "\ufeff"]) + rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])
    )
    path = directory / rng.choice(["x.txt", "x.csv.gz"])
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


CAUSES = (
    "give the decimal mark",
    "has no gene names",
    "call its first column 'gene'",
    "Start the header with 'gene'",
    "is a long table",
)


def check_random_file(seed, directory):
    """Return whether the file was read. Otherwise it was refused for a cause that it has."""
    rng = random.Random(seed)
    expected, rows, options = build_random_layout(rng)
    path = write_random_file(rng, rows, directory)
    if "long" in options and rng.random() < 0.3:
        expected, options = None, {}
    try:
        table = read_expression(path, **options)
    except ValueError as error:
        assert any(cause in str(error) for cause in CAUSES), (seed, error)
        return False
    assert expected is not None, seed
    assert (list(table.index), list(table)) == (list(expected.index), list(expected)), seed
    np.testing.assert_allclose(table, expected, 1e-12, err_msg=f"seed {seed}")
    return True


def test_any_ordinary_layout_gives_the_clean_table_or_a_refusal(tmp_path):
    assert sum(check_random_file(seed, tmp_path) for seed in range(400)) > 300


@pytest.mark.parametrize("heading", ["gene", "gene_id", "probe", "ID"])
@pytest.mark.parametrize("index_label", ["", False])  # as by write.csv and write.table
def test_row_numbers_of_a_filtered_data_frame_are_not_names(heading, index_label, tmp_path):
    frame = TABLE.reset_index(names=heading).set_axis([5, 2, 17])
    frame.to_csv(tmp_path / "x.csv", index_label=index_label)
    table = read_expression(tmp_path / "x.csv")
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table, TABLE.T)


def test_unnamed_entrez_ids_before_symbols_are_names(tmp_path):
    TABLE.reset_index(names="symbol").set_axis([7157, 2099, 672]).to_csv(tmp_path / "x.csv")
    assert list(read_expression(tmp_path / "x.csv").columns) == ["7157", "2099", "672"]


def test_two_commas_in_a_number_separate_thousands(tmp_path):
    (tmp_path / "x.tsv").write_text("gene\tS1\tS2\nG1\t77,940,518\t1,234\nG2\t12\t0\n")
    assert_array_equal(read_expression(tmp_path / "x.tsv"), [[77_940_518, 12], [1234, 0]])


def test_the_weights_of_a_pcl_file_below_a_title_are_not_values(tmp_path):
    lines = ["Time course", "", "YORF,NAME,GWEIGHT,S1,S2,S3,S4", "EWEIGHT,,,1,1,1,1"]
    lines += [line.replace(",", ",a kinase,1,", 1) for line in LINES[1:]]
    (tmp_path / "x.pcl").write_text("\n".join(lines).replace(",", "\t"))
    table = read_expression(tmp_path / "x.pcl")
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table, TABLE.T)


@pytest.mark.parametrize("columns", [["SYMBOL"], ["ENTREZID", "SYMBOL"], ["PROBEID", "SYMBOL"]])
def test_a_gene_map_may_have_the_short_header_of_r(columns, tmp_path):
    probes = pd.Index(["1_at", "2_at", "3_at"])
    frame = pd.DataFrame({"PROBEID": probes, "ENTREZID": [7157, 2099, 672], "SYMBOL": GENES})
    frame = frame if "PROBEID" in columns else frame.set_axis(probes)
    frame[columns].to_csv(tmp_path / "map.txt", sep="\t", index_label=False)
    assert list(read_gene_map(tmp_path / "map.txt", probes, "utf-8")[probes]) == GENES


def test_a_gene_map_with_ids_under_the_heading_gene(write):
    probes = pd.Index([f"ENSG{index:011}" for index in range(3)])
    path = write("gene,hgnc", *map(",".join, zip(probes, GENES, strict=True)))
    assert list(read_gene_map(path, probes, "utf-8")[probes]) == GENES
