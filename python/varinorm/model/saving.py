"""A model as the header and arrays of a model file, and back. See docs/file-format.md."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from varinorm.features.encoding import ArrayEncoding
from varinorm.features.indexed import IndexEncoding
from varinorm.features.table import TableEncoding
from varinorm.model.labels import Labels, described, from_described
from varinorm.model.model import Model
from varinorm.model.options import Options, quantiles_of
from varinorm.online import parts
from varinorm.storage import files

_ENCODINGS = {kind.kind: kind for kind in (ArrayEncoding, IndexEncoding, TableEncoding)}
_STATE, _FOLLOWER, _ENCODING = "state/", "follower/", "encoding/"


def contents(model: Model, objects: list[Any] | None = None) -> tuple[files.Header, files.Arrays]:
    """Labels that a file cannot hold are added to `objects`, or else refused."""
    core, options = model.core, model.options
    coefficients = core.coef
    used = np.flatnonzero(coefficients.any(axis=0))
    arrays: files.Arrays = {
        "coefficients": coefficients[:, used],
        "used": used.astype(np.int32),
        "intercepts": core.intercept,
        "class_totals": model.class_totals,
    }
    arrays |= {_STATE + name: array for name, array in core.state().items()}
    arrays |= {_FOLLOWER + name: array for name, array in model.follower.items()}
    arrays |= {_ENCODING + name: array for name, array in model.encoding.arrays().items()}
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in options._asdict().items()}
    plain["domain"] = parts.describe(options.domain, arrays, "domain")
    if isinstance(rule := options.class_weight, dict):
        plain["class_weight"] = [[described(k, objects), float(v)] for k, v in rule.items()]
    header = {
        "options": plain,
        "features": core.features,
        "targets": model.targets,
        "rows": core.rows,
        "skipped": core.skipped,
        "labels": None if model.labels is None else model.labels.describe(objects),
        "encoding": model.encoding.describe(),
        "notes": model.notes,
    }
    return header, arrays


def save(model: Model, path: files.PathLike) -> None:
    with model.lock:
        saved = contents(model)
    files.write(path, "regressor" if model.labels is None else "classifier", *saved)


def restore(
    header: files.Header, arrays: files.Arrays, domain: Any = None, objects: Sequence[Any] = ()
) -> Model:
    plain = dict(header["options"])
    plain["domain"] = parts.rebuild(plain["domain"], arrays, "domain", domain)
    if isinstance(rule := plain["class_weight"], list):
        plain["class_weight"] = {from_described(k, objects): weight for k, weight in rule}
    plain["quantile"] = quantiles_of(plain["quantile"])
    fields = dict(header["encoding"])
    model = Model(
        Options(**plain),
        header["features"],
        None if header["labels"] is None else Labels.from_description(header["labels"], objects),
        _ENCODINGS[fields.pop("kind")].from_description(fields, files.section(arrays, _ENCODING)),
        header["targets"],
    )
    model.core.restore(files.section(arrays, _STATE))
    model.follower = files.section(arrays, _FOLLOWER)
    model.class_totals, model.notes = arrays["class_totals"], dict(header["notes"])
    return model


def load(path: files.PathLike) -> Model:
    kind, header, arrays = files.read(path)
    if kind not in ("classifier", "regressor"):
        raise ValueError(f"{path} holds a {kind}, not a classifier or a regressor")
    with files.explaining_errors(path):
        return restore(header, arrays)
