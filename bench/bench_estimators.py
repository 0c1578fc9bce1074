"""The estimators' `partial_fit` and `predict` beside NumPy, SciPy's BLAS and scikit-learn."""

import copy

import numpy as np
import pytest
import scipy.sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

import peers
import varinorm as vn
from workloads import dgemm_rate, stepping, unit_rows


@pytest.fixture(scope="module")
def limit():
    return dgemm_rate()


@pytest.mark.parametrize("dim", [16, 37, 64, 256, 500, 1024, 2048, 4096])
def test_partial_fit(dim, race, report, limit):
    X = unit_rows(int(np.clip(2e10 / dim**2, 1500, 20_000)), dim)
    random = np.random.default_rng(0)
    y = X @ random.normal(size=dim) + random.normal(size=len(X))
    few = X[: int(np.clip(3e7 / dim**2, 4, 2000))]

    def from_scratch(learn):
        def contender():
            learn()
            return len(X)

        return contender

    regressor, others = race(
        from_scratch(lambda: vn.OnlineRegressor().partial_fit(X, y)),
        {
            "classifier": from_scratch(
                lambda: vn.OnlineClassifier().partial_fit(X, y > 0, [False, True])
            ),
            "numpy": stepping(peers.ShermanMorrison(dim), few),
            "blas": stepping(peers.SymmetricBlas(dim), X[: 4 * len(few)]),
        },
        rounds=3,
    )
    slower = max(regressor, others["classifier"])
    report(
        "partial_fit",
        {
            "d": dim,
            "rows": len(X),
            "regressor, µs a row": 1e6 * regressor,
            "classifier": 1e6 * others["classifier"],
            "vs NumPy": others["numpy"] / slower,
            "vs BLAS": others["blas"] / slower,
            "share of limit": f"{3 * dim * dim / slower / limit:.0%}",
        },
    )


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "quantile", "logistic", "hinge"])
def test_each_loss(loss, race, report):
    """Dense and sparse rows, at sizes that nothing was tuned to."""
    random, row = np.random.default_rng(0), {"loss": loss}
    classifies = loss in ("logistic", "hinge")
    make = vn.OnlineClassifier if classifies else vn.OnlineRegressor

    def learning(X):
        y = X @ random.normal(size=X.shape[1]) + random.normal(size=X.shape[0])
        return lambda: make(loss=loss).partial_fit(X, y > 0 if classifies else y).n_samples_seen_

    def sparse(dim):
        return scipy.sparse.random_array((8000, dim), density=20 / dim, format="csr", rng=random)

    small, others = race(
        learning(unit_rows(20_000, 7)),
        {
            "d = 211": learning(unit_rows(8000, 211)),
            "sparse, d = 211": learning(sparse(211)),
            "sparse, d = 50,021": learning(sparse(50_021)),
        },
        rounds=3,
    )
    row.update({name: 1e6 * seconds for name, seconds in {"d = 7": small, **others}.items()})
    report("each loss", row)


@pytest.mark.parametrize(("dim", "classes"), [(20, 3), (64, 100), (384, 77), (300, 1000)])
def test_predict(dim, classes, race, report):
    """The peer has our coefficients, and skips its check for NaN."""
    X = unit_rows(20_000, dim)
    ours, peer = vn.OnlineClassifier(), LogisticRegression()
    ours.partial_fit(X[: 3 * classes], np.arange(3 * classes) % classes)
    peer.coef_, peer.intercept_, peer.classes_ = ours.coef_, ours.intercept_, ours.classes_
    cases = {"1": X[:1], "100": X[:100], "20,000": X, "20,000, float32": X.astype(np.float32)}

    def predicting(model, rows):
        calls = 1 + 2000 // (len(rows) + 20)
        return lambda: len([model.predict(rows) for _ in range(calls)])

    narrow = copy.deepcopy(peer)
    narrow.coef_, narrow.intercept_ = np.float32(peer.coef_), np.float32(peer.intercept_)
    contenders = {}
    for name, rows in cases.items():
        contenders[name, "ours"] = predicting(ours, rows)
        contenders[name, "peer"] = predicting(narrow if "float32" in name else peer, rows)
    with config_context(assume_finite=True):
        seconds = race(contenders["1", "ours"], contenders, rounds=3)[1]
    ratios = {name: seconds[name, "peer"] / seconds[name, "ours"] for name in cases}
    report("predict", {"d": dim, "classes": classes, **ratios})
