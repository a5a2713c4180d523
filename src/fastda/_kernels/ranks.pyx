"""Work on sorted values, where tied values share their mean rank."""

from .simd cimport scratch
from .statistics cimport CONSTANT


def kruskal_wallis(
    const double[:, ::1] values, const Py_ssize_t[:, ::1] order,
    const Py_ssize_t[:, ::1] labels, const double[:, ::1] weights, const double[:, ::1] counts,
    double[:, :] out,
):
    """out[fold, gene] = the tie-corrected H, or CONSTANT for a gene with one value.

    order[gene] sorts values[gene].
    """
    cdef Py_ssize_t n = order.shape[1], n_classes = counts.shape[1], f, g, i, end, k, row
    cdef list owner = []
    cdef double* sums = <double*>scratch(owner, n_classes)
    cdef double total, below, tied, rank, squares, between
    cdef int levels
    with nogil:
        for g in range(order.shape[0]):
            for f in range(labels.shape[0]):
                total = below = squares = between = 0
                levels = i = 0
                for k in range(n_classes):
                    sums[k] = 0
                    total += counts[f, k]
                while i < n:
                    end = i + 1
                    tied = weights[f, order[g, i]]
                    while end < n and values[g, order[g, end]] == values[g, order[g, i]]:
                        tied += weights[f, order[g, end]]
                        end += 1
                    rank = below + (tied - total) / 2  # about the mean rank
                    while i < end:
                        row = order[g, i]
                        sums[labels[f, row]] += weights[f, row] * rank
                        i += 1
                    squares += tied * rank * rank
                    below += tied
                    levels += tied > 0
                for k in range(n_classes):
                    if counts[f, k] > 0:
                        between += sums[k] * sums[k] / counts[f, k]
                if levels > 1:
                    out[f, g] = max(total - 1, 1) * between / squares
                else:
                    out[f, g] = CONSTANT


def double_ranks(double[:, ::1] values, const Py_ssize_t[:, ::1] order):
    """Replace each value by twice its rank within its row, from 0, which is a whole number."""
    cdef Py_ssize_t p = order.shape[1], row, i, end
    cdef double value, rank
    with nogil:
        for row in range(order.shape[0]):
            i = 0
            while i < p:
                value = values[row, order[row, i]]
                end = i + 1
                while end < p and values[row, order[row, end]] == value:
                    end += 1
                rank = i + end - 1
                while i < end:
                    values[row, order[row, i]] = rank
                    i += 1
