"""A linear model with its labels and columns: what the estimators, the command line and the
River adapter share. It does not import scikit-learn, which takes longer than most fits."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varinorm import _core
from varinorm.features.arrays import Floats
from varinorm.features.indexed import IndexEncoding
from varinorm.features.table import TableEncoding
from varinorm.model.labels import Labels
from varinorm.online import parts
from varinorm.online.domains import core_of
from varinorm.storage import files

CLASSIFICATION_LOSSES = ("logistic", "hinge")
REGRESSION_LOSSES = ("squared", "absolute", "huber", "quantile")
NORMS = ("auto", "full", "diagonal", "adagrad", "euclidean", "combined")
METHODS = ("mixture", "betting")
_BLOCK_CELLS = 1 << 19
_STATE, _FOLLOWER = "state/", "follower/"
_LOSS_ALIASES = {
    "softmax": "logistic",
    "log_loss": "logistic",
    "squared_error": "squared",
    "absolute_error": "absolute",
}


class Options(NamedTuple):
    loss: str
    norm: str = "auto"
    sketch: int | None = None
    domain: Any = None
    fit_intercept: bool = True
    method: str = "mixture"
    quantile: float = 0.5
    huber_threshold: float = 1.35

    @property
    def loss_name(self) -> str:
        return _LOSS_ALIASES.get(self.loss, self.loss)


class Model:
    def __init__(self, options: Options, features: int, labels: Labels | None = None) -> None:
        self.options = options
        self.labels = labels
        self.core = _new_core(options, features, labels)
        self.names: list[Any] | None = None  # of the columns of the first data frame
        self.encoding: TableEncoding | IndexEncoding | None = None  # of the first file
        self.notes: dict[str, Any] = {}  # plain values that the model's maker saves with it
        # Where `core` learned ordered rows in a shuffle, the state that learned them in order.
        self.follower: files.Arrays = {}

    @property
    def task(self) -> str:
        return "regression" if self.labels is None else "classification"

    def grow(self, features: int, labels: Any = ()) -> None:
        """Makes room for that many features, and for those of the labels that are new."""
        classes = self.core.classes
        if self.labels is not None:
            classes = max(classes, len(self.labels.index.keys() | labels))
        if (features, classes) != (self.core.features, self.core.classes):
            self.core.grow(features, classes)
        if self.labels is not None:
            self.labels.add(labels)

    def learn(
        self, rows: Any, y: Any, weights: Any, order: Any, scores: Any, stationary: bool
    ) -> None:
        """As the core's `learn`, which would convert an array of integers whole."""
        if not _is_large_and_integral(rows):
            return self.core.learn(rows, y, weights, order, scores, stationary)
        y = np.asarray(y, np.float64)
        # Integers are finite, so once y and the weights pass, no block can fail.
        self.core.learn(np.broadcast_to(0.0, rows.shape), y, weights, np.empty(0, np.int64))
        for block in _blocks(rows):
            taken = block if order is None else order[block]
            if not len(y[taken]):  # the order leaves out rows of weight zero
                break
            shares = None if weights is None else weights[taken]
            out = None if scores is None else scores[block]
            self.core.learn(rows[taken], y[taken], shares, None, out, stationary)

    def scores(self, rows: Any) -> Floats:
        if not _is_large_and_integral(rows):
            return self.core.scores(rows)
        return np.concatenate([self.core.scores(rows[block]) for block in _blocks(rows)])

    def by_class(self, outputs: Floats) -> Floats:
        """Reorders the last axis from the core's outputs to the sorted labels."""
        if self.labels is None:
            return outputs
        if outputs.shape[-1] > 1:
            return outputs[..., self.labels.order]
        return -outputs if self.labels.order == [1, 0] else outputs

    def coefficients(self) -> tuple[Floats, Floats]:
        """The coefficients, a row for each output, and the intercepts."""
        coefficients = self.by_class(self.core.coef.T).T
        if isinstance(self.encoding, IndexEncoding):
            coefficients = coefficients[:, np.argsort(self.encoding.indices(), kind="stable")]
        return coefficients, self.by_class(self.core.intercept)

    def feature_names(self) -> list[str]:
        """In the order of the coefficients."""
        if isinstance(self.encoding, TableEncoding):
            return self.encoding.feature_names()
        if isinstance(self.encoding, IndexEncoding):
            return [str(index) for index in np.sort(self.encoding.indices()).tolist()]
        return [str(name) for name in self.names or (f"x{i}" for i in range(self.core.features))]

    def choices(self, scores: Floats) -> NDArray[np.intp]:
        """The predicted classes, as places among the sorted labels."""
        assert self.labels is not None
        scores = self.by_class(scores)
        if scores.shape[1] > 1:
            return scores.argmax(axis=1)  # type: ignore[no-any-return]
        return ((scores[:, 0] > 0) & (len(self.labels) > 1)).astype(np.intp)

    def log_probabilities(self, scores: Floats) -> Floats:
        """A column for each of the sorted labels."""
        assert self.labels is not None
        if len(self.labels) == 1:
            return np.zeros_like(scores)
        return log_softmax(self.by_class(scores))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "core": (self.core.features, self.core.state())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        features, arrays = state["core"]
        self.core = _new_core(self.options, features, self.labels)
        self.core.restore(arrays)

    def settings(self, arrays: files.Arrays) -> dict[str, Any]:
        """The options as plain values. The domain's arrays are added to `arrays`."""
        plain = {
            k: v.item() if isinstance(v, np.generic) else v
            for k, v in self.options._asdict().items()
        }
        return {**plain, "domain": parts.describe(self.options.domain, arrays, "domain")}

    def save(self, path: files.PathLike) -> None:
        arrays = {_STATE + name: array for name, array in self.core.state().items()}
        arrays |= {_FOLLOWER + name: array for name, array in self.follower.items()}
        header = {
            "options": self.settings(arrays),
            "features": self.core.features,
            "names": self.names,
            "encoding": self.encoding and {"kind": self.encoding.kind, **asdict(self.encoding)},
            "notes": self.notes,
        }
        if self.labels is not None:
            header["labels"] = self.labels.describe()
        files.write(path, "regressor" if self.labels is None else "classifier", header, arrays)

    @classmethod
    def restore(cls, header: files.Header, arrays: files.Arrays, domain: Any = None) -> Model:
        options = Options(**header["options"])
        options = options._replace(domain=parts.rebuild(options.domain, arrays, "domain", domain))
        labels = Labels.from_description(header["labels"]) if "labels" in header else None
        model = cls(options, header["features"], labels)
        model.core.restore(_section(arrays, _STATE))
        model.follower = _section(arrays, _FOLLOWER)
        model.names, model.notes = header["names"], dict(header["notes"])
        if fields := header["encoding"]:
            table = fields.pop("kind") == TableEncoding.kind
            model.encoding = (
                TableEncoding.from_description(fields) if table else IndexEncoding(**fields)
            )
        return model

    @classmethod
    def load(cls, path: files.PathLike) -> Model:
        kind, header, arrays = files.read(path)
        if kind not in ("classifier", "regressor"):
            raise ValueError(f"{path} holds a {kind}, not a classifier or a regressor")
        try:
            return cls.restore(header, arrays)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error


