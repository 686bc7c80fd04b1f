"""Least-squares value iteration that explores.

At each level w = Λ⁻¹(Σφr + ΨV), where Λ = λI + Σφφᵀ and Ψ holds Σφ for each next state. So an episode's cost
does not grow with those before it. Without features each pair has its own, and Λ is diagonal.

`lsvi-ucb` (Jin, Yang, Wang and Jordan, 2020) adds the bonus c·top_h·sqrt(φᵀΛ⁻¹φ) to φ·w. `rlsvi` (Osband,
Van Roy and Wen, 2016) draws its weights from N(w, (c·top_h)²Λ⁻¹).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.whole_episodes import EpisodicPublic, Trajectory
from jaxlb.core import Array, Index, Learner, Settings
from jaxlb.learners.exploring import counts, planning
from jaxlb.learners.exploring.planning import put
from jaxlb.learners.ridge import update_root
from jaxlb.learners.settings import RIDGE, SCALE, declared, read

# A ridge shrinks values by N/(N + λ) at every level, and at λ = 1 that hides a distant reward.
_RIDGE = 0.1
_BONUS_SCALE = 0.6  # above √λ, which an untried pair with a feature of its own needs to be optimistic
_NOISE_SCALE = 0.1  # the paper leaves the noise to the user; docs/results/exploration.md compares it with 1


class Sums(NamedTuple):
    root: Array  # [H, d, d] R with RRᵀ = Λ⁻¹
    rewards: Array  # [H, d] Σφr
    arrivals: Array  # [H, S, d] Ψ
    squares: Array | None  # [H, N] φᵀΛ⁻¹φ for each row, if there is a bonus


class State(NamedTuple):
    scale: Array  # []
    ridge: Array  # []
    sums: Sums | Array  # without features, a table of `counts`
    plan: planning.Plan | None  # `lsvi-ucb` keeps it, and redoes only the levels that an episode reached


def _rows(public: EpisodicPublic, level: Index) -> Array:
    """[N, d] the features of all pairs, or the few directions that they lie along."""
    if directions := getattr(public, "directions", None):
        return directions.rows
    pairs = jnp.indices((public.actions, public.states)).reshape(2, -1)
    actions = pairs[0]
    states = pairs[1]
    return public.features(level, states, actions).astype(float)


def _begin(public: EpisodicPublic, settings: Settings, bonus: bool) -> State:
    scale = read(settings, "scale")
    ridge = read(settings, "ridge")
    if public.features is None:
        return State(scale=scale, ridge=ridge, sums=counts.begin(public, pool=False), plan=None)

    horizon = int(public.horizon)
    rows, dim = jax.eval_shape(lambda: _rows(public, 0)).shape
    entries_per_level = dim * (dim + public.states) + rows
    what = f"a regression on {dim:,} features for {planning.describe(public)}"
    planning.require_room(horizon * entries_per_level + rows * dim, what)

    def first_squares(level: Array) -> Array:
        return (_rows(public, level) ** 2).sum(1) / ridge

    sums = Sums(
        root=jnp.broadcast_to(jnp.eye(dim) / jnp.sqrt(ridge), (horizon, dim, dim)),
        rewards=jnp.zeros((horizon, dim)),
        arrivals=jnp.zeros((horizon, public.states, dim)),
        squares=jax.lax.map(first_squares, jnp.arange(horizon)) if bonus else None,
    )
    return State(scale=scale, ridge=ridge, sums=sums, plan=None)


def _q_values(
    public: EpisodicPublic, state: State, level: Array, later: Array, bonus: bool, key: Array | None
) -> Array:
    """One level's values: [N] for `_rows`, or [A, S] without features."""
    sums = state.sums
    spread = state.scale * planning.with_noise(public, planning.top(public, level))

    def noise(shape: tuple[int, ...]) -> Array | float:
        if key is None:
            return 0.0
        return spread * jax.random.normal(jax.random.fold_in(key, level), shape)

    if not isinstance(sums, Sums):
        seen = counts.at(sums, level)
        diagonal = seen.visits + state.ridge
        q = seen.visits * (seen.rewards + seen.expected(later)) / diagonal
        lift = spread if bonus else noise(q.shape)
        return q + lift / jnp.sqrt(diagonal)

    root = sums.root[level]
    whitened = (sums.rewards[level] + later @ sums.arrivals[level]) @ root
    weights = root @ (whitened + noise(whitened.shape))
    q = _rows(public, level) @ weights
    if bonus and sums.squares is not None:
        q += spread * jnp.sqrt(jnp.maximum(sums.squares[level], 0))
    return q


