from functools import cache

import numpy as np
import pytest

from jaxlb.problems.gap import theory

P = 11 / 24


def test_the_ideal_curve_matches_the_reference():
    horizons = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24]
    reference = [1, 2.2, 4.7, 10.3, 22.3, 47.5, 188.3, 420.2, 534.4, 571.0, 572.7]
    assert [theory.ideal_mean(2112, h, P) for h in horizons] == pytest.approx(reference, abs=0.05)


@pytest.mark.parametrize(("actions", "horizon"), [(2, 1), (2, 3), (7, 2), (30, 4), (30, 80)])
def test_the_ideal_curve_is_the_mean_of_its_markov_chain(actions, horizon):
    @cache
    def further(left, level):
        """Episodes after the current one, with `left` candidates."""
        if left == 1 or level == horizon - 1:
            return 0
        dying = (left > 2) + further(left - 1, 0)
        return (1 - 1 / left) * (P * further(left - 1, level + 1) + (1 - P) * dying)

    assert theory.ideal_mean(actions, horizon, P) == pytest.approx(1 + further(actions, 0), rel=1e-12)


def test_the_ideal_curve_is_the_smaller_of_two_laws():
    assert theory.ideal_mean(2**22, 6, P) == pytest.approx(P**-5, rel=1e-3)
    assert theory.ideal_mean(2**16, 1000, P) == pytest.approx(theory.plateau(2**16, P), rel=1e-3)


@pytest.mark.parametrize("horizon", [1, 2, 5, 12, 40])
def test_the_floors_follow_from_the_bound(horizon):
    def bound(n):
        return (n * sum(P**h for h in range(horizon - 1)) + 1) / 2112 + n * P ** (horizon - 1)

    assert bound(theory.floor(2112, horizon, P, 0.9)) == pytest.approx(0.9)
    mean = theory.mean_floor(2112, horizon, P)
    assert mean == pytest.approx(np.maximum(1 - bound(np.arange(3000)), 0).sum())
    assert mean <= theory.ideal_mean(2112, horizon, P)
