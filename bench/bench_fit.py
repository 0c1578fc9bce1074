"""`fit` and `method="ridge"` beside scikit-learn's batch solvers."""

import time
import warnings

import numpy as np
import pytest
import scipy.sparse
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

import large_sets
import varinorm as vn
from workloads import dgemm_rate

ALPHAS = np.logspace(-4, 5, 19)
WORDS = {
    "TF-IDF, 20 words": (20, 15_000),
    "TF-IDF, 200 words": (200, 15_000),
    "TF-IDF, 30 hashed words": (30, 2**20),
}


def fitting(model, X, y, calls=1):
    return lambda: len([model.fit(X, y) for _ in range(calls)])


def race_best_threads(race, ours, peers, rounds, alone=True):
    """NumPy's and SciPy's thread pools can fight, so a peer also runs on one thread."""
    controller = ThreadpoolController()
    one = {(name, 1): controller.wrap(limits=1)(peer) for name, peer in peers.items() if alone}
    seconds, others = race(ours, peers | one, rounds)
    return seconds, {name: min(others[name], others.get((name, 1), np.inf)) for name in peers}


def standardised(X, test_X):
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), scaler.transform(test_X)


def best_logistic(X, y, test_X, test_y, strengths):
    """The held-out loss and the model, at the best C in hindsight."""
    models = (LogisticRegression(alpha=1 / C, max_iter=1000).fit(X, y) for C in strengths)
    return min(((log_loss(test_y, m.predict_proba(test_X)), m) for m in models), key=lambda r: r[0])


