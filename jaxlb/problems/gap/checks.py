"""Every assumption and lemma that Theorem 5.12 uses, measured.

Any of a frame's vectors make a smaller MDP of the family. So a frame too large for a check is thinned at
random, keeping a*, and the check's name says how many actions it saw.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb import checks
from jaxlb.experiment import Check
from jaxlb.kernels import frames, mdp
from jaxlb.problems.gap.construction import ALPHA, OFFSET, SAFE, Instance, optimal_values, rules
from jaxlb.problems.gap.geometry import Frame, Stored

DENSE, PAIRWISE = 96, 2112  # the most actions for dense tensors, and for tables over (s, a)
EXACT = 1e-10
LEAST_GAP = 1 / 24


def measure(key: jax.Array, frame: Frame, horizon: int, tolerance: float) -> list[Check]:
    """All checks, for a secret drawn from `key`."""
    order = np.random.default_rng(np.asarray(jax.random.key_data(key))).choice(
        frame.count, min(frame.count, PAIRWISE), replace=False
    )
    rows = frame.vectors(order)  # a* comes first
    small = Instance(Stored(rows[:DENSE], frame.coherence), horizon, 0)
    rival = Instance(small.frame, horizon, 1)
    margin = float(optimal_values(frame).min()) - SAFE
    promised = math.floor(math.exp(min(ALPHA**2 * frame.dim / 8, 700)))
    return [
        *_seen(of_frame(rows), "", len(rows), frame.count),
        Check("Lemma 5.13: vectors that it promises in this dimension", float(promised)),
        *_seen(
            of_tensors(small.mdp, small.features, small.theta, 0), "dense", small.frame.count, frame.count
        ),
        *_seen([leak(small.mdp, rival.mdp, (0, 1))], "dense", small.frame.count, frame.count),
        *_seen(of_formulas(frame, order, horizon, tolerance), "formulas", len(order), frame.count),
        Check("V* - 1/8, the least over a*", margin, f"> {tolerance:g}", margin > tolerance),
    ]


def of_frame(rows: jax.Array) -> list[Check]:
    """Lemma 5.13's conclusion."""
    coherence = float(frames.coherence(rows))
    return [
        _zero("Lemma 5.13: distance of a norm from 1", np.abs(np.linalg.norm(rows, axis=1) - 1).max()),
        Check("Lemma 5.13: coherence", coherence, "≤ 1/6", coherence <= ALPHA + EXACT),
    ]


def of_tensors(model: mdp.MDP, features: Any, theta: jax.Array, secret: int) -> list[Check]:
    """The two assumptions, by backward induction on dense tensors and with no formula for Q*."""
    q, v = map(np.asarray, mdp.solve(model))
    transitions, features = np.asarray(model.transitions), np.asarray(features)
    improper = max(np.abs(transitions.sum(-1) - 1).max(), -transitions.min())
    norm = float(np.linalg.norm(features, axis=-1).max())
    return [
        _zero("distance of a transition row from a distribution", improper),
        Check("largest feature norm", norm, "≤ 1", norm <= 1 + EXACT),
        _zero(
            "Assumption 5.9, Lemma 5.14: largest |Q* - φ·θ*|", np.abs(q - features @ np.asarray(theta)).max()
        ),
        _zero("loss of a* in any state but f", (v - q[..., secret])[:, :-1].max()),
        checks.gap(model, at_least=LEAST_GAP),
    ]


def leak(model: mdp.MDP, other: mdp.MDP, secrets: tuple[int, int]) -> Check:
    """Before the last level, two MDPs of the family differ only at their two secrets."""
    differences = np.asarray(model.transitions) - np.asarray(other.transitions)
    early = (np.asarray(model.rewards) - np.asarray(other.rewards))[:-1]
    largest = max(
        np.abs(np.delete(differences, secrets, 1)).max(initial=0),
        np.abs(np.delete(early, secrets, 2)).max(initial=0),
    )
    return _zero("what other actions show of a* before the last level", largest)


