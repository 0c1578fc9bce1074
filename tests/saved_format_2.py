"""Files and pickles of every kind in format 2, kept in format_2/ so that they must still open.

Running this file under 0.2.0 adds the fixtures of kinds that have none. It never replaces one.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse

import saved_models
import saved_pickles
import varinorm as vn
import varinorm.river
from saved_models import ROWS, SAVED_AT, TABLE, TARGETS, WORDS, Kind, from_file, learner

FOLDER = Path(__file__).with_name("format_2")

STEPS = np.arange(len(ROWS))
COUNTS = np.round(np.exp(TARGETS / 2))
TWO_TARGETS = np.c_[TARGETS, 100 * ROWS[:, 3]]
IDS = scipy.sparse.csr_array((np.ones(len(ROWS)), (STEPS, STEPS * 37 % 101)), (len(ROWS), 3000))
DENSE_AND_IDS = scipy.sparse.hstack([ROWS, IDS], "csr")
MIXED = TABLE.assign(
    shop=STEPS % 7,
    day=np.datetime64("2024-01-01") + STEPS.astype("timedelta64[D]"),
    review=[f"the {word} price of item {i} was a surprise to me" for i, word in enumerate(WORDS)],
)
# The signal between the twins is beyond single precision, which the saved model has found out.
TWINS = np.sin(np.arange(900)[:, None] ** 1.5 * np.array([1.0, 1.0, 3.0]))
TWIN_TARGETS = np.cos(np.arange(900) ** 1.5 * 5)
TWINS[:, 1] += 1e-4 * TWIN_TARGETS


def scores(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def estimator(X, y, learn="partial_fit", read=scores, **options):
    cut = len(y) - (len(ROWS) - SAVED_AT)

    def write(path):
        make = vn.OnlineRegressor if y.dtype.kind == "f" else vn.OnlineClassifier
        getattr(make(**options), learn)(X[:cut], y[:cut]).save(path)

    def carry_on(model):
        before = np.ravel(read(model, X[-8:]))
        return np.r_[before, np.ravel(read(model.partial_fit(X[cut:], y[cut:]), X[-8:]))]

    return Kind(write, carry_on, {})


def with_errors(model, X):
    return np.c_[model.predict_interval(X), model.score_std(X)]


FILES = {
    **saved_models.KINDS,
    "full-float32": learner(dtype=np.float32),
    "diagonal-own-scales": learner(norm="diagonal"),
    "fit": estimator(ROWS, TARGETS, "fit"),
    "fit-box": estimator(ROWS, TARGETS, "fit", domain=vn.Box(0, np.inf)),
    "fit-classes": estimator(ROWS, WORDS, "fit", class_weight="balanced"),
    "ridge": estimator(ROWS, TARGETS, method="ridge"),
    "ridge-classes": estimator(ROWS, WORDS, method="ridge"),
    "betting": estimator(ROWS, TARGETS, method="betting"),
    "horizon": estimator(ROWS, TARGETS, horizon=9),
    "horizon-box": estimator(ROWS, TARGETS, horizon=9, domain=vn.Box(0, np.inf)),
    "horizon-sketch": estimator(ROWS, TARGETS, horizon=9, sketch=2),
    "horizon-diagonal": estimator(ROWS, TARGETS > 0, horizon=9, norm="diagonal"),
    "horizon-classes": estimator(ROWS, WORDS, horizon=9),
    "split": estimator(DENSE_AND_IDS, TARGETS),
    "split-classes": estimator(DENSE_AND_IDS, WORDS),
    "table": estimator(MIXED, TARGETS, text=["shop"], crosses=[("shop", "band")]),
    "table-classes": estimator(MIXED, TARGETS > 0, "fit", text=["shop"]),
    "additive": estimator(ROWS, TARGETS, basis="additive", basis_size=16),
    "additive-ridge": estimator(ROWS, TARGETS, basis="additive", basis_size=16, method="ridge"),
    "nonlinear": estimator(ROWS, TARGETS, "fit", basis="nonlinear", basis_size=16),
    "nonlinear-classes": estimator(ROWS, WORDS, basis="nonlinear", basis_size=16),
    "poisson": estimator(ROWS, COUNTS, loss="poisson"),
    "tweedie": estimator(ROWS, COUNTS, "fit", loss="tweedie", power=1.3),
    "gamma": estimator(ROWS, COUNTS + 1, loss="gamma"),
    "quantiles": estimator(ROWS, TARGETS, loss="quantile", quantile=[0.1, 0.5, 0.9]),
    "two-targets": estimator(ROWS, TWO_TARGETS),
    "intervals": estimator(ROWS, TARGETS, read=with_errors, intervals=True),
    "intervals-fit": estimator(ROWS, TARGETS, "fit", with_errors, intervals=True),
    "float32": estimator(ROWS, TARGETS, dtype=np.float32),
    "float32-split": estimator(DENSE_AND_IDS, WORDS, dtype=np.float32),
    "float32-redone": estimator(TWINS, TWIN_TARGETS, dtype=np.float32),
    "from-json": from_file(
        ".jsonl", TABLE.assign(target=TARGETS).to_json(orient="records", lines=True), TABLE
    ),
}

RECORDS = TABLE.to_dict("records")


def adapter_of_text():
    model = varinorm.river.OnlineRegressor(crosses="all")
    for x, target in zip(RECORDS[:SAVED_AT], TARGETS.tolist(), strict=False):
        model.learn_one(x, target)
    return model


def faded():
    factor = saved_pickles.after("update", vn.linalg.IncrementalCholesky(4))
    factor.decay(0.9)
    factor.downdate(ROWS[0] / 2)
    return factor


def read_faded(factor):
    factor.decay(0.9)
    return {"scores": factor.solve(ROWS[0]).tolist()}


# Other estimators and learners pickle as their files.
PICKLES = {
    **{
        name: kind
        for name, kind in saved_pickles.KINDS.items()
        if not name.startswith(("file-", "from-", "regressor-", "classifier-"))
    },
    "classifier-words": saved_pickles.KINDS["classifier-words"],
    "learner-state": (
        saved_pickles.KINDS["learner-state"][0],
        lambda state: {"scores": [state.wealth, *state.scale.tolist()]},
    ),
    "river-text": (adapter_of_text, lambda model: {"scores": [*map(model.predict_one, RECORDS)]}),
    "cholesky-faded": (faded, read_faded),
}

if __name__ == "__main__":
    assert vn.__version__ == "0.2.0"
    warnings.filterwarnings("ignore", "the columns are too nearly collinear")
    FOLDER.mkdir(exist_ok=True)
    for name, kind in FILES.items():
        if not (path := FOLDER / f"{name}.npz").exists():
            kind.write(path)
            numbers = kind.carry_on(vn.load(path, **kind.handed_back))
            np.savetxt(path.with_suffix(".txt"), numbers, "%.12g")
    for name, (make, read) in PICKLES.items():
        if not (path := FOLDER / f"{name}.pickle").exists():
            pickled = pickle.dumps(make())
            path.with_suffix(".json").write_text(json.dumps(read(pickle.loads(pickled))) + "\n")
            path.write_bytes(pickled)
