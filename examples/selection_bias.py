"""Choosing genes before cross-validation finds a good classifier in pure noise."""

import numpy as np
from sklearn.pipeline import make_pipeline

from fastda import KNN, SelectGenes, evaluate

rng, y = np.random.default_rng(0), np.repeat(["case", "control"], 25)
model = make_pipeline(SelectGenes(100), KNN(1))
outside, inside = [], []
for _ in range(20):
    X = rng.normal(size=(50, 5000))
    outside.append(evaluate(KNN(1), SelectGenes(100).fit_transform(X, y), y).error)
    inside.append(evaluate(model, X, y).error)

print("Mean error on 20 sets of noise, where the truth is 50%")
print(f"  genes chosen once, on all samples: {np.mean(outside):.1%}")
print(f"  genes chosen inside every fold:    {np.mean(inside):.1%}\n")
print(evaluate(model, X, y, cv="loo", permutations=1000))
