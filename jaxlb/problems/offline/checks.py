"""Measure what Theorem 5.7 assumes and what Lemma 5.8 claims, on the dense tensors."""

import jax
import numpy as np

from jaxlb import checks
from jaxlb.experiment import Check
from jaxlb.kernels import assumptions, mdp
from jaxlb.machine import require_memory
from jaxlb.problems.offline.construction import Instance

EXACT = 1e-10
POLICIES = 20


def measure(key: jax.Array, made: Instance, model: mdp.MDP | None = None) -> list[Check]:
    """Every check of an instance. `model` stands in for its dense MDP, to see what a change breaks."""
    require_memory(
        8 * made.dim * (10 * made.dim + 10 * POLICIES * made.horizon), f"dim = {made.dim}: the checks"
    )
    model = made.mdp if model is None else model
    uncovered = made.coverage == 0
    linear = checks.linear_q_pi(key, model, made.features, policies=POLICIES)
    q = np.asarray(assumptions.random_policy_values(key, model, POLICIES))
    rewards, transitions = np.asarray(model.rewards), np.asarray(model.transitions)
    largest = abs(rewards).max()
    early = abs(rewards[:-1, np.asarray(made.distribution) > 0]).max(initial=0)
    amplification = _amplification(made, model)
    expected = made.dim * float(made.special) ** (made.horizon - 1)

    def under_theorem(check: Check) -> Check:
        return check if uncovered else Check(check.name, check.value)

    return [
        _zero(linear.name, linear.value),
        _zero("Lemma 5.8: error of its weights, relative to the level's values", _lemma_error(made, q)),
        *checks.coverage(made.features, made.distribution, required=uncovered),
        _zero("distance of V^π from the instance's value", abs(q[:, 0, made.special] - made.value).max()),
        _zero("chance of the less likely successors", 1 - transitions.max(-1).min()),
        Check("largest absolute mean reward", float(largest), "≤ 1", bool(largest <= 1 + EXACT)),
        under_theorem(_zero("largest reward in the data before the last level", early)),
        under_theorem(
            Check(
                "amplification of the last level's noise",
                amplification,
                f"= d·(d/2)^(H-1) = {expected:.6g}",
                abs(amplification / expected - 1) <= EXACT,
            )
        ),
    ]


def _zero(name: str, value: float | np.floating) -> Check:
    return Check(name, float(value), f"≤ {EXACT:g}", bool(value <= EXACT))


def _lemma_error(made: Instance, q: np.ndarray) -> float:
    """θ_h is value·k^(-(h+1)/2) for the pairs with action 0, and Q^π itself for those with action 1.

    The error is relative because late values are so small that any weights would pass an absolute test.
    """
    scales = float(made.special) ** (-np.arange(1, made.horizon + 1) / 2)[:, None]
    staying = q[:, :, :-1, 1]
    weights = np.concatenate([np.broadcast_to(made.value * scales, staying.shape), staying], -1)
    fitted = np.tensordot(weights, np.asarray(made.features), (-1, -1))
    return float((abs(fitted - q) / scales[..., None]).max())


def _amplification(made: Instance, model: mdp.MDP) -> float:
    """wᵀΣ⁺w at the last level, where w starts as the start's feature and each level maps it by CᵀΣ⁺."""
    features = np.asarray(made.features)
    rows, by_state = features.reshape(-1, made.dim), features.mean(1)
    weighted = rows.T * np.asarray(made.distribution).ravel()
    inverse = np.linalg.pinv(weighted @ rows, rtol=1e-12, hermitian=True)
    crossed = weighted @ (np.asarray(model.transitions) @ by_state).reshape(-1, made.dim)
    direction = np.asarray(model.initial) @ by_state
    for _ in range(made.horizon - 1):
        direction = crossed.T @ (inverse @ direction)
    return float(direction @ inverse @ direction)
