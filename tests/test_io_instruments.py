"""10x HDF5 files, NanoString's RCC files, and the optional outputs of quantifiers."""

import gzip

import numpy as np
import pytest
import scipy.sparse
from test_lab_directories import COUNTS, GENES, SAMPLES, assert_counts, write

from fastda.io import read_expression

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::DeprecationWarning")
HTSEQ_COUNTERS = ["__no_feature", "__ambiguous", "__alignment_not_unique"]


def write_hdf5(path, group_name, counts, datasets):
    matrix = scipy.sparse.csc_array(counts.T)  # features by barcodes
    with pytest.importorskip("h5py").File(path, "a") as file:
        group = file.create_group(group_name)
        for name in ("data", "indices", "indptr", "shape"):
            group[name] = getattr(matrix, name)
        for name, strings in {"barcodes": SAMPLES, **datasets}.items():
            group[name] = np.array(strings, "S")


def test_a_10x_hdf5_file_gives_its_genes_counts(tmp_path):
    features = {
        "features/id": [*GENES, "CD3"],
        "features/name": list("ABCD"),
        "features/feature_type": ["Gene Expression"] * 3 + ["Antibody Capture"],
    }
    path = tmp_path / "filtered_feature_bc_matrix.h5"
    write_hdf5(path, "matrix", np.c_[COUNTS, [7, 7]], features)
    with pytest.warns(UserWarning, match="Antibody Capture"):
        assert_counts(read_expression(path))
    assert read_expression(tmp_path).attrs == {"scale": "counts"}
    with pytest.importorskip("h5py").File(path, "a") as file:
        file["matrix/indices"][0] = 99
    with pytest.raises(ValueError, match="damaged matrix"):
        read_expression(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="not a readable 10x HDF5 file"):
        read_expression(path)


def test_an_old_10x_hdf5_file_has_a_group_for_each_genome(tmp_path):
    path, names = tmp_path / "x.h5", {"genes": GENES, "gene_names": list("ABC")}
    write_hdf5(path, "hg19", COUNTS, names)
    assert_counts(read_expression(path))
    write_hdf5(path, "mm10", 2 * COUNTS, names)
    with pytest.raises(ValueError, match="layer= to be one of 'hg19', 'mm10'"):
        read_expression(path)
    assert_counts(read_expression(path, layer="mm10") / 2)


def build_rcc(counts):
    classes = ["Endogenous", "Endogenous1", "Housekeeping"]
    probes = zip(classes, ["G1", "G2|0.014", "NA"], counts, strict=True)
    lines = ["<Header>", "FileVersion,1.7", "</Header>", "", "<Code_Summary>"]
    lines += ["CodeClass,Name,Accession,Count", "Positive,POS_A(128),ERCC_00117.1,9000"]
    lines += [f"{code_class},{name},NM_1.1,{count}" for code_class, name, count in probes]
    lines += ["Negative,NEG_A(0),ERCC_00096.1,4", "SpikeIn,osa-miR414|0,MIMAT1,3"]
    return "\r\n".join([*lines, "</Code_Summary>", "", "<Messages>", "</Messages>"])


def test_rcc_files_give_counts_without_control_probes(tmp_path):
    (tmp_path / "a_1.RCC").write_bytes(build_rcc(COUNTS[0]).encode())
    (tmp_path / "b.2.RCC.gz").write_bytes(gzip.compress(build_rcc(COUNTS[1]).encode()))
    with pytest.warns(UserWarning, match="class 'Negative', 'Positive', 'SpikeIn'"):
        assert_counts(table := read_expression(tmp_path))
    assert table.attrs == {"scale": "counts"}
    assert read_expression(tmp_path / "a_1.RCC").equals(table[:1])
    for text, message in (
        (build_rcc(COUNTS[0])[:200], "a_1.RCC has no whole <Code_Summary>"),
        (build_rcc(COUNTS[0]).replace("Endogenous1", "Endogenous1s"), "PlexSet"),
        (build_rcc(COUNTS[0]).replace("G1", "G9"), "list different genes"),
    ):
        (tmp_path / "a_1.RCC").write_text(text)
        with pytest.raises(ValueError, match=message):
            read_expression(tmp_path)


def test_kallistos_bootstraps_are_no_samples(tmp_path):
    for path in write(tmp_path, "kallisto"):
        for number in range(2):
            path.with_name(f"bs_abundance_{number}.tsv").write_text(path.read_text())
    assert_counts(read_expression(tmp_path))


@pytest.mark.parametrize("sample_count", [2, 3])
@pytest.mark.parametrize("lacking", [0, 1])
def test_the_sample_without_counts_by_gene_is_named(lacking, sample_count, tmp_path):
    text = write(tmp_path / "source", "salmon")[0].read_text()
    for number in range(sample_count):
        (directory := tmp_path / f"quants/S{number}").mkdir(parents=True)
        (directory / "quant.sf").write_text(text.replace("G", "T"))
        if number != lacking:
            (directory / "quant.genes.sf").write_text(text)
    with pytest.raises(ValueError, match=rf"beside 'S{lacking}.quant\.sf', although"):
        read_expression(tmp_path / "quants")


def build_featurecounts(samples, counts):
    lines = [
        '# Program:featureCounts; Command:"featureCounts" "--extraAttributes" "gene_name,level"'
    ]
    lines += ["\t".join(["Geneid\tChr\tStart\tEnd\tStrand\tLength\tgene_name\tlevel", *samples])]
    for gene, row in zip(GENES, counts.T, strict=True):
        lines += ["\t".join([gene, "1\t5\t9\t+\t4\tTP53\t2", *map(str, row)])]
    return lines


def build_htseq(samples, counts, has_header=True, attributes=("1",)):
    padding = [""] * len(attributes)
    rows = [["", *padding, *samples]] * has_header
    rows += [[gene, *attributes, *map(str, row)] for gene, row in zip(GENES, counts.T, strict=True)]
    rows += [[name, *padding, *["9"] * len(samples)] for name in HTSEQ_COUNTERS]
    return list(map("\t".join, rows))


@pytest.mark.parametrize(
    ("build_lines", "options"),
    [
        (build_featurecounts, {}),
        (build_htseq, {}),
        (build_htseq, {"attributes": ()}),
        (build_htseq, {"attributes": ("TP53", "1")}),
        (build_htseq, {"has_header": False}),
    ],
)
def test_optional_columns_and_headers_of_counting_tools(build_lines, options, tmp_path):
    (directory := tmp_path / "counts").mkdir()
    for sample, counts in zip(SAMPLES, COUNTS, strict=True):
        lines = build_lines([f"{sample}.bam"], counts[None], **options)
        (directory / f"{sample}.txt").write_text("\n".join(lines))
    assert_counts(read_expression(directory))
    assert read_expression(directory / "a_1.txt").to_numpy().tolist() == COUNTS[:1].tolist()
    if options.get("has_header", True):
        (tmp_path / "all.txt").write_text("\n".join(build_lines(SAMPLES, COUNTS, **options)))
        assert_counts(read_expression(tmp_path / "all.txt"))
