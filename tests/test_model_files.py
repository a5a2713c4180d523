"""Model files under another scikit-learn version, with unusual parameters, or holding samples."""

import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import make_arrays, run
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from fastda import DLDA, KNN, LDA, RDA, AutoDA, SelectGenes, Tuned, load, save
from fastda.preprocessing import ImputeGenes, LogCPM

X, Y = make_arrays(0)
pytestmark = pytest.mark.usefixtures("in_empty_folder")


def save_under_old_version(model, *replacements):
    save(model.fit(X, Y), "model")
    with zipfile.ZipFile("model") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for old, new in (f'"{sklearn.__version__}', '"1.0.7'), *replacements:
        for name in ("fastda.json", "schema.json"):
            members[name] = members[name].replace(old.encode(), new.encode())
    assert json.loads(members["fastda.json"])["versions"]["scikit-learn"] == "1.0.7"
    with zipfile.ZipFile("model", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("change", [('"node_count"', '"count"'), ('"Tree"', '"OldTree"')])
def test_an_incompatible_forest_names_both_versions(change):
    save_under_old_version(RandomForestClassifier(2), change)
    with pytest.raises(ValueError, match=rf"1\.0\.7, and {sklearn.__version__} is") as caught:
        load("model")
    assert "damaged" not in str(caught.value)


def test_only_scikit_learns_own_steps_warn_about_its_version():
    model = make_pipeline(LogCPM(), Tuned(make_pipeline(SelectGenes(5), DLDA()), {}))
    save_under_old_version(model)
    with warnings.catch_warnings(action="error"):
        assert_array_equal(load("model").predict(X), model.predict(X))
    save_under_old_version(make_pipeline(StandardScaler(), DLDA()))
    with pytest.warns(InconsistentVersionWarning) as caught:
        load("model")
    assert [warning.message.estimator_name for warning in caught] == ["StandardScaler"]


@pytest.mark.parametrize("classifier", [DLDA(), LogisticRegression(max_iter=1000)], ids=repr)
def test_metadata_requests_are_saved(classifier):
    weights = np.arange(len(Y)) % 3 + 1
    with sklearn.config_context(enable_metadata_routing=True):
        step = clone(classifier).set_fit_request(sample_weight="weights")
        model = make_pipeline(step).fit(X, Y, weights=weights)
        save(model, "model")
        refitted = clone(load("model")).fit(X, Y, weights=weights)
        assert_array_equal(refitted.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("dtype", ["str", "string", "category", object])
def test_keep_may_be_a_pandas_array(dtype):
    keep = pd.Index(X.columns[1:3], dtype=dtype).values
    for model in (AutoDA(keep=keep), make_pipeline(SelectGenes(3, keep=keep), DLDA())):
        save(model.fit(X, Y), "model")
        assert_array_equal(clone(load("model")).fit(X, Y).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([KNN()], "KNN"),
        ([LDA()], "LDA"),
        ([RDA()], "RDA"),
        ([Tuned(KNN(), {"n_neighbors": [1, 3]})], "KNN"),
        ([ImputeGenes(), DLDA()], "ImputeGenes"),
        ([LogCPM(normalize="tmm"), DLDA()], "LogCPM"),
        ([CalibratedClassifierCV(SVC())], "SVC"),
        ([KNeighborsClassifier()], "KNeighborsClassifier"),
        ([KNNImputer(), DLDA()], "KNNImputer"),
        ([Nystroem(n_components=5), DLDA()], "Nystroem"),
        ([AutoDA()], None),
        ([SelectGenes(3), LDA()], None),
        ([LogCPM(normalize="tmm-mean"), DLDA()], None),
        ([RandomForestClassifier(2)], None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_save_warns_if_the_model_holds_training_samples(steps, name):
    model = make_pipeline(*steps).fit(X, Y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        save(model, "model")
    messages = [str(warning.message) for warning in caught if warning.category is UserWarning]
    assert len(messages) == (name is not None)
    assert all(f"training samples, in {name}." in message for message in messages)


def test_the_command_notes_that_the_model_holds_training_samples(capsys):
    X.T.to_csv("x.csv")
    Y.to_frame("status").to_csv("sheet.csv")
    assert run("fit x.csv --samples sheet.csv --model knn --genes 5 --out model") == 0
    assert "note: model holds the values of training samples" in capsys.readouterr().err
