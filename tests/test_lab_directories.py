"""Folders of counts, and h5ad layers."""

import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

from fastda.io import read_expression

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENES, SAMPLES = ["G1", "G2", "NA"], ["a_1", "b.2"]
COUNTS = np.array([[5, 0, 17], [210, 330, 12]])
STAR = "".join(
    f"N_{kind}\t9\t9\t9\n" for kind in ("unmapped", "multimapping", "noFeature", "ambiguous")
)
# A file's name, the text before and after its rows, and a row.
TOOLS = {
    "salmon": (
        "{}/quant.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "",
        "{}\t9\t8.5\t0.5\t{}",
    ),
    "old salmon": (
        "{}/quant.sf",
        "# salmon\n# Name\tLength\tTPM\tNumReads\n",
        "",
        "{}\t9\t0.5\t{}",
    ),
    "kallisto": (
        "{}/out/abundance.tsv",
        "target_id\tlength\teff_length\test_counts\ttpm\n",
        "",
        "{}\t9\t8\t{}\t0.5",
    ),
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n",
        "",
        "{}\tt1,t2\t9\t8\t{}.00\t0.5\t3",
    ),
    "STAR": ("{}ReadsPerGene.out.tab", STAR, "", "{}\t{}\t1\t2"),
    "GDC": (
        "{}.rna_seq.augmented_star_gene_counts.tsv",
        "# gene-model: v36\ngene_id\tgene_name\tunstranded\ttpm_unstranded\nN_unmapped\t\t9\t\n",
        "",
        "{}\tTP53\t{}\t0.5",
    ),
    "htseq": ("{}.htseq.counts.gz", "", "__no_feature\t9\n__ambiguous\t0\n", "{}\t{}"),
    "htseq with names": ("{}.txt", "", "no_feature\t\t9\r\n", "{}\tTP53\t{}\r"),
}


