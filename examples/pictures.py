"""Every picture in fastda.plot, saved to a directory: `figures`, or the one given."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

import fastda
from fastda import CART, DLDA, KNN, LDA, QDA, RDA, Calibrated, SelectGenes, Tuned, datasets, plot

directory = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
directory.mkdir(parents=True, exist_ok=True)


def save(name, ax):
    figure = np.ravel(ax)[0].figure
    figure.savefig(directory / f"{name}.png", dpi=90)
    plt.close(figure)


X, y = datasets.load_khan(return_X_y=True)
pair = y.isin(["EWS", "RMS"])

rules = {"LDA": LDA(), "QDA": QDA(), "CART": CART()} | {f"{k}-NN": KNN(k) for k in (1, 3, 5, 11)}
layout = [
    ["LDA"] * 4 + ["QDA"] * 4 + ["CART"] * 4,
    [name for name in list(rules)[3:] for _ in range(3)],
]
_, panels = plt.subplot_mosaic(layout, figsize=(12, 6), layout="constrained")
for name, rule in rules.items():  # on the two genes with the largest absolute t
    plot.partition(rule, X[pair], y[pair], ax=panels[name]).set_title(name)
save("partitions", panels["LDA"])

save("covariances", plot.covariances(X, y))
save("heatmap", plot.heatmap(X, y))
lda = make_pipeline(SelectGenes(20), LDA())
save("variates", plot.variates(lda.fit(X, y), X, y))
save("variate_histograms", plot.variates(lda.fit(X[pair], y[pair]), X[pair], y[pair]))
save("tuning_curve", plot.tuning(Tuned(fastda.ShrunkenCentroids()).fit(X, y)))
save("tuning_surface", plot.tuning(Tuned(RDA()).fit(X.iloc[:, :50], y)))

models = {
    name: make_pipeline(SelectGenes(5), rule) for name, rule in rules.items() if name != "QDA"
}
save("comparison", plot.comparison(fastda.compare(models, X, y, cv=fastda.MonteCarlo(50))))

model = Calibrated(make_pipeline(SelectGenes(3), DLDA()))
result = fastda.evaluate(model, X, y, cv=10, permutations=200)
for draw in (plot.confusion, plot.roc, plot.calibration, plot.permutation_null):
    save(draw.__name__, draw(result))
save("learning_curve", plot.learning_curve(fastda.learning_curve(lda, X, y)))
save("variates_held_out", plot.variates(LDA().fit(X, y), X, y))
pairs = fastda.compare({name: models[name] for name in ("LDA", "CART")}, X[pair], y[pair])
save("roc_of_two_models", plot.roc(pairs))

auto = fastda.AutoDA(max_genes=30).fit(X, y)
save("signature", plot.signature(auto))
save("explanation", plot.explanation(auto, X))
print(f"Saved the pictures in {directory}")
