import copy
import enum
import pickle
import signal
import subprocess
import sys
import threading
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import varinorm as vn

ORDER_DEPENDENT = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeating a row is not weighting it"
    for kind in ("dense", "sparse")
}


def problem(task, n=600, d=4):
    random = np.random.default_rng(1)
    X = random.normal(size=(n, d))
    score = X @ np.linspace(2, -1, d) + 0.5 + 0.3 * random.normal(size=n)
    if task == "regression":
        return vn.OnlineRegressor(), X, score
    return vn.OnlineClassifier(), X, np.digitize(score, [0] if task == "binary" else [-1, 1])


every_task = pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same(first, second, tolerance=0):
    np.testing.assert_allclose(first.coef_, second.coef_, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(first.intercept_, second.intercept_, rtol=tolerance, atol=tolerance)


@parametrize_with_checks(
    [vn.OnlineClassifier(), vn.OnlineRegressor()], expected_failed_checks=lambda _: ORDER_DEPENDENT
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [vn.OnlineClassifier(), vn.OnlineRegressor()])
def test_scikit_learn_checks_of_column_names(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def test_in_a_pipeline_under_joblib():
    model, X, y = problem("regression")
    pipeline = make_pipeline(PolynomialFeatures(2), model)
    with joblib.parallel_config("threading"):
        assert cross_val_score(pipeline, X, y + X[:, 0] ** 2, cv=3, n_jobs=2).min() > 0.95


@every_task
def test_scores_are_those_of_the_coefficients(task):
    model, X, y = problem(task)
    model.fit(X, y)
    expected = X @ np.transpose(model.coef_) + model.intercept_
    np.testing.assert_allclose(scores(model, X), np.squeeze(expected), atol=1e-10)
    assert model.score(X, y) > 0.85
    assert (model.form_, model.n_samples_seen_) == ("dense", len(y))


@every_task
def test_progressive_predicts_each_row_before_learning_it(task):
    model, X, y = problem(task, n=60)
    model.set_params(horizon=1)
    known = {} if task == "regression" else {"classes": np.unique(y)}
    singly = copy.deepcopy(model).partial_fit(X[:1], y[:1], **known)
    predict = getattr(singly, "predict_proba", singly.predict)
    progressive = model.progressive(X, y, **known)
    assert progressive.shape == predict(X).shape
    for t in range(1, len(y)):
        np.testing.assert_allclose(progressive[t], predict(X[t : t + 1])[0], atol=1e-7)
        singly.partial_fit(X[t : t + 1], y[t : t + 1], **known)
    assert_same(model, singly, 1e-7)


@every_task
def test_sorted_rows_are_safe_in_fit(task):
    model, X, y = problem(task, n=3_000)
    order = np.argsort(y, kind="stable")
    assert (
        copy.deepcopy(model).fit(X[order], y[order]).score(X, y)
        > model.fit(X, y).score(X, y) - 0.02
    )
    assert_same(model.set_params(shuffle=False).fit(X, y), type(model)().partial_fit(X, y), 1e-9)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "integers": lambda X: X.astype(np.int16),
    "float32": lambda X: X.astype(np.float32),
    "objects": lambda X: X.astype(object),
    "CSR": scipy.sparse.csr_array,
    "COO": scipy.sparse.coo_matrix,
    "pandas": lambda X: pd.DataFrame(X, columns=list("abcd")).astype({"a": "Int64"}),
    "Polars": lambda X: pl.DataFrame(X, schema=list("abcd"), orient="row"),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_model(container):
    model, X, y = problem("binary")
    X = np.round(2 * X)
    other = vn.OnlineClassifier().fit(CONTAINERS[container](X), y.tolist())
    other.partial_fit(CONTAINERS[container](X), pd.Series(y))
    assert_same(model.fit(X, y).partial_fit(X, y), other, 1e-8)
    np.testing.assert_array_equal(model.predict(X), other.predict(CONTAINERS[container](X)))


@pytest.mark.parametrize("names", [list("abcd"), [0, 1, 2, 3]])
def test_reordered_columns_are_refused(names):
    model, X, y = problem("regression")
    frame = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y).predict(frame[names[::-1]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_a_memory_mapped_array_is_not_copied(tmp_path, dtype):
    random = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", random.integers(9, size=(100_000, 64)).astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = X[:, 0] > 4
    tracemalloc.start()
    accuracy = np.mean(vn.OnlineClassifier().fit(X, y).predict(X) == y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.99
    assert peak < X.size * 8 / 4


@every_task
@pytest.mark.parametrize("method", ["fit", "partial_fit", "progressive"])
def test_bad_input_is_named_and_teaches_nothing(task, method):
    model, X, y = problem(task)
    before = copy.deepcopy(model.fit(X, y))
    spoiled = X.copy()
    spoiled[577, 2] = np.nan
    learn = getattr(model, method)
    with pytest.raises(ValueError, match=r"row 577.*column 2"):
        learn(spoiled, y)
    with pytest.raises(ValueError, match="row 599"):
        learn(X, np.append(y[:-1], np.nan))
    with pytest.raises(ValueError, match="weight"):
        learn(X, y, sample_weight=np.append(np.ones(599), -1))
    with pytest.raises(ValueError, match="600 rows"):
        learn(X, y[1:])
    assert_same(model, before)
    assert model.n_samples_seen_ == 600


@every_task
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weight_zero_is_as_if_the_row_were_absent(task, method):
    model, X, y = problem(task)
    weights = np.arange(len(y)) % 3.0
    kept = weights > 0
    without = getattr(type(model)(), method)(X[kept], y[kept], sample_weight=weights[kept])
    y = np.where(kept, y, 99 if task == "regression" else np.nan)
    assert_same(getattr(model, method)(X, y, sample_weight=weights), without, 1e-9)


def test_classes_that_were_named_are_fixed():
    model, X, y = problem("binary")
    words = np.array(["no", "yes"])[y]
    model.partial_fit(X[y == 1][:5], words[y == 1][:5], classes=["yes", "no"])
    with pytest.raises(ValueError, match="row 2: the label 'maybe'"):
        model.partial_fit(X[:3], ["no", "yes", "maybe"])
    with pytest.raises(ValueError, match="classes is"):
        model.partial_fit(X[:1], ["no"], classes=["no", "yes", "maybe"])
    assert model.n_samples_seen_ == 5


@pytest.mark.parametrize("first", [0, 1])
def test_the_second_class_may_come_late(first):
    model, X, y = problem("binary")
    model.partial_fit(X[y == first][:2], y[y == first][:2])
    assert (model.predict(X) == first).all()
    model.partial_fit(X, y)
    assert model.classes_.tolist() == [0, 1]
    assert model.score(X, y) > 0.9
    assert model.coef_[0, 0] > 0
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["ham", "späm"]),
        np.array(["ham", "spam"], object),
        np.array([b"\xff", b"a"]),
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([0.5, 1.5]),
        np.array([2**62, 2**62 + 1]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type_through_a_file(tmp_path, labels):
    model, X, y = problem("binary")
    model.fit(X, labels[y]).save(tmp_path / "model")
    loaded = vn.load(tmp_path / "model").partial_fit(X, labels[y])
    assert loaded.predict(X).dtype == labels.dtype
    assert np.mean(loaded.predict(X) == labels[y]) > 0.9


Colour = enum.Enum("Colour", "RED GREEN")


def test_labels_that_are_objects_pickle_but_do_not_save(tmp_path):
    model, X, y = problem("binary")
    labels = np.array(list(Colour))[y]
    assert np.mean(pickle.loads(pickle.dumps(model.fit(X, labels))).predict(X) == labels) > 0.9
    with pytest.raises(TypeError, match="pickle"):
        model.save(tmp_path / "model")


@every_task
def test_copies_continue_bit_for_bit(tmp_path, task):
    model, X, y = problem(task)
    model.set_params(random_state=3, fit_intercept=False).partial_fit(X[:301], y[:301])
    model.save(tmp_path / "model")
    copies = [vn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    model.partial_fit(X[301:], y[301:])
    for other in copies:
        assert other.get_params() == model.get_params()
        assert_same(other.partial_fit(X[301:], y[301:]), model)


@every_task
def test_a_domain_holds_the_coefficients_through_a_file(tmp_path, task):
    model, X, y = problem(task)
    model.set_params(domain=vn.Box(0, [1, 5, 5, 5])).fit(X, y).save(tmp_path / "model")
    loaded = vn.load(tmp_path / "model")
    assert loaded.domain == model.domain
    assert_same(loaded.partial_fit(X, y), model.partial_fit(X, y))
    coefficients = np.atleast_2d(model.coef_)
    assert coefficients.min() >= 0
    assert 0.9 < coefficients[:, 0].max() <= 1


def test_a_set_written_in_python_is_handed_back(tmp_path):
    model, X, y = problem("regression", n=60)
    domain = vn.ConvexSet(lambda v: np.maximum(v, 0))
    model.set_params(domain=domain).fit(X, y).save(tmp_path / "model")
    with pytest.raises(ValueError, match="hand it back"):
        vn.load(tmp_path / "model")
    assert_same(vn.load(tmp_path / "model", domain=domain), model)


def test_ctrl_c_keeps_the_rows_completed():
    model, X, y = problem("regression", n=2_000, d=300)
    rows = np.lib.stride_tricks.sliding_window_view(X.ravel(), 300)  # 600,000 of them
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(rows, rows[:, 0])
    seen = model.n_samples_seen_
    assert seen < len(rows)
    assert model.partial_fit(X, X[:, 0]).n_samples_seen_ == seen + len(y)
    assert model.score(X, X[:, 0]) > 0.9


@pytest.mark.parametrize("loss", ["absolute", "huber", "quantile"])
def test_regression_losses(loss):
    _, X, y = problem("regression", n=5_000)
    model = vn.OnlineRegressor(loss, quantile=0.9).fit(X, y)
    assert np.mean(y < model.predict(X)) == pytest.approx(
        0.9 if loss == "quantile" else 0.5, abs=0.05
    )


def test_hinge_has_no_probabilities():
    X, y = load_digits(return_X_y=True)
    model = vn.OnlineClassifier("hinge")
    assert model.progressive(X, y)[np.arange(len(y)), y].mean() > 0.8
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize(
    "wrong", [{"loss": "hinge"}, {"norm": "l7"}, {"sketch": 0}, {"sketch": 1.5}, {"method": "sgd"}]
)
def test_a_bad_parameter_is_named(wrong):
    model, X, y = problem("regression")
    with pytest.raises(ValueError, match=next(iter(wrong))):
        model.set_params(**wrong).fit(X, y)


def test_parameters_cannot_change_in_mid_stream():
    model, X, y = problem("regression")
    with pytest.raises(ValueError, match="changed"):
        model.fit(X, y).set_params(loss="huber").partial_fit(X, y)


def test_scikit_learn_is_imported_only_with_an_estimator():
    code = "import sys, varinorm.cli.fit, varinorm.merging; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_many_classes_are_predicted_in_little_memory(container):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(20_003, 9)), random.permutation(20_003) % 301
    model = vn.OnlineClassifier().fit(X[:900], y[:900]).partial_fit(X[:2_000], y[:2_000])
    scores, rows = X @ model.coef_.T + model.intercept_, container(X)
    np.testing.assert_allclose(model.decision_function(rows), scores, atol=1e-10)
    tracemalloc.start()
    predictions = model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(predictions, model.classes_[scores.argmax(axis=1)])
    assert peak < scores.nbytes / 4
    X[19_999, 4] = np.inf
    with pytest.raises(ValueError, match="row 19999, column 4"):
        model.predict(container(X))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_float32_rows_get_the_classes_that_their_exact_scores_give(offset):
    random = np.random.default_rng(0)
    X = (random.normal(size=(3_000, 20)) + offset).astype(np.float32)
    y = random.integers(30, size=3_000)
    model = vn.OnlineClassifier().partial_fit(X[y > 9], y[y > 9]).partial_fit(X, y)
    np.testing.assert_array_equal(model.predict(X), model.decision_function(X).argmax(axis=1))
    X[2_500, 7] = np.nan
    with pytest.raises(ValueError, match="NaN at row 2500, column 7"):
        model.predict(X)
