"""Pictures of data and of what a model makes of them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from sklearn.base import clone

from .._base.genes import find_gene_indices, get_gene_names
from .._base.inputs import (
    as_table,
    encode_labels,
    find_class_indices,
    read_data,
    read_sample_values,
    to_dense,
)
from .._base.replicates import group_replicates
from .._core.arrays import Array, compute_reciprocal, take_indices
from .._core.data import Data
from .._engine.splits import KFold
from ..covariance import ClassMoments
from ..selection import SelectGenes
from ._style import add_legend, disable_mathtext, get_axes, get_colour, name_ticks, scatter_classes

MAX_GENES = 2000  # more would not fit the pixels of a heat map
_GRID = 300  # points along each gene of a partition
_BATCH_COLOURS = colormaps["Set3"]  # pale, so that no batch looks like a class


def _read_genes(X: Any, y: Any, genes: Any, default: Any) -> tuple[Array, Array, Array, list[str]]:
    """The chosen genes' values, the labels, the classes and the genes' names."""
    samples = read_data(X, y)
    table, labels, names = (
        samples.table.source,
        samples.labels[0],
        get_gene_names(samples.table.source),
    )
    if genes is None:
        genes = default.fit(table, labels)
    if hasattr(genes, "get_support"):
        known = getattr(genes, "feature_names_in_", None)
        support = genes.get_support()
        genes = support if known is None or names is None else known[support]
    chosen = find_gene_indices(genes, names, table.shape[1], "genes")
    if not 0 < len(chosen) <= MAX_GENES:
        raise ValueError(f"a plot takes 1 to {MAX_GENES:,} genes; got {len(chosen):,}")
    values = to_dense(
        table.iloc[:, chosen] if isinstance(table, pd.DataFrame) else table[:, chosen]
    )
    titles = [f"gene {j}" if names is None else names[j] for j in chosen]
    return values.astype(float), labels, samples.classes, titles


@disable_mathtext
def partition(model: Any, X: Any, y: Any, genes: Any = None, *, ax: Any = None) -> Any:
    """The regions that a copy of `model`, fitted on two genes, gives to each class.

    `genes` are two names or positions; by default, those with the largest absolute t.

    Examples
    --------
    >>> from fastda import QDA, datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = partition(QDA(), X, y, genes=[1388, 1954])
    >>> ax.get_title(), ax.get_xlabel(), ax.get_ylabel()
    ('QDA', 'gene 1388', 'gene 1954')
    """
    values, labels, classes, names = _read_genes(X, y, genes, SelectGenes(2, "t"))
    if len(names) != 2:
        raise ValueError(f"a partition needs exactly two genes; got {len(names)}")
    fitted, ax = clone(model).fit(values, classes[labels]), get_axes(ax)
    margin = np.where(np.ptp(values, axis=0) > 0, 0.08 * np.ptp(values, axis=0), 1)
    grid = np.meshgrid(
        *np.linspace(values.min(axis=0) - margin, values.max(axis=0) + margin, _GRID).T
    )
    calls = find_class_indices(classes, fitted.predict(np.stack(grid, axis=2).reshape(-1, 2)))
    shades = ListedColormap([get_colour(k) for k in range(len(classes))])
    ax.imshow(
        calls.reshape(_GRID, _GRID),
        extent=[grid[0].min(), grid[0].max(), grid[1].min(), grid[1].max()],
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=shades,
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.25,
    )
    scatter_classes(ax, values, labels, classes)
    ax.set(xlabel=names[0], ylabel=names[1], title=type(model).__name__)
    return ax


@disable_mathtext
def covariances(X: Any, y: Any, genes: Any = None, *, ax: Any = None) -> Any:
    """Each class's covariance matrix side by side, and its correlation matrix below.

    `genes` are names, positions or a fitted selector; by default the best 50. `ax` is a
    2 x classes array of axes.

    Examples
    --------
    >>> from fastda import datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> panels = covariances(X, y)
    >>> [panel.get_title() for panel in panels[:, 0]]
    ['BL: covariance', 'BL: correlation']
    """
    values, labels, classes, names = _read_genes(X, y, genes, SelectGenes(50))
    matrices = ClassMoments().update(values, labels).class_covariances
    scales = compute_reciprocal(np.sqrt(np.einsum("kii->ki", matrices)))
    correlations = matrices * scales[:, :, None] * scales[:, None]
    grid = np.asarray(get_axes(ax, 2, len(classes), (2.8 * len(classes) + 1, 5.6)))
    if grid.shape != (2, len(classes)):
        raise ValueError(f"ax must be a 2 x {len(classes)} array of axes; got shape {grid.shape}")
    limit = np.nanpercentile(np.abs(matrices), 99) or 1
    for row, stack, top, title in zip(
        grid, (matrices, correlations), (limit, 1), ("covariance", "correlation"), strict=True
    ):
        for panel, matrix, name in zip(row, stack, classes, strict=True):
            image = panel.imshow(
                matrix, cmap="RdBu_r", vmin=-top, vmax=top, interpolation="nearest"
            )
            panel.set_title(f"{name}: {title}", fontsize="medium")
            name_ticks(panel.xaxis, names, 12, rotation=90)
            name_ticks(panel.yaxis, names, 12)
        row[0].figure.colorbar(image, ax=list(row), shrink=0.85)
    return grid


@disable_mathtext
def variates(model: Any, X: Any, y: Any, *, groups: Any = None, ax: Any = None) -> Any:
    """The first two discriminant variates of a fitted `LDA`, or of a pipeline that ends in one.

    One variate is drawn as a histogram for each class. Training samples look better separated than
    new ones will. With more genes than samples any labels would collapse to dots, so each training
    sample is then placed by a model that was fitted without it, its `groups` or its replicates.

    Examples
    --------
    >>> from fastda import LDA, datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> variates(LDA().fit(X, y), X, y).get_xlabel()
    'held-out variate 1 (51% of trace)'
    """
    samples, ax = read_data(X, y, groups=groups), get_axes(ax)
    scores, labels = np.asarray(model.transform(X)), samples.labels[0]
    last = model[-1] if hasattr(model, "steps") else model
    kind = "variate"
    if _would_collapse(last, scores, labels):
        scores, kind = _compute_held_out_variates(model, samples, scores), "held-out variate"
    titles = [
        f"{kind} {j + 1} ({share:.0%} of trace)"
        for j, share in enumerate(last.explained_variance_ratio_)
    ]
    if scores.shape[1] > 1:
        scatter_classes(ax, scores[:, :2], labels, samples.classes)
        ax.set(xlabel=titles[0], ylabel=titles[1])
        return ax
    edges = np.histogram_bin_edges(scores, min(max(len(scores) // 3, 10), 40))
    bars = [
        ax.hist(scores[labels == k, 0], edges, color=get_colour(k), alpha=0.65)[2][0]
        for k in range(len(samples.classes))
    ]
    add_legend(ax, bars, samples.classes)
    ax.set(xlabel=kind.replace("variate", "discriminant variate"), ylabel="samples")
    return ax


def _would_collapse(lda: Any, scores: Array, labels: Array) -> bool:
    """Whether the model has more genes than samples, and these are its training samples."""
    counts = getattr(lda, "class_counts_", np.zeros(0))
    is_wide = lda.n_features_in_ >= counts.sum() - len(counts)
    if not is_wide or len(labels) != counts.sum():
        return False
    centres = np.sort(np.asarray(lda.transform(lda.means_))[:, 0])
    return np.allclose(
        np.sort(np.bincount(labels, scores[:, 0]) / np.bincount(labels)), centres, atol=1e-3
    )


def _compute_held_out_variates(model: Any, data: Data, scores: Array) -> Array:
    """Each fold's variates are turned to match `scores` on its training samples."""
    held_out, table, y = np.empty_like(scores), data.table.source, data.classes[data.labels[0]]
    for train, test in KFold(min(10, len(y)), 1, 0).pairs(
        group_replicates(data, certain_only=False)
    ):
        fold_variates = np.asarray(
            clone(model).fit(take_indices(table, train, 0), y[train]).transform(table)
        )
        fold_variates = np.c_[fold_variates, np.ones(len(fold_variates))]
        held_out[test] = (
            fold_variates[test]
            @ np.linalg.lstsq(fold_variates[train], scores[train], rcond=None)[0]
        )
    return held_out


