"""Choosing a form, saving, growing and merging a linear model."""

import numpy as np
import pytest
import scipy.sparse

import varinorm as vn
from model_streams import FORMS, continued, fitted, losses, new_model, stream

each_form = pytest.mark.parametrize("options", FORMS.values(), ids=FORMS)


def widened(X, width):
    X = scipy.sparse.csr_array(X)
    X.resize((X.shape[0], width))
    return X


@pytest.mark.parametrize(
    ("width", "form", "sketch"), [(5, "dense", 0), (4097, "sketch", 64), (16385, "diagonal", 0)]
)
def test_the_width_chooses_the_form_of_the_papers_learner(width, form, sketch):
    model = new_model(width, method="betting")
    assert (model.form, model.sketch) == (form, sketch)


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"GB.*sketch="):
        new_model(5_000_000, norm="full")
    model = fitted(*stream(50, 3), norm="full")
    with pytest.raises(MemoryError):
        model.grow(5_000_000, 0)
    assert model.coef.shape == (1, 3)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"norm": "l2"}, "norm must be"),
        ({"method": "sgd"}, "method must be"),
        ({"loss": "hinge"}, "loss must be"),
        ({"loss": "quantile", "parameters": [1]}, "between 0 and 1"),
        ({"loss": "huber"}, "must be positive"),
        ({"norm": "diagonal", "sketch": 2}, "sketch needs"),
    ],
)
def test_bad_options_are_named(options, text):
    with pytest.raises(ValueError, match=text):
        new_model(3, **options)


@pytest.mark.parametrize(
    "options",
    [
        *FORMS.values(),
        {"norm": "adagrad"},
        {"domain": vn.Box(0, 1)},
        {"domain": vn.Ball(0.5), "method": "betting"},
    ],
)
@pytest.mark.parametrize(("classes", "loss"), [(0, "huber"), (3, "logistic")])
@pytest.mark.parametrize("cut", [0, 5, 27, 131])
def test_a_restored_model_continues_bit_for_bit(options, classes, loss, cut):
    X, y = stream(250, 6, classes)
    X[:, 0] *= np.arange(250) % 20 == 0
    options = {**options, "loss": loss, "parameters": [1.35]}
    model, twin = fitted(X[:cut], y[:cut], classes, **options), new_model(6, classes, **options)
    twin.restore(model.state())
    np.testing.assert_array_equal(
        continued(twin, X[cut:], y[cut:]), continued(model, X[cut:], y[cut:])
    )


@each_form
def test_damaged_state_is_refused(options):
    state = fitted(*stream(12, 3), **options).state()
    for name, values in state.items():
        with pytest.raises(ValueError, match="missing or invalid"):
            new_model(3, **options).restore({**state, name: np.ones((1, values.size + 1))})
    for name in ["warm_up.columns", "standardizer.columns.centre.used"]:
        with pytest.raises(ValueError, match=name):
            new_model(3, **options).restore({**state, name: state[name] + 3})


def test_a_wide_model_saves_only_the_columns_it_has_used():
    X, y = stream(100, 5)
    state = fitted(widened(X, 1_000_000), y).state()
    assert sum(values.size for values in state.values()) < 500


@pytest.mark.parametrize("options", [{}, {"sketch": 21}, {"norm": "diagonal"}])
@pytest.mark.parametrize("cut", [0, 10, 200])
def test_a_late_column_is_one_that_was_zero(options, cut):
    X, y = stream(500, 20)
    X[:cut, 3:] = 0
    model = fitted(X[:cut, :3], y[:cut], **options)
    model.grow(20, 0)
    model.learn(X[cut:], y[cut:], shuffled=True)
    np.testing.assert_allclose(model.coef, fitted(X, y, **options).coef, atol=1e-9)


@each_form
def test_late_classes_keep_the_odds_and_are_learned(options):
    X, y = stream(6000, 5, 4)
    early = np.flatnonzero(y < 2)[:300]
    model = fitted(X[early], y[early], 2, shuffled=False, **options)
    before = model.scores(X[:9])[:, 0]
    model.grow(5, 4)
    after = model.scores(X[:9])
    np.testing.assert_allclose(after[:, 1] - after[:, 0], before, rtol=0.3, atol=1e-9)
    best = losses(fitted(X, y, 4).scores(X), y, 4)[3000:].mean()
    assert losses(continued(model, X, y), y, 4)[3000:].mean() < 1.1 * best


