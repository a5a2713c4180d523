"""All the classifiers over random 2:1 splits, after Dudoit, Fridlyand and Speed (2002).

With no arguments it runs on NCI60. Otherwise give raw Affymetrix data: an expression file and its
sample sheet, or an .npz file of X and y.
"""

import argparse
import time
import warnings

import numpy as np
from sklearn import ensemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastda
from fastda.io import read_expression, read_samples
from fastda.preprocessing import affymetrix_recipe

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("expression", nargs="?")
parser.add_argument("samples", nargs="?", help="its first annotation is the class")
parser.add_argument("--splits", type=int, default=200)
parser.add_argument("--genes", type=int, default=50)
parser.add_argument("--picture", help="save box plots to this file")
options = parser.parse_args()

preparation = [affymetrix_recipe()]
if options.expression is None:
    X, y = fastda.datasets.load_nci60(return_X_y=True)
    common = y.map(y.value_counts()) >= 5
    X, y, preparation = X[common].to_numpy(), y[common], []
elif options.samples is None:
    X, y = (np.load(options.expression)[name] for name in "Xy")
else:
    X, y = read_expression(options.expression), read_samples(options.samples).iloc[:, 0]
    y = y.to_numpy() if options.samples.endswith(".cls") else y

classifiers = {
    "DLDA": fastda.DLDA(),
    "DQDA": fastda.DQDA(),
    "nearest mean": fastda.NearestMean(priors="equal"),
    "LDA": fastda.LDA(),
    "Fisher": fastda.FisherLDA(),
    "RDA, tuned": fastda.Tuned(fastda.RDA()),
    "k-NN, tuned": fastda.Tuned(fastda.KNN(metric="pearson")),
    "LVQ": fastda.LVQ(),
    "tree Bayes": fastda.TreeBayes(),
    "projection pursuit": fastda.ProjectionPursuit(),
    "CART": fastda.CART(),
    "bagged trees": ensemble.BaggingClassifier(n_estimators=50, random_state=0),
    "boosted trees": ensemble.AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=3), random_state=0
    ),
    "random forest": ensemble.RandomForestClassifier(random_state=0),
    "SVM": SVC(kernel="linear"),
    "logistic": LogisticRegression(),
    "neural network": MLPClassifier((10,), solver="lbfgs", alpha=1, random_state=0),
}
selection = fastda.SelectGenes(options.genes)
models = {name: make_pipeline(*preparation, selection, rule) for name, rule in classifiers.items()}
models["centroids, tuned"] = make_pipeline(*preparation, fastda.Tuned(fastda.ShrunkenCentroids()))
# QDA needs more samples in each class than genes.
few = fastda.SelectGenes(max(np.unique(y, return_counts=True)[1].min() // 4, 1))
models["QDA, few genes"] = make_pipeline(*preparation, few, fastda.QDA())

warnings.simplefilter("ignore", ConvergenceWarning)
start = time.perf_counter()
table = fastda.compare(models, X, y, cv=fastda.MonteCarlo(options.splits))
print((100 * table).round(1).to_string())
print(f"Errors in %, over {options.splits} splits, in {time.perf_counter() - start:.0f} s")
if options.picture:
    fastda.plot.comparison(table).figure.savefig(options.picture)
