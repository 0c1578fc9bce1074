"""Streams that each need some rule of the model layer. The tests bound them, and the ablation
compares them. Each gives a figure that is about 1 at best, and larger when worse."""

import numpy as np
import scipy.sparse
from scipy.signal import lfilter
from scipy.special import expit

import varinorm as vn
from model_streams import awkward_columns, fitted, losses, stream

rng = np.random.default_rng
CASES = {}


def bounded_by(limit):
    def register(case):
        CASES[case] = limit
        return case

    return register


def squared_error(predictions, y):
    return float(np.mean((predictions - y) ** 2))


def progressive_error(X, y, start=0, **options):
    return squared_error(vn.OnlineRegressor(**options).progressive(X, y)[start:], y[start:])


def error_after_a_shuffled_pass(X, y, rows):
    order = np.random.RandomState(0).permutation(rows)
    return squared_error(fitted(X[order], y[order]).scores(X[rows:])[:, 0], y[rows:])


def off_by(value, truth):
    return float(np.exp(abs(np.log(max(value / truth, 1e-3)))))


@bounded_by(1.2)
def differences_of_readings():
    ratios = []
    for random in map(rng, range(6)):
        before = random.integers(500, size=(300, 6)) / 10
        X = (before + random.integers(8, size=(300, 6)) / 10) - before
        y = X @ random.normal(size=6) + random.normal(size=300)
        ratios.append(progressive_error(X, y) / progressive_error(X.round(6), y))
    return max(ratios)


@bounded_by(1.05)
def impossible_targets():
    X, y = stream(4000, 4)
    spoiled = np.where(np.arange(4000) % 500 == 100, 1e12, y)
    return squared_error(vn.OnlineRegressor().partial_fit(X, spoiled).predict(X), y) / 0.25


@bounded_by(1.2)
def a_column_that_wakes_up():
    X = rng(0).normal(size=(4000, 3))
    X[:1000, 0] *= 1e-15
    return progressive_error(X, X.sum(axis=1) + rng(1).normal(size=4000), 2500)


@bounded_by(1.1)
def far_cells():
    """Glitches of a thousand deviations, which are not impossible."""
    X = rng(0).normal(size=(10_000, 3))
    y = X.sum(axis=1) + rng(1).normal(size=10_000)
    X[[400, 7000], [0, 1]] = 1000
    return off_by(vn.OnlineRegressor().partial_fit(X, y).coef_[1], 1)


@bounded_by(1.15)
def far_first_cells():
    coefficients = []
    for random in map(rng, range(4)):
        X = random.normal(size=(10_000, 3))
        X[:3, 0] *= 1e4
        y = random.random(10_000) < expit(X[:, 0] - X[:, 1])
        coefficients.append(vn.OnlineClassifier().partial_fit(X, y).coef_[0, 0])
    return off_by(min(coefficients), 1)


@bounded_by(1.1)
def a_late_column_starts_with_a_glitch():
    X = rng(0).normal(size=(4000, 3))
    X[:200, 0] = 0
    y = X.sum(axis=1) + rng(1).normal(size=4000)
    X[199, 0] = 1e5
    return progressive_error(X, y, 2000)


@bounded_by(1.2)
def a_rare_flag_with_a_huge_effect():
    X = np.c_[rng(0).normal(size=9000), np.arange(9000) % 3000 == 2000]
    model = vn.OnlineRegressor().fit(X, X @ [1, 1e5] + rng(1).normal(size=9000))
    return off_by(model.coef_[1], 1e5)


@bounded_by(1.1)
def the_first_rows():
    streams = (stream(12, 8, seed=seed) for seed in range(100))
    return np.mean([progressive_error(X, y, 1) for X, y in streams]) / 1.5


@bounded_by(2)
def heavy_tails_in_the_first_rows():
    streams = (
        (np.exp(2 * r.normal(size=(27, 10))), r.normal(size=27)) for r in map(rng, range(60))
    )
    return np.median([progressive_error(X, y, 3) for X, y in streams])


@bounded_by(1.5)
def sparse_measurements():
    random = rng(0)
    X = scipy.sparse.random_array((4000, 600), density=0.013, format="csr", rng=random)
    X.data = random.normal(size=X.nnz)
    y = X @ random.normal(size=600) + 0.3 * random.normal(size=4000)
    return progressive_error(X, y, norm="diagonal") / (0.2 * y.var())


@bounded_by(1.5)
def a_few_strong_words():
    random = rng(0)
    words = random.zipf(1.3, (8000, 15)) % 20_000
    X = scipy.sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(8001) * 15))
    logits = X @ (6 * random.normal(size=X.shape[1]) * (random.random(X.shape[1]) < 0.05))
    y = random.random(8000) < expit(logits)
    chances = vn.OnlineClassifier(norm="diagonal").progressive(X, y)[np.arange(8000), y * 1]
    return -np.log(chances).mean() / losses(logits[:, None], y * 1, 2).mean()


@bounded_by(1.5)
def a_calendar_wraps_round():
    """The hours elapsed are nearly a sum of the other columns, until the year ends."""
    hours = np.arange("2021-01-01", "2022-02-01", dtype="datetime64[h]")
    years, months, days = (hours.astype(f"datetime64[{unit}]") for unit in "YMD")
    parts = hours, years, months - years, days - months, hours - days
    X = np.column_stack([part.astype(float) for part in parts])
    noises = (rng(seed).normal(size=len(X)) for seed in range(6))
    return max(progressive_error(X, lfilter([1], [1, -0.97], noise)) for noise in noises)


