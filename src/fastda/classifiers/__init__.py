"""Classifiers, one method per file. All share the Bayes rule in `_base`."""

from .auto import AutoDA
from .cart import CART
from .dlda import DLDA
from .dqda import DQDA
from .knn import KNN
from .lda import LDA, FisherLDA
from .logistic import Logistic
from .lvq import LVQ
from .nearest_mean import NearestMean
from .pls import PLSDA
from .projection_pursuit import ProjectionPursuit
from .rda import QDA, RDA
from .shrunken_centroids import ShrunkenCentroids
from .tree_bayes import TreeBayes

__all__ = [
    "CART",
    "DLDA",
    "DQDA",
    "KNN",
    "LDA",
    "LVQ",
    "PLSDA",
    "QDA",
    "RDA",
    "AutoDA",
    "FisherLDA",
    "Logistic",
    "NearestMean",
    "ProjectionPursuit",
    "ShrunkenCentroids",
    "TreeBayes",
]
