"""Migrates a model of format 1, which release 0.1.0 wrote, with that release's constants."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Arrays = dict[str, NDArray[Any]]

_SAME = [
    "layout",
    *(f"form.{name}" for name in ("used", "starts", "rounds", "learner", "constraint.", "matrix.")),
]
# By prefix; the first that matches counts.
_RENAMED = {
    "rows": "given",
    "stationary": "shuffled",
    "calibrated_on": "warm_up.calibrated_on",
    "caught_up": "warm_up.replayed",
    "first_rows.": "warm_up.",
    "scaler.": "standardizer.",
    "form.loss.": "form.family.",
    "form.experts": "form.points",
    "form.matrix.inverse_floor": "form.matrix.inverse_ridge",
    "form.committee.loss.": "form.experts.family.",
    "form.committee.mixer.": "form.experts.mixture.experts.",
    "form.committee.leverage": "form.experts.mean_leverage",
    "form.committee.": "form.experts.",
    **{name: name for name in _SAME},
}
_CONFIRMED = 255


def migrate(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Of a classifier or a regressor."""
    labels = header.get("labels")
    options = {**header["options"], "horizon": 1, "class_weight": None}
    classes = 0 if labels is None else max(2, len(labels["values"]))
    migrated = {name: array for name, array in arrays.items() if "/" not in name}
    migrated["class_totals"] = np.zeros(0)
    for prefix in ("state/", "follower/"):
        if old := {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}:
            state = migrate_state(old, options, header["features"], classes)
            migrated |= {prefix + name: array for name, array in state.items()}
    encoding = header["encoding"] or {"kind": "arrays", "names": header["names"]}
    for column in encoding.get("columns", ()):
        column.pop("unread_dates", None)
    return {
        **header,
        "options": options,
        "targets": 1,
        "labels": labels and {**labels, "fixed": False},
        "encoding": encoding,
    }, migrated


def migrate_learners(old: Arrays) -> Arrays:
    """Every learner in these fields goes on with one scale. Its estimate starts as its average."""
    new: dict[str, Any] = {}
    # The fields of a user's norm, under "matrix", may have any name.
    sums = [name for name in old if name.endswith("offset_sum") and "matrix." not in name]
    for name in sums:
        prefix, zeros = name.removesuffix("offset_sum"), np.zeros_like(old[name])
        counts = ["calm_rounds", "moved", "began", "means.closed", "means.first"]
        fields: dict[str, Any] = dict.fromkeys(
            [*counts, "drop.squares", "drop.count", "drop.peak"], 0
        )
        fields |= {"shares_scale": 1, "stake_share": 1}
        fields |= {"means.open_sum": old[name], "means.closed_sum": zeros, "means.recent": zeros}
        new |= {prefix + key: np.array(value, np.float64, ndmin=2) for key, value in fields.items()}
    return {name: array for name, array in old.items() if name not in sums} | new


