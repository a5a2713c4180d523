"""Long tables, with a row for each sample and gene."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastda.io import read_expression, read_samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAMPLES, GENES = ["01", "02", "03", "NA"], ["IL6", "TNF", "CCL2"]
VALUES = np.arange(12).reshape(4, 3) * 1.25 + 20
STATUS = ["case", "control"] * 2
# The columns of each exporter; the first three are the sample, the gene and the value.
EXPORTS = {
    "Olink": ["SampleID", "Assay", "NPX", "Index", "LOD"],
    "qPCR": ["Sample Name", "Target Name", "CT", "Well", "Ct Threshold"],
    "Bio-Rad": ["Sample", "Target", "Cq", "Well", "Cq Mean"],
    "MSstats": ["Run", "ProteinName", "Intensity", "Feature", "PrecursorCharge"],
    "tidy": ["sample", "gene", "count", "id", "TPM"],
}
WRITERS = {
    "x.csv": lambda frame, path: frame.to_csv(path, index=False),
    "numbered.csv": lambda frame, path: frame.to_csv(path),
    "write.table.txt": lambda frame, path: frame.to_csv(path, sep="\t", index_label=False),
    "row-names.txt": lambda frame, path: frame.rename("row{}".format).to_csv(
        path, sep="\t", index_label=False
    ),
    "x.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "european.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "x.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=3),
    "x.parquet": lambda frame, path: frame.to_parquet(path),
}


def build_frame(export="qPCR"):
    columns = [np.repeat(SAMPLES, 3), GENES * 4, VALUES.ravel(), [f"A{i}" for i in range(12)], 0.5]
    frame = pd.DataFrame(dict(zip(EXPORTS[export], columns, strict=True)))
    return frame.iloc[:, [3, 1, 0, 4, 2]].assign(Condition=np.repeat(STATUS, 3))


def assert_values(table, expected=VALUES):
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_allclose(table, expected)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("export", EXPORTS)
def test_a_long_table_is_refused_with_the_option_that_reads_it(export, name, tmp_path):
    path, long = tmp_path / name, tuple(EXPORTS[export][:3])
    WRITERS[name](build_frame(export), path)
    with pytest.raises(ValueError, match="is a long table") as refusal:
        read_expression(path)
    assert f"long={long!r}" in str(refusal.value)
    assert_values(read_expression(path, long=long))
    assert read_samples(path, long=long)["Condition"].to_dict() == dict(
        zip(SAMPLES, STATUS, strict=True)
    )


@pytest.mark.parametrize("name", WRITERS)
def test_unknown_headings_are_recognised_by_their_grid(name, tmp_path):
    frame = pd.DataFrame({"mouse": np.repeat(list("abcd"), 3), "marker": GENES * 4})
    WRITERS[name](frame.assign(level=VALUES.ravel()), tmp_path / name)
    with pytest.raises(ValueError, match=r"long=\('mouse', 'marker', 'level'\)"):
        read_expression(tmp_path / name, duplicates="mean")


def test_a_qpcr_export_has_a_preamble_empty_wells_and_a_footer(tmp_path):
    frame = build_frame().astype({"CT": object})
    frame.loc[1, "CT"] = "Undetermined"
    preamble = "".join(f"* Setting {i} = on\n" for i in range(40)) + "\n[Results]\n"
    body = frame.drop(5).to_csv(sep="\t", index=False) + "B1\t\t\t\t\t\n"
    footer = "\nAnalysis Type\tSingleplex\nEndogenous Control\tIL6\n"
    (path := tmp_path / "x.txt").write_text(preamble + body + footer)
    with pytest.raises(ValueError, match="long="):
        read_expression(path)
    expected = VALUES.copy()
    expected.flat[[1, 5]] = np.nan
    assert_values(read_expression(path, long=["sample name", "TARGET_NAME", "Ct"]), expected)


def test_repeated_wells_follow_duplicates(tmp_path):
    frame, path, long = build_frame(), tmp_path / "x.csv", EXPORTS["qPCR"][:3]
    pd.concat([frame, frame]).to_csv(path, index=False)
    assert_values(read_expression(path, long=long))
    repeats = frame.assign(CT=frame["CT"].mask(frame.index == 0) + 1)
    pd.concat([frame, repeats[:-1]]).to_csv(path, index=False)
    with pytest.raises(ValueError, match="set duplicates to 'mean'"):
        read_expression(path, long=long)
    expected = VALUES + 0.5
    expected.flat[[0, -1]] -= 0.5
    assert_values(read_expression(path, long=long, duplicates="mean"), expected)


def test_faults_in_a_long_table_are_named(tmp_path):
    text, path = build_frame().to_csv(index=False), tmp_path / "x.csv"
    long = EXPORTS["qPCR"][:3]
    for content, names, message in (
        (text, ["Sample Name", "Gene", "CT"], "long= names 'Gene', but .* has the columns 'Well'"),
        (text, "Sample Name", "must name three columns"),
        (text.replace("21.25", "high"), long, "line 3: 'high' is not a number.*na_values="),
        (text.replace("21.25", "21,25"), long, "line 3: found 7 cells"),
        (text[:-18], long, "truncated"),
    ):
        path.write_text(content)
        with pytest.raises(ValueError, match=message):
            read_expression(path, long=names)


def test_a_wide_table_with_a_repeating_column_is_not_long(tmp_path):
    frame = pd.DataFrame(VALUES, columns=GENES).assign(sample=list("abcd"), target=STATUS)
    frame.assign(patient=list("ppqq")).to_csv(tmp_path / "x.csv", index=False)
    assert_array_equal(read_expression(tmp_path / "x.csv", genes_in="columns"), VALUES)


@pytest.mark.parametrize("results_index", [0, 1, 2])
def test_a_qpcr_export_may_have_several_sections(results_index, tmp_path):
    frame, path = build_frame(), tmp_path / "x.txt"
    cycles = pd.DataFrame({"Well": 1, "Cycle": range(400), "Target Name": "IL6", "Rn": 0.5})
    sections = [("Sample Setup", frame.drop(columns="CT")), ("Amplification Data", cycles)]
    sections.insert(results_index, ("Results", frame))
    blocks = [f"[{name}]\n" + table.to_csv(sep="\t", index=False) for name, table in sections]
    path.write_text("\n".join(["* Block Type = 96-Well Block (0.2mL)\n", *blocks]))
    with pytest.raises(ValueError, match="is a long table"):
        read_expression(path)
    assert_values(read_expression(path, long=EXPORTS["qPCR"][:3]))


def test_concatenated_exports_repeat_their_header(tmp_path):
    frame, path = build_frame(), tmp_path / "x.csv"
    path.write_text(frame[:6].to_csv(index=False) + frame[6:].to_csv(index=False))
    assert_values(read_expression(path, long=EXPORTS["qPCR"][:3]))
    assert list(read_samples(path, long=EXPORTS["qPCR"][:3])["Condition"]) == STATUS


@pytest.mark.parametrize("name", ["x.csv", "x.xlsx", "x.parquet"])
@pytest.mark.parametrize("column", ["Sample Name", "Target Name"])
def test_names_in_merged_cells_are_refused(column, name, tmp_path):
    frame = build_frame().sort_values(column)
    frame[column] = frame[column].mask(frame[column].duplicated())
    WRITERS[name](frame, tmp_path / name)
    with pytest.raises(ValueError, match=f"'{column}' is empty in . of the 12 rows.*merged"):
        read_expression(tmp_path / name, long=EXPORTS["qPCR"][:3])


def test_decimal_commas_below_a_long_preamble_are_not_delimiters(tmp_path):
    preamble = "* Block = 96-Well (0,2mL)\n* Volume = 12,5\n" + "* Setting = on\n" * 30
    body = build_frame().to_csv(sep=";", decimal=",", index=False)
    (path := tmp_path / "x.csv").write_text(preamble + body)
    assert_values(read_expression(path, long=EXPORTS["qPCR"][:3]))
