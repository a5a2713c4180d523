"""Learners whose every step depends on the last, so that NumPy cannot batch them."""

from libc.math cimport INFINITY, fabs

from .simd cimport LANES, round_up, scratch, vec, vectors, vload, vload_first, vsplat, vstore, vsum

cdef enum:
    VECTORS_AT_ONCE = 4  # of products, which are held in registers
    PANEL = VECTORS_AT_ONCE * LANES  # genes that are stored together, row by row

cdef const double TIE = 1e-10  # between correlations


def quantize(
    const double[:, ::1] X, const Py_ssize_t[::1] labels, const Py_ssize_t[::1] order,
    double[:, ::1] prototypes, const Py_ssize_t[::1] prototype_labels, double[::1] rates,
    double largest_rate,
):
    """Optimised LVQ1: each row in `order` pulls or pushes its nearest prototype, in place."""
    cdef Py_ssize_t p = X.shape[1], step, c, v, j, nearest
    cdef double least, distance, sign, rate
    cdef const double* x
    cdef double* prototype
    cdef vec total, d
    with nogil:
        for step in range(order.shape[0]):
            x = &X[order[step], 0]
            least, nearest = INFINITY, 0
            for c in range(prototypes.shape[0]):
                prototype = &prototypes[c, 0]
                total = vsplat(0)
                for v in range(vectors(p)):
                    j = v * LANES
                    d = vload_first(x + j, p - j) - vload_first(prototype + j, p - j)
                    total += d * d
                distance = vsum(total)
                if distance < least:
                    least, nearest = distance, c
            sign = 1 if prototype_labels[nearest] == labels[order[step]] else -1
            rate = sign * rates[nearest]
            prototype = &prototypes[nearest, 0]
            for j in range(p):
                prototype[j] += rate * (x[j] - prototype[j])
            rates[nearest] = min(largest_rate, rates[nearest] / (1 + rate))


def spanning_tree(
    const double[:, :, :] units, Py_ssize_t[:, ::1] parents, double[:, ::1] correlations,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Prim's algorithm on the absolute products of the columns of units[fold], in O(genes) extra
    values. The genes still outside the tree are kept packed at the front.
    """
    cdef Py_ssize_t n = units.shape[1], p = units.shape[2]
    cdef Py_ssize_t f, i, j, c, n_outside, best, gene, last
    cdef list owner = []
    cdef double* panels = <double*>scratch(owner, round_up(p, PANEL) * n)
    cdef double* newest = <double*>scratch(owner, n)
    cdef double* products = <double*>scratch(owner, round_up(p, PANEL))
    cdef double* links = <double*>scratch(owner, p)
    cdef Py_ssize_t* genes = <Py_ssize_t*>scratch(owner, p)
    cdef double* column
    cdef double strongest, strength
    cdef vec totals[VECTORS_AT_ONCE]
    with nogil:
        for f in range(start, stop):
            for j in range(p):
                genes[j], links[j], parents[f, j] = j, 0, j
                for i in range(n):
                    panels[(j // PANEL * n + i) * PANEL + j % PANEL] = units[f, i, j]
            best = 0
            for n_outside in range(p - 1, -1, -1):
                gene = genes[best]
                correlations[f, gene] = links[best]
                genes[best], links[best] = genes[n_outside], links[n_outside]
                column = panels + best // PANEL * n * PANEL + best % PANEL
                last = n_outside // PANEL * n * PANEL + n_outside % PANEL
                for i in range(n):
                    newest[i] = column[i * PANEL]
                    column[i * PANEL] = panels[last + i * PANEL]
                for j in range((n_outside + PANEL - 1) // PANEL):
                    column = panels + j * n * PANEL
                    for c in range(VECTORS_AT_ONCE):
                        totals[c] = vsplat(0)
                    for i in range(n):
                        for c in range(VECTORS_AT_ONCE):
                            totals[c] += vsplat(newest[i]) * vload(column + i * PANEL + c * LANES)
                    for c in range(VECTORS_AT_ONCE):
                        vstore(products + j * PANEL + c * LANES, totals[c])
                # Within rounding the earlier link and the earlier gene win, as in a refit.
                best, strongest = 0, -INFINITY
                for j in range(n_outside):
                    if fabs(products[j]) > fabs(links[j]) + TIE:
                        links[j], parents[f, genes[j]] = products[j], gene
                    strength = fabs(links[j])
                    if strength > strongest - TIE:
                        if strength > strongest + TIE or genes[j] < genes[best]:
                            best, strongest = j, strength
