"""Growing and pruning classification trees (Breiman, Friedman, Olshen and Stone, 1984).

Each gene is sorted once, by the caller. A node owns one span of every gene's sorted samples, and a
split divides that span in two without disturbing the order, so no node sorts anything.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport nextafter
from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from .simd cimport require, scratch

cdef enum:
    NONE = -1  # in place of a node or a gene

cdef enum:
    LOW, HIGH  # the columns of `children`

cdef enum:
    ENTRIES_BETWEEN_SIGNALS = 5_000_000  # Ctrl-C is seen after a node that passes this many

cdef double ROUNDING = 1e-12  # sums this close, relative to their size, are equal

# Knuth's linear congruential generator, of which only the high bits are used.
cdef uint64_t MULTIPLIER = 6364136223846793005, INCREMENT = 1442695040888963407
cdef int POOR_BITS = 32

cdef struct Entry:
    int32_t row
    int32_t rank  # among the gene's distinct values in the tree's rows

cdef struct Node:  # one that is yet to be added to the tree
    Py_ssize_t start
    Py_ssize_t stop
    Py_ssize_t listed_by  # a gene whose span is known to hold the node's rows
    bint is_leaf
    Py_ssize_t* link  # where its parent keeps its number

cdef struct Sums:  # over the classes in some rows
    double weight
    double squares  # of the classes' weights

cdef struct Split:
    Py_ssize_t gene
    Py_ssize_t middle  # where the high side starts
    int32_t margin  # between the sides, in ranks
    double purity  # of both sides together

cdef struct Grower:
    Py_ssize_t n_genes
    Py_ssize_t n_rows
    Py_ssize_t n_classes
    Py_ssize_t min_leaf
    const Py_ssize_t* labels
    const double* weights
    Entry* entries  # (gene, position)
    Entry* set_aside
    unsigned char* goes_high  # by row
    double* in_node  # weights by class
    double* in_side
    Py_ssize_t* shuffled_genes
    uint64_t random_state

cdef struct Bend:  # of a branch's least cost, which is piecewise linear in the penalty
    double penalty
    Py_ssize_t leaves_lost
    Bend* lower  # the next in a list by falling penalty


cdef inline void* room_for(list owner, Py_ssize_t count, size_t size) except NULL:
    return scratch(owner, count * size // sizeof(double) + 1)


cdef inline Entry* entries_of(const Grower* g, Py_ssize_t gene) noexcept nogil:
    require(0 <= gene < g.n_genes)
    return g.entries + gene * g.n_rows


cdef void list_rows(
    const Grower* g, const double[:, ::1] values, const int32_t[:, ::1] order
) noexcept nogil:
    """Fill every gene's entries with the rows that have weight."""
    cdef Py_ssize_t gene, i
    cdef int32_t row, rank
    cdef double previous
    cdef Entry* entry
    for gene in range(g.n_genes):
        entry, rank, previous = entries_of(g, gene), 0, values[gene, order[gene, 0]]
        for i in range(order.shape[1]):
            row = order[gene, i]
            if g.weights[row] > 0:
                rank += values[gene, row] > previous
                previous = values[gene, row]
                entry[0] = Entry(row, rank)
                entry += 1


cdef Node new_node(
    const Grower* g, Py_ssize_t gene, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* link
) noexcept nogil:
    require(0 <= start < stop <= g.n_rows)
    cdef const Entry* entries = entries_of(g, gene)
    cdef Py_ssize_t i = start + 1
    while i < stop and g.labels[entries[i].row] == g.labels[entries[start].row]:
        i += 1
    cdef bint is_pure = i == stop
    return Node(start, stop, gene, is_pure or stop - start < 2 * g.min_leaf, link)


cdef inline void add_weight(Sums* sums, double in_class, double weight) noexcept nogil:
    """Add to a class that has the weight `in_class` so far."""
    sums.weight += weight
    sums.squares += weight * (2 * in_class + weight)


cdef inline double purity_of(Sums sums) noexcept nogil:
    """Weight times (1 - Gini index). Bounded, as taking heavy rows from light ones is inexact."""
    if sums.weight <= 0 or sums.squares <= 0:
        return 0
    return min(sums.squares / sums.weight, sums.weight)


