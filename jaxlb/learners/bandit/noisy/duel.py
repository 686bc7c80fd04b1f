"""`duel`: find a best action with few samples, and be wrong with a chance of at most δ.

It plays in batches that grow by 15%. For each it fits the class to all past data, and takes a few steps of
the floors' own solver against the rivals that the leader has not yet beaten. `accounts` keeps the evidence
for every ordered pair of actions. It stops when one action has beaten all the others.

With at least as many features as actions it ignores them, since they then allow any means as a rule.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.bandit import NoisyPublic, Plays
from jaxlb.core import Array, Facts, Learner, Point, Settings
from jaxlb.kernels.allocation import projection, saddle
from jaxlb.learners.bandit.noisy import accounts, soundness
from jaxlb.learners.bandit.noisy.accounts import Entry, Told
from jaxlb.learners.settings import DELTA, declared, read

_GROWTH = 0.15  # a batch, as a share of the rounds so far
_LEAST_BATCH = 3  # for each feature
_COPY_GROWTH = 0.05  # the same for the plays of each copy of the leader that is still unbeaten
_LEADERS = 8  # the highest fits, whose accounts a batch adds to
_SOLVER_STEPS = 20
_FIT_SWEEPS = 15
_HOPE = 2.0  # standard errors, up to 2ε, by which the plan takes a gap to be wider than its fit
_UNIFORM_SHARE = 0.1  # mixed into the solver's last position, so that it can follow a fit that has moved
_LEAST_NOISE = 1e-9  # any larger σ is sound too, and exact rewards would divide by 0
_MOST_PLAYS = 1e15  # in a batch, which is past any budget and within an integer
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples spread evenly, and so round fairly
_LIVE_TABLES = 60  # arrays of K² numbers, of which the leaders' projections take most


class Batch(NamedTuple):
    plays: Array  # [K] as floats
    waiting: Array  # [K] the plays that are still to be made
    sums: Array  # [K] of the rewards


class Plan(NamedTuple):
    """What the past says. It is made before a batch, and so is independent of that batch's rewards."""

    fit: Array  # [K]
    fit_offsets: Array  # [K] its η
    leaders: Array  # [8] the highest fits, in order
    margins: Array  # [8, K] the larger of ε′ and a rival's fitted lead plus one standard error
    position: saddle.Position  # whose alternatives are [K, K] offsets


class State(NamedTuple):
    told: Told
    needed: Array  # [] the evidence that beats a rival
    spanning: Array  # [K] a few actions that span the features
    copies: Array  # [K, K] which have the same features
    batches: Array  # [] finished so far
    plays: Array  # [K] in those, as floats
    sums: Array  # [K]
    accounts: Entry  # [2, K, K] each
    evidence: Array  # [K, K] the latest, or ∞ once the row's action has beaten the column's
    plan: Plan
    batch: Batch
    best: Array  # [] the recommendation
    certain: Array  # []


def init(key: Array, public: NoisyPublic, settings: Settings, budget: Array) -> State:
    actions, dim = public.features.shape
    whole_basis = projection.span(public.features).basis
    told = Told(
        basis=whole_basis if dim < actions else None,
        noise=jnp.maximum(public.noise, _LEAST_NOISE),
        epsilon=public.epsilon,
        tolerance=public.tolerance,
    )
    copies = projection.copies(whole_basis)
    spanning = projection.spanning(whole_basis) if dim < actions else jnp.ones(actions, bool)
    is_beaten = jnp.eye(actions, dtype=bool) | (copies & (2 * told.epsilon <= told.tolerance))
    leaders = jnp.arange(min(_LEADERS, actions))
    nothing = jnp.zeros(actions)
    table = jnp.zeros((actions, actions))
    uniform = jnp.full(actions, 1 / actions)
    return State(
        told=told,
        needed=jnp.log((actions - 1) / read(settings, "delta")),
        spanning=spanning,
        copies=copies,
        batches=jnp.zeros((), int),
        plays=nothing,
        sums=nothing,
        accounts=Entry(*jnp.zeros((2, 2, actions, actions))),
        evidence=jnp.where(is_beaten, jnp.inf, table),
        plan=Plan(
            fit=nothing,
            fit_offsets=nothing,
            leaders=leaders,
            margins=table[leaders] + told.tolerance,
            position=saddle.Position(uniform, uniform, table),
        ),
        batch=_batch(spanning.astype(float)),
        best=jnp.zeros((), int),
        certain=is_beaten[0].all(),
    )


def act(key: Array, public: NoisyPublic, state: State) -> tuple[Plays, Array]:
    action = jnp.argmax(state.batch.waiting > 0)
    return Plays(action, state.batch.waiting[action]), state.certain


def observe(public: NoisyPublic, state: State, query: Plays, answer: Array) -> State:
    is_played = jnp.arange(len(state.plays)) == query.action
    batch = state.batch._replace(
        waiting=jnp.where(is_played, 0, state.batch.waiting),
        sums=jnp.where(is_played, answer, state.batch.sums),
    )
    return jax.lax.cond(batch.waiting.any(), lambda state: state, _end_batch, state._replace(batch=batch))


def recommend(public: NoisyPublic, state: State) -> Array:
    return state.best