@disable_mathtext
def heatmap(X: Any, y: Any, genes: Any = None, *, batch: Any = None, ax: Any = None) -> Any:
    """Standardised genes, grouped by the class they are highest in, against samples by class.

    `genes` is as for `covariances`. Genes chosen for these samples show a pattern even in noise.
    A track above gives the classes, and another each sample's `batch`.

    Examples
    --------
    >>> from fastda import datasets
    >>> X, y = datasets.load_khan(return_X_y=True)
    >>> ax = heatmap(X, y)
    >>> ax.images[0].get_array().shape  # the best 50 genes, by 83 samples
    (50, 83)
    """
    values, labels, classes, names = _read_genes(X, y, genes, SelectGenes(50))
    batches, runs = None, np.zeros_like(labels)
    if batch is not None:
        batches, runs = encode_labels(read_sample_values(batch, as_table(X), "batch"), "batch")
    scores = (values - np.nanmean(values, axis=0)) * compute_reciprocal(np.nanstd(values, axis=0))
    means = np.array([np.nan_to_num(scores[labels == k]).mean(axis=0) for k in range(len(classes))])
    rows = np.lexsort((-means.max(axis=0), means.argmax(axis=0)))
    columns = np.lexsort((runs, labels))
    ax = get_axes(ax, size=(7, 6))
    style = {"aspect": "auto", "interpolation": "nearest"}
    image = ax.imshow(scores[columns][:, rows].T, cmap="RdBu_r", vmin=-2.5, vmax=2.5, **style)
    tracks: list[Any] = [("class", labels, classes, [get_colour(k) for k in range(len(classes))])]
    if batches is not None:
        tracks.append(
            ("batch", runs, batches, [_BATCH_COLOURS(k % 12) for k in range(len(batches))])
        )
    patches, titles = [], []
    for level, (track, codes, kinds, shades) in enumerate(tracks):
        strip = ax.inset_axes([0, 1.01 + 0.04 * level, 1, 0.03], xticks=[])
        strip.imshow(
            codes[None, columns],
            cmap=ListedColormap(shades),
            vmin=-0.5,
            vmax=len(kinds) - 0.5,
            **style,
        )
        name_ticks(strip.yaxis, [track])
        if len(kinds) <= 12:
            patches += [Patch(color=shade) for shade in shades]
            titles += [f"batch {kind}" if track == "batch" else kind for kind in kinds]
    above = (0.5, 1 + 0.04 * len(tracks))
    add_legend(
        ax, patches, titles, loc="lower center", bbox_to_anchor=above, ncols=4, frameon=False
    )
    name_ticks(ax.yaxis, [names[j] for j in rows])
    ax.set(xticks=[], xlabel="samples")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="standard deviations from the gene's mean")
    return ax
