"""Follow the confidence set trial by trial, and find the leading actions without solving every one.

A handful of multipliers, shared by all actions, bound every action in two float32 matrix products. The
actions that lead on those bounds are solved exactly, and their multipliers screen the rest again. That goes
on until no unsolved action could change the choice, so the choice is that of solving them all.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.kernels.confidence import dual, spectrum
from jaxlb.kernels.confidence.spectrum import Spectrum, product

TIE = 1e-6  # values this close are tied, and the lowest index wins
LEADERS = 8  # actions solved exactly in a round


class Tracker(NamedTuple):
    """The trials so far, in units where the longest feature and the ball's radius are 1."""

    data: Spectrum
    trials: jax.Array  # []
    ridges: jax.Array  # [2 LEADERS] the multipliers of the last actions solved
    sketch: jax.Array  # [d, K] the features in float32
    lengths: jax.Array  # [K]
    longest: jax.Array  # []


class Leaders(NamedTuple):
    widest: jax.Array  # [] index
    largest_width: jax.Array  # []
    highest: jax.Array  # [] index of the highest upper bound
    its_width: jax.Array  # [] the width of that action
    empty: jax.Array  # [] whether the set is empty, which voids the rest
    rounds: jax.Array  # []


class _Round(NamedTuple):
    above: jax.Array  # [K] bounds on each upper value, exact where solved
    below: jax.Array  # [K] the same for minus each lower value
    solved: jax.Array  # [K]
    ridges: jax.Array  # [2 LEADERS]
    widest: jax.Array  # []
    highest: jax.Array  # []
    best: jax.Array  # [2] the largest exact width and upper value
    open: jax.Array  # [2] whether each choice is still in doubt
    rounds: jax.Array  # []


def begin(features: jax.Array, capacity: int) -> Tracker:
    """Before any trial. At most `capacity` may follow, unless that is the dimension or more."""
    dim, lengths = features.shape[1], jnp.linalg.norm(features, axis=1)
    longest = jnp.where(lengths.max() > 0, lengths.max(), 1)
    data = spectrum.blank(max(1, min(capacity, dim)), dim, features.dtype)
    ridges = jnp.full(2 * min(LEADERS, len(features)), jnp.inf, features.dtype)
    sketch = (features / longest).T.astype(jnp.float32)
    return Tracker(data, jnp.zeros((), int), ridges, sketch, lengths / longest, longest)


def add(
    tracker: Tracker, feature: jax.Array, outcome: jax.Array, radius: jax.Array, method: str = "secular"
) -> Tracker:
    """Take in one trial."""
    data = spectrum.extend(
        tracker.data, feature / tracker.longest, outcome / (tracker.longest * radius), method
    )
    return tracker._replace(data=data, trials=tracker.trials + 1)


