"""Additive and nonlinear models, through every interface."""

import copy
import json
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import varinorm as vn
import varinorm.dask
import varinorm.river
from varinorm import _core
from varinorm.cli import main

BASES = ["additive", "nonlinear"]
long = pytest.mark.long_streams


def bent(rows, seed=0, noise=0.1):
    """An additive signal of variance 1.3, of which a line finds next to none, on raw columns."""
    random = np.random.default_rng(seed)
    U = random.uniform(-2, 2, (rows, 3))
    y = np.cos(2 * U[:, 0]) + 0.75 * U[:, 1] ** 2 + noise * random.normal(size=rows)
    return U * [1, 1e4, 1e-3] + [2000, 0, 0], y


def error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


def small(basis, kind=vn.OnlineRegressor, **options):
    return kind(basis=basis, basis_size=40, **options)


@long
@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "huber"},
        {"loss": "absolute"},
        {"method": "ridge"},
        {"method": "betting"},
        {"norm": "diagonal"},
        {"sketch": 32},
        {"horizon": 5},
        {"fit_intercept": False},
    ],
    ids=str,
)
def test_curves_are_learned_under_every_option(basis, learn, options):
    model = getattr(small(basis, **options), learn)(*bent(3000))
    assert error(model, *bent(1000, 1)) < (0.3 if "betting" in options.values() else 0.1)
    assert 0 < model.n_basis_columns_ <= 40
    assert model.n_samples_seen_ == 3000


@long
@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"method": "ridge"}], ids=str)
@pytest.mark.parametrize("classes", [2, 4])
def test_only_the_nonlinear_basis_learns_an_interaction(learn, options, classes):
    X = np.random.default_rng(0).normal(size=(4000, 4))
    y = (X[:, 0] * X[:, 1] > 0) + 2 * (classes > 2) * (X[:, 2] > 0)
    additive, nonlinear = (
        getattr(small(basis, vn.OnlineClassifier, **options), learn)(X[:3000], y[:3000])
        for basis in BASES
    )
    assert additive.score(X[3000:], y[3000:]) < 0.6
    assert nonlinear.score(X[3000:], y[3000:]) > 0.9


@long
@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_a_quantile_follows_the_noise(basis, learn):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (12_000, 1))
    y = np.abs(x[:, 0]) * random.normal(size=len(x))
    model = getattr(small(basis, loss="quantile", quantile=0.9), learn)(x, y)
    grid = np.array([[-1.5], [-0.5], [0.5], [1.5]])
    assert model.predict(grid) == pytest.approx(1.28 * np.abs(grid[:, 0]), abs=0.2)


@long
@pytest.mark.parametrize("basis", BASES)
def test_a_linear_signal_loses_next_to_nothing(basis):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 10))
    y = X @ random.normal(size=10) + random.normal(size=4000)

    def losses(model):
        progressive = np.mean((copy.copy(model).progressive(X, y) - y) ** 2)
        return np.array([progressive, error(model.fit(X[:500], y[:500]), X[500:], y[500:])])

    assert (losses(vn.OnlineRegressor(basis=basis)) / losses(vn.OnlineRegressor()) < 1.04).all()


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("horizon", [None, 1, 7])
def test_no_row_is_predicted_from_a_label_that_has_not_come(basis, horizon):
    X, y = bent(200)
    other = np.where(np.arange(200) < 105, y, 5 - y)
    first, second = (small(basis, horizon=horizon).progressive(X, z) for z in (y, other))
    known = 105 + (horizon or 1)
    assert first[:known] == pytest.approx(second[:known], abs=1e-9)
    assert abs(first[known] - second[known]) > 1e-6


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("options", [{}, {"horizon": 3}, {"method": "ridge"}], ids=str)
def test_calls_containers_and_saving_change_nothing(basis, options, tmp_path):
    X, y = bent(160)
    X[70, 1] = 1e7
    X = np.c_[X, np.zeros((160, 300))][:, : 3 if options else None]
    whole = small(basis, **options)
    expected = whole.progressive(X, y)
    model, parts = small(basis, **options), []
    for rows in np.split(np.arange(160), [1, 2, 31, 32, 33, 100]):
        parts.append(model.progressive(sparse.csr_array(X[rows]), y[rows]))
        model.save(tmp_path / "model.vn")
        model = pickle.loads(pickle.dumps(vn.load(tmp_path / "model.vn")))
    if "method" not in options:  # whose progressive scores come from whenever it was last read
        assert np.concatenate(parts) == pytest.approx(expected, abs=1e-6)
    assert model.predict(X) == pytest.approx(whole.predict(X), abs=1e-6)
    assert model.predict(X[5:6]) == pytest.approx(model.predict(X)[5], abs=1e-10)


