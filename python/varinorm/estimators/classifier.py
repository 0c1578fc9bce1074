from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from varinorm.estimators.base import OnlineEstimator
from varinorm.features.arrays import Floats
from varinorm.features.table import list_names
from varinorm.model.labels import Labels
from varinorm.model.model import Model


def _gives_probabilities(classifier: OnlineClassifier) -> bool:
    return classifier.loss != "hinge"


class OnlineClassifier(ClassifierMixin, OnlineEstimator):  # type: ignore[misc]
    """A linear classifier that learns raw columns in one pass, with nothing to tune.

    Parameters
    ----------
    loss : "logistic" (softmax beyond two classes) or "hinge"
    norm : "auto", "full", "diagonal", "adagrad", "euclidean" or "combined"
        "auto" chooses by the number of features alone: the full matrix, a sketch of it, or its
        diagonal. `form_` says which.
    sketch : int or None
        Keep that many directions of the matrix, in memory linear in the number of features.
    domain : a convex set or None
        Constrains each row of `coef_`, in the units of the data. The intercept stays free.
    method : "mixture" or "betting"
        "betting" is the coin-betting learner alone; "mixture" mixes it with Newton steps.
    fit_intercept : bool
    shuffle : bool
        Whether `fit` shuffles the rows. `partial_fit` never does.
    random_state : int, RandomState or None
        Seeds that shuffle, which is all that is random.

    Attributes
    ----------
    classes_ : array of the labels, sorted
    coef_ : array of shape (1, features) for two classes, else (classes, features)
    intercept_ : array of shape (1,) or (classes,)
    """

    def __init__(
        self,
        loss: str = "logistic",
        *,
        norm: str = "auto",
        sketch: int | None = None,
        domain: Any = None,
        method: str = "mixture",
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.norm = norm
        self.sketch = sketch
        self.domain = domain
        self.method = method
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
        """Goes on learning, in the order given. A weight multiplies its row's loss.

        The first call fixes the classes: `classes`, or else its own labels. If that is one label,
        the second is admitted when it comes.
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
        """`partial_fit`, returning each row's probabilities from just before it was learned.

        The hinge loss has none, so it gives 1 to the predicted class and 0 to the others.
        """
        model = self._continued(classes)
        scores = self._learn(model, X, y, sample_weight, classes=classes, scoring=True)
        model = self._fitted()
        if not _gives_probabilities(self):
            return np.eye(len(self.classes_))[model.choices(scores)]
        return np.exp(model.log_probabilities(scores))

    def decision_function(self, X: Any) -> Floats:
        """`X @ coef_.T + intercept_`, as a vector for two classes."""
        scores = self._fitted().by_class(self._scores(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self._fitted().choices(self._scores(X))]

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        return np.exp(self._fitted().log_probabilities(self._scores(X)))

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        return self._fitted().log_probabilities(self._scores(X))

    @property
    def classes_(self) -> NDArray[Any]:
        labels = self._fitted().labels
        assert labels is not None
        return labels.array()

    @property
    def coef_(self) -> Floats:
        return self._fitted().coefficients()[0]

    @property
    def intercept_(self) -> Floats:
        model = self._fitted()
        return model.by_class(model.core.intercept)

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

    def _first_labels(self, y: NDArray[Any], classes: ArrayLike | None) -> Labels:
        source = y if classes is None else np.asarray(classes)
        labels = Labels(_distinct(source), _unsized(source.dtype))
        fractional = any(isinstance(label, float) and label % 1 for label in labels.values)
        if classes is None and fractional and len(labels) > 2:
            raise ValueError(
                "Unknown label type: continuous. Use OnlineRegressor for such targets, "
                "or list them as classes= in partial_fit"
            )
        if len(labels) < 2 and self.domain is not None:
            raise ValueError("y has 1 class; with a domain, give both as classes= in partial_fit")
        return labels

    def _learn_rows(self, model: Model, rows: Any, y: NDArray[Any], *details: Any) -> None:
        labels, weights = model.labels, details[0]
        assert labels is not None
        present = y if weights is None else y[weights != 0]
        if len(labels) == 1 and len({*labels.values, *(arrivals := _distinct(present))}) == 2:
            labels = Labels(labels.values, labels.dtype)
            labels.add(arrivals)
        if len(present) < len(y):  # the label of a row of weight zero is never looked at
            y = np.where(weights != 0, y, present[:1] if len(present) else labels.array()[:1])
        try:
            model.learn(rows, labels.encode(y), *details)
        except KeyboardInterrupt:
            model.labels = labels
            raise
        model.labels = labels


def _unsized(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A later label may be a longer string."""
    return np.dtype({"U": str, "T": object, "S": bytes}.get(dtype.kind, dtype))


def _distinct(labels: NDArray[Any]) -> set[Any]:
    distinct = set((np.unique(labels) if labels.dtype.kind in "biuf" else labels).tolist())
    for label in distinct:
        # The last is pandas' missing value, which cannot be compared.
        if label is None or str(label) == "<NA>" or label != label or label in (np.inf, -np.inf):
            row = [str(other) for other in labels.tolist()].index(str(label))
            raise ValueError(f"row {row}: the label {label} is missing, NaN or infinity")
    return distinct
