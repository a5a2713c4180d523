"""The contract between the engine and the steps of a model."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._core.arrays import MemoizeMixin
from .._core.folds import Folds
from .predictions import Needs, Predictions

# For each batch method, the scikit-learn methods whose answers it must give.
_STANDS_FOR = {
    "transform_folds": {"fit", "transform", "fit_transform"},
    "predict_folds": {"fit", "predict", "predict_proba", "predict_log_proba", "decision_function"},
}


def copy_of_training(folds: Folds) -> float:
    """A copy of the training set, and the smaller of its two matrices of products."""
    return folds.n_train * (folds.n_genes + min(folds.n_train, folds.n_genes))


def require_single_fold(folds: Folds) -> float:
    """For a step that takes one fold at a time."""
    return np.inf


@dataclass(frozen=True)
class Traits:
    """What the engine may assume of a step. The defaults assume nothing.

    Attributes
    ----------
    learns : False if the step treats each sample alone, the same in every fold
    uses_labels : False lets one fit serve all the permutations of a split
    thread_safe : True lets threads run the step at once, on larger batches
    memory : gives about how many values one fold holds, which sets the size of a batch
    by_name : the step matches genes and a Series of labels by name, and keeps a DataFrame's names
    any_genes : the step treats each gene alone, and passes on whichever it is given
    takes_masks : the step gives the same if genes that a filter dropped are left in as zeros
    takes_nan, takes_sparse : the step accepts missing values, or a sparse matrix
    flexibility : of tied candidates, `Tuned` takes the lowest

    Examples
    --------
    >>> from fastda import SelectGenes
    >>> from fastda.preprocessing import Log
    >>> Log().traits.learns, SelectGenes().traits.uses_labels
    (False, True)
    >>> Traits(uses_labels=False).thread_safe
    False
    """

    learns: bool = True
    uses_labels: bool = True
    thread_safe: bool = False
    memory: Callable[[Folds], float] = copy_of_training
    by_name: bool = False
    any_genes: bool = False
    takes_masks: bool = False
    takes_nan: bool = False
    takes_sparse: bool = False
    flexibility: float = np.inf


class Variants(list[Any], MemoizeMixin):
    """The steps of one class, such as grid points, that will get the same folds."""

    def largest(self, attribute: str) -> Any:
        """Found once, however many of them ask."""
        return self.remember(attribute, lambda: max(getattr(step, attribute) for step in self))


class Step(BaseEstimator):
    """An estimator that can work on a whole batch of folds, giving the answers of refitting.

    Define `transform_folds` or `predict_folds` beside the usual `fit`; the rest is optional. Where
    the model does not exist on some folds, raise `Unfittable`. A subclass that overrides `fit`,
    `transform` or `predict` is refitted fold by fold, unless it also states its `traits` or its
    batch method.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from fastda import DLDA, evaluate
    >>> class FirstGene(Step):
    ...     def fit(self, X, y=None):
    ...         return self
    ...     def transform(self, X):
    ...         return np.asarray(X)[:, :1]
    ...     def transform_folds(self, folds):
    ...         return folds.narrow(np.zeros((len(folds), 1), np.intp))
    >>> X, y = [[0, 7], [1, 9], [2, 8], [6, 9], [7, 7], [8, 8]], list("aaabbb")
    >>> evaluate(make_pipeline(FirstGene(), DLDA()), X, y, cv=3).genes.tolist()
    [1.0, 0.0]
    """

    traits = Traits()

    def transform_folds(self, folds: Folds) -> Folds:
        """The folds as the next step gets them: see `Folds.narrow` and `Folds.transformed`."""
        raise NotImplementedError(f"{type(self).__name__} does not define transform_folds")

    def predict_folds(self, folds: Folds, needs: Needs) -> Predictions:
        """Learn from each fold's training rows, and predict its test rows."""
        raise NotImplementedError(f"{type(self).__name__} does not define predict_folds")

    def check_parameters(self) -> None:
        """Raise a ValueError for a parameter that no data could make valid."""

    def parts(self) -> list[Any]:
        """For a step that is a sequence of others: those, which the engine runs in its place."""
        return [self]

    def prepare(self, variants: Variants) -> Step:
        """What the engine runs for this step. It is asked once, before there are any data.

        `variants` lists the steps of this class, such as grid points, that will get the same folds;
        `variants.largest(name)` is their largest value of an attribute. They can share work through
        `folds.remember`.
        """
        return self

    def default_grid(self) -> dict[str, list[Any]]:
        """What `Tuned` tries if it is given no grid."""
        return {}

    def complexity(self) -> tuple[Any, ...]:
        """A key by which simpler variants sort first."""
        return (self.traits.flexibility,)

    def decision_loss(self) -> Any:
        """The costs of errors that the calls minimise; None counts every error as 1."""
        return None

    def needed_genes(self, outputs: Any = True) -> Any:
        """Once fitted: a mask of the inputs that the masked `outputs` depend on. True is all."""
        return outputs if self.traits.any_genes else True


def is_faithful(step: Any, method: str) -> bool:
    """Whether the step's traits and batch `method` describe the code that `fit` would run."""
    if not isinstance(step, Step):
        if hasattr(step, method) and not hasattr(type(step), "__getattr__"):
            raise TypeError(
                f"{type(step).__name__} defines {method}, so it must subclass fastda.extend.Step"
            )
        return False
    for kind in type(step).__mro__:
        if "traits" in vars(kind) or method in vars(kind):
            break
        if not _STANDS_FOR[method].isdisjoint(vars(kind)):
            return False
    return True


def has_tags(model: Any) -> bool:
    """Whether scikit-learn can say what kind of estimator it is."""
    return hasattr(model, "__sklearn_tags__") and not isinstance(model, type)


def get_traits(step: Any) -> Traits:
    return step.traits if isinstance(step, Step) else Step.traits


def make_cache_key(value: Any) -> Hashable:
    """A key that is equal for two steps only if fitting them gives the same."""
    kind: Any = type(value)
    if isinstance(value, str | int | float | np.generic | None):
        return kind, repr(value)
    if kind in (list, tuple):
        return kind, *map(make_cache_key, value)
    if kind is dict:
        return kind, *((key, make_cache_key(item)) for key, item in value.items())
    if kind is np.ndarray and value.dtype != object:
        return kind, value.dtype, value.shape, value.tobytes()
    # One with its own way of cloning, such as a FrozenEstimator, may keep what it has learned.
    if getattr(kind, "__sklearn_clone__", None) is BaseEstimator.__sklearn_clone__:
        output = vars(value).get("_sklearn_output_config")
        return kind, make_cache_key(value.get_params(deep=False)), make_cache_key(output)
    return id(value)
