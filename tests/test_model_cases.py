"""Inputs that break other online learners, on each form of the linear model."""

import signal

import numpy as np
import pytest
import scipy.sparse

from model_streams import FORMS, continued, fitted, losses, new_model, progressive, stream

each_form = pytest.mark.parametrize("options", FORMS.values(), ids=FORMS)
each_task = pytest.mark.parametrize("classes", [0, 2, 3])


def patchy_stream(rows, classes):
    """Its first columns are rare, constant, zero, duplicated and late."""
    X, y = stream(rows, 9, classes)
    X[:, 0] *= np.random.default_rng(2).random(rows) < 0.1
    X[:, 1], X[:, 2], X[:, 3] = 7, 0, X[:, 8]
    X[: rows // 4, 4] = 0
    return X, y


@each_form
@pytest.mark.parametrize(("classes", "column"), [(0, 5), (0, 4), (0, None), (2, 5), (3, 4)])
@pytest.mark.parametrize("row", [0, 1, 2, 26, 27, 1600])
@pytest.mark.parametrize("outlier", [1e20, -1e200])
def test_one_outlying_cell_is_survived(options, classes, column, row, outlier):
    X, y = patchy_stream(3000, classes)
    clean = losses(progressive(X, y, classes, **options), y, classes)
    spoiled = y.copy()
    (spoiled if column is None else X[:, column])[row] = outlier
    judged = (np.arange(3000) >= 1500) & (np.arange(3000) != row)
    scores = progressive(X, spoiled, classes, **options)[judged]
    assert losses(scores, y[judged], classes).mean() < 1.05 * clean[judged].mean()


def test_a_steady_trickle_of_outlying_cells_is_survived():
    X, y = stream(10000, 5)
    X[::50, 2] = 1e20
    tame = np.arange(10000) % 50 != 0
    assert losses(progressive(X, y)[tame], y[tame])[5000:].mean() < 1.05 * 0.25


def test_recurring_spikes_are_learned():
    X, y = stream(6000, 3)
    X[100::40, 0] += 5000
    y[100::40] += 8
    assert losses(progressive(X, y), y)[4020::40].mean() < 0.1 * 8**2


@pytest.mark.parametrize("seed", range(8))
def test_a_column_that_changes_its_unit_for_good_is_survived(seed):
    X, y = stream(6000, 3 + seed, seed=seed)
    X[3000:, 1] *= 1e6
    assert losses(progressive(X, y), y)[4000:].mean() < 10 * 0.25


@pytest.mark.parametrize("share", [0.03, 0.4])
def test_a_column_that_idles_with_jitter_between_real_values_is_learned(share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    X[:, 0] = np.where(rng.random(6000) < share, X[:, 0], 1e-7 * X[:, 0])
    y = X.sum(axis=1) + 0.1 * rng.normal(size=6000)
    assert losses(fitted(X, y).scores(X), y).mean() < 1.1 * 0.1**2


def test_heavy_tails_do_not_make_the_first_predictions_explode():
    rng = np.random.default_rng(0)
    first_losses = []
    for _ in range(100):
        X, y = np.exp(2 * rng.normal(size=(27, 10))), rng.normal(size=27)
        first_losses.append(losses(progressive(X, y), y)[3:].mean())
    assert np.median(first_losses) < 2


@pytest.mark.parametrize("rows", [8, 10, 20, 32])
def test_a_toy_line_is_found(rows):
    X = np.arange(rows, dtype=float)[:, None]
    np.testing.assert_allclose(fitted(X, 2 * X[:, 0] + 1).coef, 2, rtol=0.01)


def test_rare_glitches_are_screened_however_many_there_are():
    X, y = stream(40000, 3)
    dirty = X.copy()
    dirty[500::1000, 0] = 1e20
    assert losses(fitted(dirty, y).scores(X), y).mean() < 1.02 * 0.25


@pytest.mark.parametrize("sketch", [2, 64])
def test_a_sketch_survives_columns_that_outgrow_their_units(sketch):
    X, y = stream(3000, 10)
    X[:, :2] = np.exp(np.linspace(0, 25, 3000))[:, None]
    model = fitted(X[:1500], y[:1500], shuffled=False, sketch=sketch)
    for t in range(1500, 3000):
        row = slice(t, t + 1)
        expected = model.scores(X[row])
        np.testing.assert_allclose(continued(model, X[row], y[row]), expected, atol=1e-6)
    assert losses(model.scores(X), y).mean() < y.var()


@each_form
@each_task
def test_units_and_offsets_change_nothing(options, classes):
    X, y = patchy_stream(1000, classes)
    expected = progressive(X, y, classes, **options)
    scaled = X * np.logspace(-6, 9, 9)
    np.testing.assert_allclose(progressive(scaled, y, classes, **options), expected, atol=1e-8)
    np.testing.assert_allclose(progressive(X + 1e9, y, classes, **options), expected, atol=1e-4)


@each_form
@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e6)])
def test_the_units_of_the_target_change_nothing(options, loss, unit, offset):
    X, y = stream(500, 4)
    options = {**options, "loss": loss, "parameters": [1.35]}
    moved = (progressive(X, y * unit + offset, **options) - offset) / unit
    np.testing.assert_allclose(moved[1:], progressive(X, y, **options)[1:], atol=1e-5)


