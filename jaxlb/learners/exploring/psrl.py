"""`psrl` (Osband, Russo and Van Roy, 2013): play the best policy of a model drawn from the posterior.

After N visits of a pair, its moves are drawn from Dirichlet(counts + 1/S), and its reward from
N(Σr/(N + 1), c²/(N + 1)), where c is the setting `scale`. That takes the noise on a reward to be 1, so
under a larger noise c is multiplied by it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Learner, Settings
from jaxlb.kernels import platforms
from jaxlb.kernels.dirichlet import dirichlet
from jaxlb.learners.exploring import counts, planning
from jaxlb.learners.settings import SCALE, declared, read


class State(NamedTuple):
    scale: Array  # []
    table: Array  # of `counts`


def init(key: Array, public: EpisodicPublic, settings: Settings, budget: Array) -> State:
    scale = read(settings, "scale")
    if (noise := planning.noise(public)) is not None:
        scale *= jnp.maximum(noise, 1)
    return State(scale=scale, table=counts.begin(public, counts.pools(public, settings)))


def _draw_model(key: Array, public: EpisodicPublic, state: State) -> counts.Level:
    """One model for each level, or one for all if they are pooled."""
    seen = counts.fields(state.table)
    move_key, reward_key = jax.random.split(key)
    normal = jax.random.normal(reward_key, (seen.visits.size,), jnp.float32)  # float64 draws cost more
    noise = state.scale * normal.reshape(seen.visits.shape)
    rewards = (seen.visits * seen.rewards + jnp.sqrt(seen.visits + 1) * noise) / (seen.visits + 1)
    arrivals = seen.visits[:, None] * seen.moves
    # Apart, the draw reads its weights as one plain row, which a CPU vectorises.
    moves = platforms.apart(
        lambda weights: dirichlet(move_key, weights, axis=1), arrivals + 1 / public.states
    )
    return seen._replace(rewards=rewards, moves=moves)


def act(key: Array, public: EpisodicPublic, state: State) -> tuple[Array, bool]:
    models = _draw_model(key, public, state)

    def choose(level: Array, later: Array) -> tuple[Array, Array]:
        model = jax.tree.map(lambda field: field[level % len(field)], models)
        return planning.greedy(public, level, model.rewards + model.expected(later))

    return planning.backwards(public, choose).policy, False


def observe(public: EpisodicPublic, state: State, policy: Array, episode: Trajectory) -> State:
    return state._replace(table=counts.add(public, state.table, episode, note=jnp.zeros_like))


def recommend(public: EpisodicPublic, state: State) -> Array:
    def posterior_mean(seen: counts.Level, later: Array) -> Array:
        """The prior counts as one visit, which pays 0 and leads to a uniform state."""
        sample_mean = seen.rewards + seen.expected(later)
        return (seen.visits * sample_mean + later.mean()) / (seen.visits + 1)

    return counts.plain_plan(public, state.table, posterior_mean, clip=lambda best, top: best)


PSRL = Learner(
    "psrl",
    init,
    act,
    observe,
    recommend,
    knows="S, A, H and whether the levels are alike",
    **declared(SCALE, pool=None),
    **planning.AGENT,
)
