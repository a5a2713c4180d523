"""Saved models open whole, and damaged or untrusted files are refused."""

import io
import json
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_data
from numpy.testing import assert_allclose, assert_array_equal
from saved.write import MODELS, data, output
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import fastda
from fastda import DLDA, SelectGenes, load, save
from fastda.io._trusted import get_public_modules
from fastda.preprocessing import Log, Threshold, affymetrix_recipe

SAVED = sorted(Path(__file__).parent.glob("saved/format*/*.fastda"))
AWKWARD = sorted(Path(__file__).parent.glob("saved/format1/awkward/*.fastda"))
SPLITTERS = (fastda.Bootstrap, fastda.MonteCarlo)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_models_saved_by_earlier_releases_open_whole(path):
    model, (X, y) = load(path), data()
    assert_allclose(output(model, X[-3:]), np.loadtxt(path.with_suffix(".txt")), atol=1e-9)
    assert model.feature_names_in_.dtype == object
    rows = slice(4 if path.stem.endswith("-wide") else None)
    state = set(vars(model))
    if "scatter_matrices_" in state:  # a fit may keep the same in either form
        state |= {"residuals_", "row_classes_", "row_weights_"}
    assert state >= vars(clone(model).fit(X[rows], y[rows])).keys()


def test_every_estimator_has_a_saved_file():
    assert {path.stem for path in SAVED} == set(MODELS)
    assert {type(model) for model in MODELS.values()} >= set(get_public_modules()) - set(SPLITTERS)


@pytest.mark.filterwarnings("ignore:Trying to unpickle")
@pytest.mark.parametrize("path", AWKWARD, ids=lambda path: path.stem)
def test_awkward_models_of_the_first_format_open_whole(path):
    """Release 0.1.0 wrote these under scikit-learn 1.6; those with covariates by `fastda fit`."""
    model, (X, y) = load(path), data()
    if path.stem.startswith("covariates"):
        X = X.assign(age=40 + np.arange(18) % 7, sex=["F", "M", "M"] * 6)
    assert_allclose(output(model, X[-3:]), np.loadtxt(path.with_suffix(".txt")), atol=1e-9)
    assert repr(clone(model)) == repr(model)
    if path.stem == "boolean-keys":
        assert (model.priors, model.loss) == ({False: 0.8, True: 0.2}, {False: 1, True: 3})
        assert set(model.predict(X)) <= {False, True}
    if path.stem.startswith("labelled"):
        assert_allclose(output(clone(model).fit(X, y), X), output(model, X))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastda"


def raw_table():
    X, y = make_data(effect=2)
    return pd.DataFrame(np.exp(X / 2 + 7) * (np.arange(40) < 30) + 50).add_prefix("g"), y


@pytest.mark.parametrize(
    ("steps", "genes_needed"),
    [
        ([SelectGenes(4), DLDA()], 4),
        ([Threshold(), Log(), SelectGenes(4), fastda.KNN()], 4),
        ([StandardScaler(), SelectGenes(4), LogisticRegression()], 4),
        ([affymetrix_recipe(), SelectGenes(4), fastda.RDA()], 30),
        ([fastda.ShrunkenCentroids(2)], 8),
        ([SelectGenes(4), RandomForestClassifier(3)], 4),
        (
            [
                fastda.Tuned(
                    make_pipeline(StandardScaler(), SelectGenes(4), DLDA()), {}, StratifiedKFold(3)
                )
            ],
            4,
        ),
        ([SelectGenes(4), fastda.Calibrated(SVC())], 4),
        ([SelectGenes(4), CalibratedClassifierCV(SVC())], 4),
        ([SelectGenes(4), GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]})], 4),
    ],
    ids=lambda value: (
        value if isinstance(value, int) else "-".join(type(s).__name__ for s in value)
    ),
)
def test_a_saved_pipeline_needs_only_the_genes_it_depends_on(steps, genes_needed, path):
    table, y = raw_table()
    save(model := make_pipeline(*steps).fit(table, y), path)
    loaded, expected, needed = load(path), model.predict_proba(table), []
    for gene in table:
        try:
            loaded.predict(table.drop(columns=gene))
        except ValueError as error:
            assert repr(gene) in str(error)
            needed.append(gene)
    assert 0 < len(needed) <= genes_needed
    assert_allclose(loaded.predict_proba(table[needed[::-1]].assign(extra=999.0)), expected)
    save(loaded, path)
    assert_array_equal(load(path).predict(table), model.predict(table))


