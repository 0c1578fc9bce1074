from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin

from varinorm.estimators.base import OnlineEstimator
from varinorm.features.arrays import Floats
from varinorm.model.model import Model, Options


class OnlineRegressor(RegressorMixin, OnlineEstimator):  # type: ignore[misc]
    """A linear regressor that learns raw columns in one pass, with nothing to tune.

    Parameters
    ----------
    loss : "squared", "absolute", "huber" or "quantile"
    quantile : float
        The quantile that `loss="quantile"` predicts.
    huber_threshold : float
        Where Huber's loss turns linear, in units of the running spread of the residuals.
    norm, sketch, domain, method, fit_intercept, shuffle, random_state
        As in `OnlineClassifier`.

    Attributes
    ----------
    coef_ : array of shape (features,), in the units of the data
    intercept_ : float
    """

    def __init__(
        self,
        loss: str = "squared",
        *,
        quantile: float = 0.5,
        huber_threshold: float = 1.35,
        norm: str = "auto",
        sketch: int | None = None,
        domain: Any = None,
        method: str = "mixture",
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.huber_threshold = huber_threshold
        self.norm = norm
        self.sketch = sketch
        self.domain = domain
        self.method = method
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Goes on learning, in the order given. A weight multiplies its row's loss."""
        self._learn(self._model, X, y, sample_weight)
        return self

    def progressive(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Floats:
        """`partial_fit`, returning each row's prediction from just before it was learned."""
        scores: Floats = self._learn(self._model, X, y, sample_weight, scoring=True)
        return scores[:, 0]

    def predict(self, X: Any) -> Floats:
        return self._scores(X)[:, 0]

    @property
    def coef_(self) -> Floats:
        return self._fitted().coefficients()[0].ravel()

    @property
    def intercept_(self) -> float:
        return float(self._fitted().core.intercept[0])

    def _options(self) -> Options:
        return (
            super()
            ._options()
            ._replace(quantile=self.quantile, huber_threshold=self.huber_threshold)
        )

    def _learn_rows(self, model: Model, rows: Any, y: NDArray[Any], *details: Any) -> None:
        model.learn(rows, np.asarray(y, np.float64), *details)
