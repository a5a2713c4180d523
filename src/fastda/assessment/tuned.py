"""Choosing parameters by inner cross-validation."""

from typing import Any, Self

import pandas as pd
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from .._base.genes import check_fitted, learn_genes
from .._base.inputs import align_to_rows
from .._base.matching import find_needed_genes, use_adapted_input
from .._base.pipelines import get_complexity
from .._base.step import Step, Traits, Variants
from .._core.arrays import Array
from .._core.folds import FullDataFolds
from .._engine.fitting import fit_clone
from .._engine.replicates import group_for_plan
from .evaluation import read_for_resampling
from .search import Search


def _delegate_method(name: str) -> Any:
    def method(self: Tuned, X: Any) -> Any:
        check_fitted(self)
        with use_adapted_input(self.best_estimator_, X) as readable:
            return getattr(self.best_estimator_, name)(readable)

    method.__name__, method.__doc__ = name, f"The best candidate's `{name}`."
    return available_if(lambda self: hasattr(self._current, name))(method)


class Tuned(MetaEstimatorMixin, Step):
    """A model whose parameters are chosen by cross-validation on its training samples.

    Inside `evaluate` the choice is made again in every fold, which gives the nested error.
    Ties go to the simpler model, or to the more flexible one if the samples exceed the classes by
    fewer than 10. Candidates that cannot be fitted are passed over.

    Parameters
    ----------
    model : any estimator or pipeline
    grid : dict of lists, or a list of such dicts, optional
        Named as for `set_params`; a pipeline step's own name swaps that step. By default, each of
        fastda's steps brings a grid of its own.
    cv : as for `evaluate`
    measure : as for `evaluate`
        What the choice makes best: by default the error, the expected loss if the model has a
        `loss`, or a regressor's RMSE.
    random_state : int or None

    Attributes
    ----------
    best_params_, best_estimator_ : the choice, and that model fitted on all the samples
    candidates_, inner_losses_ : each candidate's parameters and loss, which for the AUC is 1 - AUC
    surface_ : those as a table
        Its minimum is optimistic, and no error estimate.

    Examples
    --------
    >>> from fastda import KNN
    >>> X, y = [[x] for x in range(20)], [0] * 5 + [1] * 10 + [0] * 5
    >>> Tuned(KNN(), {"n_neighbors": [1, 15]}).fit(X, y).best_params_
    {'n_neighbors': 1}
    """

    traits = Traits(by_name=True)

    def __init__(
        self,
        model: Any,
        grid: Any = None,
        cv: Any = 5,
        *,
        measure: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.grid = grid
        self.cv = cv
        self.measure = measure
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Choose the parameters, keeping `groups` or replicates whole, then fit on all samples."""
        search = Search(self)
        data = read_for_resampling([self.model], X, y, groups)
        data = group_for_plan(data, search.plan, certain_only=True)
        losses = search.losses(FullDataFolds(data))
        best = search.best(losses, FullDataFolds(data))[0]
        self.best_estimator_ = fit_clone(search.models[best], data)[0]
        self.best_params_ = search.candidates[best]
        self.candidates_, self.inner_losses_ = search.candidates, losses[:, 0]
        learn_genes(self, data.table.source)
        return self

    predict = _delegate_method("predict")
    predict_proba = _delegate_method("predict_proba")
    predict_log_proba = _delegate_method("predict_log_proba")
    decision_function = _delegate_method("decision_function")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The best candidate's `score`."""
        check_fitted(self)
        best, weights = self.best_estimator_, align_to_rows(X, sample_weight, "sample_weight")
        options = {} if weights is None else {"sample_weight": weights}
        with use_adapted_input(best, X) as readable:
            return best.score(readable, align_to_rows(X, y, "y"), **options)

    @property
    def _current(self) -> Any:
        return vars(self).get("best_estimator_", self.model)

    @property
    def classes_(self) -> Array:
        return self.best_estimator_.classes_

    @property
    def surface_(self) -> pd.DataFrame:
        # Built column by column, since pandas would unpack a pipeline as a sequence.
        names = dict.fromkeys(name for candidate in self.candidates_ for name in candidate)
        columns = {n: pd.Series([c.get(n) for c in self.candidates_], dtype=object) for n in names}
        return pd.DataFrame(columns | {"inner_loss": self.inner_losses_}).infer_objects()

    def needed_genes(self, outputs: Any = True) -> Any:
        return find_needed_genes(self.best_estimator_)

    def decision_loss(self) -> Any:
        return Search(self).decision_loss()

    def complexity(self) -> tuple[Any, ...]:
        return get_complexity(self.model)

    def prepare(self, variants: Variants) -> Search:
        return Search(self)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.model)
