import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference
import varinorm as vn


@pytest.mark.parametrize("rule", ["ons", "ftrl"])
def test_follows_the_reference_and_resumes(rule):
    gradients = np.random.default_rng(0).uniform(-1, 0.8, 200)
    bettor, plain = vn.CoinBettor(2.0, rule), reference.Bettor(rule, 2.0)
    losses = []
    for g in gradients:
        losses.append(g * bettor.point)
        plain.settle(g)
        assert bettor.step(g) == pytest.approx(plain.fraction * plain.wealth)
    assert_allclose(vn.CoinBettor(2.0, rule).run(gradients), losses)
    assert bettor.regret(3) == pytest.approx(sum(losses) - 3 * gradients.sum())
    assert_array_equal(pickle.loads(pickle.dumps(bettor)).run(gradients), bettor.run(gradients))


@pytest.mark.parametrize("rule", ["ons", "ftrl"])
@pytest.mark.parametrize("u", [0, 0.01, -5, 1e6])
def test_regret_stays_under_the_bound(rule, u):
    bettor = vn.CoinBettor(bettor=rule)
    for _ in range(2000):
        bettor.step(1 if bettor.point > u else -1)
        assert bettor.regret(u) <= bettor.regret_bound(u)


def test_turns_soon_after_a_long_one_sided_stream():
    bettor = vn.CoinBettor()
    bettor.run(np.ones(100_000))
    assert -np.inf < bettor.point < 0
    bettor.run(-np.ones(10))
    assert bettor.point > 0
    assert bettor.regret(1) <= bettor.regret_bound(1)


@pytest.mark.parametrize("bad", [1.5, np.nan])
def test_a_bad_gradient_teaches_nothing(bad):
    bettor = vn.CoinBettor()
    with pytest.raises(ValueError, match="row 1"):
        bettor.run([1, bad])
    assert (bettor.rounds, bettor.point) == (0, 0)