def leaders(
    tracker: Tracker, features: jax.Array, epsilon: jax.Array, radius: jax.Array, narrow: jax.Array
) -> tuple[Tracker, Leaders]:
    """The widest action and the one with the highest upper bound.

    Once every width is known to be at most `narrow`, the widest is not looked for, and `largest_width` is
    only a bound that says so.
    """
    unit, count, actions = tracker.longest * radius, len(tracker.ridges) // 2, len(features)
    region = dual.region(tracker.data, (epsilon / unit) ** 2 * tracker.trials)
    tie, index = TIE / unit, jnp.arange(actions)
    rotated = product(tracker.data.basis.astype(jnp.float32), tracker.sketch)

    def first_within(values: jax.Array, best: jax.Array) -> jax.Array:
        return jnp.min(jnp.where(values >= best - tie, index, actions - 1))

    def play(state: _Round) -> _Round:
        grid = _grid(region, state.ridges)
        centres, reaches = _screen(region, tracker, rotated, grid)
        above = jnp.where(state.solved, state.above, jnp.fmin(state.above, (reaches + centres).min(axis=0)))
        below = jnp.where(state.solved, state.below, jnp.fmin(state.below, (reaches - centres).min(axis=0)))

        unsolved = jnp.where(state.solved, -jnp.inf, jnp.stack([above + below, above]))
        standing = jnp.where(
            state.open[:, None], unsolved - unsolved.max(axis=1, keepdims=True), -jnp.inf
        ).max(axis=0)
        in_doubt = ((index == state.widest) | (index == state.highest)) & ~state.solved
        chosen = jax.lax.top_k(jnp.where(in_doubt, 1, standing + 1).astype(jnp.float32) + in_doubt, count)[1]

        directions = spectrum.coordinates(tracker.data, features[chosen] / tracker.longest)
        screened = jnp.hstack(
            [reaches[:, chosen] + centres[:, chosen], reaches[:, chosen] - centres[:, chosen]]
        )
        start = grid[screened.argmin(axis=0)]
        values, ridges = dual.maximise(region, jnp.hstack([directions, -directions]), start, 1e-8)
        above, below = above.at[chosen].set(values[:count]), below.at[chosen].set(values[count:])
        solved, width = state.solved.at[chosen].set(True), above + below

        best = jnp.maximum(
            state.best, jnp.stack([(values[:count] + values[count:]).max(), values[:count].max()])
        )
        widest, highest = first_within(width, best[0]), first_within(above, best[1])
        settled = jnp.stack(
            [
                (solved[widest] & (width[widest] >= width.max() - tie)) | (width.max() <= narrow / unit),
                solved[highest] & (above[highest] >= above.max() - tie),
            ]
        )
        return _Round(above, below, solved, ridges, widest, highest, best, ~settled, state.rounds + 1)

    def going(state: _Round) -> jax.Array:
        return state.open.any() & ~region.empty & ~jnp.isnan(state.best).any() & (state.rounds < actions)

    zero, none, best = jnp.zeros((), int), jnp.array(-1), jnp.full(2, -jnp.inf, features.dtype)
    unsolved, doubt = jnp.zeros(actions, bool), jnp.ones(2, bool)
    start = _Round(tracker.lengths, tracker.lengths, unsolved, tracker.ridges, none, none, best, doubt, zero)
    end = jax.lax.while_loop(going, play, start)
    width = (end.above + end.below) * unit
    found = Leaders(end.widest, width.max(), end.highest, width[end.highest], region.empty, end.rounds)
    return tracker._replace(ridges=end.ridges), found


def _grid(region: dual.Region, ridges: jax.Array) -> jax.Array:
    """The multipliers to screen with: those last found, and in place of any at 0 or ∞, a spread of likely ones."""
    slack = jnp.maximum(region.slack, 1e-8)
    low, high = 0.1 * slack, 30 * jnp.maximum(slack, jnp.sqrt(slack))
    likely = low * (high / low) ** jnp.linspace(0, 1, len(ridges), dtype=ridges.dtype)
    ridges = jnp.where((ridges > 0) & (ridges < jnp.inf), ridges, likely)
    return jnp.maximum(ridges.at[-1].set(0), 1e-4 * slack)


def _screen(
    region: dual.Region, tracker: Tracker, rotated: jax.Array, grid: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """[multiplier, action]: each value lies within its reach of its centre, float32's rounding included."""
    inverse = 1 / (region.squares[None] + grid[:, None])
    sizes = jnp.maximum(region.slack + grid * (1 - jnp.sum(region.outcomes[None] ** 2 * inverse, axis=1)), 0)
    estimates, weights = region.moments[None] * inverse, sizes[:, None] * inverse
    rounding = 2.0**-22 * (8 + len(tracker.sketch) ** 0.5)
    margins = rounding * (jnp.linalg.norm(estimates, axis=1) + jnp.sqrt(weights[:, 0]))

    squares = rotated**2
    if len(rotated) < len(region.squares):
        outside = (tracker.lengths**2 + 2 * rounding).astype(jnp.float32) - squares.sum(axis=0)
        squares, estimates = jnp.vstack([jnp.maximum(outside, 0), squares]), estimates[:, 1:]
    centres = product(estimates.astype(jnp.float32), rotated)
    reaches = jnp.sqrt(product(weights.astype(jnp.float32), squares)) + margins.astype(jnp.float32)[:, None]
    return centres, reaches
