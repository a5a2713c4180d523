from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn import discriminant_analysis, neighbors
from sklearn.naive_bayes import GaussianNB

import fastda
from fastda.covariance import covariance

from .registry import Peer, case, data, in_r

FORMS = {
    "": lambda X, y: (X, y),
    "float32": lambda X, y: (X.astype(np.float32), y),
    "DataFrame, text labels": lambda X, y: (
        pd.DataFrame(np.asfortranarray(X)).add_prefix("gene"),
        pd.Series(y).map("class {}".format),
    ),
}


def method(name, model, peer, shape, target, form="", rows=slice(None)):
    X, y = FORMS[form](*data(*shape))
    queries = X[rows]

    def call_on(estimator):
        if name == "fit":
            return lambda: estimator.fit(X, y)
        fitted = []

        def predict():
            if not fitted:
                fitted.append(estimator.fit(X, y))
            return getattr(estimator, name)(queries)

        return predict

    return call_on(model), [Peer(repr(peer), call_on(peer), target)]


def add(name, model, peer, shape, target=2, form=""):
    n, p, classes = shape
    title = f"{model!r}.{name}, {n:,} x {p:,}, {classes} classes"
    if form:
        title += f", {form}"
    case(title, method, name, model, peer, shape, target, form)


def lda(**options):
    return discriminant_analysis.LinearDiscriminantAnalysis(**options)


LARGE, USUAL, TALL, TINY = (1000, 20_000, 10), (60, 4459, 2), (100_000, 100, 5), (20, 5, 2)
for model in (fastda.DLDA, fastda.DQDA, fastda.ShrunkenCentroids, fastda.NearestMean):
    add("fit", model(), GaussianNB(), LARGE, 10)
    add("predict_proba", model(), GaussianNB(), LARGE, 30)
    add("fit", model(), GaussianNB(), USUAL, 5)
    title = f"{model()!r}.predict_proba, one sample of 4,459"
    case(title, method, "predict_proba", model(), GaussianNB(), USUAL, 3, rows=slice(1))

qda = discriminant_analysis.QuadraticDiscriminantAnalysis
add("fit", fastda.LDA(), lda(solver="lsqr"), TALL, 8)
add("fit", fastda.QDA(), qda(), TALL, 15)
add("predict_proba", fastda.QDA(), qda(), TALL, 4)
add("fit", fastda.RDA(), lda(), (64, 6830, 8), 5)


def against_r(model, shape, name, expression, target=2):
    X, y = data(*shape)
    return lambda: model.fit(X, y), [in_r(name, expression, X, y, target)]


SDA = "sda(X, y, lambda.var=0, lambda.freqs=0, verbose=FALSE)"
case("LDA().fit, shrunken, 60 x 4,459", against_r, fastda.LDA(), USUAL, "sda", SDA, 20)


def covariances(n, p, target, dtype=np.float64, order="C", on_avx2=None):
    X = np.asarray(data(n, p, dtype=dtype)[0], order=order)
    peer = Peer("numpy.cov", lambda: np.cov(X, rowvar=False), target, avx2_target=on_avx2)
    return lambda: covariance(X), [peer]


for width in (30, 50, 77, 100, 131, 150):
    case(f"covariance, 100,000 x {width}", covariances, 100_000, width, 3, on_avx2=2.5)
case("covariance, 5,000 x 2,000", covariances, 5000, 2000, 1)

# The sweep: shapes and forms that no target names.
for name in ("fit", "predict_proba"):
    for form in ("float32", "DataFrame, text labels"):
        add(name, fastda.DLDA(), GaussianNB(), (777, 13_001, 3), form=form)
        add(name, fastda.QDA(), qda(), (30_011, 37, 3), form=form)
    add(name, fastda.DQDA(), GaussianNB(), USUAL, form="DataFrame, text labels")
    add(name, fastda.DQDA(), GaussianNB(), (2000, 5000, 50))
    add(name, fastda.DLDA(), GaussianNB(), (1_000_000, 10, 2))
    add(name, fastda.DLDA(), GaussianNB(), TINY)
    add(name, fastda.LDA(), lda(), TINY, 1)
    add(name, fastda.QDA(), qda(), TINY, 1)
    add(name, fastda.KNN(), neighbors.KNeighborsClassifier(), TINY, 1)
    add(name, fastda.LDA(), lda(solver="lsqr"), (5000, 500, 50), 1)
