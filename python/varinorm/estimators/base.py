"""What the classifier and the regressor share."""

from __future__ import annotations

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, column_or_1d

from varinorm.estimators.inputs import column_labels, first_rows, later_rows
from varinorm.features.arrays import Floats
from varinorm.features.table import TableEncoding
from varinorm.model.labels import Labels
from varinorm.model.model import Model, Options


class OnlineEstimator(BaseEstimator):  # type: ignore[misc]
    loss: str
    norm: str
    sketch: int | None
    domain: Any
    method: str
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    _model: Model | None = None

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learns afresh in one pass, over a seeded shuffle of the rows unless `shuffle=False`."""
        self._learn(None, X, y, sample_weight, fitting=True)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole state, atomically. `varinorm.load` reads it back."""
        model = self._fitted()
        seed = self.random_state
        seed = int(seed) if isinstance(seed, int | np.integer) else None
        model.notes["parameters"] = {"shuffle": bool(self.shuffle), "random_state": seed}
        model.save(path)

    @property
    def n_features_in_(self) -> int:
        model = self._fitted()
        if isinstance(model.encoding, TableEncoding):
            return len(model.encoding.columns)
        return model.core.features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        model = self._fitted()
        names = model.names
        if isinstance(model.encoding, TableEncoding) and model.encoding.named:
            names = [column.name for column in model.encoding.columns]
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the estimator was fitted without feature names")
        return np.array(names, object)

    @property
    def coef_names_(self) -> list[str]:
        """What each coefficient multiplies; a file's text columns have one for each category."""
        return self._fitted().feature_names()

    @property
    def n_samples_seen_(self) -> int:
        """The rows learned, those of weight zero aside."""
        return self._fitted().core.rows

    @property
    def form_(self) -> str:
        """How the matrix is kept: "dense", "sketch" or "diagonal"."""
        return self._fitted().core.form

    @property
    def sketch_(self) -> int | None:
        """The size of the sketch in use."""
        return self._fitted().core.sketch or None

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _options(self) -> Options:
        return Options(
            self.loss, self.norm, self.sketch, self.domain, self.fit_intercept, self.method
        )

    def _first_labels(self, y: NDArray[Any], classes: ArrayLike | None) -> Labels | None:
        return None

    def _learn_rows(self, model: Model, rows: Any, y: NDArray[Any], *details: Any) -> None:
        raise NotImplementedError

    def _fitted(self) -> Model:
        if self._model is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit or partial_fit first"
            )
        return self._model

    def _scores(self, X: Any) -> Floats:
        model = self._fitted()
        return model.scores(later_rows(self, model, X))

    def _learn(
        self,
        model: Model | None,
        X: Any,
        y: Any,
        weights: Any,
        *,
        classes: ArrayLike | None = None,
        fitting: bool = False,
        scoring: bool = False,
    ) -> Any:
        """Goes on with `model`, or starts one. If `scoring`, returns the progressive scores."""
        rows = first_rows(self, X) if model is None else later_rows(self, model, X)
        count = rows.shape[0]
        y = self._checked_targets(y, count)
        kept = None
        if weights is not None:
            weights = np.full(count, weights) if np.isscalar(weights) else np.asarray(weights)
            if weights.shape != (count,):
                raise ValueError(f"sample_weight must have shape {(count,)}, not {weights.shape}")
            if not weights.all():
                kept = np.flatnonzero(weights)
                if fitting and not len(kept):
                    raise ValueError("every sample weight is zero, so there is nothing to learn")

        if model is None:
            present = y if kept is None or not len(kept) else y[kept]
            model = Model(self._options(), rows.shape[1], self._first_labels(present, classes))
            model.names = column_labels(X)
        elif model.options != self._options():
            raise ValueError("parameters have changed since learning began; call fit to start over")

        order = None
        if fitting and self.shuffle:
            order = check_random_state(self.random_state).permutation(
                count if kept is None else kept
            )
        scores = np.empty((count, model.core.outputs)) if scoring else None
        try:
            self._learn_rows(model, rows, y, weights, order, scores, order is not None)
        except KeyboardInterrupt:
            self._model = model
            raise
        self._model = model  # only now, so that bad input leaves an earlier model in place
        return scores

    def _checked_targets(self, y: Any, count: int) -> NDArray[Any]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        targets = np.asarray(y)
        if targets.ndim != 1 or targets.dtype.kind == "c":
            targets = column_or_1d(y, warn=True)
        if len(targets) != count:
            raise ValueError(f"X has {count} rows, but y has {len(targets)}")
        return targets
