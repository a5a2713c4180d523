"""Class moments and diagonal scores of CSR and CSC matrices, in time that follows the non-zeros."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused real:
    double
    float

ctypedef fused position:
    int32_t
    int64_t

cdef struct Sums:  # of the stored values of one class and gene; `_Sums` in _core/moments.py
    double number
    double weight
    double anchor  # the first of them
    double first  # the weighted sum about it
    double second  # and sum of squares


def accumulate(
    const real[::1] data, const position[::1] indices, const position[::1] pointers, bint by_row,
    const Py_ssize_t[::1] labels, const double[::1] weights, double[:, :, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Add the stored values of rows (or columns) start..stop to the `Sums` in out[class, gene]."""
    cdef Py_ssize_t outer, entry, i, j
    cdef Sums* sums
    cdef double d, weight
    with nogil:
        for outer in range(start, stop):
            if by_row and weights[outer] == 0:
                continue
            for entry in range(pointers[outer], pointers[outer + 1]):
                i = outer if by_row else indices[entry]
                j = indices[entry] if by_row else outer
                weight = weights[i]
                if weight > 0:
                    sums = <Sums*>&out[labels[i], j, 0]
                    if sums.number == 0:
                        sums.anchor = data[entry]
                    d = data[entry] - sums.anchor
                    sums.number += 1
                    sums.weight += weight
                    sums.first += weight * d
                    sums.second += weight * d * d


def score(
    const real[::1] data, const position[::1] indices, const position[::1] pointers, bint by_row,
    const double[:, ::1] linear, const double[:, ::1] quadratic, double[:, ::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Add x * linear[gene] + x ** 2 * quadratic[gene] to out[row] for every stored x."""
    cdef Py_ssize_t outer, entry, j, k
    cdef double* row
    cdef double x
    with nogil:
        for outer in range(start, stop):
            for entry in range(pointers[outer], pointers[outer + 1]):
                row = &out[outer if by_row else indices[entry], 0]
                j = indices[entry] if by_row else outer
                x = data[entry]
                if quadratic is None:
                    for k in range(out.shape[1]):
                        row[k] += x * linear[j, k]
                else:
                    for k in range(out.shape[1]):
                        row[k] += x * (linear[j, k] + x * quadratic[j, k])
