"""Each picture holds the numbers that it claims to show."""

import numpy as np
import pytest
from helpers import TOY_X, TOY_Y, class_statistics, gaussian_posteriors, make_arrays, make_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import trapezoid
from scipy.linalg import eigh
from scipy.stats import zscore
from sklearn.calibration import calibration_curve
from sklearn.feature_selection import f_classif
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import fastda
from fastda.assessment.permutations import generate_permutations

Figure = pytest.importorskip("matplotlib.figure").Figure
plot = fastda.plot
FOLDS = KFold(3)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_partition_cuts_midway_between_mirrored_classes(ax):
    X = np.c_[TOY_X, [0, 1, 0, 0, 1, 0]]
    assert plot.partition(fastda.DLDA(), X, TOY_Y, ax=ax) is ax
    assert_array_equal(ax.images[0].get_array(), np.tile(np.arange(300) >= 150, (300, 1)))


def test_partition_shows_the_given_models_regions_on_the_given_genes(ax):
    X, y = make_data()
    (image,) = plot.partition(fastda.QDA(), X, y, [4, 8], ax=ax).images
    left, right, bottom, top = image.get_extent()
    pixels = np.dstack(np.meshgrid(np.linspace(left, right, 300), np.linspace(bottom, top, 300)))
    means, own, _, priors = class_statistics(X[:, [4, 8]], y)
    expected = gaussian_posteriors(pixels.reshape(-1, 2), means, own, priors).argmax(axis=1)
    assert_array_equal(image.get_array().ravel(), expected)


def test_covariances_are_each_classs_own():
    X, y = make_data()
    grid = plot.covariances(X, y, [3, 1, 7], ax=Figure().subplots(2, 3))
    assert_allclose(grid[0, 2].images[0].get_array(), np.cov(X[y == 2][:, [3, 1, 7]].T))
    assert_allclose(grid[1, 0].images[0].get_array(), np.corrcoef(X[y == 0][:, [3, 1, 7]].T))


def fishers_variates(X, y):
    """The leading eigenvectors of between against within, by falling eigenvalue, up to sign."""
    means, _, pooled, priors = class_statistics(X, y)
    _, vectors = eigh(np.cov(np.transpose(means), aweights=priors), pooled)
    return (X - X.mean(axis=0)) @ vectors[:, ::-1][:, : len(means) - 1]


def test_each_class_is_drawn_at_its_variates(ax):
    X, y = make_data(p=8)
    dots = plot.variates(fastda.LDA(0).fit(X, y), X, y, ax=ax).collections
    drawn = np.vstack([own.get_offsets() for own in dots])
    expected = fishers_variates(X, y)[y.argsort(kind="stable")]
    assert [len(own.get_offsets()) for own in dots] == [10, 10, 10]
    assert_allclose(drawn, expected * np.sign(drawn[0] * expected[0]))


def heights_and_edges(bars):
    edges = [bar.get_x() for bar in bars] + [bars[-1].get_x() + bars[-1].get_width()]
    return [bar.get_height() for bar in bars], np.array(edges)


def test_one_variate_is_a_histogram_for_each_class(ax):
    X, y = make_data(p=8)
    model, expected = fastda.LDA(0).fit(X, y > 0), fishers_variates(X, y > 0)[:, 0]
    expected *= np.sign(expected @ model.transform(X))
    histograms = plot.variates(model, X, y > 0, ax=ax).containers
    for bars, members in zip(histograms, (y == 0, y > 0), strict=True):
        heights, edges = heights_and_edges(bars)
        assert_allclose(edges[[0, -1]], [expected.min(), expected.max()])
        inside = expected[members].clip(edges[0], edges[-1])  # rounding must not lose the extremes
        assert_array_equal(heights, np.histogram(inside, edges)[0])


def test_the_heat_map_shows_z_scores_of_the_selected_genes_by_class(ax):
    X, y = make_data(p=8)
    (image,) = plot.heatmap(X, y, fastda.SelectGenes(5).fit(X, y), ax=ax).images
    genes = [int(tick.get_text().removeprefix("gene ")) for tick in ax.get_yticklabels()]
    assert set(genes) == set(f_classif(X, y)[0].argsort()[-5:])
    assert_allclose(image.get_array(), zscore(X)[y.argsort(kind="stable")][:, genes].T)


def test_the_tuning_curve_and_surface_show_the_inner_losses(ax):
    tuned = fastda.Tuned(fastda.RDA()).fit(*make_data())
    surface = tuned.inner_losses_.reshape(5, 5)
    assert_allclose(plot.tuning(tuned, ax=ax).images[0].get_array(), surface.T)
    assert_allclose(plot.tuning(tuned, "pooling", ax=ax).lines[0].get_ydata(), surface.min(axis=1))


def held_out_dlda(X, y):
    """Each sample's posterior of class 1 under FOLDS, by the plain formula."""
    posteriors = np.empty(len(y))
    for train, test in FOLDS.split(X):
        means, _, pooled, priors = class_statistics(X[train], y[train])
        diagonal = np.diag(pooled.diagonal())
        posteriors[test] = gaussian_posteriors(X[test], means, [diagonal] * 2, priors)[:, 1]
    return posteriors


@pytest.fixture
def two_classes():
    return make_data(n=60, p=12, classes=2, effect=0.8)