@bounded_by(1.15)
def rare_large_claims():
    """The predicted total over the true one, as a root mean square about 1."""
    shares = []
    for random in map(rng, range(20)):
        X = random.normal(size=(15_000, 4))
        y = (random.random(15_000) < 0.01) * random.lognormal(0.4 * X[:, 0], 2)
        shares += [
            getattr(vn.OnlineRegressor(), learn)(X, y).predict(X).mean() / y.mean()
            for learn in ("fit", "partial_fit")
        ]
    return 1 + np.sqrt(np.mean((np.array(shares) - 1) ** 2))


@bounded_by(1.03)
def an_odd_batch():
    X, y = stream(25_000, 10, 2)
    odd = 20_000 + np.flatnonzero(y[20_000:])[:20]
    ratios = []
    for learn in ("fit", "partial_fit"):
        model = getattr(vn.OnlineClassifier(), learn)(X[:20_000], y[:20_000])
        before = 1 - model.score(X, y)
        ratios.append((1 - model.partial_fit(X[odd], y[odd]).score(X, y)) / before)
    return max(ratios)


@bounded_by(1.05)
def late_labels():
    """Over the error of the true coefficients, which no prediction 100 rows ahead can beat."""
    X, clean = stream(20_000, 5, noise=0)
    y = clean + lfilter([0.3], [1, -0.95], rng(1).normal(size=20_000))
    return progressive_error(X, y, 2000, horizon=100) / squared_error(clean[2000:], y[2000:])


@bounded_by(2)
def signs_that_flip():
    errors = []
    for X, y in (stream(1_004_000, 10, noise=0.03, seed=seed) for seed in range(4)):
        y[1_000_000:] = 20 - y[1_000_000:]
        model = vn.OnlineRegressor().partial_fit(X[:1_003_000], y[:1_003_000])
        errors.append(squared_error(model.predict(X[1_003_000:]), y[1_003_000:]))
    return max(errors) / 0.03**2


@bounded_by(2)
def coefficients_that_wander():
    X = rng(0).normal(size=(30_000, 5))
    y = np.sum(X * np.cumsum(rng(1).normal(0, 0.001, X.shape), 0), 1) + rng(2).normal(size=30_000)
    return 50 * (progressive_error(X, y - X @ np.ones(5)) - 1)


@bounded_by(1.6)
def precise_signals():
    ratios = []
    for kind in ("nearly equal", "sparse measurements", "categories", "powers"):
        for random in map(rng, range(5)):
            X, plain = awkward_columns(kind, random, 2500)
            y = plain @ random.normal(size=plain.shape[1]) + 0.01 * random.normal(size=2500)
            ratios.append(error_after_a_shuffled_pass(X, y, 500) / 0.01**2)
    return float(np.exp(np.mean(np.log(ratios))))


def spectra(rows, width, noise):
    random = rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, width) - np.linspace(0.3, 0.7, 10)[:, None]) / 0.12) ** 2))
    amounts = random.random((rows, 10))
    return amounts @ peaks + noise * random.normal(size=(rows, width)), amounts[:, 4]


@bounded_by(10)
def smooth_spectra():
    """The unexplained share of the variance, in millionths."""
    X, y = spectra(600, 100, 1e-6)
    return 1e6 * error_after_a_shuffled_pass(X, y, 300) / y[300:].var()


@bounded_by(5)
def spectra_with_few_rows():
    """The unexplained share of the variance, in hundredths."""
    X, y = spectra(450, 600, 1e-4)
    return 100 * (1 - vn.OnlineRegressor().fit(X[:150], y[:150]).score(X[150:], y[150:]))


@bounded_by(2)
def categories_that_come_late():
    random = rng(0)
    X = np.eye(40)[random.integers(np.repeat([5, 40], 1000))]
    y = X @ random.normal(size=40) + 0.01 * random.normal(size=2000)
    return squared_error(vn.OnlineRegressor().partial_fit(X, y).predict(X), y) / 0.01**2


@bounded_by(1.05)
def noise_after_a_noiseless_start():
    """Two columns are the same, and so must their coefficients be."""
    X, y = stream(20_000, 3, noise=0)
    X = np.c_[X, X + 1e-6 * rng(2).normal(size=X.shape)]
    y += (np.arange(20_000) > 1000) * rng(1).normal(size=20_000)
    coefficients = vn.OnlineRegressor().partial_fit(X, y).coef_
    return 1 + np.abs(coefficients[:3] - coefficients[3:]).max()


@bounded_by(1.1)
def balanced_weights_with_few_positives():
    random = rng(0)
    X = random.normal(size=(60_000, 10))
    chances = expit(X @ np.full(10, 0.5) - 8.5)
    y = random.random(60_000) < chances
    weights = np.where(y, 1 / y.mean(), 1)
    models = (
        vn.OnlineClassifier(class_weight="balanced").fit(X, y),
        vn.OnlineClassifier().partial_fit(X, y, None, weights),
    )

    def balanced_error(said):
        return np.average(~said, weights=chances) + np.average(said, weights=1 - chances)

    worst = max(balanced_error(model.predict(X)) for model in models)
    return worst / balanced_error(chances > chances.mean()) - 0.1
