"""Candidate copies among many rows, in n log n time (Charikar, 2002)."""

import numpy as np

from .._kernels.threads import thread_map
from .arrays import Array, split_blocks
from .pairs import multiply_layers

_PLANE_COUNT = 64
_MAX_DIFFERING_BITS = 8  # at a fifth of the typical distance, 6 planes separate two rows
_MAX_LAG = 2  # between two rows in a sorted order
_BLOCK_CELLS = 50_000


def find_candidate_pairs(Z: Array) -> Array:
    """Return (2, pair) row indices of the standardised matrix `Z`.

    Near rows fall on the same side of most random planes, so sorting by side makes them adjacent.
    """
    row_count, width = Z.shape
    planes = np.random.default_rng(0).normal(size=(1, _PLANE_COUNT, width)).astype(np.float32)

    def hash_rows(rows: slice) -> Array:
        return np.packbits(multiply_layers(Z[None, rows], planes)[0] > 0, axis=1).view(np.uint64)[
            :, 0
        ]

    def pair_adjacent_rows(shift: np.uint64) -> Array:
        order = (keys << shift | keys >> (np.uint64(_PLANE_COUNT) - shift)).argsort()
        ordered = keys[order]
        codes = []
        for lag in range(1, _MAX_LAG + 1):
            differing = np.bitwise_count(ordered[lag:] ^ ordered[:-lag])
            close = np.flatnonzero(differing <= _MAX_DIFFERING_BITS)
            first, second = order[close], order[close + lag]
            codes.append(np.minimum(first, second) * row_count + np.maximum(first, second))
        return np.concatenate(codes)

    keys = np.concatenate(thread_map(hash_rows, split_blocks(row_count, width, _BLOCK_CELLS)))
    found = thread_map(pair_adjacent_rows, list(np.arange(1, _PLANE_COUNT, 8, dtype=np.uint64)))
    return np.stack(np.divmod(np.unique(np.concatenate(found)), row_count))
