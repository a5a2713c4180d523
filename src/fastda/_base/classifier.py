"""The base of every classifier. A method is two functions over a batch of folds."""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .._core.arrays import Array, Unfittable
from .._core.cells import FoldMatrixView
from .._core.data import check_table
from .._core.folds import Folds, FullDataFolds
from . import bayes
from .genes import forget_fit, learn_genes, match_genes
from .inputs import align_to_rows, densify_folds, is_dask_array, read_data, to_dense, to_matrix
from .predictions import Needs, Predictions, compute_log_posteriors
from .step import Step, Traits

State = dict[str, Array]
UNDERFLOW = 750  # the exponential of minus this is zero


class BatchOfOne:
    """A fitted estimator's attributes, with the leading axis of folds put back."""

    def __init__(self, estimator: object) -> None:
        self._estimator = estimator

    def __getattr__(self, name: str) -> Array:
        return np.asarray(getattr(self._estimator, name))[None]


class BayesClassifier(ClassifierMixin, Step):
    """Priors, loss and posteriors around `learn` and `log_likelihood`.

    `fit` runs them on a batch of one and keeps the state as attributes. `evaluate` runs them on
    all folds at once, so a subclass that defines both needs nothing else to be fast there. They
    may run on several threads, and must not change `self`. To let users choose `priors` or `loss`,
    make them parameters.

    Examples
    --------
    >>> from fastda import evaluate
    >>> class CityBlock(BayesClassifier):
    ...     def learn(self, folds):
    ...         return {"means_": folds.moments.means}
    ...     def log_likelihood(self, state, queries):
    ...         return -abs(queries.gather()[:, :, None] - state.means_[:, None]).sum(axis=3)
    >>> X, y = [[0, 7], [1, 9], [2, 8], [6, 9], [7, 7], [8, 8]], list("aaabbb")
    >>> CityBlock().fit(X, y).means_
    array([[1., 8.],
           [7., 8.]])
    >>> evaluate(CityBlock(), X, y, cv="loo").error
    0.0
    """

    traits = Traits(thread_safe=True, by_name=True)
    priors: Any = "empirical"
    loss: Any = None
    classes_: Array
    class_counts_: Array
    priors_: Array

    def learn(self, folds: Folds) -> State:
        """Arrays with a leading axis of folds, under the names of the fitted attributes."""
        raise NotImplementedError(f"{type(self).__name__} must define learn")

    def log_likelihood(self, state: Any, queries: FoldMatrixView) -> Array:
        """A new (fold, row, class) array, up to a constant for each row."""
        raise NotImplementedError(f"{type(self).__name__} must define log_likelihood")

    def genes_used(self, state: Any) -> Array | None:
        """A (fold, gene) mask, from a method that chooses genes of its own."""
        return None

    def _score_held_out_directly(self, folds: Folds) -> tuple[Array, Array | None] | None:
        """The held-out log-likelihoods and `genes_used`, if there is a quicker way to those.

        A grid's variants can share work here that `learn` would repeat.
        """
        return None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        defined_names = vars(
            cls
        ).keys()  # an inherited shortcut would bypass a subclass's own mathematics
        if (
            defined_names & {"learn", "log_likelihood"}
            and "_score_held_out_directly" not in defined_names
        ):
            cls._score_held_out_directly = BayesClassifier._score_held_out_directly  # type: ignore[method-assign]

    def decision_loss(self) -> Any:
        return self.loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from samples in rows. `sample_weight` acts as repeated rows."""
        self.check_parameters()
        return self._fit(FullDataFolds(read_data(X, y, sample_weight)))

    def predict(self, X: Any) -> Array:
        """The class with the least expected loss: without a `loss`, the most probable one."""
        calls = self._predict_with_scores(X).calls[0]
        return self.classes_[calls]

    def predict_proba(self, X: Any) -> Array:
        """Posterior probabilities, in the order of `classes_`."""
        return bayes.compute_posteriors(self._predictions(X).class_scores()[0])

    def predict_log_proba(self, X: Any) -> Array:
        """Log-posteriors, which stay exact where the probabilities underflow."""
        return compute_log_posteriors(self._predictions(X).class_scores()[0])

    def decision_function(self, X: Any) -> Array:
        """Scores whose highest is the call. For two classes, the second's less the first's."""
        state, queries = self._prepare_prediction(X)
        joint = self.log_likelihood(state, queries)[0] + bayes.compute_log(self.priors_)
        if not (joint.max(axis=1) > -np.inf).all() or np.isinf(joint.max()):
            raise Unfittable(self._explain_undefined_posterior(queries.X, self._match_input(X)))
        loss = bayes.resolve_loss(self.loss, self.classes_)
        scores = joint if loss is None else bayes.compute_negative_log_regret(joint, loss)
        if np.isinf(scores).any():  # votes can rule a class out, and metrics refuse infinity
            finite = np.where(np.isinf(scores), np.nan, scores)
            low = np.nan_to_num(np.fmin.reduce(finite, axis=1, keepdims=True))
            high = np.nan_to_num(np.fmax.reduce(finite, axis=1, keepdims=True))
            scores = np.clip(scores, low - UNDERFLOW, high + UNDERFLOW)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right calls. Labels and weights are matched to X as in `fit`."""
        weights = align_to_rows(X, sample_weight, "sample_weight")
        return super().score(X, align_to_rows(X, y, "y"), weights)

    def _fit(self, folds: Folds) -> Self:
        state = self._learn_with_priors(self._adapt_folds(folds))
        forget_fit(self)
        learn_genes(self, folds.data.table.source)
        self._keep(state, folds.data.classes)
        return self

    def _keep(self, state: State, classes: Any) -> None:
        self.classes_ = classes
        for name, values in state.items():
            setattr(self, name, values[0])

    def _learn_with_priors(self, folds: Folds) -> State:
        state = self.learn(folds)
        for name, values in state.items():
            if getattr(values, "shape", ())[:1] not in ((1,), (len(folds),)):
                raise TypeError(f"learn must give {name} as an array with a leading axis of folds")
        return self._build_priors_state(folds.data.classes, folds.counts) | state

    def _build_priors_state(self, classes: Any, counts: Array) -> State:
        bayes.resolve_loss(self.loss, classes)
        return {
            "class_counts_": counts,
            "priors_": bayes.resolve_priors(self.priors, classes, counts),
        }

    def _prepare_prediction(self, X: Any) -> tuple[Any, FoldMatrixView]:
        read = to_matrix if self.traits.takes_sparse else to_dense
        return BatchOfOne(self), FoldMatrixView(read(self._match_input(X)))

    def _match_input(self, X: Any) -> Any:
        return match_genes(self, X, self.needed_genes)

    def _adapt_folds(self, folds: Folds) -> Folds:
        return folds if self.traits.takes_sparse else densify_folds(folds)

    def _predict_with_scores(self, X: Any) -> Predictions:
        predictions = self._predictions(X)
        loss = bayes.resolve_loss(self.loss, self.classes_)
        return bayes.minimize_expected_loss(predictions, loss, self.class_counts_[None])

    def _predictions(self, X: Any) -> Predictions:
        if is_dask_array(X):
            blocks = (block.compute() for block in X.rechunk({1: -1}).blocks)
            parts = (self._predictions(block) for block in blocks if len(block))
            calls, scores, *_ = zip(*parts, strict=True)
            return Predictions(np.concatenate(calls, axis=1), np.concatenate(scores, axis=1))
        state, queries = self._prepare_prediction(X)
        log_likelihood = self.log_likelihood(state, queries)
        try:
            return bayes.add_log_priors(log_likelihood, bayes.compute_log(state.priors_))
        except Unfittable:
            raise Unfittable(
                self._explain_undefined_posterior(queries.X, self._match_input(X))
            ) from None

    def _explain_undefined_posterior(self, X: Any, source: Any) -> str:
        """Bad values raise an error of their own."""
        check_table(X, source, self.traits.takes_nan)
        return (
            "a sample has no likelihood under any class with a positive prior; "
            "are its values so large that their squares overflow?"
        )

    def predict_folds(self, folds: Folds, needs: Needs) -> Predictions:
        """The held-out predictions of every fold."""
        folds = self._adapt_folds(folds)
        if (quick := self._score_held_out_directly(folds)) is not None:
            state = SimpleNamespace(**self._build_priors_state(folds.data.classes, folds.counts))
            log_likelihood, used = quick
        else:
            state = SimpleNamespace(**self._learn_with_priors(folds))
            log_likelihood = self.log_likelihood(state, folds.queries)
            used = self.genes_used(state) if needs == Needs.GENES else None
        predictions = self._decide(log_likelihood, state, folds)
        if needs == Needs.CALLS:
            return Predictions(predictions.calls)
        return predictions._replace(genes=folds.origins(used) if needs == Needs.GENES else None)

    def _decide(self, log_likelihood: Array, state: Any, folds: Folds) -> Predictions:
        try:
            predictions = bayes.add_log_priors(log_likelihood, bayes.compute_log(state.priors_))
        except Unfittable as error:
            table = folds.take(error.folds).alone().data.table
            raise Unfittable(
                self._explain_undefined_posterior(table.matrix, table.source), error.folds
            ) from None
        loss = bayes.resolve_loss(self.loss, folds.data.classes)
        return bayes.minimize_expected_loss(predictions, loss, state.class_counts_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.traits.takes_nan
        return tags
