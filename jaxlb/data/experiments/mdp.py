"""A user's dense MDP, as an experiment in which agents explore it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access import dense
from jaxlb.access.posing import pose
from jaxlb.core import AnyArray, Array, ArrayLike, Experiment, Parameter, Point, Problem
from jaxlb.core.experiment import budget_as
from jaxlb.data.experiments import builder, units
from jaxlb.kernels.assumptions import checked_features
from jaxlb.kernels.mdp import MDP
from jaxlb.learners.exploring import AGENTS
from jaxlb.problems.mdp import parameters
from jaxlb.runtime.precision import pinned

_TOLERANCE = 0.05  # of the range from the worst policy's value to the best's


class Shared(NamedTuple):
    transitions: AnyArray  # [S, A, S] or [H, S, A, S]
    rewards: AnyArray  # [S, A] or [H, S, A]
    initial: AnyArray  # [S]
    features: AnyArray | None  # [S, A, d] or [H, S, A, d]
    top_return: AnyArray | None  # [H]
    reward_ends: AnyArray  # [2] what the agents map to 0 and to 1
    masked: tuple[()] | None  # None if every action is available. The program depends on which.


class World(NamedTuple):
    """The MDP as one run numbers it."""

    tables: dense.Tables
    features: Array | None
    states: Array  # [S] the user's number for each state
    actions_of: Array  # [S, A] and for each of its actions


@dataclass(frozen=True)
class Renumbered:
    """What a replay reveals: the MDP as the run met it, and the user's numbers for its states and actions."""

    mdp: MDP
    states: Array  # [S]
    actions_of: Array  # [S, A]


def from_mdp(
    model: MDP, features: ArrayLike | None = None, top_return: ArrayLike | None = None
) -> Experiment:
    """Make the experiment in which agents explore one MDP. Rewards are exact, unless a sweep has `noise`.

    H is the horizon, S the number of states and A the number of actions. A pair has d features.

    Each run numbers the states, and each state's actions, anew. The features are whitened, and the default
    tolerance is 5% of the range of the policies' values. With `units="given"` the numbers and the features
    stay as they are.

    Args:
        features: [S, A, d] or [H, S, A, d]. Without them, the linear agents give each pair its own.
        top_return: A bound on the return from each level on, as [H] or one number. The agents then take
            rewards as they are. Without it, they map them onto [0, 1], and the bound is the levels left.
    """
    if not isinstance(model, MDP):
        raise ValueError(f"model must be a jaxlb.kernels.mdp.MDP, not {type(model).__name__}")
    horizon = model.horizon
    with pinned():
        transitions = _without_equal_levels(np.asarray(model.transitions, float), 3)
        rewards = _without_equal_levels(np.asarray(model.rewards, float), 2)
        initial = np.asarray(model.initial, float)
        if features is not None:
            features = np.asarray(checked_features(features, model.available.shape), float)
    top = None if top_return is None else _checked_top(top_return, horizon)
    given = Shared(
        transitions=transitions,
        rewards=rewards,
        initial=initial,
        features=features,
        top_return=top,
        reward_ends=np.array(dense.reward_ends(rewards)),
        masked=() if np.isinf(rewards).any() else None,
    )
    shared = {"given": given, "standard": given if features is None else _whitened(given, features)}
    tolerance = _TOLERANCE * range_of_values(transitions, rewards, initial, horizon)
    feature_bytes = 0 if features is None else features.nbytes

    return builder.experiment(
        name="mdp-data",
        description="An MDP given as data",
        revision=2,
        data=builder.as_bytes(transitions, rewards, initial, features, top),
        parameters=(
            Parameter("horizon", horizon, "H, as the MDP has it", int, horizon, horizon),
            parameters.NOISE,
            parameters.EPISODES,
            replace(parameters.TOLERANCE, default=tolerance),
        ),
        learners=tuple(AGENTS.values()),
        draw=_draw,
        problem=_problem,
        reveal=_renumbered,
        access="episodic",
        unit="episodes",
        resolve=lambda point, learner: budget_as(parameters.EPISODES, point, parameters.DEFAULT_EPISODES),
        memory=lambda point: 4 * transitions.nbytes + 3 * feature_bytes,
        prepare=lambda point: shared[point["units"]],
        facts=lambda point: {"actions": model.actions, "horizon": horizon, "tolerance": point["tolerance"]},
        axes=("tolerance", "episodes"),
    )


def _without_equal_levels(table: np.ndarray, axes: int) -> np.ndarray:
    """Agents pool what they see across levels only if the tables have no axis for them."""
    return table[0] if table.ndim > axes and (table == table[0]).all() else table


def _checked_top(top_return: ArrayLike, horizon: int) -> np.ndarray:
    top = np.asarray(top_return, float)
    if top.shape not in ((), (horizon,)) or not (np.isfinite(top) & (top > 0)).all():
        raise ValueError(f"top_return must be a positive number, or one for each of the {horizon} levels")
    return np.resize(top, horizon)


def _whitened(given: Shared, features: np.ndarray) -> Shared:
    rows = units.whitened(features.reshape(-1, features.shape[-1]))
    return given._replace(features=rows.reshape(*features.shape[:-1], -1))


def range_of_values(transitions: np.ndarray, rewards: np.ndarray, initial: np.ndarray, horizon: int) -> float:
    """The best policy's value less the worst's, by backward induction."""
    best = worst = np.zeros(len(initial))
    for level in reversed(range(horizon)):
        moves = transitions[level] if transitions.ndim == 4 else transitions
        paid = rewards[level] if rewards.ndim == 3 else rewards
        best = (paid + moves @ best).max(axis=-1)
        worst = np.where(paid > -np.inf, paid + moves @ worst, np.inf).min(axis=-1)
    return max(float(initial @ (best - worst)), 0.0)


def _draw(key: Array, point: Point, shared: Shared) -> World:
    """Each state's actions are shuffled apart, or a tie would favour the same action in every state."""
    count, actions = shared.rewards.shape[-2:]
    state_key, action_key = jax.random.split(key)
    states = builder.order(state_key, count, point)
    actions_of = jax.vmap(lambda own: builder.order(own, actions, point))(jax.random.split(action_key, count))

    def by_pair(table: AnyArray) -> Array:
        return jnp.asarray(table)[..., states[:, None], actions_of, :]

    transitions = by_pair(shared.transitions)[..., states]
    tables = dense.Tables(
        transitions=transitions,
        cumulative=transitions.cumsum(axis=-1),
        rewards=by_pair(shared.rewards[..., None])[..., 0],
        initial=jnp.asarray(shared.initial)[states],
    )
    return World(tables, None if shared.features is None else by_pair(shared.features), states, actions_of)


def _problem(world: World, point: Point, shared: Shared) -> Problem:
    model = dense.listed(world.tables, point["horizon"], all_available=shared.masked is None)
    if shared.top_return is None:
        model = dense.rescaled(model, *shared.reward_ends)
    else:
        model = replace(model, top_return=lambda level: jnp.asarray(shared.top_return)[level])
    features = dense.lookup(world.features)
    return pose(model, "episodic", point["tolerance"], features=features, anytime=True, noise=point["noise"])


def _renumbered(world: World, point: Point, shared: Shared) -> Renumbered:
    tables = world.tables
    model = MDP(tables.transitions, tables.rewards, tables.initial, point["horizon"], rewards_by="level")
    return Renumbered(model, world.states, world.actions_of)
