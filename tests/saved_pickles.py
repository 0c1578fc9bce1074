"""Pickles made by release 0.1.0, kept in pickles_0_1/ with what that release read from them.

Running this file under 0.1.0 adds the fixtures of kinds that have none. It never replaces one.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import scipy.sparse

import varinorm as vn
import varinorm.river
from saved_models import FOLDER as FILES
from saved_models import KINDS as FILE_KINDS
from saved_models import ROWS, SAVED_AT, TABLE, TARGETS, WORDS, GrowingScale

FOLDER = Path(__file__).with_name("pickles_0_1")

# Two columns have deviated only once and twice when the model is saved, and one has heavy tails.
RARE = np.c_[ROWS[:, :2], np.exp(6 * ROWS[:, 2]), np.zeros((len(ROWS), 2))]
RARE[[40, 100, 120], 3], RARE[[50, 60, 110], 4] = [0.3, 2, 1], [0.1, 1.7, 0.9]
WIDE = scipy.sparse.hstack([scipy.sparse.csr_array((len(ROWS), 20_000)), RARE], "csr")
FRAME = TABLE[["size"]].assign(second=ROWS[:, 1])

# name: (rows, targets, rows learned, options)
ESTIMATORS = {
    "regressor": (ROWS, TARGETS, SAVED_AT, {}),
    "regressor-young": (RARE, TARGETS, 11, {}),
    "regressor-rare": (RARE, TARGETS, SAVED_AT, {}),
    "regressor-rare-sketch": (RARE, TARGETS, SAVED_AT, {"sketch": 2}),
    "regressor-rare-box": (RARE, TARGETS, SAVED_AT, {"domain": vn.Box(-1, 0.5)}),
    "regressor-wide": (WIDE, TARGETS, SAVED_AT, {}),
    "regressor-frame": (FRAME, TARGETS, SAVED_AT, {"loss": "huber", "fit_intercept": False}),
    "regressor-betting": (ROWS, TARGETS, SAVED_AT, {"method": "betting", "domain": vn.Ball(1)}),
    "classifier-words": (ROWS, WORDS, SAVED_AT, {}),
    "classifier-young": (ROWS, TARGETS > 0, 1, {}),
    "classifier-ball": (RARE, WORDS, SAVED_AT, {"domain": vn.Ball(1), "norm": "diagonal"}),
    "classifier-hinge": (ROWS, TARGETS > 0, SAVED_AT, {"loss": "hinge"}),
}
FROM_FILES = {"from-csv": TABLE, "from-ordered-csv": TABLE, "from-libsvm": ROWS}
DICTS = [dict(zip("abcd", row, strict=True)) for row in ROWS.tolist()]


def estimator(X, y, rows, options):
    make = vn.OnlineRegressor if y.dtype.kind == "f" else vn.OnlineClassifier
    return make(**options).partial_fit(X[:rows], y[:rows])


def adapter(make, y):
    model = make()
    for x, target in zip(DICTS[:SAVED_AT], y.tolist(), strict=False):
        model.learn_one(x, target)
    return model


def after(method, model):
    getattr(model, method)(ROWS[:SAVED_AT])
    return model


def bettor():
    model = vn.CoinBettor()
    for coin in ROWS[:SAVED_AT, 0] / 2:
        model.step(coin)
    return model


def read_estimator(model, X):
    return {
        "scores": getattr(model, "decision_function", model.predict)(X).tolist(),
        "coef": model.coef_[..., -8:].tolist(),
        "intercept": np.ravel(model.intercept_).tolist(),
        "rows": model.n_samples_seen_,
        "labels": getattr(model, "classes_", np.zeros(0)).tolist(),
        "columns": model.coef_names_[-8:],
    }


def read_adapter(model):
    if hasattr(model, "predict_proba_one"):
        chances = [model.predict_proba_one(x) for x in DICTS]
        return {"scores": [list(row.values()) for row in chances], "labels": list(chances[0])}
    return {"scores": [model.predict_one(x) for x in DICTS]}


def read_learner(model):
    return {"scores": model.run(ROWS[SAVED_AT:]).tolist(), "rows": model.rounds}


def reader_of(X):
    return lambda model: read_estimator(model, X)


def loader_of(name):
    return lambda: vn.load(FILES / f"{name}.npz")


# name: (make, read)
KINDS = {
    **{n: (lambda a=a: estimator(*a), reader_of(a[0])) for n, a in ESTIMATORS.items()},
    **{name: (loader_of(name), reader_of(X)) for name, X in FROM_FILES.items()},
    **{
        f"file-{name}": (loader_of(name), reader_of(ROWS))
        for name in FILE_KINDS
        if name.startswith(("regressor", "classifier"))
    },
    "unfitted": (
        lambda: vn.OnlineRegressor("huber", domain=vn.Box(0, 1)),
        lambda model: {"labels": [model.loss, repr(model.domain)]},
    ),
    "river-regressor": (lambda: adapter(varinorm.river.OnlineRegressor, TARGETS), read_adapter),
    "river-classifier": (lambda: adapter(varinorm.river.OnlineClassifier, WORDS), read_adapter),
    "river-unfitted": (varinorm.river.OnlineRegressor, read_adapter),
    "learner": (lambda: after("run", vn.Learner(4, domain=vn.Simplex())), read_learner),
    "learner-p-norm": (lambda: after("run", vn.Learner(4, vn.PNorm(1.5))), read_learner),
    "learner-own-norm": (lambda: after("run", vn.Learner(4, GrowingScale())), read_learner),
    "learner-state": (
        lambda: after("run", vn.Learner(4)).state,
        lambda state: {"scores": [state.wealth, state.scale]},
    ),
    "adagrad": (lambda: after("run", vn.baselines.AdaGrad(4, 0.5, vn.Ball(1))), read_learner),
    "bettor": (bettor, lambda model: {"scores": [model.wealth], "rows": model.rounds}),
    "cholesky": (
        lambda: after("update", vn.linalg.IncrementalCholesky(4)),
        lambda factor: {"scores": factor.solve(ROWS[0]).tolist()},
    ),
    "eigh": (
        lambda: after("update", vn.linalg.IncrementalEigh(4)),
        lambda factor: {"scores": factor.inv_sqrt(ROWS[0]).tolist()},
    ),
}

if __name__ == "__main__":
    assert vn.__version__ == "0.1.0"
    FOLDER.mkdir(exist_ok=True)
    for name, (make, read) in KINDS.items():
        if not (path := FOLDER / f"{name}.pickle").exists():
            pickled = pickle.dumps(make())
            path.with_suffix(".json").write_text(json.dumps(read(pickle.loads(pickled))) + "\n")
            path.write_bytes(pickled)
