from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin

from varinorm.estimators.base import OnlineEstimator
from varinorm.features.arrays import Floats
from varinorm.model.model import Model
from varinorm.model.options import Options


class OnlineRegressor(RegressorMixin, OnlineEstimator):  # type: ignore[misc]
    """A linear regressor that learns raw columns, with nothing to tune.

    Parameters
    ----------
    loss : "squared", "absolute", "huber" or "quantile"
    quantile : float
        The quantile that `loss="quantile"` predicts.
    huber_threshold : float
        Where Huber's loss turns linear, in units of the running spread of the residuals.
    norm, sketch, domain, method, basis, basis_size, horizon, text, crosses, fit_intercept,
    shuffle, random_state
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
        basis: str = "linear",
        basis_size: int | None = None,
        horizon: int | None = None,
        text: Any = None,
        crosses: Any = None,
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
        self.basis = basis
        self.basis_size = basis_size
        self.horizon = horizon
        self.text = text
        self.crosses = crosses
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.random_state = random_state

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Goes on learning, in the order given unless that is sorted by `y`."""
        self._learn(self._model, X, y, sample_weight)
        return self

    def progressive(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Floats:
        """Learns in order, and returns each row's prediction from `horizon` rows before, or 1."""
        predictions: Floats = self._learn(self._model, X, y, sample_weight, progressive=True)
        return predictions

    def predict(self, X: Any) -> Floats:
        return self._scores(X)[:, 0]

    @property
    def coef_(self) -> Floats:
        return self._fitted().coefficients().ravel()

    @property
    def intercept_(self) -> float:
        return float(self._fitted().intercepts()[0])

    def _options(self) -> Options:
        shared = self.loss, self.norm, self.sketch, self.domain, self.fit_intercept, self.method
        return Options(
            *shared,
            self.quantile,
            self.huber_threshold,
            self.horizon,
            None,
            self.basis,
            self.basis_size,
        )

    def _targets(self, model: Model, rows: Any, y: NDArray[Any], weights: Any) -> Any:
        return np.asarray(y, np.float64)

    def _results(self, model: Model, scores: Floats) -> Floats:
        return scores[:, 0]