def _section(arrays: files.Arrays, prefix: str) -> files.Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _is_large_and_integral(rows: Any) -> bool:
    return isinstance(rows, np.ndarray) and rows.size > _BLOCK_CELLS and rows.dtype.kind in "biu"


def _blocks(rows: NDArray[Any]) -> list[slice]:
    step = max(256, _BLOCK_CELLS // rows.shape[1])
    return [slice(start, start + step) for start in range(0, len(rows), step)]


def log_softmax(scores: Floats) -> Floats:
    """Of logits, a column a class; a single column is the second class's against the first."""
    if scores.shape[1] == 1:
        return -np.logaddexp(0, scores * [1, -1])
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))  # type: ignore[no-any-return]


def _new_core(options: Options, features: int, labels: Labels | None) -> _core.LinearModel:
    losses = REGRESSION_LOSSES if labels is None else CLASSIFICATION_LOSSES
    for name, value, allowed in (
        ("loss", options.loss_name, losses),
        ("norm", options.norm, NORMS),
        ("method", options.method, METHODS),
    ):
        if value not in allowed:
            raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    sketch = options.sketch
    if sketch is not None and not (isinstance(sketch, int | np.integer) and sketch > 0):
        raise ValueError(f"sketch must be a positive integer or None, not {sketch!r}")
    return _core.LinearModel(
        features,
        0 if labels is None else max(2, len(labels)),
        loss=options.loss_name,
        parameter=options.huber_threshold if options.loss == "huber" else options.quantile,
        norm=options.norm,
        sketch=sketch or 0,
        domain=core_of(options.domain),
        fit_intercept=bool(options.fit_intercept),
        method=options.method,
    )
