"""Gene ranking in every fold: moments, statistic and top-k, one cached block at a time."""

from .matrix cimport Matrix, as_matrix, pack, packed
from .screening cimport find_extremes, within_reach
from .simd cimport LANES, round_up, scratch
from .statistics cimport BW, Classes, Statistic, score_genes
from .topk cimport Selector, new_selector, select_top
from .update cimport (
    GROUP, N_FIELDS, SPAN, Fold, Moments, fold_class, from_gene, moments_at, new_fold, plan_fold,
)
from .values cimport Formula, Values, as_values, choose_layer

cdef const double DROPPED = -2  # the score of a gene that a filter has taken out of the fold

# For a shortlist under leave-one-out (see screening.pxd).
cdef const double BAR_SHARE = 0.8  # of the whole data's kth score
cdef const double LEAST_BAR = 1e-9  # scores below this, or above its reciprocal, may be rounding
cdef const double CLEARANCE = 1.001  # times the bar, so that no gene set aside can tie

cdef enum:
    SHORTLIST_SHARE = 3  # a shortlist is used if it holds at most 1 gene in this many
    FOLDS_AT_ONCE = 8  # read the same genes in turn, while those are in the cache
    MOST_HELD = 100000  # scores or rows of those folds

cdef struct Genes:  # a data matrix and its class moments over all rows
    Matrix X
    double* whole
    Py_ssize_t stride
    Py_ssize_t size
    const Formula* formula
    const double* kept  # 0 for a dropped gene, or NULL

cdef struct Workspace:
    Classes classes
    double* moments
    double* buffer
    double* scores
    Selector selector


cdef Workspace new_workspace(list owner, Py_ssize_t n_classes, Py_ssize_t p) except *:
    return Workspace(
        classes=Classes(
            size=0, moments=<Moments*>scratch(owner, N_FIELDS * n_classes),
            count=<double*>scratch(owner, n_classes), total=0,
        ),
        moments=<double*>scratch(owner, N_FIELDS * n_classes * SPAN),
        buffer=<double*>scratch(owner, GROUP * SPAN),
        scores=<double*>scratch(owner, p + LANES),
        selector=new_selector(owner, p),
    )


cdef inline void include_class(Classes* c, Moments moments, double count) noexcept nogil:
    c.moments[c.size] = moments
    c.count[c.size] = count
    c.size += 1
    c.total += count


cdef void score_span(
    const Genes* genes, const Fold* fold, Statistic statistic, Py_ssize_t j0, Workspace* w,
    double* scores,
) noexcept nogil:
    cdef Py_ssize_t j, k, width = min(<Py_ssize_t>SPAN, genes.size - j0)
    cdef Moments m
    w.classes.size, w.classes.total = 0, 0
    for k in range(fold.n_classes):
        if fold.kept[k].size:
            m = fold_class(
                &genes.X, genes.formula, fold, k, j0, width,
                from_gene(moments_at(genes.whole, k, genes.stride), j0),
                moments_at(w.moments, k, SPAN), w.buffer,
            )
            include_class(&w.classes, m, fold.kept[k].total)
    score_genes(&w.classes, statistic, width, scores + j0)
    if genes.kept != NULL:
        for j in range(j0, j0 + width):
            scores[j] = scores[j] if genes.kept[j] else DROPPED


def score_moments(
    const double[:, ::1] counts, const double[:, :, :, ::1] moments, Statistic statistic,
    double[:, ::1] out,
):
    """Score every gene from (fold, class, field, gene) moments."""
    cdef list owner = []
    cdef Workspace w = new_workspace(owner, counts.shape[1], 0)
    cdef Py_ssize_t f, k
    with nogil:
        for f in range(counts.shape[0]):
            w.classes.size, w.classes.total = 0, 0
            for k in range(counts.shape[1]):
                if counts[f, k] > 0:
                    include_class(
                        &w.classes, moments_at(<double*>&moments[f, 0, 0, 0], k, moments.shape[3]),
                        counts[f, k],
                    )
            score_genes(&w.classes, statistic, out.shape[1], &out[f, 0])


