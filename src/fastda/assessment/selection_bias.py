"""Whether a list of genes was chosen on the samples that it is about to be tested on."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import chdtri

_FALSE_ALARM_RATE = 1e-4
_MAX_SCORE = 0.6  # the score of a subset of the list's samples is 1 less its share of them
_MAX_GENES = 500


def has_same_class_means(listed_means: pd.DataFrame, X: pd.DataFrame, y: pd.Series) -> bool:
    """Whether (class, gene) means agree with those of X better than other samples' would.

    The means of independent samples differ by at least one standard error. Classes are paired by
    their means, since they may have been renamed.
    """
    genes = listed_means.dropna(axis=1).columns.intersection(X.columns)[:_MAX_GENES]
    by_class = X[genes].groupby(y.to_numpy())
    residuals = X[genes] - by_class.transform("mean")
    deviations = residuals.std()
    if (genes := genes[deviations > 0]).empty:
        return False
    means, listed, residuals = (
        (table[genes] / deviations[genes]).to_numpy(float)
        for table in (by_class.mean(), listed_means, residuals)
    )
    scores = np.square(means[:, None] - listed).mean(axis=2) * by_class.size().to_numpy()[:, None]
    paired = scores[linear_sum_assignment(scores)]
    # Correlated genes count as fewer (Satterthwaite, 1946).
    correlations = residuals.T @ residuals / (len(y) - 1)
    chance = len(genes) * (len(genes) - 1) / (len(y) - 1)
    freedom = (
        len(paired) * len(genes) ** 2 / max(np.square(correlations).sum() - chance, len(genes))
    )
    return bool(paired.mean() < min(chdtri(freedom, 1 - _FALSE_ALARM_RATE) / freedom, _MAX_SCORE))