def migrate_state(old: Arrays, options: dict[str, Any], features: int, classes: int) -> Arrays:
    new: dict[str, Any] = {}
    for name, array in old.items():
        if prefix := next((prefix for prefix in _RENAMED if name.startswith(prefix)), None):
            new[_RENAMED[prefix] + name.removeprefix(prefix)] = array
    ridge = (0.15 if classes else 0.3) * old["scaler.row_squares"].item()
    new |= {"skipped": 0, "until_change": 0, "lags": 0, "warm_up.dropped": 0}
    new |= {"classes.counts": np.zeros(classes), "classes.last_seen": np.zeros(classes)}
    new |= {f"moments.{name}": [] for name in ("used", "sums", "squares")}
    new |= {"moments.weight": 0, "moments.used_count": 0}
    new["standardizer.often"] = features  # so the matrix stays whole for as long as it did
    new["standardizer.constant"] = np.sqrt(ridge / 0.25) if options["fit_intercept"] else 0
    new["standardizer.next_weight_unit"] = old["scaler.weight_unit"]
    new["standardizer.excesses"] = excesses = np.maximum(old["scaler.excesses"], 1)
    new["standardizer.excess_sum"] = old["scaler.mean_excess"] * excesses
    new |= {"standardizer.due": [], "standardizer.due_count": 0, "standardizer.target_due": 0}

    # The reach was in units, and the count of sightings stopped once the unit was final.
    for part, enough in (("columns", 9), ("target", 2)):
        sighted, sightings = _field(old, f"scaler.{part}.sightings")
        reach = _at(old, f"scaler.{part}.reach", sighted) / _at(
            old, f"scaler.{part}.inverse_unit", sighted
        )
        for name, used, values in (
            ("sightings", sighted, np.where(sightings >= enough, _CONFIRMED, sightings)),
            ("reach", sighted, reach),
            ("alarm", [], []),
            ("doublings", [], []),
        ):
            field = f"standardizer.{part}.{name}"
            new |= {f"{field}.used_count": len(used), f"{field}.used": used}
            new[f"{field}.values"] = values

    if "form.experts" in old:
        floors = old.get("form.matrix.floors", np.zeros((1, 0)))
        new |= {"form.ridge.first": ridge, "form.ridge.changed": floors}
        new |= {"form.ridge.used_count": floors.size, "form.ridge.used": np.arange(floors.size)}
        new |= _level(old)
        new["form.experts.mixture.experts.regrets"] = _leads(old, "mixer")
        new["form.experts.mixture.experts.pending"] = np.zeros(8)
        new["form.experts.residual_squares"] = old.get("form.matrix.misfit", 0)
        new |= {"form.experts.squares": 0, "form.experts.lagged_products": 0}
        new["form.experts.last_residuals"] = np.zeros(len(old["form.committee.levels"]))
        new |= {"form.experts.origin": 0, "form.experts.total_weight": old["form.committee.rounds"]}
        new["form.points"] = old["form.experts"] * _discounts(old, options, ridge)[:, None]
    fields = {name: np.atleast_2d(np.asarray(value, np.float64)) for name, value in new.items()}
    return migrate_learners(fields)


def _leads(old: Arrays, mixer: str) -> NDArray[np.float64]:
    """Regrets that give about the old weights, now that only those beyond chance count."""
    regrets, squares = (old[f"form.committee.{mixer}.{name}"][0] for name in ("regrets", "squares"))
    leads: NDArray[np.float64] = regrets + 1.5 * np.sqrt(squares) * (regrets > 0) * (
        np.arange(8) > 0
    )
    return leads


def _level(old: Arrays) -> Arrays:
    """There were two levels, in lanes 1 and 2. The quicker goes on, with the offset of both."""
    weights = old["form.committee.level_mixer.weights"][0]
    weight, kept = weights[1:].sum(), [0, 2]
    return {
        "form.experts.levels": old["form.committee.levels"] @ weights / (weight or 1),
        "form.experts.mixture.level.pending": np.zeros(2),
        "form.experts.mixture.level.weights": np.array([1 - weight, weight]),
        "form.experts.mixture.level.regrets": _leads(old, "level_mixer")[kept],
        "form.experts.mixture.level.squares": old["form.committee.level_mixer.squares"][0, kept],
    }


def _discounts(old: Arrays, options: dict[str, Any], ridge: float) -> NDArray[np.float64]:
    """What 0.1.0 multiplied each saved coordinate by on reading, in doubt of its column's unit."""
    coordinates = old["form.used"][0].astype(np.intp)
    squared = options["loss"] in ("squared", "squared_error")
    dense = old["layout"].item() == 0 and (options["domain"] is None or squared)
    if dense and old["calibrated_on"].item() == 27:
        excess = old["scaler.mean_excess"].item()
        sightings = _at(old, "scaler.columns.sightings", coordinates - 1, 0)
        doubts = (excess if excess > 2 else 1) ** (3.0 * (sightings == 1) + (sightings == 2))
    else:
        doubts = np.where(coordinates > 0, 1 / old["scaler.early_credence"].item(), 1)
    shares = old["form.matrix.floors"][0] / ridge if "form.matrix.floors" in old else 1
    discounts: NDArray[np.float64] = 1 / (1 + (doubts - 1) * np.minimum(shares, 1))
    return discounts


def _field(old: Arrays, name: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The columns in which a field has left its default, and its values there."""
    return old[f"{name}.used"][0].astype(np.intp), old[f"{name}.values"][0]


def _at(old: Arrays, name: str, columns: NDArray[np.intp], default: float = 1) -> NDArray[Any]:
    used, values = _field(old, name)
    places = np.searchsorted(used, columns)
    found = np.append(used, -2)[places] == columns
    return np.asarray(np.where(found, np.append(values, 0)[places], default))
