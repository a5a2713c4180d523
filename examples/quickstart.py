"""Classify the Khan tumours, then estimate the error honestly."""

import timeit
from collections.abc import Callable

from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fastda
from fastda import DLDA, AutoDA, SelectGenes, ShrunkenCentroids, datasets, evaluate


def time_warm_call(function: Callable[[], object]) -> float:
    """The seconds of the fastest call, after at least 0.2 s of warm-up calls."""
    timer = timeit.Timer(function)
    call_count, _ = timer.autorange()
    return min(timer.repeat(max(call_count, 2), number=1))


fastda.show_config()

train, test = datasets.load_khan("train"), datasets.load_khan("test")
auto = AutoDA().fit(train.data, train.target)
errors = (auto.predict(test.data) != test.target).sum()
print(f"\nAutoDA, with no tuning, makes {errors} test errors in {len(test.target)}.")
centroids = ShrunkenCentroids(4.34).fit(train.data, train.target)
errors = (centroids.predict(test.data) != test.target).sum()
print(
    f"Shrunken centroids keep {centroids.get_support().sum()} genes "
    f"and make {errors} test errors in {len(test.target)}.\n"
)

X, y = (part.to_numpy() for part in datasets.load_khan(return_X_y=True))
print("AutoDA on all the tumours, learned again in every fold:")
print(evaluate(AutoDA(), X, y))

print("\nLeave-one-out of DLDA, with 50 genes chosen in each fold and no search for replicates:")
model = make_pipeline(SelectGenes(50), DLDA())
peer = make_pipeline(SelectKBest(k=50), GaussianNB())
# Both get the same folds: scikit-learn does not search for replicates, or keep them together.
ours = time_warm_call(lambda: evaluate(model, X, y, cv="loo", group_replicates=False))
theirs = time_warm_call(lambda: cross_val_score(peer, X, y, cv=LeaveOneOut()))
print(f"fastda: {ours * 1000:.1f} ms; scikit-learn: {theirs * 1000:.0f} ms ({theirs / ours:.0f}x)")