def top(const double[:, :] scores, Py_ssize_t[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
    """The positions of the highest scores in rows start..stop."""
    cdef list owner = []
    cdef Py_ssize_t p = scores.shape[1], f, j
    cdef Workspace w = new_workspace(owner, 0, p)
    with nogil:
        for f in range(start, stop):
            for j in range(p):
                w.scores[j] = scores[f, j]
            select_top(&w.selector, w.scores, p, out.shape[1], &out[f, 0])


cdef struct Shortlist:  # see screening.pxd
    Genes genes  # of size 0 where screening does not pay
    double bar
    Py_ssize_t* index
    double* low
    double* high


cdef void make_shortlist(
    Shortlist* shortlist, const Genes* every, const Fold* fold, Py_ssize_t k, Workspace* w,
    Py_ssize_t* best,
) noexcept nogil:
    """Shortlist the genes for one labelling. `fold` is any of its folds."""
    cdef Genes* few = &shortlist.genes
    cdef Matrix X = every.X
    cdef Py_ssize_t c, j, found
    cdef double count
    few.size, w.classes.size, w.classes.total = 0, 0, 0
    for c in range(fold.n_classes):
        count = fold.kept[c].total - fold.removed[c].total
        if count == 1:
            return
        if count:
            include_class(&w.classes, moments_at(every.whole, c, every.stride), count)
    score_genes(&w.classes, BW, every.size, w.scores)
    shortlist.bar = BAR_SHARE * select_top(&w.selector, w.scores, every.size, k, best)
    if not LEAST_BAR < shortlist.bar < 1 / LEAST_BAR:
        return
    found = within_reach(
        &w.classes, shortlist.low, shortlist.high, every.size, shortlist.bar, w.selector.candidates
    )
    if k <= found <= few.stride:
        few.size = found
        for j in range(found):
            shortlist.index[j] = w.selector.candidates[j]
        X.columns.index = shortlist.index
        pack(&X, 0, X.rows.length, 0, found, <double*>few.X.data, few.stride, NULL, NULL)
        X = packed(every.whole, N_FIELDS * fold.n_classes, every.stride)
        X.columns.index = shortlist.index
        pack(&X, 0, X.rows.length, 0, found, few.whole, few.stride, NULL, NULL)


cdef inline double keep_best(
    double* scores, Py_ssize_t size, Py_ssize_t k, Workspace* w, Py_ssize_t* best,
    double* best_scores,
) noexcept nogil:
    """Returns the kth score."""
    cdef Py_ssize_t j
    cdef double cut = select_top(&w.selector, scores, size, k, best)
    for j in range(k):
        best_scores[j] = scores[best[j]]
    return cut


cdef double rank(
    const Genes* genes, const Fold* fold, Py_ssize_t k, Workspace* w, Py_ssize_t* best,
    double* best_scores,
) noexcept nogil:
    cdef Py_ssize_t span
    for span in range((genes.size + SPAN - 1) // SPAN):
        score_span(genes, fold, BW, span * SPAN, w, w.scores)
    return keep_best(w.scores, genes.size, k, w, best, best_scores)


def rank_folds(
    training, Py_ssize_t n_classes, Statistic statistic, Py_ssize_t[:, ::1] best,
    double[:, ::1] best_scores, Py_ssize_t start, Py_ssize_t stop,
):
    """The best genes of folds start..stop, in gene order, and their scores."""
    cdef const Py_ssize_t[:, ::1] labels = training.labels, train = training.rows
    cdef const Py_ssize_t[::1] version = training.version
    cdef const double[::1] weights = training.weights
    cdef const double[:, :, :, ::1] whole = training.whole
    cdef Values values = as_values(training.values)
    cdef Py_ssize_t n = labels.shape[1], p = values.base.columns.length, room = p + LANES
    cdef Py_ssize_t most = min(<Py_ssize_t>FOLDS_AT_ONCE, stop - start, 1 + MOST_HELD // max(n, p))
    cdef Py_ssize_t count, i, f, span
    cdef Formula formulas[FOLDS_AT_ONCE]
    cdef Genes genes[FOLDS_AT_ONCE]
    cdef Fold folds[FOLDS_AT_ONCE]
    cdef list owner = []
    cdef Workspace w = new_workspace(owner, n_classes, p)
    cdef double* scores = <double*>scratch(owner, most * room)
    for i in range(most):
        folds[i] = new_fold(owner, n, n_classes)
        genes[i] = Genes(
            X=values.base, whole=NULL, stride=0 if whole is None else whole.shape[3], size=p,
            formula=NULL, kept=NULL,
        )
    with nogil:
        while start < stop:
            count = min(most, stop - start)
            for i in range(count):
                f = start + i
                plan_fold(
                    folds + i, &labels[version[f], 0], &weights[0], n, &train[f, 0], train.shape[1]
                )
                if whole is None:
                    folds[i].direct = True
                else:
                    genes[i].whole = <double*>&whole[version[f], 0, 0, 0]
                genes[i].formula = choose_layer(&values, version[f], &genes[i].X, formulas + i)
                if genes[i].formula != NULL:  # it is quicker to mask the scores than the values
                    genes[i].kept, formulas[i].kept.data = formulas[i].kept.data, NULL
            for span in range((p + SPAN - 1) // SPAN):
                for i in range(count):
                    score_span(genes + i, folds + i, statistic, span * SPAN, &w, scores + i * room)
            for i in range(count):
                f = start + i
                keep_best(scores + i * room, p, best.shape[1], &w, &best[f, 0], &best_scores[f, 0])
            start += count


def rank_leaving_one_out(
    training, Py_ssize_t n_classes, Py_ssize_t[:, ::1] best, double[:, ::1] best_scores,
    Py_ssize_t start, Py_ssize_t stop,
):
    """`rank_folds` for the `bw` statistic, unit weights, plain values and n - 1 training rows."""
    cdef const Py_ssize_t[:, ::1] labels = training.labels, train = training.rows
    cdef const Py_ssize_t[::1] version = training.version
    cdef const double[::1] weights = training.weights
    cdef const double[:, :, :, ::1] whole = training.whole
    cdef Matrix X = as_matrix(training.values.base)
    cdef Genes every = Genes(
        X=X, whole=NULL, stride=whole.shape[3], size=X.columns.length, formula=NULL, kept=NULL
    )
    cdef Py_ssize_t n = labels.shape[1], k = best.shape[1], f, j
    cdef Py_ssize_t room = round_up(every.size // SHORTLIST_SHARE, LANES)
    cdef list owner = []
    cdef Fold fold = new_fold(owner, n, n_classes)
    cdef Workspace w = new_workspace(owner, n_classes, every.size)
    cdef Shortlist shortlist = Shortlist(
        genes=Genes(
            X=packed(<double*>scratch(owner, n * room), n, room),
            whole=<double*>scratch(owner, N_FIELDS * n_classes * room), stride=room, size=0,
            formula=NULL, kept=NULL,
        ),
        bar=0, index=<Py_ssize_t*>scratch(owner, room),
        low=<double*>scratch(owner, every.stride), high=<double*>scratch(owner, every.stride),
    )
    with nogil:
        find_extremes(&every.X, shortlist.low, shortlist.high, w.scores)
        for f in range(start, stop):
            plan_fold(
                &fold, &labels[version[f], 0], &weights[0], n, &train[f, 0], train.shape[1]
            )
            every.whole = <double*>&whole[version[f], 0, 0, 0]
            if f == start or version[f] != version[f - 1]:
                shortlist.genes.size = 0
                if not fold.direct:
                    make_shortlist(&shortlist, &every, &fold, k, &w, &best[f, 0])
            if shortlist.genes.size and not fold.direct and CLEARANCE * shortlist.bar < rank(
                &shortlist.genes, &fold, k, &w, &best[f, 0], &best_scores[f, 0]
            ):
                for j in range(k):
                    best[f, j] = shortlist.index[best[f, j]]
            else:
                rank(&every, &fold, k, &w, &best[f, 0], &best_scores[f, 0])