@pytest.mark.parametrize(
    ("dim", "rows"),
    [(10, 200), (10, 1_000_000), (50, 1_000), (128, 2_560), (128, 200_000), (300, 6_000),
     (700, 14_000), (1_500, 30_000), (3_000, 60_000)],
)  # fmt: skip
def test_least_squares(dim, rows, race, report):
    """The peers skip their check for NaN, and `RidgeCV` tries only its default three ridges."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, dim))
    y = X @ random.normal(size=dim) + random.normal(size=rows)
    calls = 1 + 1_000_000 // X.size // 5
    peers = {"Ridge": fitting(Ridge(), X, y, calls), "RidgeCV": fitting(RidgeCV(), X, y, calls)}
    with config_context(assume_finite=True):
        ours, others = race_best_threads(
            race,
            fitting(vn.OnlineRegressor(), X, y, calls),
            peers,
            3 if dim < 2_000 else 1,
            dim < 1_000,
        )
    ratios = {f"vs `{name}`": seconds / ours for name, seconds in others.items()}
    report("least squares", {"d": dim, "rows": rows, "ms": 1e3 * ours, **ratios})


def many_classes(name, request):
    folder = request.config.getoption("--sets")
    if name == "Fashion-MNIST" and large_sets.FASHION.exists():
        return large_sets.fashion(), [0.003, 0.01, 0.02]
    if name == "Gaussian classes":
        return large_sets.gaussian_classes(20_000, 300, 10), [0.003, 0.01, 0.03, 0.1, 0.3, 1]
    if name == "Banking77 embeddings" and folder:
        return large_sets.embeddings(folder.parent / "banking77_minilm.npz"), [0.03, 0.1, 0.3]
    if name == "ReLU features of letter" and folder:
        with np.load(folder / "letter.npz") as arrays:
            return large_sets.random_relus(arrays["X"], arrays["y"], 2_000), [0.1, 0.3, 1]
    pytest.skip("needs Debian's dataset-fashion-mnist, or --sets")


@pytest.mark.parametrize(
    "name", ["Banking77 embeddings", "Fashion-MNIST", "ReLU features of letter", "Gaussian classes"]
)
def test_many_classes(name, request, race, report):
    """The peer gets standardised float32 and its best C for nothing."""
    (X, y, test_X, test_y), strengths = many_classes(name, request)
    Z, test_Z = standardised(X, test_X)
    best, peer = best_logistic(Z, y, test_Z, test_y, strengths)
    ours, capped = vn.OnlineClassifier(), LogisticRegression(alpha=peer.alpha, max_iter=40)
    with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
        contenders = {"converged": fitting(peer, Z, y), "40 iterations": fitting(capped, Z, y)}
        seconds, others = race_best_threads(race, fitting(ours, X, y), contenders, 1)
    row = {"set": name, "rows": len(y), "d": X.shape[1], "classes": len(ours.classes_)}
    row["loss over the peer's"] = f"{log_loss(test_y, ours.predict_proba(test_X)) / best:.3f}"
    row["accuracy"] = f"{ours.score(test_X, test_y):.1%}"
    row |= {"seconds": seconds, **{f"vs {k}": value / seconds for k, value in others.items()}}
    row["whose loss"] = f"{log_loss(test_y, capped.predict_proba(test_Z)) / best:.3f}"
    report("many classes", row)


@pytest.mark.parametrize("rows", [None, 400])
def test_held_out_loss(rows, data_sets, report):
    ratios = {}
    for data in data_sets:
        X, y, test_X, test_y = large_sets.held_out(*data.rows)
        X, y = X[:rows], y[:rows]
        Z, test_Z = standardised(X, test_X)
        if data.regression:
            best = data.held_out_loss(RidgeCV(ALPHAS).fit(Z, y), test_Z, test_y)
        else:
            best = best_logistic(Z, y, test_Z, test_y, np.logspace(-3, 3, 13))[0]
        ratios[data.name] = data.held_out_loss(data.estimator().fit(X, y), test_X, test_y) / best
    worst, best = max(ratios, key=ratios.get), min(ratios, key=ratios.get)
    mean = np.exp(np.mean(np.log(list(ratios.values()))))
    row = {"training rows": rows or "three quarters", "geometric mean": f"{mean:.3f}"}
    ends = {"best": best, "worst": worst}
    report("held-out", row | {end: f"{ratios[name]:.3f} ({name})" for end, name in ends.items()})


@pytest.mark.parametrize("dim", [512, 1_000, 2_048])
def test_running_sums(dim, race, report):
    random = np.random.default_rng(0)
    X = random.normal(size=(int(3e7 / dim), dim))

    def streaming(make, y, read=False):
        def contender():
            model = make(method="ridge").partial_fit(X, y)
            return len(X) if not read or model.intercept_.size else 0

        return contender

    few, many = (random.integers(classes, size=len(X)) for classes in (10, 1_000))
    contenders = {
        "10": streaming(vn.OnlineClassifier, few),
        "10, read": streaming(vn.OnlineClassifier, few, read=True),
        "1000, read": streaming(vn.OnlineClassifier, many, read=True),
    }
    regressor, others = race(streaming(vn.OnlineRegressor, X[:, 0].copy()), contenders)
    time.sleep(0.2)
    limit = dim * dim / dgemm_rate()
    row = {"d": dim, "rows": len(X), "regressor, µs a row": 1e6 * regressor}
    row["share of limit"] = f"{limit / regressor:.0%}"
    row["with 10 classes"] = f"{limit / others['10']:.0%}"
    row["1,000 classes over 10, solved"] = others["1000, read"] / others["10, read"]
    report("running sums", row)


def sparse_problem(kind, rows=40_000):
    random = np.random.default_rng(0)
    if kind == "one-hot ids":
        sizes = [3, 10, 50, 200, 1_000, 3_000]
        starts = np.cumsum([0, *sizes[:-1]])
        cells = starts + np.column_stack([random.zipf(1.2, rows) % size for size in sizes])
    else:
        length, vocabulary = WORDS[kind]
        cells = (vocabulary ** random.random((rows, length))).astype(int)  # Zipf's law
    indptr = np.arange(rows + 1) * cells.shape[1]
    X = scipy.sparse.csr_array((np.ones(cells.size), cells.ravel(), indptr))
    X.sum_duplicates()
    X = X if kind == "one-hot ids" else TfidfTransformer().fit_transform(X)
    scores = X @ random.normal(size=X.shape[1])
    return X, 2 * (scores - scores.mean()) / scores.std() > random.logistic(size=rows)


@pytest.mark.parametrize("kind", ["one-hot ids", *WORDS])
def test_sparse_rows(kind, race, report):
    X, y = sparse_problem(kind)

    def streaming(**options):
        return lambda: vn.OnlineClassifier(**options).partial_fit(X, y).n_samples_seen_

    ours, others = race(streaming(), {"diagonal": streaming(norm="diagonal")}, rounds=7)
    model, diagonal = vn.OnlineClassifier(), vn.OnlineClassifier(norm="diagonal")
    losses = [log_loss(y, one.progressive(X, y)) for one in (model, diagonal)]
    row = {"rows of": kind, "d": X.shape[1], "in the block": model._model.core.block}
    row |= {"µs a row": 1e6 * ours, "time over the diagonal's": ours / others["diagonal"]}
    report("split form", row | {"loss over the diagonal's": f"{losses[0] / losses[1]:.3f}"})
