"""LDA and QDA on stock returns, as in An Introduction to Statistical Learning."""

import numpy as np
import pandas as pd

from fastda import LDA, QDA, datasets

np.set_printoptions(precision=8)
train, test = datasets.load_smarket("train"), datasets.load_smarket("test")
for model in (LDA(), QDA()):
    model.fit(train.data[["Lag1", "Lag2"]], train.target)
    print(f"\n{model}\npriors: {model.priors_.round(6)}\nmeans of Down and Up:\n{model.means_}")
    if isinstance(model, LDA):
        print("scalings:", model.scalings_.ravel().round(7))
    print(f"first P(Down) of 2005: {model.predict_proba(test.data)[0, 0]:.8f}")
    print(
        pd.crosstab(
            model.predict(test.data), test.target, rownames=["predicted"], colnames=["true"]
        )
    )