@each_form
@each_task
@pytest.mark.parametrize("chunk", [1, 7])
def test_chunks_and_reads_change_nothing(options, classes, chunk):
    X, y = patchy_stream(300, classes)
    X[150, 6] = 1e8
    expected = progressive(X, y, classes, **options)
    model = new_model(9, classes, **options)
    for t in range(0, 300, chunk):
        np.testing.assert_allclose(X[t] @ model.coef.T + model.intercept, expected[t], atol=1e-8)
        np.testing.assert_allclose(model.scores(X[t : t + 1])[0], expected[t], atol=1e-8)
        model.learn(X[t : t + chunk], y[t : t + chunk])
    np.testing.assert_allclose(model.coef, fitted(X, y, classes, False, **options).coef, atol=1e-9)


@each_form
def test_sparse_rows_and_an_order_give_the_same_model(options):
    X, y = patchy_stream(400, 0)
    X[::3, 7] = 0
    order = np.random.default_rng(0).permutation(400)
    model = new_model(9, **options)
    model.learn(scipy.sparse.csr_array(X), y, order=order, shuffled=True)
    np.testing.assert_array_equal(model.coef, fitted(X[order], y[order], **options).coef)


@each_form
@pytest.mark.parametrize("row", [0, 2, 26, 100])
def test_a_label_cannot_reach_its_own_prediction(options, row):
    X, y = stream(200, 4)
    expected = progressive(X, y, **options)
    y[row] += 5
    changed = progressive(X, y, **options)
    np.testing.assert_allclose(changed[: row + 1], expected[: row + 1], atol=1e-12)
    assert not np.allclose(changed[row + 1 :], expected[row + 1 :])


@each_form
def test_weight_zero_is_absence(options):
    X, y = stream(300, 4)
    kept = np.arange(300) % 3 != 0
    X[~kept] *= 1e6
    model = new_model(4, **options)
    model.learn(X, y, kept.astype(float), shuffled=True)
    assert model.rows == 200
    np.testing.assert_array_equal(model.coef, fitted(X[kept], y[kept], **options).coef)


@pytest.mark.parametrize("before", [10_000, 1_000_000])
@pytest.mark.parametrize("noise", [0.03, 0.5])
def test_recovery_after_the_signs_flip(before, noise):
    X, y = stream(before + 2000, 10, noise=noise)
    y[before:] = 20 - y[before:]
    errors = losses(progressive(X, y), y)
    assert errors[before + 750 : before + 1250].mean() < 2 * errors[before - 2000 : before].mean()


@pytest.mark.parametrize("before", [10_000, 1_000_000])
def test_recovery_after_the_classes_swap(before):
    X, y = stream(before + 2000, 10, 2, noise=0.3)
    y[before:] = 1 - y[before:]
    errors = losses(progressive(X, y, 2), y, 2)
    assert errors[before + 750 : before + 1250].mean() < 2 * errors[before - 2000 : before].mean()


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
@pytest.mark.parametrize("norm", ["full", "diagonal"])
def test_a_million_separable_rows_stay_finite_and_can_turn(loss, norm):
    X = np.random.default_rng(0).normal(size=(1_002_000, 2))
    X[:, 0] += np.sign(X[:, 0])
    y = (X[:, 0] > 0) ^ (np.arange(len(X)) >= 1_000_000)
    scores = progressive(X, y, 2, loss=loss, norm=norm)
    assert np.isfinite(scores).all()
    right = (scores[:, 0] > 0) == y
    assert right[1000:1_000_000].all()
    assert right[-1000:].mean() > 0.9


@each_form
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_zero_rows_leave_the_model_able_to_learn(options, fit_intercept):
    X, _ = stream(3000, 4)
    model = new_model(4, fit_intercept=fit_intercept, **options)
    for _ in range(2):
        model.learn(np.zeros((10000, 4)), np.zeros(10000))
        assert abs(model.intercept[0]) < 0.01
        y = X @ [1, -1, 2, 0]
        assert losses(continued(model, X, y), y)[2000:].mean() < 0.15 * y.var()


def test_nearly_equal_float32_columns():
    X, y = stream(20000, 4)
    X = (1e3 * np.c_[X, X[:, 0] * (1 + 1e-6 * np.sin(np.arange(20000)))]).astype(np.float32)
    assert losses(progressive(X, y), y)[10000:].mean() < 1.03 * 0.25


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"X": [[0, 0], [1, np.nan]]}, "X has NaN at row 1, column 1"),
        ({"X": np.ones((2, 3))}, "3 columns"),
        ({"y": [0, np.inf]}, "y has infinity at row 1"),
        ({"y": [0, 2]}, "not a class"),
        ({"y": [0]}, "y has 1 entries"),
        ({"y": [[0], [1]]}, "1-D"),
        ({"weights": [1, -1]}, "sample_weight has -1 at row 1"),
        ({"order": [0, 2]}, "order has 2"),
    ],
)
def test_bad_input_teaches_nothing(change, text):
    model = new_model(2, 2)
    with pytest.raises(ValueError, match=text):
        model.learn(**{"X": np.eye(2), "y": [0, 1], **change})
    assert model.rows == 0


@pytest.mark.parametrize("rows", [1, 5])
def test_scores_refuse_nan_even_in_an_unused_column(rows):
    X = np.zeros((rows, 3))
    X[-1, 2] = np.nan
    with pytest.raises(ValueError, match=f"NaN at row {rows - 1}, column 2"):
        new_model(3).scores(X)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_an_interrupt_keeps_the_rows_completed():
    X, y = stream(2000, 100)
    order = np.arange(4_000_000) % 2000
    model = new_model(100)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        model.learn(X, y, order=order)
    signal.signal(signal.SIGALRM, previous)
    assert 0 < model.rows < len(order)
    twin = new_model(100)
    twin.learn(X, y, order=order[: model.rows])
    np.testing.assert_allclose(model.coef, twin.coef, atol=1e-9)
