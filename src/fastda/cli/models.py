"""Building the pipeline that the options describe."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from .. import classifiers, preprocessing
from .._base.pipelines import get_default_grid
from .._core.arrays import is_sparse
from ..assessment import Calibrated, Tuned
from ..preprocessing.covariates import Covariates, get_encoded_names
from ..selection import SelectGenes
from ..selection.statistics import FROM_MOMENTS
from .inputs import Dataset, find_class
from .recipes import RECIPES

_OWN = {
    "plsda": classifiers.PLSDA,
    "dlda": classifiers.DLDA,
    "dqda": classifiers.DQDA,
    "centroids": classifiers.ShrunkenCentroids,
    "nearest-mean": classifiers.NearestMean,
    "lda": classifiers.LDA,
    "fisher": classifiers.FisherLDA,
    "qda": classifiers.QDA,
    "rda": classifiers.RDA,
    "knn": classifiers.KNN,
    "cart": classifiers.CART,
    "lvq": classifiers.LVQ,
    "tree-bayes": classifiers.TreeBayes,
    "ppr": classifiers.ProjectionPursuit,
}
# These take all the genes, unless --genes or --statistic asks for a selection.
_ON_ALL_GENES = ("auto", "logistic", "plsda")
_DIAGONAL = {"dlda", "dqda", "centroids", "nearest-mean"}
_SELF_TUNING = ("auto", "logistic")  # which need no grid, and no calibration
_SCALE_FACTOR = 50  # libraries may differ this much in depth
_PLAIN_RULE = {"priors": "empirical", "loss": None}


def _build_classifier(name: str, seed: int, kept: list[str]) -> Any:
    if name == "auto":
        return classifiers.AutoDA(keep=kept or (), preprocess=None, random_state=seed)
    if name == "logistic":
        return classifiers.Logistic(random_state=seed)
    if name in _OWN:
        return _OWN[name]()
    from sklearn import ensemble, svm

    if name == "forest":
        return ensemble.RandomForestClassifier(random_state=seed)
    return make_pipeline(StandardScaler(), svm.SVC(kernel="linear"))


def takes_sparse(options: Namespace, data: Dataset, names: list[str]) -> bool:
    """Whether every fit ranks genes by their moments first, or needs nothing but those."""
    selects = options.genes or options.statistic or set(names).isdisjoint(_ON_ALL_GENES)
    few = all(k != "all" and k <= 5000 for k in options.genes or ())
    by_moments = (options.statistic or "bw") in FROM_MOMENTS
    is_unchanged = options.recipe == "none" or (options.recipe == "auto" and data.scale == "log")
    has_missing = is_sparse(data.X) and not np.isfinite(data.X.data).all()
    prepares = not is_unchanged or has_missing or options.covariates
    return bool(selects and by_moments and not prepares and (few or set(names) <= _DIAGONAL))


def _build_decision_rule(options: Namespace, classes: list[str]) -> dict[str, Any]:
    priors = options.priors
    loss: Any = None
    if isinstance(priors, dict):
        priors = {find_class(name, classes, "--priors"): p for name, p in priors.items()}
    if isinstance(options.loss, dict):
        loss = {}
        for key, cost in options.loss.items():
            names = [key] if key in classes else key.split(":", 1)
            true, *called = (find_class(name, classes, "--loss") for name in names)
            wrong_calls = called or [other for other in classes if other != true]
            loss |= {(true, other): cost for other in wrong_calls}
    return {"priors": priors, "loss": loss}


def _build_preprocessing(
    options: Namespace, data: Dataset
) -> tuple[list[tuple[str, Any]], list[str]]:
    """The label-free steps, and the names of the covariates' columns after them."""
    recipe = RECIPES[options.recipe]
    steps = recipe.steps()
    # These change no value. They remember the arrays as given, and as the classifier gets them.
    if steps:
        steps.insert(0, preprocessing.CheckScale(_SCALE_FACTOR))
    steps.append(preprocessing.CheckScale(_SCALE_FACTOR))
    if not is_sparse(data.X) and (options.impute or options.recipe == "auto"):
        # A few listed genes do not show their scale, and a reader's note does not pass Covariates.
        scale = data.scale if options.only_genes or data.covariates else "auto"
        steps.insert(0, preprocessing.AutoPreprocess(scale, impute_only=options.recipe != "auto"))
    if not data.covariates:
        return make_pipeline(*steps).steps, []
    columns = Covariates(data.covariates, make_pipeline(*steps))
    levels = Covariates(data.covariates).fit(data.X).levels_
    return [("columns", columns)], get_encoded_names(data.covariates, levels)


def _build_grid(
    options: Namespace, name: str, kept: list[str], rule: dict[str, Any]
) -> dict[str, list[Any]]:
    """The grid for one of the named classifiers."""
    classifier = _build_classifier(name, options.seed, kept)
    if name == "svm" and not options.calibrate and options.measure in ("brier", "log_loss"):
        raise ValueError(f"svm gives no probabilities for {options.measure}; drop --no-calibrate")
    if rule != _PLAIN_RULE:
        if name in ("svm", "forest"):
            raise ValueError(f"{name} takes --priors and --loss only when it is calibrated")
        classifier.set_params(**rule)
    classifier_grid = {} if name in _SELF_TUNING else get_default_grid(classifier, "classifier__")
    grid = {"classifier": [classifier]} | classifier_grid
    if name in _ON_ALL_GENES and not (options.genes or options.statistic):
        return grid | {"genes": ["passthrough"]}
    selector = SelectGenes(statistic=options.statistic or "bw", keep=kept)
    counts = options.genes or get_default_grid(selector)["k"]
    return grid | {"genes": [selector], "genes__k": list(dict.fromkeys(counts))}


def build_model(options: Namespace, data: Dataset, names: list[str]) -> Pipeline:
    """Label-free preparation, then any gene selection and one of the named classifiers, tuned."""
    steps, kept = _build_preprocessing(options, data)
    rule, seed = _build_decision_rule(options, sorted(data.y.unique())), options.seed
    calibrates = options.calibrate and not set(names) <= set(_SELF_TUNING)
    grids = [
        _build_grid(options, name, kept, _PLAIN_RULE if calibrates else rule) for name in names
    ]
    model: Any = Pipeline([(step, grids[0][step][0]) for step in ("genes", "classifier")])
    if calibrates and options.measure in ("expected_loss", "brier", "log_loss"):
        # These judge the calibrated posteriors, so each candidate needs its own.
        model, calibrates = Calibrated(model, **rule, random_state=seed), False
        grids = [{f"model__{key}": grid[key] for key in grid} for grid in grids]
    has_settings = len(grids[0]) > 2  # besides the two steps themselves
    if len(grids) > 1 or has_settings:
        model = Tuned(model, grids, measure=options.measure, random_state=seed)
    if calibrates:
        model = Calibrated(model, **rule, random_state=seed)
    return Pipeline([*steps, ("model", model)])
