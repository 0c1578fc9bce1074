from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from varinorm._arrays import precision_of
from varinorm.estimators.base import OnlineEstimator
from varinorm.estimators.classes import grown_labels, labels_of, named_labels
from varinorm.estimators.inputs import later_rows
from varinorm.features.arrays import Floats
from varinorm.features.names import list_names
from varinorm.model.class_weights import check_weighted_labels
from varinorm.model.labels import Labels
from varinorm.model.model import Model
from varinorm.model.options import Options


def _gives_probabilities(classifier: OnlineClassifier) -> bool:
    return classifier.loss != "hinge"


class OnlineClassifier(ClassifierMixin, OnlineEstimator):  # type: ignore[misc]
    """A linear classifier that learns raw columns, with nothing to tune.

    Parameters
    ----------
    loss : "logistic" (softmax beyond two classes) or "hinge"
    norm : "auto", "full", "diagonal", "adagrad", "euclidean" or "combined"
        "auto" gives the often non-zero columns the full matrix, or a sketch of it, and the others
        a diagonal. `form_` says which.
    sketch : int or None
        Keep that many directions of the matrix, in memory linear in the number of features.
    domain : a convex set or None
        Constrains each row of `coef_`, in the units of the data. The intercept stays free.
    method : "mixture", "betting" or "ridge"
        "betting" is the coin-betting learner alone; "mixture" mixes it with Newton steps.
        "ridge" is exact least squares, the same in any order. It keeps about 1,024 of the rows.
    basis : "linear", "additive" or "nonlinear"
        "additive" fits a curve to each column, and "nonlinear" fits their interactions too. Both
        keep up to about 20,000 of the rows in the model, and have no `coef_`.
    basis_size : int or None
        The most columns that the basis adds: by default 512 if additive, and 128 if nonlinear.
    horizon : int or None
        How many rows ahead of the last label the predictions lie. With None, `predict` stays good
        at any distance, and `progressive` predicts the next row.
    class_weight : dict, "balanced" or None
        Multiplies the weight of each class's rows. In a stream, "balanced" uses the rows so far.
    text : list of columns or None
        Columns to read as categories although they hold numbers, or differ in nearly every row.
    crosses : list of pairs of columns, "all" or None
        Adds a feature for each pair of their categories or words.
    dtype : np.float64 or np.float32
        The precision of the matrix. Single is quicker from a few hundred columns on.
    fit_intercept : bool
    shuffle : bool
        Whether `fit` ignores the order of the rows, and `partial_fit` shuffles those that are
        sorted by label, if there is no horizon.
    random_state : int, RandomState or None
        Seeds that shuffle and the folds of `fit`, which are all that is random.

    Attributes
    ----------
    classes_ : array of the labels, sorted
    coef_ : array of shape (1, features) for two classes, else (classes, features)
    intercept_ : array of shape (1,) or (classes,)
    """

    class_weight: Mapping[Any, float] | str | None = None  # for the pickles of 0.1.0

    def __init__(
        self,
        loss: str = "logistic",
        *,
        norm: str = "auto",
        sketch: int | None = None,
        domain: Any = None,
        method: str = "mixture",
        basis: str = "linear",
        basis_size: int | None = None,
        horizon: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        text: Any = None,
        crosses: Any = None,
        dtype: Any = np.float64,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.norm = norm
        self.sketch = sketch
        self.domain = domain
        self.method = method
        self.basis = basis
        self.basis_size = basis_size
        self.horizon = horizon
        self.class_weight = class_weight
        self.text = text
        self.crosses = crosses
        self.dtype = dtype
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Goes on learning, in the order given unless that is sorted by label.

        A new label adds a class, unless the first call named them all in `classes`.
        """
        self._learn(self._continued(classes), X, y, sample_weight, classes=classes)
        return self

    def progressive(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """Learns in order, and returns each row's probabilities from `horizon` rows before, or 1.

        The hinge loss has none, so it gives 1 to the predicted class and 0 to the others.
        """
        model = self._continued(classes)
        results: Floats = self._learn(model, X, y, sample_weight, classes=classes, progressive=True)
        return results

    def decision_function(self, X: Any) -> Floats:
        """`X @ coef_.T + intercept_`, as a vector for two classes."""
        with (model := self._fitted()).lock:
            scores = model.by_class(self._scores(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        with (model := self._fitted()).lock:
            return np.asarray(self.classes_[model.classify(later_rows(self, model, X))])

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self._log_probabilities(X))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        return self._log_probabilities(X)

    @property
    def classes_(self) -> NDArray[Any]:
        labels = self._fitted().labels
        assert labels is not None
        return labels.array()

    @property
    def coef_(self) -> Floats:
        return self._fitted().coefficients()

    @property
    def intercept_(self) -> Floats:
        return self._fitted().intercepts()

    def _continued(self, classes: ArrayLike | None) -> Model | None:
        model = self._model
        if classes is not None and model is not None and model.labels is not None:
            given = np.asarray(classes).tolist()
            if model.labels.index.keys() != set(given):
                raise ValueError(
                    f"classes is {list_names(given)}, but the model's are "
                    f"{list_names(self.classes_.tolist())}"
                )
        return model

    def _log_probabilities(self, X: Any) -> Floats:
        with (model := self._fitted()).lock:
            return model.log_probabilities(self._scores(X))

    def _options(self) -> Options:
        shared = self.loss, self.norm, self.sketch, self.domain, self.fit_intercept, self.method
        rule: Any = self.class_weight
        if rule is not None and isinstance(rule, Mapping):
            rule = dict(rule)
        return Options(
            *shared,
            horizon=self.horizon,
            class_weight=rule,
            basis=self.basis,
            basis_size=self.basis_size,
            dtype=precision_of(self.dtype),
        )

    def _first_labels(self, y: NDArray[Any], weights: Any, classes: Any, fitting: bool) -> Labels:
        labels = labels_of(y, weights) if classes is None else named_labels(np.asarray(classes))
        if len(labels) < 2 and self.domain is not None:
            raise ValueError("y has 1 class; with a domain, give both as classes= in partial_fit")
        if fitting or labels.fixed:
            check_weighted_labels(self.class_weight, labels)
        return labels

    def _targets(self, model: Model, rows: Any, y: NDArray[Any], weights: Any) -> Any:
        assert model.labels is not None
        if (targets := model.labels.encode(y)) is not None:
            return targets
        labels, targets = grown_labels(model.labels, y, weights)
        if labels is not model.labels:
            model.check(rows, np.zeros(len(y)), weights)
            model.grow(model.core.features, labels.values)
            model.labels = labels
        return targets

    def _results(self, model: Model, scores: Floats) -> Floats:
        assert model.labels is not None
        if not _gives_probabilities(self):
            return np.eye(len(model.labels))[model.choices(scores)]
        return np.exp(model.log_probabilities(scores))
