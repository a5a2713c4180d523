import numpy as np
from scipy import stats
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import fastda
from fastda import SelectGenes, Tuned, evaluate
from fastda import preprocessing as pre

from .classifiers import FORMS
from .registry import Peer, case, data

LOO = model_selection.LeaveOneOut()


def resample(
    model, peer, target, cv="loo", peer_cv=LOO, times=1, shape=(60, 4459), form="", **options
):
    X, y = FORMS[form](*data(*shape))
    theirs = Peer(
        "scikit-learn",
        lambda: model_selection.cross_val_score(peer, X, y, cv=peer_cv),
        target,
        times,
    )
    return lambda: evaluate(model, X, y, cv=cv, **options).error, [theirs]


def selected(model):
    own = type(model).__module__.startswith("fastda")
    return make_pipeline(SelectGenes(50) if own else SelectKBest(k=50), model)


DLDA, NB, LDA = (
    selected(fastda.DLDA()),
    selected(GaussianNB()),
    selected(LinearDiscriminantAnalysis()),
)
for model, peer, target in (
    *(
        (model(), NB, 100)
        for model in (fastda.DLDA, fastda.DQDA, fastda.ShrunkenCentroids, fastda.NearestMean)
    ),
    (fastda.LDA(), LDA, 50),
    (fastda.RDA(), LDA, 50),
    (fastda.KNN(), selected(KNeighborsClassifier()), 50),
):
    case(f"leave-one-out, 50 of 4,459 genes, {model!r}", resample, selected(model), peer, target)

SHUFFLED = model_selection.StratifiedShuffleSplit(200, test_size=1 / 3, random_state=0)
case("200 Monte Carlo splits", resample, DLDA, NB, 50, fastda.MonteCarlo(200), SHUFFLED)
COUNTS, FIRST_FOLDS = (
    [10, 50, 100, 200],
    [([j for j in range(60) if j != i], [i]) for i in range(3)],
)
NESTED = (
    Tuned(DLDA, {"selectgenes__k": COUNTS}),
    model_selection.GridSearchCV(NB, {"selectkbest__k": COUNTS}),
)
case("leave-one-out around 4 gene counts", resample, *NESTED, 200, peer_cv=FIRST_FOLDS, times=20)
case("1,000 permutations of leave-one-out", resample, DLDA, NB, 1000, times=1001, permutations=1000)
case(
    "1,000 permutations of the nested procedure",
    resample,
    *NESTED,
    200,
    peer_cv=FIRST_FOLDS,
    times=20_020,
    permutations=1000,
)

# The sweep.
case("200 splits from StratifiedShuffleSplit", resample, DLDA, NB, 2, SHUFFLED, SHUFFLED)
for form in ("float32", "DataFrame, text labels"):
    case(
        f"leave-one-out, 47 x 7,001, 3 classes, {form}",
        resample,
        DLDA,
        NB,
        2,
        shape=(47, 7001, 3),
        form=form,
    )
case("10-fold, 600 x 45,000, 50 classes", resample, DLDA, NB, 2, 10, 10, shape=(600, 45_000, 50))
case("leave-one-out, 20 x 100", resample, DLDA, NB, 2, shape=(20, 100))
case("100 permutations of 10-fold", resample, DLDA, NB, 2, 10, 10, times=101, permutations=100)
for model, peer, shape in (
    (fastda.RDA(), LinearDiscriminantAnalysis(), (60, 4459)),
    (fastda.LDA(), LinearDiscriminantAnalysis(), (60, 4459)),
    (fastda.KNN(), KNeighborsClassifier(), (60, 4459)),
    (fastda.LDA(), LinearDiscriminantAnalysis(), (1000, 20)),
):
    case(
        "leave-one-out, all of {:,} x {:,}, {!r}".format(*shape, model),
        resample,
        model,
        peer,
        2,
        shape=shape,
    )
for model, peer, fits in (
    (fastda.LDA(), LinearDiscriminantAnalysis(), 1),
    (Tuned(fastda.RDA()), LinearDiscriminantAnalysis(), 1 + 5 * 25),
    (Tuned(fastda.ShrunkenCentroids()), NearestCentroid(shrink_threshold=1), 1 + 5 * 19),
):
    name = f"100 folds, all of 60 x 4,459, {model!r}"
    case(name, resample, model, peer, 10, None, 10, times=10 * fits)
CALIBRATED = fastda.Calibrated(DLDA), CalibratedClassifierCV(NB, ensemble=False)
case("10-fold around Calibrated", resample, *CALIBRATED, 2, 10, 10)
case(
    "200 bootstrap samples", resample, DLDA, NB, 2, fastda.Bootstrap(200), fastda.Bootstrap(200, 0)
)


class PlainFilter(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        low, high = X.min(axis=0), X.max(axis=0)
        self.kept_ = (high / low > 5) & (high - low > 500)
        return self

    def transform(self, X):
        return X[:, self.kept_]


class PlainQuantiles(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.reference_ = np.sort(X).mean(axis=0)
        return self

    def transform(self, X):
        out = np.empty_like(X)
        np.put_along_axis(out, X.argsort(), self.reference_, axis=1)
        return out


PLAIN_RECIPE = (
    FunctionTransformer(lambda X: np.clip(np.asarray(X), 100, 16000)),
    PlainFilter(),
    FunctionTransformer(np.log10),
    FunctionTransformer(lambda X: stats.zscore(X, 1, 1)),
)
PLAIN_CPM = FunctionTransformer(lambda X: np.log2((X + 2) / X.sum(axis=1, keepdims=True) * 1e6))


def preprocessed(step, peers, target, shape=(60, 7129), form="", permutations=0):
    """Intensities of which the recipe keeps about three genes in five, under the default splits."""
    X, y = data(*shape)
    X, y = FORMS[form](np.exp(X * np.linspace(0.1, 0.8, shape[1]) + 6), y)
    model, peer = make_pipeline(step, DLDA), make_pipeline(*peers, NB)
    theirs = Peer(
        "scikit-learn",
        lambda: model_selection.cross_val_score(peer, X, y, cv=10),
        target,
        times=10 * (1 + permutations),
    )
    return lambda: evaluate(model, X, y, permutations=permutations).error, [theirs]


RECIPE = preprocessed, pre.affymetrix_recipe(), PLAIN_RECIPE
case("100 folds with the recipe in each, 60 x 7,129", *RECIPE, 50)
case("100 permutations of 100 folds with the recipe", *RECIPE, 50, permutations=100)
for shape, form in (((37, 22_283, 3), "float32"), ((203, 3001, 5), "DataFrame, text labels")):
    name = "100 folds with the recipe in each, {:,} x {:,}, {}".format(*shape[:2], form)
    case(name, *RECIPE, 10, shape, form)
for step, peer in (
    (pre.QuantileNormalize(), PlainQuantiles()),
    (pre.LogCPM(), PLAIN_CPM),
    (pre.StandardizeGenes(), StandardScaler()),
    (pre.RankArrays(), FunctionTransformer(lambda X: stats.rankdata(X, axis=1))),
):
    case(f"100 folds with {step!r} in each, 60 x 4,459", preprocessed, step, [peer], 10, (60, 4459))
