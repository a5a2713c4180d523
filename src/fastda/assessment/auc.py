"""The area under the ROC curve, from pairs of samples that one fitted model scored together.

Pooling scores across folds is biased: leaving a sample out shifts the model against its class.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.arrays import HUGE, Array, split_blocks

_TIE = 1e-12  # log-odds that are relatively nearer than this differ only by rounding
_DECIMALS = 12  # of a rate, so that rounding makes no corners in a curve
_CACHED_ENTRIES = 20_000  # predictions ranked at once, few enough to stay in the cache


def holds_out_pairs(blocks_of_folds: Iterable[tuple[Array, Array]]) -> bool:
    """Whether most predictions come from folds that test several classes. Takes (test, truth)."""
    mixed = every = 0
    for test, truth in blocks_of_folds:
        real = test >= 0
        mixed += int(real[((truth != truth[:, :1]) & real).any(axis=1)].sum())
        every += int(real.sum())
    return 2 * mixed > every


def compute_placements(fold: Array, odds: Array, positive: Array) -> tuple[Array, Array, Array]:
    """How many of the other class in its fold each sample is rightly ranked against, how many it
    ties with, and of how many. A tie counts as half right.
    """
    order = np.lexsort((odds, fold))
    odds, fold, positive = odds[order], fold[order], positive[order]
    apart = np.diff(odds) > _TIE * (1 + np.abs(odds[1:]))
    level = np.append(0, np.cumsum(apart | (np.diff(fold) != 0)))

    def count(members: Array) -> tuple[Array, Array, Array]:
        tied, in_fold = np.bincount(level, members), np.bincount(fold, members)
        below = (tied.cumsum() - tied / 2)[level] - (in_fold.cumsum() - in_fold)[fold]
        return below, tied[level], in_fold[fold]

    below, tied, every = count(positive)
    counts = np.empty((3, len(order)))
    # A positive is right about the negatives below it, and a negative about the positives above.
    counts[:, order] = np.where(positive, count(~positive), (every - below, tied, every))
    right, tied, others = counts
    return right, tied, others


class Ranked(NamedTuple):
    """The predictions of pairs of classes, each against those of the other class in its fold."""

    rows: Array  # positions among the real predictions
    right: Array
    tied: Array
    others: Array


def rank_pair_blocks(
    scores: Array, truth: Array, real: Array, pairs: Array
) -> Iterator[tuple[Array, Ranked]]:
    """Many pairs of classes at once, each ranked by its log-odds, and each entry's pair."""
    fold, truth, scores = np.nonzero(real)[0], truth[real], np.maximum(scores[real], -HUGE)
    by_class, sizes = truth.argsort(kind="stable"), np.bincount(truth, minlength=scores.shape[1])
    starts = sizes.cumsum() - sizes
    for part in split_blocks(len(pairs), 2 * int(sizes.max()), _CACHED_ENTRIES):
        classes = pairs[part].ravel()
        owner = np.arange(len(classes)).repeat(sizes[classes])  # of each entry, among `classes`
        shifts = starts[classes] - (sizes[classes].cumsum() - sizes[classes])
        rows, (pair, is_second) = by_class[np.arange(len(owner)) + shifts[owner]], divmod(owner, 2)
        if rows.size:
            odds = scores[rows, classes[2 * pair + 1]] - scores[rows, classes[2 * pair]]
            contests = np.unique(pair * len(real) + fold[rows], return_inverse=True)[1]
            yield (
                part.start + pair,
                Ranked(rows, *compute_placements(contests, odds, is_second == 1)),
            )


def rank_pairs(scores: Array, truth: Array, real: Array, pairs: Array) -> Iterator[Ranked]:
    """The same for each pair of classes that has any predictions."""
    for pair, ranked in rank_pair_blocks(scores, truth, real, pairs):
        cuts = np.flatnonzero(np.diff(pair)) + 1
        yield from map(Ranked, *(np.split(field, cuts) for field in ranked), strict=True)


def compute_delong_variance(ranked: Iterable[Ranked], truth: Array, units: Array) -> float:
    """Of the mean AUC in one split (DeLong and others, 1988), with each unit's samples summed."""
    influences, count = np.zeros(units.max() + 1), 0
    for rows, right, _, others in ranked:
        if not others.any():
            continue
        count += 1
        for name in np.unique(truth[rows]):
            in_class = truth[rows] == name
            shares, members = right[in_class] / others[in_class], units[rows[in_class]]
            if (size := len(np.unique(members))) < 2:
                return np.inf
            deviations = (shares - shares.mean()) / len(shares) * np.sqrt(size / (size - 1))
            influences += np.bincount(members, deviations, len(influences))
    return float(influences @ influences / count**2)


def compute_roc_curve(
    ranked: Iterable[Ranked], is_positive: Array, samples: Array
) -> tuple[Array, Array]:
    """False and true positive rates, whose area is the mean AUC of these pairs of classes.

    A positive sample is found once the rate of false positives passes the share of the others that
    outranked it, in the folds where it met them. Ties make a slope.
    """
    parts = []
    for rows, *counts in ranked:
        positives = is_positive[rows]
        right, tied, others = (
            np.bincount(samples[rows[positives]], part[positives]) for part in counts
        )
        if (met := others > 0).any():
            middle, half = 1 - right[met] / others[met], tied[met] / others[met] / 2
            parts.append([middle - half, middle + half, others[met] / others.sum()])
    starts, ends, heights = np.concatenate(parts, axis=1) if parts else np.empty((3, 0))
    corners = np.concatenate([starts, ends, [0, 1]]).round(_DECIMALS)
    edges, corner_indices = np.unique(corners, return_inverse=True)
    first, last = corner_indices[:-2].reshape(2, -1)
    heights, sloping = heights / max(len(parts), 1), last > first
    slopes = heights * sloping / np.where(sloping, edges[last] - edges[first], 1)
    slopes = np.cumsum(
        np.bincount(first, slopes, len(edges)) - np.bincount(last, slopes, len(edges))
    )
    rises = np.append(0, slopes[:-1] * np.diff(edges))
    jumps = np.bincount(first, heights * ~sloping, len(edges))
    return edges.repeat(2), np.stack([rises, jumps], axis=1).cumsum().round(_DECIMALS).clip(0, 1)
