"""Another package's classifier and measure, on the fast path of `evaluate` and `Tuned`."""

import time

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from fastda import SelectGenes, Tuned, datasets, evaluate
from fastda.extend import BayesClassifier, Measure, sum_by


class Laplace(BayesClassifier):
    """Independent genes, each with a Laplace distribution about its class mean."""

    def __init__(self, floor=0.1, priors="empirical", loss=None):
        self.floor = floor
        self.priors = priors
        self.loss = loss

    def learn(self, folds):
        moments = folds.moments
        scales = np.sqrt(moments.pooled.variance / 2) + self.floor
        return {"means_": moments.means, "scales_": scales}

    def log_likelihood(self, state, queries):
        deviations = queries.gather()[:, :, None] - state.means_[:, None]  # fold, row, class, gene
        return -(np.abs(deviations) / state.scales_[:, None, None]).sum(axis=3)

    def default_grid(self):
        return {"floor": [0.01, 0.1, 1]}


class WorstClassError(Measure):
    """The error in the class that is called worst. It is no mean, so it keeps tallies."""

    name = "worst_class_error"

    def __init__(self, n_classes):
        self.n_classes = n_classes

    def tally(self, predictions, truth, keys, size):
        wrong = predictions.calls != truth
        members = [truth == k for k in range(self.n_classes)]
        sums = [[sum_by(keys, own & wrong, size), sum_by(keys, own, size)] for own in members]
        return np.transpose(sums)  # key, (errors, predictions), class

    def value(self, tallies):
        return (tallies[:, 0] / np.maximum(tallies[:, 1], 1)).max(axis=1)


X, y = datasets.load_khan(return_X_y=True)
model, folds = make_pipeline(SelectGenes(20), Laplace()), StratifiedKFold(10)

start = time.perf_counter()
result = evaluate(model, X, y, cv=folds, group_replicates=False)  # as scikit-learn splits
together = result.predictions.set_index("sample")["predicted"]
middle = time.perf_counter()
refitted = cross_val_predict(model, X, y, cv=folds)
print(f"{middle - start:.3f} s in one batch, and {time.perf_counter() - middle:.3f} s refitted")
print("The calls are equal:", (together[X.index] == refitted).all())

worst = WorstClassError(y.nunique())
print(evaluate(Tuned(model, measure=worst), X, y, cv=5, measure=worst, permutations=19))