@pytest.mark.parametrize("widths", [[5000], [100_000], [5000, 100_000]])
def test_an_automatic_form_follows_the_width(widths):
    X, y = stream(1200, 5)
    model = fitted(X[:600], y[:600])
    before = model.coef
    for width in widths:
        model.grow(width, 0)
    assert model.form == new_model(width).form
    np.testing.assert_allclose(model.coef[:, :5], before, atol=0.02)
    twin = new_model(width)
    twin.restore(model.state())
    assert losses(continued(twin, widened(X[600:], width), y[600:]), y[600:]).mean() < 1.1 * 0.25


@pytest.mark.parametrize(
    "options", [{}, {"sketch": 6}, {"norm": "diagonal"}, {"domain": vn.Box(0, 1)}]
)
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_merged_shards_match_one_pass_and_go_on_learning(options, classes):
    X, y = stream(14000, 8, classes)
    X *= np.logspace(-1, 1, 8)
    whole = fitted(X[:8000], y[:8000], classes, **options)
    merged, *others = (fitted(X[i:8000:4], y[i:8000:4], classes, **options) for i in range(4))
    for other in others:
        merged.merge(other)
    assert merged.rows == 8000
    X, y = X[8000:], y[8000:]
    assert (
        losses(merged.scores(X), y, classes).mean()
        < 1.02 * losses(whole.scores(X), y, classes).mean()
    )
    onward = [losses(continued(m, X, y), y, classes)[:300].mean() for m in (merged, whole)]
    assert onward[0] < 1.03 * onward[1]


@pytest.mark.parametrize("field", ["form.experts.rounds", "form.ridge.first"])
@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_altered_counts_and_ridges_are_refused(field, value):
    state = fitted(*stream(100, 3)).state()
    state[field][:] = value
    with pytest.raises(ValueError, match=field):
        new_model(3).restore(state)


def test_a_merge_weighs_each_direction_by_what_the_shards_know():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    X[:2000, 0], X[2000:, 1] = 0, 0
    X[:, 2] = np.repeat([5, 8], 2000)
    y = X @ [1, -2, 3] + 0.01 * rng.normal(size=4000)
    merged = fitted(X[:2000], y[:2000])
    merged.merge(fitted(X[2000:], y[2000:]))
    np.testing.assert_allclose(merged.coef[0], [1, -2, 3], atol=0.02)


@each_form
@pytest.mark.parametrize("cut", [0, 10, 290, 300])
def test_a_tiny_shard_hands_over_its_rows(options, cut):
    X, y = stream(300, 3)
    merged = fitted(X[:cut], y[:cut], **options)
    merged.merge(fitted(X[cut:], y[cut:], **options))
    order = np.roll(np.arange(300), -cut if cut < 27 else 0)
    np.testing.assert_allclose(merged.coef, fitted(X[order], y[order], **options).coef, atol=1e-9)


def test_unlike_models_do_not_merge():
    for other in [new_model(4), new_model(3, loss="absolute"), new_model(3, norm="diagonal")]:
        with pytest.raises(ValueError, match="can be merged only"):
            new_model(3).merge(other)


def test_merging_squared_losses_is_least_squares_on_all_the_rows():
    X, y = stream(4000, 10, noise=0.02)
    merged, *others = (fitted(X[i::16], y[i::16]) for i in range(16))
    for other in others:
        merged.merge(other)
    expected = np.linalg.lstsq(np.c_[X, np.ones(4000)], y)[0]
    np.testing.assert_allclose(merged.coef[0], expected[:10], atol=1e-3)


@pytest.mark.parametrize("features", [-1, 0, 10**18])
def test_an_impossible_width_is_refused_before_the_set_is_made(features):
    with pytest.raises(ValueError, match="features must be"):
        vn._core.LinearModel(features, domain=vn.Box(0, 1)._core())