cdef inline void try_cuts(
    Grower g, const Node* node, Sums whole, Py_ssize_t gene, Py_ssize_t first, Py_ssize_t step,
    Split* best,
) noexcept nogil:
    """Replace `best` by any better cut between the end `first` of the span and its median.

    Rows that tie with the median are never read, and in counts or genotypes most rows do.
    """
    cdef const Entry* entries = entries_of(&g, gene)
    cdef int32_t median = entries[(node.start + node.stop) // 2].rank, margin
    cdef Py_ssize_t i = first, size = node.stop - node.start, moved = 0, k
    cdef double weight, purity
    cdef Sums side = Sums(weight=0, squares=0), rest = whole
    cdef Entry entry
    if entries[first].rank == median:
        return
    memset(g.in_side, 0, g.n_classes * sizeof(double))
    while entries[i].rank != median:
        entry = entries[i]
        k, weight = g.labels[entry.row], g.weights[entry.row]
        add_weight(&side, g.in_side[k], weight)
        add_weight(&rest, g.in_node[k] - g.in_side[k], -weight)
        g.in_side[k] += weight
        moved += 1
        i += step
        require(node.start <= i < node.stop)
        if entries[i].rank == entry.rank or min(moved, size - moved) < g.min_leaf:
            continue
        purity = purity_of(side) + purity_of(rest)
        if purity < best.purity * (1 - ROUNDING):
            continue
        margin = abs(entries[i].rank - entry.rank)
        if purity > best.purity * (1 + ROUNDING) or margin > best.margin:
            best[0] = Split(gene, max(i, i - step), margin, purity)


cdef inline Py_ssize_t draw_gene(Grower* g, Py_ssize_t n_drawn) noexcept nogil:
    """One step of a Fisher-Yates shuffle."""
    cdef Py_ssize_t* left = g.shuffled_genes + n_drawn
    g.random_state = g.random_state * MULTIPLIER + INCREMENT
    cdef Py_ssize_t lot = (g.random_state >> POOR_BITS) % (g.n_genes - n_drawn)
    left[0], left[lot] = left[lot], left[0]
    return left[0]


cdef Split best_split(Grower* g, const Node* node) noexcept nogil:
    """The purest split. A tie goes to the widest margin, and then to a gene drawn at random."""
    cdef const Entry* entries = entries_of(g, node.listed_by)
    cdef Split best = Split(gene=NONE, middle=0, margin=0, purity=-1)
    cdef Sums whole = Sums(weight=0, squares=0)
    cdef Py_ssize_t i, row, gene
    if node.is_leaf:
        return best
    memset(g.in_node, 0, g.n_classes * sizeof(double))
    for i in range(node.start, node.stop):
        row = entries[i].row
        add_weight(&whole, g.in_node[g.labels[row]], g.weights[row])
        g.in_node[g.labels[row]] += g.weights[row]
    for i in range(g.n_genes):
        gene = draw_gene(g, i)
        try_cuts(g[0], node, whole, gene, node.start, 1, &best)
        try_cuts(g[0], node, whole, gene, node.stop - 1, -1, &best)
    return best


cdef void divide(const Grower* g, const Node* node, const Split* split) noexcept nogil:
    """Move the low side's rows to the front of every gene's span."""
    cdef Entry* entries = entries_of(g, split.gene)
    cdef Entry* set_aside = g.set_aside
    cdef unsigned char* goes_high = g.goes_high
    cdef Py_ssize_t gene, i, n_high
    cdef Entry entry
    for i in range(node.start, node.stop):
        goes_high[entries[i].row] = i >= split.middle
    for gene in range(g.n_genes):
        entries = entries_of(g, gene)
        if entries[node.start].rank == entries[node.stop - 1].rank:
            continue  # every part of the span is constant too, so its rows are never read
        n_high = 0
        for i in range(node.start, node.stop):
            # Writing to both sides is quicker than a branch that cannot be predicted.
            entry = entries[i]
            entries[i - n_high] = set_aside[n_high] = entry
            n_high += goes_high[entry.row]
        require(split.middle + n_high == node.stop)
        memcpy(entries + split.middle, set_aside, n_high * sizeof(Entry))


cdef inline double threshold(
    const Grower* g, const double[:, ::1] values, const Split* split
) noexcept nogil:
    """Halfway between the sides, but below the high one even if they are neighbouring floats."""
    cdef const Entry* entries = entries_of(g, split.gene)
    cdef double below = values[split.gene, entries[split.middle - 1].row]
    cdef double above = values[split.gene, entries[split.middle].row]
    return min(below + (above - below) / 2, nextafter(above, below))


cdef Grower new_grower(
    list owner, Py_ssize_t n_genes, const Py_ssize_t[::1] labels, const double[::1] weights,
    Py_ssize_t min_leaf, uint64_t seed,
) except *:
    cdef Grower g
    cdef Py_ssize_t row, gene
    g.n_genes, g.min_leaf, g.labels, g.weights = n_genes, min_leaf, &labels[0], &weights[0]
    g.n_rows, g.n_classes, g.random_state = 0, 0, seed
    for row in range(labels.shape[0]):
        g.n_rows += weights[row] > 0
        g.n_classes = max(g.n_classes, labels[row] + 1)
    if g.n_rows == 0:
        raise ValueError("a tree needs a row with weight")
    g.entries = <Entry*>room_for(owner, n_genes * g.n_rows, sizeof(Entry))
    g.set_aside = <Entry*>room_for(owner, g.n_rows, sizeof(Entry))
    g.goes_high = <unsigned char*>room_for(owner, labels.shape[0], sizeof(char))
    g.in_node = <double*>room_for(owner, g.n_classes, sizeof(double))
    g.in_side = <double*>room_for(owner, g.n_classes, sizeof(double))
    g.shuffled_genes = <Py_ssize_t*>room_for(owner, n_genes, sizeof(Py_ssize_t))
    for gene in range(n_genes):
        g.shuffled_genes[gene] = gene
    return g


def grow(
    const double[:, ::1] values, const int32_t[:, ::1] order, const Py_ssize_t[::1] labels,
    const double[::1] weights, Py_ssize_t min_leaf, uint64_t seed, Py_ssize_t[:, ::1] children,
    Py_ssize_t[::1] genes, double[::1] thresholds,
):
    """Grow the Gini tree of the rows that have weight, and return its number of nodes.

    order[gene] sorts values[gene]. The last three arrays are filled depth first, low side first,
    and need room for two nodes a row.
    """
    cdef list owner = []
    cdef Grower g = new_grower(owner, values.shape[0], labels, weights, min_leaf, seed)
    cdef Node* waiting = <Node*>room_for(owner, g.n_rows, sizeof(Node))  # no two share a row
    cdef Py_ssize_t n_waiting = 1, n_nodes = 0, unchecked = 0, root, number
    cdef Node node, low, high
    cdef Split split
    with nogil:
        list_rows(&g, values, order)
        waiting[0] = new_node(&g, 0, 0, g.n_rows, &root)
        while n_waiting > 0:
            n_waiting -= 1
            node = waiting[n_waiting]
            number = node.link[0] = n_nodes
            n_nodes += 1
            split = best_split(&g, &node)
            genes[number], thresholds[number] = split.gene, 0
            children[number, <int>LOW] = children[number, <int>HIGH] = NONE
            if split.gene == NONE:
                continue
            thresholds[number] = threshold(&g, values, &split)
            low = new_node(&g, split.gene, node.start, split.middle, &children[number, <int>LOW])
            high = new_node(&g, split.gene, split.middle, node.stop, &children[number, <int>HIGH])
            if not (low.is_leaf and high.is_leaf):
                divide(&g, &node, &split)
            require(n_waiting + 2 <= g.n_rows)
            waiting[n_waiting], waiting[n_waiting + 1] = high, low
            n_waiting += 2
            unchecked += (node.stop - node.start) * g.n_genes
            if unchecked > ENTRIES_BETWEEN_SIGNALS:
                unchecked = 0
                with gil:
                    PyErr_CheckSignals()
    return n_nodes


def count_in_nodes(
    const double[:, ::1] values, const Py_ssize_t[::1] labels, const double[::1] weights,
    const Py_ssize_t[:, ::1] children, const Py_ssize_t[::1] genes, const double[::1] thresholds,
    double[:, ::1] out,
):
    """Add each row's weight to out[node, class], in every node that the row passes."""
    cdef Py_ssize_t row, node, side
    with nogil:
        for row in range(labels.shape[0]):
            if weights[row] == 0:
                continue
            node = 0
            out[node, labels[row]] += weights[row]
            while genes[node] != NONE:
                side = HIGH if values[genes[node], row] > thresholds[node] else LOW
                node = children[node, side]
                out[node, labels[row]] += weights[row]


cdef Bend* merged(Bend* one, Bend* other) noexcept nogil:
    cdef Bend* highest = NULL
    cdef Bend** end = &highest
    while one != NULL and other != NULL:
        if one.penalty < other.penalty:
            one, other = other, one
        end[0] = one
        end = &one.lower
        one = one.lower
    end[0] = one if one != NULL else other
    return highest


def weakest_links(const Py_ssize_t[:, ::1] children, const double[::1] risks, double[::1] out):
    """out[node] = the least penalty per leaf at which the node is a leaf, or is cut away.

    Parents come before their children. risks[node] is the node's loss as a leaf.
    """
    cdef Py_ssize_t n_nodes = risks.shape[0], node, low, high, leaves_lost
    cdef list owner = []
    cdef Bend* bends = <Bend*>room_for(owner, n_nodes, sizeof(Bend))  # each heads its branch's list
    cdef Bend* inner
    cdef double gain, tolerance = ROUNDING * risks[0]
    with nogil:
        for node in range(n_nodes - 1, -1, -1):
            low, high = children[node, <int>LOW], children[node, <int>HIGH]
            if low == NONE:
                out[node] = 0
                continue
            require(node < low < n_nodes and node < high < n_nodes)
            inner = merged(
                NULL if children[low, <int>LOW] == NONE else &bends[low],
                NULL if children[high, <int>LOW] == NONE else &bends[high],
            )
            gain, leaves_lost = risks[node] - risks[low] - risks[high], 1
            # Branches that would outlast this node are cut with it.
            while inner != NULL and inner.penalty >= gain / leaves_lost - tolerance:
                gain += inner.penalty * inner.leaves_lost
                leaves_lost += inner.leaves_lost
                inner = inner.lower
            out[node] = gain / leaves_lost if gain > tolerance else 0
            bends[node] = Bend(out[node], leaves_lost, inner)
        for node in range(n_nodes):
            low, high = children[node, <int>LOW], children[node, <int>HIGH]
            if low != NONE:
                out[low], out[high] = min(out[low], out[node]), min(out[high], out[node])