@pytest.mark.parametrize("basis", BASES)
def test_predict_is_the_progressive_prediction(basis):
    X, y = bent(120)
    model = small(basis, horizon=1).partial_fit(X[:1], y[:1])
    for t in range(1, 120):
        ahead = model.predict(X[t : t + 1])
        assert model.progressive(X[t : t + 1], y[t : t + 1]) == pytest.approx(ahead, abs=1e-8)


@long
@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize("glitch", [1e4, -1e30])
def test_a_far_cell_spoils_neither_its_prediction_nor_the_model(basis, learn, glitch):
    X, y = bent(2000)
    y += 0.5 * (X[:, 0] - 2000)
    test, truth = X[1500:].copy(), y[1500:].copy()
    X[[40, 900], 0], y[600] = glitch, glitch if abs(glitch) > 1e9 else y[600]
    model = getattr(small(basis), learn)(X[:1500], y[:1500])
    assert error(model, test, truth) < 0.1
    for cell in (glitch, 0, 1e300):
        row = np.array([[cell, 0, 0]])
        assert abs(model.predict(row)[0]) < 100
        assert model.predict(sparse.csr_array(row)) == pytest.approx(model.predict(row))
    assert abs(model.progressive([[glitch, 0, 0]], [0])[0]) < 100


@long
@pytest.mark.parametrize("basis", BASES)
def test_a_season_that_comes_late_is_learned_in_bounded_memory(basis):
    random = np.random.default_rng(0)

    def season(rows, low):
        x = random.uniform(low, low + 1, (rows, 1))
        return x, np.sin(8 * x[:, 0]) + 0.1 * random.normal(size=rows)

    model = small(basis).partial_fit(*season(100_000, 0))
    assert len(pickle.dumps(model)) < 1.2e6
    for _ in range(3):
        model.partial_fit(*season(4000, 1))
    assert error(model, *season(1000, 1)) < 0.02
    assert error(model, *season(1000, 0)) < 0.1
    assert len(pickle.dumps(model)) < 1.2e6


@long
@pytest.mark.parametrize("basis", BASES)
def test_the_basis_grows_with_the_rows_and_goes_on_from_fit(basis):
    X, y = bent(3000)
    model = vn.OnlineRegressor(basis=basis).fit(X[:40], y[:40])
    columns = model.n_basis_columns_
    model.partial_fit(X[40:], y[40:])
    assert columns < model.n_basis_columns_
    assert error(model, *bent(500, 1)) < 0.03


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("rows", [1, 2, 9, 40])
@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_few_rows_and_constant_columns(basis, rows, learn):
    X = np.c_[np.ones(rows), np.arange(rows)]
    for columns in (X, X[:, :1]):
        model = getattr(small(basis), learn)(columns, np.full(rows, 7.0))
        assert model.predict(columns) == pytest.approx(7)