def _plan(
    public: EpisodicPublic,
    state: State,
    clip: bool,
    bonus: bool = False,
    key: Array | None = None,
    levels: Array | None = None,
) -> planning.Plan:
    """With the bonus, with noise from `key`, or with neither. `levels` redoes that many of the kept plan."""
    directions = getattr(public, "directions", None)

    def choose(level: Array, later: Array) -> tuple[Array, Array]:
        q = _q_values(public, state, level, later, bonus, key)
        if directions:
            best, actions = directions.greedy(q)
        else:
            best, actions = planning.greedy(public, level, q.reshape(public.actions, -1))
        if clip:
            best = jnp.clip(best, 0, planning.top(public, level))
        return best, actions

    old_plan = None if levels is None else state.plan
    return planning.backwards(public, choose, old_plan, levels)


def _learn(public: EpisodicPublic, state: State, policy: Array, episode: Trajectory) -> State:
    if not isinstance(state.sums, Sums):
        return state._replace(sums=counts.add(public, state.sums, episode, note=jnp.zeros_like))

    def learn(sums: Sums, step: planning.Step) -> Sums:
        level = step.level
        feature = public.features(level, step.state, step.action).astype(float)
        feature = jnp.where(step.was_played, feature, 0)  # which changes none of the sums
        update = update_root(sums.root[level], feature)
        rewards = sums.rewards[level] + step.reward * feature
        arrivals = sums.arrivals[level, step.next_state] + feature
        squares = sums.squares
        if squares is not None:
            fall = (_rows(public, level) @ update.direction) ** 2 / update.gain
            squares = put(squares, (squares[level] - fall)[None], level)
        return Sums(
            root=put(sums.root, update.root[None], level),
            rewards=put(sums.rewards, rewards[None], level),
            arrivals=put(sums.arrivals, arrivals[None, None], level, step.next_state),
            squares=squares,
        )

    return state._replace(sums=planning.each_step(public, episode, learn, state.sums))


def init_optimistic(key: Array, public: EpisodicPublic, settings: Settings, budget: Array) -> State:
    state = _begin(public, settings, bonus=True)
    return state._replace(plan=_plan(public, state, clip=True, bonus=True))


def observe_optimistic(public: EpisodicPublic, state: State, policy: Array, episode: Trajectory) -> State:
    state = _learn(public, state, policy, episode)
    return state._replace(plan=_plan(public, state, clip=True, bonus=True, levels=episode.length))


_KNOWS = "the features, S, A, H and a bound on the return"
LSVI_UCB = Learner(
    "lsvi-ucb",
    init=init_optimistic,
    act=lambda key, public, state: (state.plan.policy, False),
    observe=observe_optimistic,
    recommend=lambda public, state: _plan(public, state, clip=True).policy,
    knows=_KNOWS,
    **declared(SCALE, RIDGE, scale=_BONUS_SCALE, ridge=_RIDGE),
    **planning.AGENT,
)
RLSVI = Learner(
    "rlsvi",
    init=lambda key, public, settings, budget: _begin(public, settings, bonus=False),
    act=lambda key, public, state: (_plan(public, state, clip=False, key=key).policy, False),
    observe=_learn,
    recommend=lambda public, state: _plan(public, state, clip=False).policy,
    knows=_KNOWS,
    **declared(SCALE, RIDGE, scale=_NOISE_SCALE, ridge=_RIDGE),
    **planning.AGENT,
)
