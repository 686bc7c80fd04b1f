"""`elimination` and `best-arm`: play a design on the active actions, fit, drop the worst, and double.

All the plays of one action in a phase are one query, so a phase costs the same at any length. Each phase is
fitted by itself, with G = Σu(a)·φφᵀ for u(a) plays of action a. Over the active actions x,

    w = σ·sqrt(2 ln(2Kℓ(ℓ + 1)/δ)·max φᵀG⁺φ)        e = w + ε·(1 + max Σ_a u(a)·|φ(x)ᵀG⁺φ(a)|)

`elimination` drops what is more than 2w behind the best estimate, and `best-arm` what is more than 2e behind.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxlb.access.bandit import NoisyPublic, Plays, tie, told_tolerance
from jaxlb.core import Array, Learner, Settings
from jaxlb.kernels.design import near_optimal
from jaxlb.learners.bandit.noisy import soundness
from jaxlb.learners.bandit.shared import first_best
from jaxlb.learners.settings import DELTA, SCALE, declared, read

_ROUNDING = 1e-6  # a number of plays that is this little above a whole one is not rounded up


class State(NamedTuple):
    noise: Array  # [] scale·σ
    delta: Array  # []
    phase: Array  # [] ℓ, from 1
    active: Array  # [K]
    weights: Array  # [K] the design on the active actions
    whitened: Array  # [K, min(K, d)] their features in its coordinates
    waiting: Array  # [K] the plays that this phase has still to make
    sums: Array  # [K] of this phase's rewards
    best: Array  # [] the highest estimate of the last whole phase
    width: Array  # [] w of that phase
    certain: Array  # [] whether it may stop


class _Design(NamedTuple):
    weights: Array  # [K]
    whitened: Array  # [K, min(K, d)]


def _design(public: NoisyPublic, active: Array) -> _Design:
    """If every active feature is 0, no design exists, and the first active action is played."""
    design = near_optimal(jnp.where(active[:, None], public.features, 0))
    is_first = jnp.arange(len(active)) == jnp.argmax(active)
    return _Design(
        weights=jnp.where(design.weights.any(), design.weights, is_first), whitened=design.whitened
    )


def _plays(public: NoisyPublic, weights: Array, phase: Array) -> Array:
    """[K] u = ⌈d·2^(ℓ+1)·weight⌉."""
    dim = public.features.shape[1]
    return jnp.ceil(jnp.ldexp(dim * weights, phase + 1) - _ROUNDING).astype(int)


def init(key: Array, public: NoisyPublic, settings: Settings, budget: Array) -> State:
    active = jnp.ones(len(public.features), bool)
    phase = jnp.ones((), int)
    design = _design(public, active)
    return State(
        noise=read(settings, "scale") * public.noise,
        delta=read(settings, "delta"),
        phase=phase,
        active=active,
        weights=design.weights,
        whitened=design.whitened,
        waiting=_plays(public, design.weights, phase),
        sums=0 * design.weights,
        best=0 * phase,
        width=jnp.asarray(jnp.inf),
        certain=jnp.array(False),
    )


def act(key: Array, public: NoisyPublic, state: State) -> tuple[Plays, Array]:
    action = jnp.argmax(state.waiting > 0)
    return Plays(action, state.waiting[action]), state.certain


def recommend(public: NoisyPublic, state: State) -> Array:
    return state.best


def _predictor(whitened: Array, plays: Array) -> Array:
    """[K, r] φᵀG⁺, in the design's coordinates."""
    shares = plays / plays.sum()
    # The active features may span fewer dimensions. A 1 in each unused one gives the pseudo-inverse.
    is_unused = ~whitened.any(axis=0)
    gram = whitened.T @ (shares[:, None] * whitened) + jnp.diag(is_unused)
    return whitened @ jnp.linalg.inv(gram) / plays.sum()


def _end_phase(public: NoisyPublic, state: State, stops: bool) -> State:
    plays = _plays(public, state.weights, state.phase)
    predictor = _predictor(state.whitened, plays)
    estimates = jnp.where(state.active, predictor @ (state.sums @ state.whitened), -jnp.inf)

    confidence = 2 * jnp.log(2 * len(state.active) * state.phase * (state.phase + 1) / state.delta)
    leverage = jnp.sum(predictor * state.whitened, axis=1).max()
    width = state.noise * jnp.sqrt(confidence * leverage)
    error = width
    if stops:
        error += public.epsilon * (1 + _influence(predictor, state.whitened, plays).max())

    tolerance = told_tolerance(public)
    kept = state.active & (estimates.max() - estimates <= 2 * error + tie(tolerance))
    certain = stops & ((kept.sum() == 1) | (2 * error <= tolerance))
    needs_new_design = (kept != state.active).any() & ~certain
    old_design = _Design(weights=state.weights, whitened=state.whitened)
    design = jax.lax.cond(needs_new_design, lambda: _design(public, kept), lambda: old_design)
    phase = state.phase + 1
    return state._replace(
        phase=phase,
        active=kept,
        weights=design.weights,
        whitened=design.whitened,
        waiting=_plays(public, design.weights, phase),
        sums=0 * design.weights,
        best=first_best(public, estimates),
        width=width,
        certain=certain,
    )


class _PartialSum(NamedTuple):
    total: Array  # [K]
    plays_left: Array  # [K] u, for the actions that are not yet in the total


def _influence(predictor: Array, whitened: Array, plays: Array) -> Array:
    """[K] Σ_a u(a)·|φ(x)ᵀG⁺φ(a)|. Summing over the support one action at a time needs no K × K matrix."""

    def add(so_far: _PartialSum) -> _PartialSum:
        action = jnp.argmax(so_far.plays_left)
        term = so_far.plays_left[action] * abs(predictor @ whitened[action])
        return _PartialSum(total=so_far.total + term, plays_left=so_far.plays_left.at[action].set(0))

    nothing = _PartialSum(total=jnp.zeros(len(plays)), plays_left=plays)
    return jax.lax.while_loop(lambda so_far: so_far.plays_left.any(), add, nothing).total


def _risk(settings: Settings, epsilon: ArrayLike) -> ArrayLike:
    """The proof needs the whole confidence width."""
    return jnp.where(settings["scale"] >= 1, settings["delta"], jnp.nan)


def _learner(name: str, stops: bool, knows: str, **fields: Any) -> Learner:
    def observe(public: NoisyPublic, state: State, query: Plays, answer: Array) -> State:
        state = state._replace(
            waiting=state.waiting.at[query.action].add(-query.times),
            sums=state.sums.at[query.action].add(answer),
        )
        return jax.lax.cond(state.waiting.any(), lambda: state, lambda: _end_phase(public, state, stops))

    needs = dict(soundness.NEEDS)
    if stops:
        needs |= soundness.NEEDS_ERROR_AND_TOLERANCE
    return Learner(
        name,
        init,
        act,
        observe,
        recommend,
        knows=knows,
        needs=needs,
        **fields,
        **declared(SCALE, DELTA),
    )


ELIMINATION = _learner("elimination", stops=False, knows="φ and σ, and neither ε nor B; it never stops")
BEST_ARM = _learner(
    "best-arm",
    stops=True,
    knows="φ, σ and ε; when it stops, it is right with probability 1 − δ",
    budget=soundness.BUDGET,
    **soundness.sound(_risk),
)