def _batch(plays: Array) -> Batch:
    return Batch(plays=plays, waiting=plays.astype(int), sums=jnp.zeros(len(plays)))


def _end_batch(state: State) -> State:
    state = _with_evidence(state)._replace(
        batches=state.batches + 1, plays=state.plays + state.batch.plays, sums=state.sums + state.batch.sums
    )
    plan = _planned(state)
    has_won = (state.evidence == jnp.inf).all(axis=1)
    winner = jnp.where(has_won, plan.fit, -jnp.inf).argmax()
    return state._replace(
        plan=plan,
        batch=_batch(_plays(state, plan)),
        best=jnp.where(has_won.any(), winner, plan.leaders[0]),
        certain=has_won.any(),
    )


def _with_evidence(state: State) -> State:
    plan = state.plan
    leaders = plan.leaders
    is_first = (jnp.arange(len(leaders)) == 0)[:, None, None]
    offsets = jnp.where(is_first, plan.position.alternatives, plan.fit_offsets)
    means = state.batch.sums / jnp.maximum(state.batch.plays, 1)
    new = accounts.entries(state.told, state.batch.plays, plan.fit, offsets, leaders, plan.margins, means)
    held = jax.tree.map(lambda table, entry: table[:, leaders] + entry, state.accounts, new)
    evidence = accounts.evidence(state.told, held)
    is_beaten = (state.evidence[leaders] == jnp.inf) | (evidence >= state.needed)
    return state._replace(
        accounts=jax.tree.map(lambda table, rows: table.at[:, leaders].set(rows), state.accounts, held),
        evidence=state.evidence.at[leaders].set(jnp.where(is_beaten, jnp.inf, evidence)),
    )


def _planned(state: State) -> Plan:
    told = state.told
    past = projection.metric(told.basis, state.plays)
    means = state.sums / jnp.maximum(state.plays, 1)
    fit, fit_offsets = projection.fit_in_class(past, means, told.epsilon, state.plan.fit_offsets, _FIT_SWEEPS)
    leaders = jnp.argsort(-fit)[:_LEADERS]
    errors = told.noise * jnp.sqrt(projection.variances(past, leaders))
    margins = jnp.maximum(told.tolerance, fit - fit[leaders, None] + errors)

    actions = len(fit)
    evidence = state.evidence[leaders[0]]
    missing = jnp.maximum(state.needed - evidence, 1)
    live = (evidence < jnp.inf) & ~state.copies[leaders[0]]
    # A gap that seems below 2ε looks beyond the features' reach. Without some hope the plan would then give
    # up the very plays that could correct it.
    hoped = margins[0] + (told.basis is not None) * jnp.minimum(_HOPE * errors[0], 2 * told.epsilon)
    goals = projection.goals(told.basis, jnp.arange(actions), jax.nn.one_hot(leaders[0], actions), hoped)

    def respond(allocation: Array, offsets: Array) -> saddle.Reply:
        space = projection.metric(told.basis, allocation)
        closest = jax.vmap(projection.project, (None, None, 0, None, 0))(
            space, fit, goals, told.epsilon, offsets
        )
        return saddle.Reply(
            ((closest.means - fit) / told.noise) ** 2 / missing[:, None], closest.next_offsets
        )

    def mixed(weights: Array, support: Array) -> Array:
        kept = saddle.normalised(jnp.where(support, weights, 0))
        return (1 - _UNIFORM_SHARE) * kept + _UNIFORM_SHARE * saddle.normalised(support.astype(float))

    last = state.plan.position
    start = last._replace(
        allocation=mixed(last.allocation, jnp.ones_like(live)), prior=mixed(last.prior, live)
    )
    _, position = saddle.solve(respond, start, live, _SOLVER_STEPS)
    return Plan(fit, fit_offsets, leaders, margins, position)


def _plays(state: State, plan: Plan) -> Array:
    """[K] the next batch. The solver cannot part copies, so they get plays of their own."""
    leader = plan.leaders[0]
    rounds = state.plays.sum()
    is_unbeaten = state.evidence[leader] < jnp.inf
    open_copies = is_unbeaten & state.copies[leader]
    size = jnp.clip(_GROWTH * rounds, _LEAST_BATCH * state.spanning.sum(), _MOST_PLAYS)
    size = jnp.where((is_unbeaten & ~open_copies).any(), size, 0)

    dither = state.batches * _GOLDEN % 1
    edges = jnp.floor(jnp.cumsum(plan.position.allocation) * size + dither)
    plays = jnp.maximum(jnp.diff(edges, prepend=0), state.spanning)
    is_compared = open_copies | (open_copies.any() & (jnp.arange(len(plays)) == leader))
    return plays + jnp.where(is_compared, jnp.maximum(jnp.floor(_COPY_GROWTH * rounds), 1), 0)


def _memory(point: Point, facts: Facts) -> float:
    return 8 * _LIVE_TABLES * facts["actions"] ** 2


DUEL = Learner(
    "duel",
    init,
    act,
    observe,
    recommend,
    knows="φ, σ and ε; when it stops, it is right with probability 1 − δ",
    needs=soundness.NEEDS | soundness.NEEDS_ERROR_AND_TOLERANCE,
    budget=soundness.BUDGET,
    memory=_memory,
    **soundness.sound(),
    **declared(DELTA),
)