def of_formulas(frame: Frame, order: np.ndarray, horizon: int, tolerance: float) -> list[Check]:
    """Backward induction through the rules that sweeps run, on the actions `order`. a* is the first."""
    error, gap, alive, blind, shared = map(float, _induct(frame, order, horizon))
    bound = 2.0 ** -(horizon - 1)
    return [
        _zero("Assumption 5.9, Lemma 5.14: largest |Q* - φ·θ*|", error),
        Check("Assumption 5.10, Lemma 5.15: least gap", gap, "≥ 1/24", gap >= LEAST_GAP - EXACT),
        Check(
            "best chance of reaching the last level", alive, f"≤ {bound:.6g}", alive <= bound * (1 + EXACT)
        ),
        Check(
            "mean loss of a policy that ignores a*, at least", blind, f"> {tolerance:g}", blind > tolerance
        ),
        Check(
            "one policy's losses for a* and another secret, summed, at least",
            shared,
            f"> {2 * tolerance:g}",
            shared > 2 * tolerance,
        ),
    ]


@jax.jit
def _induct(frame: Frame, order: jax.Array, horizon: Any) -> tuple[jax.Array, ...]:
    rows, own = frame.vectors(order), jnp.eye(len(order), dtype=bool)
    gram = jnp.matmul(rows, rows.T, precision="highest")
    linear = jnp.where(own, SAFE, (gram + OFFSET) * gram[0])
    last, chance = rules(frame, 2, order[0], 1, order[:, None], order)
    early, _ = rules(frame, 2, order[0], 0, order[:, None], order)

    def backward(_: jax.Array, carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        value, alive, error, gap = carry
        value, error, gap = judged(early + chance * value, error, gap)  # V*(f) = 0
        return value, (chance * alive).max(1), error, gap

    def judged(q: jax.Array, error: Any, gap: Any) -> tuple[jax.Array, ...]:
        losses = q.max(1, keepdims=True) - q
        least = jnp.where(losses > EXACT, losses, jnp.inf).min()
        return q.max(1), jnp.maximum(error, jnp.abs(q - linear).max()), jnp.minimum(gap, least)

    value, error, gap = judged(last, 0.0, jnp.inf)
    _, alive, error, gap = jax.lax.fori_loop(1, horizon, backward, (value, jnp.ones_like(value), error, gap))
    return error, gap, alive.mean(), blind_loss(gram), shared_loss(gram, 0)


def blind_loss(gram: jax.Array) -> jax.Array:
    """The mean over a* of V* - V^π, at least, for any π that does not depend on a*.

    A policy is worth at most Q* of its first action, and Q* averaged over a* is linear in the mean of v_a*.
    """
    own = jnp.eye(len(gram), dtype=bool)
    best = jnp.where(own, SAFE, (gram + OFFSET) * gram.mean(1)).max(1)
    return jnp.where(own, SAFE, gram + OFFSET).mean() - best.mean()


def shared_loss(gram: jax.Array, secret: Any) -> jax.Array:
    """The least, over policies and other secrets b, of the loss under `secret` plus the loss under b.

    In state s only three first actions can maximise the sum of the two Q*: s itself, which earns 1/8 twice,
    and the two secrets. Any other earns at most 2·(1/6)·(1/2).
    """
    own = jnp.eye(len(gram), dtype=bool)
    optimal = jnp.where(own, SAFE, gram + OFFSET)  # [b, s], V*(s) under b
    both = jnp.where(own, 2 * SAFE, optimal * (1 + gram[secret][:, None]))  # playing b
    mine = jnp.where(own[secret], 2 * SAFE, optimal[secret] * (1 + gram[secret][:, None]))
    losses = (optimal + optimal[secret] - jnp.maximum(jnp.maximum(both, mine), 2 * SAFE)).mean(1)
    return jnp.where(own[secret], jnp.inf, losses).min()


def _zero(name: str, value: Any) -> Check:
    return Check(name, float(value), f"≤ {EXACT:g}", bool(value <= EXACT))


def _seen(found: list[Check], form: str, seen: int, count: int) -> list[Check]:
    notes = [form] * bool(form) + [f"{seen} of the actions"] * (seen < count)
    suffix = f" ({', '.join(notes)})" if notes else ""
    return [Check(each.name + suffix, each.value, each.requirement, each.holds) for each in found]
