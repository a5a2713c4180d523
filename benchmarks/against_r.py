"""The errors of CART and ProjectionPursuit beside rpart's and ppr's, on the same splits and genes.

Usage: python -m benchmarks.against_r [RSCRIPT]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from fastda import CART, MonteCarlo, ProjectionPursuit, SelectGenes, datasets

SCRIPT = """
set.seed(0)
errors <- sapply(split(read.csv("splits.csv"), ~ split), function(part) {
  part$y <- factor(part$y)
  train <- part[part$train == 1, -(1:2)]; test <- part[part$train == 0, -(1:2)]
  tree <- rpart::rpart(y ~ ., train, minsplit = 2, minbucket = 1, cp = 0)
  tree <- rpart::prune(tree, tree$cptable[which.min(tree$cptable[, "xerror"]), "CP"])
  fit <- ppr(as.matrix(train[-1]), model.matrix(~ y - 1, train), nterms = nlevels(train$y) - 1)
  c(mean(predict(tree, test, type = "class") != test$y),
    mean(max.col(predict(fit, as.matrix(test[-1]))) != as.integer(test$y)))
})
cat(rowMeans(errors))
"""


def errors(X, y, genes, rscript):
    X, y = np.asarray(X), np.unique(y, return_inverse=True)[1]
    rows, own = [], []
    for split, (train, test) in enumerate(MonteCarlo(200, random_state=0).split(X, y)):
        chosen = SelectGenes(genes).fit(X[train], y[train]).transform(X)
        rows.append(np.c_[np.full(len(y), split), np.isin(range(len(y)), train), y, chosen])
        models = (model().fit(chosen[train], y[train]) for model in (CART, ProjectionPursuit))
        own.append([1 - model.score(chosen[test], y[test]) for model in models])
    with tempfile.TemporaryDirectory() as directory:
        header = ",".join(["split", "train", "y", *(f"g{j}" for j in range(genes))])
        np.savetxt(
            Path(directory, "splits.csv"), np.vstack(rows), "%.10g", ",", header=header, comments=""
        )
        Path(directory, "errors.R").write_text(SCRIPT)
        theirs = subprocess.check_output([rscript, "errors.R"], cwd=directory, text=True).split()
    return np.c_[np.mean(own, axis=0), np.array(theirs, float)].ravel()


def main(rscript="Rscript"):
    nci60, khan = datasets.load_nci60(), datasets.load_khan()
    common = nci60.target.map(nci60.target.value_counts()) >= 5
    print("| Data | Genes | CART | rpart | ProjectionPursuit | ppr |\n|---|--:|--:|--:|--:|--:|")
    for name, X, y in (
        ("Khan", khan.data, khan.target),
        ("NCI60", nci60.data[common], nci60.target[common]),
    ):
        for genes in (10, 30):
            print(
                f"| {name} | {genes} |",
                " | ".join(f"{e:.1%}" for e in errors(X, y, genes, rscript)),
                "|",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
