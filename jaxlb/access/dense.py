"""Step a dense MDP, so that episodic and generative access work on it."""

import jax
import jax.numpy as jnp

from jaxlb.access.simulator import Outcome, Simulator, Tally
from jaxlb.kernels import mdp
from jaxlb.kernels.mdp.sampling import check_law, sample_index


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
