import gzip
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fastda
from fastda.io import read_expression

from .registry import Peer, case, data


def reading(n, p, name, **options):
    directory = tempfile.TemporaryDirectory()
    table = pd.DataFrame(data(n, p)[0].T.round(4)).add_prefix("s").rename("g{}".format)
    table.to_csv(Path(directory.name, name), **options)
    peer = Peer(
        "pandas.read_csv",
        lambda: pd.read_csv(Path(directory.name, name), index_col=0, **options),
        1 / 1.5,
    )
    return lambda: read_expression(Path(directory.name, name)), [peer]


case("read_expression, 60 x 7,129, CSV", reading, 60, 7129, "x.csv")
case(
    "read_expression, 6 x 50,000, decimal commas", reading, 6, 50_000, "x.csv", sep=";", decimal=","
)
case("read_expression, 200 x 20,000, gzipped TSV", reading, 200, 20_000, "x.tsv.gz", sep="\t")
case("read_expression, 5,000 x 100, CSV", reading, 5000, 100, "x.csv")


def other_format(kind, n, p):
    directory = tempfile.TemporaryDirectory()
    home, rng = Path(directory.name), np.random.default_rng(0)
    counts = rng.poisson(0.05 if kind.startswith("10x") else 50, (p, n))
    table = pd.DataFrame(counts).add_prefix("s").rename("g{}".format)
    path, read = WRITERS[kind](table, home)
    warnings.filterwarnings("ignore", ".*file")
    long = ("sample", "gene", "value") if kind == "long CSV" else None
    return lambda: (directory, read_expression(path, long=long)), [
        Peer(read.__doc__, read, 1 / 1.5)
    ]


def workbook(table, home):
    def read():
        """pandas.read_excel"""
        pd.read_excel(home / "x.xlsx", index_col=0)

    table.to_excel(home / "x.xlsx")
    return home / "x.xlsx", read


def parquet(table, home):
    def read():
        """pandas.read_parquet"""
        pd.read_parquet(home / "x.parquet")

    (table / 7).to_parquet(home / "x.parquet")
    return home / "x.parquet", read


def cell_ranger(table, home):
    def read():
        """mmread, read_csv and toarray"""
        for name in ("features", "barcodes"):
            pd.read_csv(home / f"{name}.tsv.gz", sep="\t", header=None)
        scipy.io.mmread(home / "matrix.mtx.gz").astype(np.float32).toarray()

    with gzip.open(home / "matrix.mtx.gz", "wb", 1) as file:
        scipy.io.mmwrite(file, scipy.sparse.coo_array(table))
    for name, names in (("features", table.index), ("barcodes", table.columns)):
        names.to_series().to_csv(home / f"{name}.tsv.gz", sep="\t", header=False)
    return home, read


def salmon(table, home):
    def read():
        """pandas.read_csv of each"""
        for name in table:
            pd.read_csv(home / name / "quant.sf", sep="\t", index_col=0)

    for name, counts in table.items():
        (home / name).mkdir()
        own = pd.DataFrame(
            {"Length": 900, "EffectiveLength": 751.3, "TPM": counts / 8, "NumReads": counts}
        )
        own.rename_axis("Name").to_csv(home / name / "quant.sf", sep="\t")
    return home, read


def write_long_table(table, directory):
    def read():
        """pandas.read_csv and pivot"""
        pd.read_csv(directory / "x.csv").pivot(index="sample", columns="gene", values="value")

    rows = (table / 8).rename_axis(index="gene", columns="sample").unstack().rename("value")
    rows.to_frame().assign(panel="A", LOD=0.5).to_csv(directory / "x.csv")
    return directory / "x.csv", read


def write_filtered_table(table, directory):
    def read():
        """pandas.read_csv with na_values"""
        pd.read_csv(directory / "x.csv", index_col=0, na_values="Filtered")

    (table * 1234.5).mask(table < 42).to_csv(directory / "x.csv", na_rep="Filtered")
    return directory / "x.csv", read


def write_rds(table, directory):
    import rdata

    def read():
        """rdata.read_rds"""
        rdata.read_rds(directory / "x.rds")

    rdata.write_rds(directory / "x.rds", (table / 8).set_axis(table.index.astype(object)))
    return directory / "x.rds", read