def rewritten(path, member, change):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


def types_in(path):
    schema = zipfile.ZipFile(path).read("schema.json").decode()
    found = re.findall(r'"__class__": "(\w+)", "__module__": "([\w.]+)"', schema)
    return {f"{module}.{name}" for name, module in found}


def test_files_name_classes_as_users_do(path):
    save(make_pipeline(Log(), fastda.Tuned(DLDA())).fit(*raw_table()), path)
    own = {name for name in types_in(path) if name.startswith("fastda")}
    assert own == {"fastda.preprocessing.Log", "fastda.Tuned", "fastda.DLDA"}


def test_a_class_that_has_moved_and_gained_a_parameter_still_loads(path, monkeypatch):
    X, y = make_data()
    save(model := DLDA(priors="equal").fit(X, y), path)

    class Grown(DLDA):
        def __init__(self, floor=0.5, *, priors="empirical", loss=None):
            super().__init__(priors=priors, loss=loss)
            self.floor = floor

    monkeypatch.setattr(fastda, "DLDA", Grown)
    loaded = load(path)
    assert repr(loaded) == "Grown(priors='equal')" and clone(loaded).floor == 0.5
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


GENES = pd.Index([f"g{j}" for j in range(5)])


@pytest.mark.parametrize(
    "model",
    [
        DLDA(priors={False: 0.9, True: 0.1}, loss={False: 1, True: 30}),
        DLDA(priors=pd.Series({True: 0.1, False: 0.9}), loss={(np.True_, np.False_): 30}),
        DLDA(loss=pd.DataFrame([[0, 9], [1, 0]], [True, False], [True, False])),
        fastda.KNN(w=pd.Series([0, 1, 2, 3, 40], GENES)),
        fastda.KNN(metric="mahalanobis", VI=pd.DataFrame(np.diag(np.arange(5)), GENES, GENES)),
        make_pipeline(SelectGenes(1, keep=GENES[-2:]), DLDA()),
        fastda.Tuned(fastda.KNN(), {"n_neighbors": [1, 3]}, TimeSeriesSplit(3)),
    ],
    ids=lambda model: "".join(repr(model).split())[:30],
)
def test_parameters_survive(model, path):
    X, y = data()
    save(model.fit(X, y == "b"), path)
    for loaded in (load(path), clone(load(path)).fit(X, y == "b")):
        assert_array_equal(loaded.predict(X), model.predict(X))
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_damaged_newer_and_untrusted_files_are_refused(path):
    save(DLDA().fit(*make_data()), path)
    whole = path.read_bytes()
    assert (
        json.loads(zipfile.ZipFile(path).read("fastda.json"))["versions"]["numpy"] == np.__version__
    )
    for damaged in (whole[: len(whole) // 2], b"", whole[:300] + bytes(50) + whole[350:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load(path)
    path.write_bytes(whole)
    with pytest.raises(ValueError, match=r"other\.DLDA, which fastda does not trust"):
        load(rewritten(path, "schema.json", lambda text: text.replace(b'"fastda"', b'"other"')))
    with pytest.raises(ValueError, match="format version 5, newer"):
        load(
            rewritten(
                path, "fastda.json", lambda text: text.replace(b'"format": 4', b'"format": 5')
            )
        )


@pytest.mark.parametrize("version", [0, 2])
def test_an_unreleased_format_is_refused(version, path):
    save(DLDA().fit(*make_data()), path)
    header = b'"format": %d' % version
    with pytest.raises(ValueError, match=f"format version {version}, which no release wrote"):
        load(rewritten(path, "fastda.json", lambda text: text.replace(b'"format": 4', header)))


def test_a_tree_that_points_outside_itself_is_refused(path):
    forest = RandomForestClassifier(1).fit(*make_data())
    forest.estimators_[0].tree_.feature[0] = 10**6
    save(forest, path)
    with pytest.raises(ValueError, match="points outside itself"):
        load(path)


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    X, y = make_data()
    save(DLDA().fit(X, y), path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="fitted"):
        save(DLDA(), path)
    with pytest.raises(ValueError, match="fixed list of types"):
        save(make_pipeline(FunctionTransformer(abs), DLDA()).fit(X, y), path)

    def disk_full(_):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="disk full"):
        save(fastda.DQDA().fit(X, y), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
