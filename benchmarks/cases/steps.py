from functools import partial

import numpy as np
from scipy import stats
from sklearn import feature_selection, preprocessing
from sklearn.impute import KNNImputer

from fastda import ForwardSelect, SelectGenes
from fastda import preprocessing as pre

from .registry import Peer, case, data, in_r


def ranking(statistic, shape, name, peer, target=2):
    X, y = data(*shape)
    y = X[:, 0] + y if statistic == "correlation" else y
    theirs = (
        in_r(name, peer, X, y) if isinstance(peer, str) else Peer(name, lambda: peer(X, y), target)
    )
    return lambda: SelectGenes(50, statistic).fit(X, y), [theirs]


def two_sample(test, **options):
    return lambda X, y: test(X[y == 0], X[y == 1], **options)


USUAL = (60, 4459)
for statistic, shape, *peer in (
    ("bw", (1000, 20_000, 10), "f_classif", feature_selection.f_classif, 10),
    ("bw", USUAL, "f_classif", feature_selection.f_classif),
    ("welch", USUAL, "ttest_ind", two_sample(stats.ttest_ind, equal_var=False)),
    ("wilcoxon", USUAL, "mannwhitneyu", two_sample(stats.mannwhitneyu)),
    ("moderated", USUAL, "limma::eBayes", "eBayes(lmFit(genes, model.matrix(~ y)))"),
    ("cat", USUAL, "sda::catscore", "catscore(X, y, lambda.var=0, lambda.freqs=0, verbose=FALSE)"),
    ("correlation", USUAL, "r_regression", feature_selection.r_regression),
    ("correlation", (1000, 20_000), "r_regression", feature_selection.r_regression),
):
    case(f"SelectGenes {statistic}, {shape[0]:,} x {shape[1]:,}", ranking, statistic, shape, *peer)


def forward():
    X, y = data(60, 200)
    peer = in_r("klaR::greedy.wilks", "greedy.wilks(frame, y, niveau=0.005)", X, y)
    return lambda: ForwardSelect(10).fit(X, y), [peer]


case("ForwardSelect(10), 60 x 200", forward)


def preprocess(step, name, peer, shape=USUAL, target=2, change=np.exp):
    X = change(data(*shape)[0] + 6)
    theirs = in_r(name, peer, X) if isinstance(peer, str) else Peer(name, lambda: peer(X), target)
    return lambda: step.fit_transform(X), [theirs]


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.03, np.nan, X)


def plain_recipe(X):
    X = np.clip(X, 100, 16000)
    low, high = X.min(axis=0), X.max(axis=0)
    return preprocessing.scale(np.log10(X[:, (high / low > 5) & (high - low > 500)]), axis=1)


IMPUTER = "KNNImputer", lambda X: KNNImputer().fit_transform(X.T)
case(
    "ImputeGenes, 60 x 4,459, 3% missing",
    preprocess,
    pre.ImputeGenes(),
    *IMPUTER,
    target=15,
    change=with_gaps,
)
LOESS = 'normalizeCyclicLoess(genes, method="fast", iterations=1, span=0.7)'
case(
    "LoessNormalize, 60 x 4,459",
    preprocess,
    pre.LoessNormalize(),
    "limma::normalizeCyclicLoess",
    LOESS,
    change=np.array,
)
case(
    "QuantileNormalize, 60 x 4,459",
    preprocess,
    pre.QuantileNormalize(),
    "limma::normalizeQuantiles",
    "normalizeQuantiles(genes)",
)
case("LogCPM, 60 x 4,459", preprocess, pre.LogCPM(), "edgeR::cpm", "cpm(genes, log=TRUE)")
TMM = "cpm(calcNormFactors(DGEList(genes)), log=TRUE)"
case(
    "LogCPM with TMM, 60 x 4,459",
    preprocess,
    pre.LogCPM(normalize="tmm"),
    "edgeR::calcNormFactors",
    TMM,
)
FILTER = "genes[suppressMessages(filterByExpr(genes)), ]"
case("FilterCounts, 60 x 4,459", preprocess, pre.FilterCounts(), "edgeR::filterByExpr", FILTER)
SCALE, RANK = preprocessing.StandardScaler().fit_transform, partial(stats.rankdata, axis=1)
case("StandardizeGenes, 60 x 4,459", preprocess, pre.StandardizeGenes(), "StandardScaler", SCALE)
case("RankArrays, 60 x 4,459", preprocess, pre.RankArrays(), "rankdata", RANK)
for shape in (USUAL, (600, 20_000)):
    size = "{:,} x {:,}".format(*shape)
    case(
        f"StandardizeArrays, {size}",
        preprocess,
        pre.StandardizeArrays(),
        "scipy.stats.zscore",
        lambda X: stats.zscore(X, 1, 1),
        shape,
    )
    case(
        f"affymetrix_recipe, {size}",
        preprocess,
        pre.affymetrix_recipe(),
        "NumPy and scale",
        plain_recipe,
        shape,
    )
    case(
        f"VariationFilter, {size}",
        preprocess,
        pre.VariationFilter(),
        "VarianceThreshold",
        feature_selection.VarianceThreshold().fit_transform,
        shape,
    )