@pytest.mark.parametrize("basis", BASES)
def test_bad_input_is_refused_and_changes_nothing(basis):
    X, y = bent(100)
    model = small(basis).partial_fit(X, y)
    before, bad = pickle.dumps(model), X.copy()
    bad[77, 1] = np.nan
    for call in (model.predict, lambda X: model.partial_fit(X, y), lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="row 77"):
            call(bad)
    assert pickle.dumps(model) == before
    with pytest.raises(AttributeError, match="curves"):
        _ = model.coef_


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"basis": "additive", "domain": vn.Ball(1)}, "domain"),
        ({"basis": "cubic"}, "basis must be one of"),
        ({"basis": "additive", "basis_size": 0}, "basis_size"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        vn.OnlineRegressor(**options).fit(*bent(10))


@long
def test_the_thread_count_changes_nothing():
    X, y = bent(600)
    threads, results = vn.num_threads(), []
    for count in (1, 2):
        vn.set_num_threads(count)
        results.append(vn.OnlineRegressor(basis="nonlinear").progressive(X, y))
    vn.set_num_threads(threads)
    assert (results[0] == results[1]).all()


@pytest.mark.parametrize("basis", BASES)
def test_only_equal_bases_merge(basis):
    first, second = (small(basis).partial_fit(*bent(50, seed)) for seed in (0, 1))
    with pytest.raises(ValueError, match="bases differ"):
        vn.merge([first, second])
    assert vn.merge([first, first]).n_samples_seen_ == 100


@long
@pytest.mark.parametrize("basis", BASES)
def test_rows_beyond_the_sample_are_fitted_too(basis):
    X, y = bent(70_000)
    core = _core.LinearModel(3, basis=BASES.index(basis) + 1, basis_size=32)
    halves = [(X[part], y[part], None) for part in (slice(30_000), slice(30_000, None))]
    core.fit_passes(lambda request: _core.sum_rows(request, halves))
    X, y = bent(1000, 1)
    assert core.rows == 70_000
    assert np.mean((core.scores(X)[:, 0] - y) ** 2) < 0.02


@pytest.mark.interface
@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("method", ["mixture", "ridge"])
def test_dask_makes_one_basis_from_sorted_partitions(basis, method):
    X, y = bent(3000)
    order = np.argsort(X[:, 0])
    shards = da.from_array(X[order], (750, 3)), da.from_array(y[order], 750)
    model = varinorm.dask.fit(small(basis, method=method), *shards)
    assert error(model, *bent(1000, 1)) < 0.03
    assert model.n_samples_seen_ == 3000


def shops(rows):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "price": random.uniform(0, 4, rows),
            "town": random.choice(["Ely", "Hull", "York"], rows),
            "shop": [f"s{i}" for i in random.integers(0, 600, rows)],
        }
    )
    y = (frame.price - 2) ** 2 + 3 * (frame.town == "York") + frame.shop.str.endswith("7")
    return frame, y + 0.1 * random.normal(size=rows)


@pytest.mark.interface
@pytest.mark.parametrize("basis", BASES)
def test_tables_that_grow_and_river(basis):
    frame, y = shops(8000)
    model = vn.OnlineRegressor(basis=basis, text=["shop"])
    for start in range(0, 7000, 100):
        model.partial_fit(frame[start : start + 100], y[start : start + 100])
    assert error(model, frame[7000:], y[7000:]) < 0.06

    rows, labels = frame.to_dict("records"), np.digitize(y, [1, 4])
    classifier, right = varinorm.river.OnlineClassifier(basis=basis), []
    for x, label in zip(rows[:3000], labels.tolist(), strict=False):
        right.append(classifier.predict_one(x) == label)
        classifier.learn_one(x, label)
    assert np.mean(right[-500:]) > 0.87


@pytest.mark.interface
def test_curves_and_their_plot(tmp_path, capsys):
    frame, y = shops(4000)
    frame.assign(sales=y).to_csv(data := str(tmp_path / "shops.csv"), index=False)
    path, plot = str(tmp_path / "model.vn"), tmp_path / "curves.png"
    assert main(["fit", data, "--basis", "additive", "--model", path]) == 0
    curves = vn.load(path).curves()
    prices, parts = curves["price"]
    assert np.ptp(parts - (prices - 2) ** 2) < 0.15
    towns = dict(zip(*curves["town"], strict=True))
    assert towns["York"] - towns["Ely"] == pytest.approx(3, abs=0.05)

    capsys.readouterr()
    assert main(["inspect", path, "--json", "--plot", str(plot)]) == 0
    assert json.loads(capsys.readouterr().out)["curves"]["price"]["parts"] == parts.tolist()
    assert plot.read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="additive"):
        vn.OnlineRegressor().fit(frame, y).curves()
