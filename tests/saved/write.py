"""Write a small saved model of each estimator, and its outputs, for the current format version.

Run it once, when a format version or an estimator is added. Existing files are never rewritten:
they stand for the files that users already have.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import fastda
from fastda import classifiers, preprocessing
from fastda.io.models import FORMAT_VERSION

MODELS = {name: getattr(classifiers, name)() for name in classifiers.__all__}
MODELS |= {
    name: getattr(preprocessing, name)() for name in preprocessing.__all__ if name != "Covariates"
}
MODELS |= {
    "Covariates": preprocessing.Covariates(["g1"], preprocessing.Log()),
    "SelectGenes": fastda.SelectGenes(2, keep=["g0"]),
    "ForwardSelect": fastda.ForwardSelect(2),
    "Tuned": fastda.Tuned(fastda.KNN(), {"n_neighbors": [1, 3]}, fastda.MonteCarlo(3)),
    "Calibrated": fastda.Calibrated(
        make_pipeline(fastda.SelectGenes(2), fastda.DLDA()), {("a", "b"): 2}
    ),
    "NearestMean-scaled": fastda.NearestMean("manhattan", scale="sd"),
    "LogCPM-tmm": preprocessing.LogCPM(normalize="tmm"),
    "LDA-wide": fastda.LDA(),
    "RDA-wide": fastda.RDA(),
    "KNN-wide": fastda.KNN(3, "mahalanobis"),
}


def data():
    values = (
        2000
        + 1800 * np.sin(np.arange(18 * 5).reshape(18, 5) ** 2)
        + np.arange(18)[:, None] % 2 * 150
    )
    return pd.DataFrame(values.round()).add_prefix("g"), np.array(["a", "b"] * 9)


def output(model, X):
    return np.asarray(model.predict_proba(X) if hasattr(model, "predict") else model.transform(X))


if __name__ == "__main__":
    directory = Path(__file__).parent / f"format{FORMAT_VERSION}"
    directory.mkdir(exist_ok=True)
    X, y = data()
    for name, model in MODELS.items():
        if not (directory / f"{name}.fastda").exists():
            rows = slice(4 if name.endswith("-wide") else None)
            fastda.save(model.fit(X[rows], y[rows]), directory / f"{name}.fastda")
            np.savetxt(directory / f"{name}.txt", output(model, X[-3:]), "%.12g")