@pytest.fixture
def result(two_classes):
    return fastda.evaluate(fastda.DLDA(), *two_classes, cv=FOLDS, permutations=50)


def test_the_confusion_table_counts_the_held_out_calls(two_classes, result, ax):
    X, y = two_classes
    expected = confusion_matrix(y, held_out_dlda(X, y) > 0.5)
    texts = plot.confusion(result, ax=ax).texts
    assert [int(text.get_text()) for text in texts] == list(expected.ravel())


def test_the_calibration_curve_is_scikit_learns(two_classes, result, ax):
    X, y = two_classes
    observed, claimed = calibration_curve(y, held_out_dlda(X, y), n_bins=4)
    assert_allclose(plot.calibration(result, 4, ax=ax).lines[0].get_data(), [claimed, observed])


def test_the_roc_curve_encloses_the_share_of_pairs_ranked_right(two_classes, result, ax):
    X, y = two_classes
    posteriors = held_out_dlda(X, y)
    areas = [roc_auc_score(y[test], posteriors[test]) for _, test in FOLDS.split(X)]
    pairs = [np.bincount(y[test]).prod() for _, test in FOLDS.split(X)]
    false_positives, sensitivity = plot.roc(result, ax=ax).lines[0].get_data()
    assert_allclose(
        [trapezoid(sensitivity, false_positives), result.auc], np.average(areas, weights=pairs)
    )


def test_the_permutation_null_shows_the_shuffled_errors_and_the_real_one(two_classes, result, ax):
    X, y = two_classes
    (orders,) = generate_permutations(y, None, 50, 0, 50)
    real, *shuffled = (np.mean((held_out_dlda(X, own) > 0.5) != own) for own in (y, *y[orders]))
    heights, edges = heights_and_edges(plot.permutation_null(result, ax=ax).patches)
    assert_array_equal(heights, np.histogram(shuffled, edges)[0])
    assert sum(heights) == 50
    assert_allclose(ax.lines[0].get_xdata(), real)


def test_the_permutation_null_needs_permutations(two_classes):
    with pytest.raises(ValueError, match="no permutations"):
        plot.permutation_null(fastda.evaluate(fastda.DLDA(), *two_classes))


def test_a_comparison_puts_each_models_mean_error_above_its_name(two_classes, ax):
    X, y = two_classes
    table = fastda.compare({"a": fastda.DLDA(), "b": fastda.KNN(3)}, X, y, cv=FOLDS)
    dlda = np.mean((held_out_dlda(X, y) > 0.5) != y)
    knn = 1 - cross_val_score(KNeighborsClassifier(3), X, y, cv=FOLDS).mean()
    lines = plot.comparison(table, ax=ax).lines
    diamonds = [line.get_xydata()[0] for line in lines if line.get_marker() == "D"]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["a", "b"]
    assert_allclose(diamonds, np.c_[ax.get_xticks(), [dlda, knn]])


def test_overlaid_roc_curves_differ_and_name_their_areas(ax):
    X, y = make_arrays(0, effect=0.3)
    results = fastda.compare({"a": fastda.DLDA(), "b": fastda.KNN()}, X, y, positive="ill").results
    for name, result in results.items():
        plot.roc(result, label=name, ax=ax)
    labels = [text.get_text() for text in ax.get_legend().texts]
    assert labels == [f"{name} (AUC {result.auc:.3f})" for name, result in results.items()]
    assert len({line.get_color() for line in ax.lines}) == 3 and len(ax.patches) == 2
    assert plot.calibration(results["a"], ax=Figure().subplots()).lines[0].get_label() == "ill"


def test_variates_on_all_genes_do_not_separate_noise(ax, rng):
    X, y = np.tile(rng.normal(size=(45, 2000)), (2, 1)), np.arange(90) % 3
    dots = plot.variates(fastda.LDA().fit(X, y), X, y, ax=ax).collections
    points = np.array([own.get_offsets() for own in dots])
    assert points.mean(axis=1).std(axis=0).max() < points.std(axis=1).min()
    assert ax.get_xlabel().startswith("held-out")


def test_the_heat_map_has_class_and_batch_tracks(ax):
    X, y = make_data()
    classes, batches = plot.heatmap(X, y, batch=np.arange(30) % 2, ax=ax).child_axes
    pairs = zip(*(own.images[0].get_array()[0] for own in (classes, batches)), strict=True)
    assert list(pairs) == sorted(zip(y, np.arange(30) % 2, strict=True))


def test_the_signature_names_the_heaviest_genes_in_order(ax):
    model = fastda.DLDA().fit(*make_arrays(0))
    ticks = plot.signature(model, 5, ax=ax).get_yticklabels()
    assert [tick.get_text() for tick in ticks] == list(fastda.signature(model).index[:5])


def test_an_explanations_bars_sum_to_the_log_odds(ax):
    X, y = make_arrays(0)
    model = fastda.DLDA().fit(X, y)
    bars = plot.explanation(model, X, "s3", ax=ax).patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(model.decision_function(X)[3])


def test_the_learning_curve_shows_error_by_training_size(ax):
    curve = fastda.learning_curve(fastda.DLDA(), *make_arrays(0, effect=0.3))
    line = plot.learning_curve(curve, ax=ax).lines[0]
    assert_array_equal(line.get_xydata(), curve[["n_train", "error"]])
