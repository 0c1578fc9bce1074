from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from varinorm._arrays import precision_of
from varinorm.estimators.base import OnlineEstimator
from varinorm.estimators.inputs import later_rows
from varinorm.features.arrays import Floats
from varinorm.model.model import Model
from varinorm.model.options import Options, quantiles_of


class OnlineRegressor(RegressorMixin, OnlineEstimator):  # type: ignore[misc]
    """A linear regressor that learns raw columns, with nothing to tune.

    A 2-D `y` fits several targets on one matrix.

    Parameters
    ----------
    loss : "squared", "absolute", "huber", "quantile", "poisson", "gamma" or "tweedie"
        The last three have a log link. Give an exposure as the sample weight of a rate.
    quantile : float, or a list of them
        The quantile that `loss="quantile"` predicts. A list gives a column for each.
    power : float
        Of the Tweedie loss, from 1 (Poisson) to 2 (Gamma).
    intervals : bool
        Follow the model's own errors, for `predict_interval`.
    huber_threshold : float
        Where Huber's loss turns linear, in units of the running spread of the residuals.
    norm, sketch, domain, method, basis, basis_size, horizon, text, crosses, dtype,
    fit_intercept, shuffle, random_state
        As in `OnlineClassifier`.

    Attributes
    ----------
    coef_ : array of shape (features,), in the units of the data
        Several targets or quantiles get a row each.
    intercept_ : float, or an array likewise
    """

    power: float = 1.5  # for the pickles of 0.1.0, which lack these
    intervals: bool = False

    def __init__(
        self,
        loss: str = "squared",
        *,
        quantile: float | Sequence[float] = 0.5,
        power: float = 1.5,
        intervals: bool = False,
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
        dtype: Any = np.float64,
        fit_intercept: bool = True,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.intervals = intervals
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
        self.dtype = dtype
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
        return self._results(self._fitted(), self._scores(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """A lower and an upper end for each row, and for each target if there are several.

        They come from the model's own errors at its `horizon`, and need `intervals=True`.
        """
        model = self._fitted()
        ends = model.intervals(later_rows(self, model, X), coverage)
        return ends if model.targets > 1 else ends[:, 0]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R^2. For several quantiles, the mean share of the pinball loss that they explain."""
        if not isinstance(levels := self._fitted().options.quantile, tuple):
            return float(super().score(X, y, sample_weight))
        shares = [
            d2_pinball_score(y, column, sample_weight=sample_weight, alpha=level)
            for level, column in zip(levels, self.predict(X).T, strict=True)
        ]
        return float(np.mean(shares))

    @property
    def coef_(self) -> Floats:
        return self._per_output(self._fitted().coefficients().T).T

    @property
    def intercept_(self) -> float | Floats:
        model = self._fitted()
        return model.intercepts() if model.has_columns else float(model.intercepts()[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.domain is None and np.ndim(self.quantile) == 0
        tags.target_tags.positive_only = self._options().link_power is not None
        return tags

    def _options(self) -> Options:
        shared = self.loss, self.norm, self.sketch, self.domain, self.fit_intercept, self.method
        return Options(
            *shared,
            quantiles_of(self.quantile),
            self.huber_threshold,
            self.horizon,
            None,
            self.basis,
            self.basis_size,
            self.power,
            self.intervals,
            precision_of(self.dtype),
        )

    def _targets(self, model: Model, rows: Any, y: NDArray[Any], weights: Any) -> Any:
        return np.asarray(y, np.float64)

    def _results(self, model: Model, scores: Floats) -> Floats:
        predictions = model.predictions(scores)
        return predictions if model.has_columns else predictions[:, 0]
