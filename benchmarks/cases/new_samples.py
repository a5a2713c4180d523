"""What the checks cost, beside the same work without them."""

import warnings

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from fastda import DLDA, AutoDA, SelectGenes, classify, evaluate
from fastda.preprocessing import CheckScale, LogCPM

from .registry import Peer, case, data


def calling(model, genes, form):
    X, y = data(1100, genes)
    X += np.linspace(8, 14, genes)
    X = X.astype(np.float32) if form == "float32" else X
    X = pd.DataFrame(X).add_prefix("g") if form == "DataFrame" else X
    model, new = model.fit(X[:100], y[:100]), X[100:].copy()
    warnings.filterwarnings("ignore", ".*unfamiliar")
    return lambda: classify(model, new), [
        Peer("predict_proba", lambda: model.predict_proba(new), 0.5)
    ]


for genes, form in ((966, "array"), (4459, "DataFrame"), (20_000, "array"), (9001, "float32")):
    case(f"classify, AutoDA, 1,000 x {genes:,}, {form}", calling, AutoDA(), genes, form)
guarded = make_pipeline(CheckScale(), LogCPM(), CheckScale(), SelectGenes(50), DLDA())
case("classify, LogCPM and DLDA, 1,000 x 4,459, DataFrame", calling, guarded, 4459, "DataFrame")


def replicates(n, genes, cv):
    (X, y), model = data(n, genes), make_pipeline(SelectGenes(50), DLDA())
    without = Peer("no check", lambda: evaluate(model, X, y, cv=cv, group_replicates=False), 0.67)
    return lambda: evaluate(model, X, y, cv=cv), [without]


for n, genes, cv in ((60, 4459, "loo"), (900, 2000, "loo"), (5000, 500, "loo"), (200_000, 100, 10)):
    case(
        f"evaluate with the check for replicates, {n:,} x {genes:,}, cv={cv}",
        replicates,
        n,
        genes,
        cv,
    )