def write(directory, tool, genes=GENES):
    name, before, after, row = TOOLS[tool]
    paths = [directory / name.format(sample) for sample in SAMPLES]
    for path, counts in zip(paths, COUNTS, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = (row.format(*pair) + "\n" for pair in zip(genes, counts, strict=False))
        data = (before + "".join(rows) + after).encode()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return paths


def assert_counts(table):
    assert (list(table.index), list(table.columns)) == (SAMPLES, GENES)
    assert_array_equal(table, COUNTS)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_file_for_each_sample_makes_one_table(tool, tmp_path):
    paths = write(tmp_path, tool)
    (tmp_path / "samples.csv").write_text("sample,status\na_1,0\nb.2,1\n")
    with pytest.warns(UserWarning, match="read nothing from 'samples.csv'"):
        assert_counts(read_expression(tmp_path))
    alone = read_expression(paths[1])
    assert list(alone) == GENES and list(alone.iloc[0]) == list(COUNTS[1])


def test_files_are_joined_by_gene_and_damaged_ones_noticed(tmp_path):
    path = write(tmp_path, "salmon")[1]
    header, *rows = path.read_text().splitlines(True)
    path.write_text(header + "".join(rows[::-1]))
    (path.parent / "aux_info").mkdir()
    (path.parent / "aux_info/counts.txt").write_text("x\t1\n")
    assert_counts(read_expression(tmp_path))
    assert (read_expression(tmp_path, columns="tpm") == 0.5).all(axis=None)
    path.write_text(header + "".join(rows)[:-4])
    with pytest.raises(ValueError, match="truncated"):
        read_expression(tmp_path)
    path.write_text("")
    with pytest.warns(UserWarning, match=r"read nothing from 'b\.2'"):
        read_expression(tmp_path)
    path.write_text(header + "".join(rows[:-1]))
    with pytest.raises(ValueError, match="different genes, such as 'NA'"):
        read_expression(tmp_path)


def test_genes_beat_transcripts_and_tools_do_not_mix(tmp_path):
    with pytest.raises(ValueError, match="no files from salmon"):
        read_expression(tmp_path)
    for path in write(tmp_path, "RSEM"):
        text = path.read_text().replace("gene_id", "transcript_id").replace("G", "T")
        path.with_name(path.name.replace("genes", "isoforms")).write_text(text)
    assert_counts(read_expression(tmp_path))
    write(tmp_path / "more", "salmon")
    with pytest.raises(ValueError, match="mixes the files"):
        read_expression(tmp_path)


@pytest.mark.parametrize(("prefix", "features"), [("", "features.tsv.gz"), ("GSM1_", "genes.tsv")])
def test_a_10x_folder_gives_its_genes_counts(prefix, features, tmp_path):
    table = pd.DataFrame(
        {0: [*GENES, "CD3"], 1: "name", 2: ["Gene Expression"] * 3 + ["Antibody Capture"]}
    )
    values = np.c_[COUNTS, [7, 7]]
    if features == "genes.tsv":
        table, values = table.iloc[:3, :2], COUNTS
    table.to_csv(tmp_path / f"{prefix}{features}", sep="\t", header=False, index=False)
    scipy.io.mmwrite(tmp_path / f"{prefix}matrix.mtx", scipy.sparse.coo_array(values.T))
    with pytest.raises(ValueError, match=r"barcodes\.tsv"):
        read_expression(tmp_path)
    (tmp_path / f"{prefix}barcodes.tsv").write_text("\n".join(SAMPLES))
    assert_counts(read_expression(tmp_path))
    assert list(read_expression(tmp_path / f"{prefix}matrix.mtx", columns="b*").index) == ["b.2"]
    (tmp_path / f"{prefix}barcodes.tsv").write_text("a_1\n")
    with pytest.raises(ValueError, match="2 barcodes"):
        read_expression(tmp_path)


def test_an_h5ad_layer_can_be_chosen(tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(COUNTS / 2, pd.DataFrame(index=SAMPLES), pd.DataFrame(index=GENES))
    data.layers["counts"], data.raw = scipy.sparse.csc_matrix(COUNTS), data[:, :2].copy()
    data.write_h5ad(path := tmp_path / "x.h5ad")
    with pytest.warns(UserWarning, match="read X; layer= can choose 'raw', 'counts'"):
        assert_counts(2 * read_expression(path))
    assert_counts(read_expression(path, layer="counts"))
    assert list(read_expression(path, layer="raw")) == GENES[:2]
    with pytest.raises(ValueError, match="no values in 'logs'"):
        read_expression(path, layer="logs")


@pytest.mark.parametrize(
    ("cell", "decimal", "expected"),
    [("1,250", ",", 1.25), ("1,250", ".", 1250), ("1.250", ",", 1250)],
)
def test_decimal_applies_to_files_of_one_sample(cell, decimal, expected, tmp_path):
    for name in SAMPLES:
        (tmp_path / f"{name}.txt").write_text(f"gene\tcount\nG1\t{cell}\nG2\t7\n")
    assert_array_equal(read_expression(tmp_path, decimal=decimal), [[expected, 7]] * 2)


@pytest.mark.parametrize("ending", ["\t\n\t\n", "Total\t12\n", "Total\t12\n\t\n"])
def test_a_spreadsheets_last_rows_are_not_genes(ending, tmp_path):
    for name in SAMPLES:
        (tmp_path / f"{name}.sf").write_text(f"Name\tNumReads\nG1\t5\nG2\t7\n{ending}")
    assert_array_equal(read_expression(tmp_path), [[5, 7]] * 2)


def test_a_file_of_one_sample_with_only_a_header_is_named(tmp_path):
    (tmp_path / "a.sf").write_text("Name\tNumReads\n")
    (tmp_path / "b.sf").write_text("Name\tNumReads\nG1\t5\n")
    with pytest.raises(ValueError, match=r"a\.sf has a header but no values"):
        read_expression(tmp_path)