add("predict_proba", fastda.LDA(), lda(solver="lsqr"), TALL, 1)
add("fit", fastda.LDA(), lda(), (600, 20_000, 4))
add("fit", fastda.KNN(), neighbors.KNeighborsClassifier(), USUAL, 1)
add("predict_proba", fastda.KNN(), neighbors.KNeighborsClassifier(), USUAL)
add("predict_proba", fastda.KNN(), neighbors.KNeighborsClassifier(), (20_000, 10, 3), 1)
add("predict_proba", fastda.KNN(), neighbors.KNeighborsClassifier(), (20_000, 50, 3), 1)
add("fit", fastda.NearestMean(), neighbors.NearestCentroid(), (60, 4459, 3))
case("covariance, 33,333 x 31, float32", covariances, 33_333, 31, 2, np.float32)
case("covariance, 20,000 x 300, Fortran", covariances, 20_000, 300, 1, order="F")
case("covariance, 20 x 5", covariances, 20, 5, 1)


def tied_neighbours():
    X, y = data(20_000, 3)
    X = 1.0 * (X > 0)
    ours, theirs = fastda.KNN().fit(X, y), neighbors.KNeighborsClassifier().fit(X, y)
    return partial(ours.predict, X), [Peer(repr(theirs), partial(theirs.predict, X), 1)]


case("KNN().predict, 20,000 x 3 binary", tied_neighbours)

SELECTED = (60, 50, 3)
RPART = "rpart(y ~ ., frame, minsplit=2, minbucket=1, cp=0)"
case("CART().fit, 60 x 50", against_r, fastda.CART(), SELECTED, "rpart", RPART)
LVQ = "olvq1(X, y, lvqinit(X, y, size=6))"
case("LVQ().fit, 60 x 50", against_r, fastda.LVQ(), SELECTED, "class::olvq1", LVQ)
case("LVQ().fit, 60 x 4,459", against_r, fastda.LVQ(), (60, 4459, 3), "class::olvq1", LVQ)
PPR = "ppr(X, model.matrix(~ y - 1), nterms=2)"
case(
    "ProjectionPursuit().fit, 60 x 50",
    against_r,
    fastda.ProjectionPursuit(),
    SELECTED,
    "stats::ppr",
    PPR,
)
case(
    "ProjectionPursuit().fit, 600 x 200",
    against_r,
    fastda.ProjectionPursuit(),
    (600, 200, 3),
    "stats::ppr",
    PPR,
)


def tree_bayes(p):
    from scipy.sparse.csgraph import minimum_spanning_tree

    X, y = data(60, p)
    peer = Peer("corrcoef and SciPy's tree", lambda: minimum_spanning_tree(-abs(np.corrcoef(X.T))))
    return lambda: fastda.TreeBayes().fit(X, y), [peer]


case("TreeBayes().fit, 60 x 2,000", tree_bayes, 2000)


def regularised_scoring():
    X, y = data(64, 6830, 8)
    model = fastda.RDA().fit(X, y)
    return lambda: model.predict_proba(X), [
        Peer("GaussianNB()", partial(GaussianNB().fit(X, y).predict_proba, X))
    ]


def chunks():
    X, y = data(2000, 5000, 4)

    def stream(model):
        for start in range(0, 2000, 200):
            model.partial_fit(X[start : start + 200], y[start : start + 200], range(4))

    return lambda: stream(fastda.DQDA()), [Peer("GaussianNB()", lambda: stream(GaussianNB()))]


def sparse_fit():
    X, y = data(10_000, 2000, 4, np.float32)
    X = csr_array(X * (X > 2))
    peer = Peer("NearestCentroid()", lambda: neighbors.NearestCentroid().fit(X, y))
    return lambda: fastda.DLDA().fit(X, y), [peer]


case("RDA().predict_proba, 64 x 6,830, 8 classes", regularised_scoring)
case("DQDA().partial_fit, 10 chunks of 200 x 5,000", chunks)
case("DLDA().fit, CSR 10,000 x 2,000, 2%", sparse_fit)
