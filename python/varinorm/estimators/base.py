"""What the classifier and the regressor share."""

import os
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, column_or_1d

from varinorm.estimators.inputs import checked_weights, first_input, later_rows
from varinorm.features.arrays import Floats
from varinorm.model import saving
from varinorm.model.curves import Curve, curves
from varinorm.model.explanations import Explainer
from varinorm.model.labels import Labels
from varinorm.model.model import Model
from varinorm.model.options import Options
from varinorm.model.order import is_sorted_beyond_chance


class OnlineEstimator(BaseEstimator):  # type: ignore[misc]
    loss: str
    norm: str
    sketch: int | None
    domain: Any
    method: str
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    horizon: int | None = 1  # for the pickles of 0.1.0, which lack these
    basis: str = "linear"
    basis_size: int | None = None
    dtype: Any = np.float64
    text: Any = None
    crosses: Any = None
    _model: Model | None = None

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learns afresh: the optimum of the loss, with a ridge that is chosen from the rows.

        With `shuffle=False`, or the paper's learner alone, it is one online pass.
        """
        self._learn(None, X, y, sample_weight, fitting=True)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole state, atomically. `varinorm.load` reads it back."""
        model = self._fitted()
        seed = self.random_state
        seed = int(seed) if isinstance(seed, int | np.integer) else None
        model.notes["parameters"] = {"shuffle": bool(self.shuffle), "random_state": seed}
        saving.save(model, path)

    def curves(self) -> dict[str, Curve]:
        """For `basis="additive"`: what each column adds to the score, as (values, parts).

        A numeric column's curve is straight between its values, and 0 at the middle one. A text
        column has a part for each named category. Beyond two classes, parts have a column for each.
        """
        return curves(self._fitted())

    def score_std(self, X: Any) -> Floats:
        """The standard error of each score: a prediction, a log link's logarithm, or a logit.

        It comes from the coefficients alone, without the noise. Several outputs get a column each.
        """
        model = self._fitted()
        return self._per_output(model.core.standard_errors(later_rows(self, model, X)))

    def explain(self, X: Any) -> Floats:
        """Each input column's part in each row's score. Several outputs add a last axis.

        For a linear or an additive model, a row's parts and `baseline_` add up to its score.
        """
        model = self._fitted()
        with model.lock:
            return self._per_output(Explainer(model).parts(later_rows(self, model, X)))

    @property
    def baseline_(self) -> Floats:
        """The score of a row with every column at its mean."""
        with self._fitted().lock:
            return self._per_output(Explainer(self._fitted()).baseline())[()]

    @property
    def feature_importances_(self) -> Floats:
        """The standard deviation of each input column's part, in the units of the score."""
        with self._fitted().lock:
            return Explainer(self._fitted()).importances()

    @property
    def n_basis_columns_(self) -> int:
        """The columns that the basis adds by now."""
        return self._fitted().core.basis_columns

    @property
    def n_features_in_(self) -> int:
        model = self._fitted()
        return len(model.encoding.table_columns()) or model.core.features

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        names = self._fitted().encoding.input_names()
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the estimator was fitted without feature names")
        return np.array(names, object)

    @property
    def coef_names_(self) -> list[str]:
        """What each coefficient multiplies; a file's text columns have one for each category."""
        return self._fitted().feature_names()

    @property
    def n_samples_seen_(self) -> int:
        """The rows learned, outliers and those of weight zero aside."""
        return self._fitted().core.rows

    @property
    def n_samples_skipped_(self) -> int:
        """The rows that were screened out, for a value a million times beyond its column's."""
        return self._fitted().core.skipped

    @property
    def form_(self) -> str:
        """How the matrix is kept: "dense", "sketch", "split" or "diagonal"."""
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
        raise NotImplementedError

    def _first_labels(
        self, y: NDArray[Any], weights: Any, classes: Any, fitting: bool
    ) -> Labels | None:
        return None

    def _targets(self, model: Model, rows: Any, y: NDArray[Any], weights: Any) -> Any:
        """As the core takes them. The model may grow, once the input has passed."""
        raise NotImplementedError

    def _results(self, model: Model, scores: Floats) -> Floats:
        """What `progressive` returns."""
        raise NotImplementedError

    def _fitted(self) -> Model:
        if self._model is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit or partial_fit first"
            )
        return self._model

    def _per_output(self, values: Floats) -> Floats:
        return values if values.shape[-1] > 1 or self._fitted().has_columns else values[..., 0]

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
        progressive: bool = False,
    ) -> Any:
        """Goes on with `model`, or starts one."""
        starting = model is None
        if model is None:
            rows, encoding = first_input(self, X)
        else:
            rows = later_rows(self, model, X, learning=True)
        count = rows.shape[0]
        y = self._checked_targets(y, count)
        if weights is not None:
            weights = checked_weights(weights, count)
            if fitting and not weights.any():
                raise ValueError("every sample weight is zero, so there is nothing to learn")
        if model is None:
            labels = self._first_labels(y, weights, classes, fitting)
            model = Model(self._options(), rows.shape[1], labels, encoding, y.size // count)
        elif model.options != self._options():
            raise ValueError("parameters have changed since learning began; call fit to start over")

        if fitting and self.shuffle and model.core.converges:
            model.fit(rows, self._targets(model, rows, y, weights), weights, self._seed())
            self._model = model
            return None
        try:
            with model.lock:
                targets = self._targets(model, rows, y, weights)
                as_given = progressive or (count == 1 and not fitting)
                order = None if as_given else self._order(targets, weights, fitting)
                shuffled = fitting and order is not None
                scores = model.learn(rows, targets, weights, order, progressive, shuffled, fitting)
                results = self._results(model, scores) if progressive else None
        except KeyboardInterrupt:
            self._adopt(model, fitting)
            raise
        # Only now, so that bad input leaves an earlier model in place.
        if starting and not self._adopt(model, fitting):
            return self._learn(self._model, X, y, weights, progressive=progressive)
        if model.labels is not None and not progressive and self.horizon is None and self.shuffle:
            self._warn_of_absent_class(model)
        return results

    def _warn_of_absent_class(self, model: Model) -> None:
        if (absent := model.core.absent_class) < 0 or model.notes.get("warned_of_absence"):
            return
        assert model.labels is not None
        model.notes["warned_of_absence"] = True
        warnings.warn(
            f"the class {model.labels.values[absent]!r} was common, but has stopped coming and is "
            "being forgotten. If the rows are merely sorted by class, use method='ridge', which "
            "learns the same in any order, or fit. If this is drift, set a horizon",
            stacklevel=4,
        )

    def _seed(self) -> int:
        if isinstance(seed := self.random_state, int | np.integer) and 0 <= seed < 2**32:
            return int(seed)
        return int(check_random_state(seed).randint(2**31))

    def _adopt(self, model: Model, fitting: bool) -> bool:
        """False if another thread has started a model meanwhile, which only `fit` replaces."""
        if fitting:
            self._model = model
        return self.__dict__.setdefault("_model", model) is model

    def _order(self, targets: Any, weights: Any, fitting: bool) -> Any:
        """A shuffle of the rows that have any weight, or None for the order given."""
        any_order = self.method == "ridge" and self.basis == "linear"
        if not self.shuffle or any_order or not (fitting or self.horizon is None):
            return None
        kept = None if weights is None or weights.all() else np.flatnonzero(weights)
        if not fitting:
            targets = np.asarray(targets).reshape(len(targets), -1)[:, 0]
            if not is_sorted_beyond_chance(targets if kept is None else targets[kept]):
                return None
        random = check_random_state(self.random_state)
        return random.permutation(len(targets) if kept is None else kept)

    def _checked_targets(self, y: Any, count: int) -> NDArray[Any]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        targets = np.asarray(y)
        several = targets.ndim == 2 and targets.shape[1] > 1 and is_regressor(self)
        if (targets.ndim != 1 and not several) or targets.dtype.kind == "c":
            targets = column_or_1d(y, warn=True)
        if len(targets) != count:
            raise ValueError(f"X has {count} rows, but y has {len(targets)}")
        return targets
