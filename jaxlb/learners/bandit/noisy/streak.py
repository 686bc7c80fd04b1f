"""LinUCB on fixed actions, at a cost of O(1) for most rounds.

Let the same action a be played m times in a row, with q = ΦV⁻¹φ(a) and s = q(a) as they were before. Every
estimate has then moved by c·q and every squared width has fallen by b·q², where b = m/(1 + ms), and c is
the sum of the residuals over 1 + ms. So the arrays are brought up to date only when the action changes.

Nor need the indices be computed in every round. Since they last were, no other action's has risen by more
than |Δc|·max|q| + Δβ·(the largest width). While a stays ahead of that, it is surely the highest.
"""

from typing import NamedTuple

import jax.numpy as jnp

from jaxlb.access.bandit import NoisyPublic, tie, told_tolerance
from jaxlb.core import Array
from jaxlb.kernels import platforms
from jaxlb.learners.bandit.noisy.regression import Radius


class Settled(NamedTuple):
    """The regression as it was before the streak, and the streak's direction."""

    inverse: Array  # [d, d] V⁻¹
    estimates: Array  # [K]
    squares: Array  # [K] φᵀV⁻¹φ
    log_det: Array  # []
    action: Array  # [] a
    direction: Array  # [d] V⁻¹φ(a)
    cross: Array  # [K] q


class Look(NamedTuple):
    """What the last look at all the indices found."""

    query: Array  # []
    rival: Array  # [] the highest index but a's, or ∞ if a has changed since
    shift: Array  # [] c
    radius: Array  # []
    reach: Array  # [] the largest |q|
    widest: Array  # []


class State(NamedTuple):
    radius: Radius
    columns: Array  # [d, K] the features
    settled: Settled
    plays: Array  # [] m, as a float
    residual: Array  # [] the streak's rewards less the settled estimate, summed
    rounds: Array  # [] as a float
    look: Look


class _Moves(NamedTuple):
    """What the streak has done to the settled regression."""

    shift: Array  # [] c
    fall: Array  # [] b
    growth: Array  # [] of ln det V


def begin(public: NoisyPublic, ridge: Array, radius: Radius) -> State:
    count, dim = public.features.shape
    zero = jnp.zeros(())
    settled = Settled(
        inverse=jnp.eye(dim) / ridge,
        estimates=jnp.zeros(count),
        squares=jnp.sum(public.features**2, axis=1) / ridge,
        log_det=zero,
        action=jnp.asarray(-1),  # none yet, so the first play begins a streak
        direction=jnp.zeros(dim),
        cross=jnp.zeros(count),
    )
    no_moves = _Moves(shift=zero, fall=zero, growth=zero)
    return State(
        radius=radius,
        columns=public.features.T,
        settled=settled,
        plays=zero,
        residual=zero,
        rounds=zero,
        look=_look(public, settled, no_moves, radius.at(zero, zero)),
    )


def add(public: NoisyPublic, state: State, action: Array, reward: Array) -> State:
    changed = action != state.settled.action
    settled = platforms.rarely(changed, lambda old: _settle(public, state, old, action), state.settled)
    plays = jnp.where(changed, 0, state.plays) + 1
    residual = jnp.where(changed, 0, state.residual) + reward - settled.estimates[action]
    rounds = state.rounds + 1
    moves = _moves(settled, plays, residual)
    radius = state.radius.at(settled.log_det + moves.growth, rounds)

    look = state.look
    own_index = _index(
        settled.estimates[action], settled.squares[action], settled.cross[action], moves, radius
    )
    by_estimates = abs(moves.shift - look.shift) * look.reach
    by_radius = (radius - look.radius) * look.widest
    highest_rival = look.rival + by_estimates + by_radius
    is_ahead = own_index > highest_rival + 2 * tie(told_tolerance(public))
    is_sure = ~changed & (look.query == action) & is_ahead
    look = platforms.rarely(~is_sure, lambda _: _look(public, settled, moves, radius), look)
    return state._replace(settled=settled, plays=plays, residual=residual, rounds=rounds, look=look)


def estimates(state: State) -> Array:
    moves = _moves(state.settled, state.plays, state.residual)
    return state.settled.estimates + moves.shift * state.settled.cross


def _moves(settled: Settled, plays: Array, residual: Array) -> _Moves:
    gain = 1 + plays * settled.cross[settled.action]
    return _Moves(shift=residual / gain, fall=plays / gain, growth=jnp.log(gain))


def _index(estimate: Array, square: Array, cross: Array, moves: _Moves, radius: Array) -> Array:
    """φ·θ̂ + β‖x‖ now, from the settled values of one action or of all."""
    estimate = estimate + moves.shift * cross
    width = jnp.sqrt(platforms.higher(square - moves.fall * cross**2, 0.0))
    return estimate + radius * width


def _settle(public: NoisyPublic, state: State, old: Settled, action: Array) -> Settled:
    """Bring the arrays up to date, and begin a streak of `action`."""
    moves = _moves(old, state.plays, state.residual)
    inverse = old.inverse - jnp.outer(moves.fall * old.direction, old.direction)
    direction = public.features[action] @ inverse
    return Settled(
        inverse=inverse,
        squares=platforms.higher(old.squares - moves.fall * old.cross**2, 0.0),
        cross=direction @ state.columns,
        estimates=old.estimates + moves.shift * old.cross,
        log_det=old.log_det + moves.growth,
        action=action,
        direction=direction,
    )


def _look(public: NoisyPublic, settled: Settled, moves: _Moves, radius: Array) -> Look:
    indices = _index(settled.estimates, settled.squares, settled.cross, moves, radius)
    actions = jnp.arange(len(indices))
    others = jnp.where(actions == settled.action, -jnp.inf, indices)
    rival, reach, largest_square = platforms.maxima(others, abs(settled.cross), settled.squares)
    highest = platforms.higher(rival, indices[settled.action])
    is_tied = indices >= highest - tie(told_tolerance(public))
    return Look(
        query=jnp.where(is_tied, actions, len(actions) - 1).min(),
        rival=rival,
        shift=moves.shift,
        radius=radius,
        reach=reach,
        widest=jnp.sqrt(largest_square),
    )
