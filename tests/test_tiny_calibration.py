"""`Calibrated` on training sets with only a few degrees of freedom."""

import numpy as np
import pandas as pd
import pytest
from helpers import splits_of
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from fastda import DLDA, Calibrated, SelectGenes, Tuned, evaluate
from fastda.cli import main

TUNED = Tuned(make_pipeline(SelectGenes(), DLDA()))
SIZES = [(3, 3), (2, 3), (2, 4), (4, 3), (3, 4)]


def make_tiny_classes(class_count, class_size, shift, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(class_count).repeat(class_size)
    centres = shift * rng.normal(size=(class_count, 300))
    return 8 + rng.normal(size=(len(y), 300)) + centres[y], y


@pytest.mark.parametrize("model", [DLDA(), TUNED], ids=["plain", "tuned"])
@pytest.mark.parametrize(("class_count", "class_size"), SIZES)
def test_posteriors_tell_separate_classes_from_noise(model, class_count, class_size):
    separate, noise = (
        evaluate(Calibrated(model), *make_tiny_classes(class_count, class_size, shift))
        for shift in (4, 0)
    )
    assert separate.error == evaluate(model, *make_tiny_classes(class_count, class_size, 4)).error
    assert separate.predictions.filter(like="p_").max(axis=1).mean() > 0.6
    assert noise.predictions.filter(like="p_").max(axis=1).mean() < 1 / class_count + 0.1


@pytest.mark.parametrize("class_count", [3, 4])
@pytest.mark.parametrize("seed", range(4))
def test_tuning_keeps_enough_genes_for_tiny_classes(class_count, seed):
    assert evaluate(Calibrated(TUNED), *make_tiny_classes(class_count, 3, 4, seed)).error == 0


def test_the_command_separates_nine_samples_in_three_classes(tmp_path):
    X, y = make_tiny_classes(3, 3, 4)
    samples = pd.Index(list("abcdefghi"), name="sample")
    pd.DataFrame(X, samples).add_prefix("G").T.to_csv(tmp_path / "x.csv")
    pd.Series(np.array(["p", "q", "r"])[y], samples, name="status").to_csv(tmp_path / "sheet.csv")
    inputs = [tmp_path / "x.csv", "--samples", tmp_path / "sheet.csv", "--label", "status"]
    main(["evaluate", *map(str, inputs), "--model", "dlda", "--out", str(tmp_path / "out")])
    predictions = pd.read_csv(tmp_path / "out" / "predictions.tsv", sep="\t")
    assert (predictions["predicted"] == predictions["true"]).all()
    assert predictions.filter(like="p_").max(axis=1).mean() > 0.6


def test_one_training_sample_per_class_gives_no_confidence():
    result = evaluate(Calibrated(DLDA()), *make_tiny_classes(2, 2, 0))
    assert_allclose(result.predictions["p_1"], 0.5, atol=0.05)


@pytest.mark.parametrize("count", [9, 16])  # 16 has folds on both sides of the size limit
def test_tiny_folds_equal_refitting(count):
    X, y = make_tiny_classes(3, 6, 1)
    kept = np.argsort(np.arange(18) % 6, kind="stable")[:count]
    X, y = X[kept], y[kept]
    model = Calibrated(TUNED)
    result = evaluate(model, X, y, cv=3 if count == 9 else 5)
    expected = [
        clone(model).fit(X[a], y[a]).predict_proba(X[b]) for a, b in splits_of(result, count)
    ]
    assert_allclose(result.predictions.filter(like="p_"), np.vstack(expected), atol=1e-6)
