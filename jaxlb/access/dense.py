"""Any dense MDP as a simulator, and as the problem of finding a good policy."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxlb.access import episodic, generative
from jaxlb.access.simulator import Outcome, Simulator, Tally
from jaxlb.kernels import assumptions, mdp
from jaxlb.kernels.mdp.sampling import check_law, sample_index
from jaxlb.problem import Problem, Public

__all__ = ["problem"]

ACCESSES = {"episodic": episodic.access, "generative": generative.access}


def simulator(model: mdp.MDP, law: str = "exact") -> Simulator:
    """A dense MDP as a simulator. Rewards are "exact", "bernoulli" (0 or 1) or "sign" (-1 or 1)."""
    check_law(model.rewards, law)

    def step(key: jax.Array, level: jax.Array, state: jax.Array, action: jax.Array) -> Outcome:
        return Outcome(*mdp.sample_step(key, model, level, state, action, law), jnp.zeros((), bool))

    def tally(key: jax.Array, level: jax.Array, counts: jax.Array) -> Tally:
        paying, moving = jax.random.split(key)
        arrivals = mdp.sample_counts(moving, counts, model.transitions_at(level))
        states = jnp.broadcast_to(jnp.arange(model.states), arrivals.shape)
        return Tally(mdp.sample_rewards(paying, model.rewards_at(level), law, counts), states, arrivals)

    return Simulator(
        model.horizon,
        model.states,
        model.actions,
        reset=lambda key: sample_index(key, model.initial),
        step=step,
        allows=lambda level, state, action: model.rewards_at(level, state, action) > -jnp.inf,
        tally=tally,
    )


def problem(
    model: mdp.MDP,
    access: str,
    tolerance: Any,
    *,
    law: str = "exact",
    features: Any = None,
    policies: Any = None,
) -> Problem:
    """Find a policy within `tolerance` of the best, under "episodic" or "generative" access.

    The best is the optimal policy, or the best of `policies`, [P,H,S], if they are given. Public are
    `horizon`, `states`, `actions`, `access`, `tolerance`, `policies`, `allows(level, state, action)` and
    `features(level, state, action)`, which is `None` without features. The row gets the policy's `value`.
    """
    if access not in ACCESSES:
        raise ValueError(f"access must be one of {', '.join(ACCESSES)}, not {access!r}")
    stepper = simulator(model, law)
    if features is not None:
        table = assumptions.checked_features(features, (model.horizon, model.states, model.actions))

        def features(level: Any, state: Any, action: Any) -> jax.Array:
            return assumptions.features_at(table, level)[state, action]

    def at_start(values: mdp.Values) -> jax.Array:
        return (model.initial * jnp.where(model.initial > 0, values.v[0], 0)).sum()

    def value(policy: jax.Array) -> jax.Array:
        return at_start(mdp.evaluate(model, policy))

    def score(policy: jax.Array) -> dict[str, jax.Array]:
        best = at_start(mdp.solve(model)) if policies is None else jax.lax.map(value, policies).max()
        found, rounding = value(policy), 64 * jnp.finfo(best.dtype).eps * abs(best)
        failed = ~jnp.isfinite(found)
        if jnp.issubdtype(policy.dtype, jnp.floating):
            failed |= (policy < 0).any() | (abs(policy.sum(-1) - 1) > 1e-5).any()
        return {"success": found >= best - tolerance - rounding, "value": found, "failed": failed}

    public = Public(
        horizon=model.horizon,
        states=model.states,
        actions=model.actions,
        access=access,
        tolerance=tolerance,
        policies=policies,
        allows=stepper.allows,
        features=features,
    )
    return Problem(public, ACCESSES[access](stepper), score)