def write_hdf5(table, directory):
    import h5py

    def read():
        """h5py and toarray"""
        with h5py.File(directory / "x.h5") as file:
            parts = {name: file[f"matrix/{name}"][()] for name in datasets}
        triple = parts["data"].astype(np.float32), parts["indices"], parts["indptr"]
        scipy.sparse.csr_array(triple, table.shape[::-1]).toarray()

    matrix = scipy.sparse.csc_array(table.to_numpy(np.int32))
    datasets = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
    datasets["barcodes"] = table.columns.to_numpy("S")
    datasets["features/id"] = datasets["features/name"] = table.index.to_numpy("S")
    with h5py.File(directory / "x.h5", "w") as file:
        for name, values in datasets.items():
            file.create_dataset(f"matrix/{name}", data=values, compression="gzip")
    return directory / "x.h5", read


def write_rcc_files(table, directory):
    def read():
        """pandas.read_csv of each"""
        for name in table:
            pd.read_csv(directory / f"{name}.RCC", skiprows=1, nrows=len(table), index_col=1)

    for name, counts in table.items():
        probes = {"CodeClass": "Endogenous", "Name": table.index, "Accession": "NM_1.1"}
        text = pd.DataFrame({**probes, "Count": counts}).to_csv(index=False)
        (directory / f"{name}.RCC").write_text(f"<Code_Summary>\n{text}</Code_Summary>\n")
    return directory, read


WRITERS = {
    "xlsx": workbook,
    "Parquet": parquet,
    "10x": cell_ranger,
    "salmon": salmon,
    "long CSV": write_long_table,
    "CSV with Filtered": write_filtered_table,
    "rds": write_rds,
    "10x HDF5": write_hdf5,
    "RCC": write_rcc_files,
}
for kind, n, p in (
    ("xlsx", 24, 5000),
    ("Parquet", 200, 20_000),
    ("Parquet", 12, 60_000),
    ("10x", 3000, 20_000),
    ("salmon", 24, 60_000),
    ("long CSV", 200, 1500),
    ("CSV with Filtered", 100, 8000),
    ("rds", 100, 20_000),
    ("10x HDF5", 3000, 20_000),
    ("RCC", 96, 800),
):
    case(f"read_expression, {n:,} x {p:,}, {kind}", other_format, kind, n, p)


def saving():
    X, y = data(60, 7129)
    table, directory = pd.DataFrame(X).add_prefix("g"), tempfile.TemporaryDirectory()
    model = make_pipeline(fastda.SelectGenes(), fastda.DLDA()).fit(table, y)

    def with_skops():
        stored = skops.io.dumps(model)
        skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))

    def round_trip():
        fastda.save(model, Path(directory.name, "model"))
        fastda.load(Path(directory.name, "model"))

    return round_trip, [Peer("skops alone", with_skops, 1)]


def command():
    X, y = data(60, 7129)
    directory = tempfile.TemporaryDirectory()
    pd.DataFrame(X.T.round(4)).add_prefix("s").rename("g{}".format).to_csv(
        Path(directory.name, "x.csv")
    )
    pd.DataFrame({"y": y}).rename("s{}".format).to_csv(Path(directory.name, "y.csv"))
    line = [
        sys.executable,
        "-m",
        "fastda",
        "evaluate",
        "x.csv",
        "--samples",
        "y.csv",
        "--out",
        "out",
    ]
    line += ["--model", "dlda"]
    search = GridSearchCV(
        make_pipeline(SelectKBest(), GaussianNB()), {"selectkbest__k": [5, 10, 20, 50, 100, 200]}
    )
    one_fold = partial(CalibratedClassifierCV(search, ensemble=False).fit, X[:54], y[:54])
    ours = partial(subprocess.run, line, check=True, capture_output=True)
    return lambda: ours(cwd=directory.name), [Peer("scikit-learn, fits alone", one_fold, 2, 100)]


case("save and load, 7,129 named genes", saving)
case("fastda evaluate --model dlda, 60 x 7,129, with start-up", command)
