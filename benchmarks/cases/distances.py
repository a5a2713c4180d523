import numpy as np
from scipy.spatial import distance as scipy
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import NearestNeighbors

from fastda import _kernels, distance

from .registry import Peer, case, data


def simsimd(A, B):
    import simsimd

    if _kernels.isa != "avx512":  # it has no setting in the environment
        for name in ("skylake", "ice", "genoa", "sapphire", "turin"):
            simsimd.disable_capability(name)
    if _kernels.isa == "baseline":
        simsimd.disable_capability("haswell")
    return simsimd.cdist(A, B, "sqeuclidean", threads=0)


def faiss(A, B):
    import faiss

    return faiss.pairwise_distances(A, B, faiss.METRIC_L1)


OTHERS = {
    "scikit-learn (inexact)": euclidean_distances,
    "SimSIMD": simsimd,
    "FAISS": faiss,
    "numpy.corrcoef": np.corrcoef,
}


def pairs(m, n, genes, metric, targets, dtype=np.float64, **options):
    X = data(m + n, genes, dtype=dtype)[0]
    A, B = X[:m], X[m:]
    if metric == "mahalanobis":
        options["VI"] = np.linalg.inv(np.cov(X.T))
    rows = min(m, max(20_000_000 // (n * genes), 1))
    peers = [
        Peer(name, lambda: scipy.cdist(A[:rows], B, metric, **options), target, m / rows)
        if name == "SciPy"
        else Peer(name, lambda name=name: OTHERS[name](A, B), target)
        for name, target in targets.items()
    ]
    if metric == "euclidean" and (m, n, genes) == USUAL:
        peers[0] = peers[0]._replace(avx2_target=1.1)
    return lambda: distance.cdist(A, B, metric, **options), peers


def add(shape, metric, targets, dtype=np.float64, **options):
    details = "".join(f", {name}={value}" for name, value in options.items())
    title = "cdist {}{}, {:,} x {:,} of {:,}".format(metric, details, *shape)
    if dtype is np.float32:
        title += ", float32"
    case(title, pairs, *shape, metric, targets, dtype, **options)


USUAL = (500, 500, 5000)
add(USUAL, "euclidean", {"scikit-learn (inexact)": 1, "SimSIMD": 4})
add(USUAL, "cityblock", {"SciPy": 10})
add(USUAL, "cityblock", {"FAISS": 2}, np.float32)
add(USUAL, "canberra", {"SciPy": 10})
add(USUAL, "minkowski", {"SciPy": 200}, p=3)
add(USUAL, "minkowski", {"SciPy": 15}, p=2.7)
add(USUAL, "correlation", {"numpy.corrcoef": 2, "SciPy": 15})
add((500, 500, 200), "mahalanobis", {"SciPy": 300})
for shape in ((1, 20_000, 2000), (1, 500, 5000), (2000, 2000, 10), (60, 60, 100_000)):
    add(shape, "euclidean", {"scikit-learn (inexact)": 1, "SimSIMD": 1, "SciPy": 1})
    add(shape, "cityblock", {"SciPy": 1})
    add(shape, "cityblock", {"FAISS": 1}, np.float32)
    add(shape, "correlation", {"SciPy": 1})
add((333, 777, 1234), "euclidean", {"scikit-learn (inexact)": 1, "SimSIMD": 1}, np.float32)
for order in range(4, 11):
    add((333, 777, 1234), "minkowski", {"SciPy": 200}, p=order)
add((613, 450, 3571), "canberra", {"SciPy": 12})
add((5, 5, 10), "euclidean", {"SciPy": 0.5})


def condensed():
    X = data(700, 3000)[0]
    return lambda: distance.pdist(X), [Peer("SciPy", lambda: scipy.pdist(X))]


case("pdist euclidean, 700 of 3,000", condensed)


def neighbours(metric, target, intel=None):
    X = data(2500, 2000)[0]
    X, queries = X[:2000], X[2000:]

    def search(kind):
        return kind(n_neighbors=5, metric=metric, algorithm="brute").fit(X).kneighbors(queries)

    def accelerated():
        if _kernels.isa != "avx512":
            raise ImportError("it cannot be held to a narrower instruction set")
        import sklearnex.neighbors

        return search(sklearnex.neighbors.NearestNeighbors)

    on_avx2 = 1.1 if metric == "euclidean" else None
    peers = [Peer("scikit-learn", lambda: search(NearestNeighbors), target, avx2_target=on_avx2)]
    peers += [Peer("Intel's extension", accelerated, intel)] if intel else []
    return lambda: distance.nearest(X, queries, 5, metric), peers


for metric, *targets in (("euclidean", 1), ("manhattan", 10, 3), ("correlation", 15)):
    case(f"nearest {metric}, 500 in 2,000 x 2,000", neighbours, metric, *targets)
