"""How often each 95% interval holds the true figure of the model fitted on all the samples.

Usage: python -m benchmarks.coverage [DATA_SETS]
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import mannwhitneyu
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from fastda import DLDA, Bootstrap, MonteCarlo, SelectGenes, compare, evaluate
from fastda.assessment.measures import Brier, ExpectedLoss, LogLoss

from . import populations

SCHEMES = {
    "default": None,
    "5-fold": 5,
    "leave-one-out": "loo",
    "Monte Carlo": MonteCarlo(50),
    "bootstrap": Bootstrap(50),
}
FAMILIES = {
    "chosen on": populations.chosen_on,
    "other simulations": populations.other_simulations,
    "real subsamples": populations.real_subsamples,
    "large samples": populations.generate_large_settings,
    "loss and priors": populations.generate_decision_rule_settings,
}
LOSS = np.array([[0, 1], [9, 0]])
LOSS_MEASURES = (Brier(), LogLoss(), ExpectedLoss(LOSS))
MOST_FOR_PAIRS = 40  # samples. Beyond that, leave-pair-out would take most of the time


def true_figures(model, X, y):
    wrong = pd.Series(model.predict(X) != y)
    by_class = wrong.groupby(y).mean().to_numpy()
    figures = {"error": wrong.mean(), "balanced_error": by_class.mean()}
    logs, members = model.predict_log_proba(X).clip(-1e9), y[:, None] == model.classes_
    squares = np.square(np.exp(logs) - members).sum(axis=1)
    figures["brier"] = squares.mean() / (2 if len(by_class) == 2 else 1)
    figures["log_loss"] = -logs[members].clip(np.log(np.finfo(float).eps)).mean()
    if len(by_class) == 2:
        odds, second = np.diff(logs)[:, 0], y == model.classes_[1]
        pairs = mannwhitneyu(odds[second], odds[~second]).statistic
        figures["expected_loss"] = (wrong * np.where(second, LOSS[1, 0], LOSS[0, 1])).mean()
        figures["auc"] = pairs / second.sum() / (~second).sum()
        figures |= {"specificity": 1 - by_class[0], "sensitivity": 1 - by_class[1]}
    return figures


def classifier_rows(draw, model, seed):
    (X, y), population = draw(seed)
    truth = true_figures(clone(model).fit(X, y), *population)
    rival_model = populations.selected(200 if X.shape[1] > 200 else 2, DLDA())
    rival_error = 1 - clone(rival_model).fit(X, y).score(*population)
    for scheme, cv in SCHEMES.items():
        models = {1: model, 2: rival_model}
        result, rival = compare(models, X, y, cv=cv, random_state=seed).results.values()
        yield scheme, "difference", truth["error"] - rival_error, *result.difference_from(rival)
        if cv == "loo" and len(y) > MOST_FOR_PAIRS:
            figures = {"error": (result.error, *result.interval)}
        else:
            figures = dict(result.intervals.iterrows())
        # As `measure=` would give them, without a further run of the splits.
        for measure in (measure for measure in LOSS_MEASURES if measure.name in truth):
            estimate = result._findings.value(measure)
            figures[measure.name] = estimate, *measure.compute_interval(result._findings, estimate)
        yield from ((scheme, name, truth[name], *figures[name]) for name in truth.keys() & figures)


def regressor_rows(draw, model, seed):
    (X, y), (X_new, y_new) = draw(seed)
    truth = np.sqrt(np.mean(np.square(clone(model).fit(X, y).predict(X_new) - y_new)))
    for scheme, cv in SCHEMES.items():
        result = evaluate(model, X, y, cv=cv, random_state=seed)
        yield scheme, "rmse", 1, *result.intervals.loc["rmse"] / truth


def of_setting(rows, family, name, draw, model, data_sets):
    found = [row for seed in range(1000, 1000 + data_sets) for row in rows(draw, model, seed)]
    table = pd.DataFrame(found, columns=["scheme", "figure", "truth", "estimate", "low", "high"])
    return table.assign(family=family, setting=name)


def records(data_sets, families=FAMILIES):
    jobs = [
        (classifier_rows, family, *setting, data_sets)
        for family in families
        for setting in FAMILIES[family]()
    ]
    ridge = make_pipeline(SelectGenes(10, "correlation"), Ridge(10))
    jobs += [(regressor_rows, *setting, ridge, data_sets) for setting in populations.outcomes()]
    return pd.concat(Parallel(-1)(delayed(of_setting)(*job) for job in jobs))


def print_tables(table):
    table = table.assign(
        held=(table["low"] <= table["truth"]) & (table["truth"] <= table["high"]),
        width=table["high"] - table["low"],
    )
    settings = table.groupby(["figure", "family", "scheme", "setting"])[["held", "width"]].mean()
    print("| Figure | Data |", " | ".join(SCHEMES), "|\n|---|---|" + "--:|" * len(SCHEMES))
    for (figure, family), part in settings.groupby(["figure", "family"]):
        by_scheme = (part[part.index.get_level_values("scheme") == scheme] for scheme in SCHEMES)
        cells = (
            f"{own['held'].mean():.1%}, {own['held'].min():.1%}; {own['width'].mean():.2f}"
            if len(own)
            else ""
            for own in by_scheme
        )
        print(f"| {figure} | {family} |", " | ".join(cells), "|")


if __name__ == "__main__":
    print_tables(records(int(sys.argv[1]) if len(sys.argv) > 1 else 200))
