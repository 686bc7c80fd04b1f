"""Theorems 1 and 2, with z = ε√d."""

import math

EASY_Z = 0.01  # condition (4): at or below it, Theorem 2 applies at a tolerance of 1/4


def hard_z(actions: int) -> float:
    """Condition (3): from this z on, features exist that say nothing about the rewards."""
    return math.sqrt(8 * math.log(actions))


def trial_bound(dim: float, epsilon: float) -> float:
    """T = 3d·ln(1 + 1/(dε²)), which is infinite at ε = 0."""
    return 3 * dim * math.log1p(1 / (dim * epsilon**2)) if epsilon**2 > 1e-300 else math.inf


def theorem_2_applies(dim: float, epsilon: float, tolerance: float) -> bool:
    """Condition (2): tolerance ≥ 2ε(1 + √T). Then T trials suffice."""
    bound = trial_bound(dim, epsilon)
    return tolerance > 0 if math.isinf(bound) else tolerance >= 2 * epsilon * (1 + math.sqrt(bound))


def needle_mean(actions: int) -> float:
    """The fewest trials, on average, of a learner that is right whenever it stops on `needle`."""
    return (actions + 1) / 2 - 1 / actions


def needle_complexity(actions: int, level: float) -> int:
    """After n trials and one guess, any learner has named the needle with probability at most (n + 1)/K."""
    return math.ceil(level * actions - 1e-9) - 1
