"""An MDP that can be stepped, whether from dense tensors or from formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

__all__ = ["Outcome", "Tally"]


class Outcome(NamedTuple):
    """The answer to one action."""

    reward: jax.Array  # [] sampled
    state: Any  # the next state: an index, or a pytree in a family without indices
    over: jax.Array  # [] whether the episode has ended


class Tally(NamedTuple):
    """The answer to many actions at one level. A pair has at most B successors; in a dense MDP, B = S."""

    rewards: jax.Array  # [S,A] the sum of each pair's sampled rewards
    states: jax.Array  # [S,A,B] its successors; in a dense MDP, 0 to S - 1 in order
    counts: jax.Array  # [S,A,B] how often each followed


@dataclass(frozen=True)
class Simulator:
    """A finite-horizon MDP as functions. Levels run from 0 to `horizon - 1`.

    Attributes:
        states: How many state indices there are, or `None` if states are pytrees.
        reset: `key -> state`, a draw of the start state.
        step: `(key, level, state, action) -> Outcome`. It sets `over` only where an episode ends early,
            in a state from which nothing more can be learnt or gained.
        allows: `(level, state, action) -> bool`: whether the state exists at that level and the action is
            available there. It need not check that indices are in range.
        tally: `(key, level, counts [S,A]) -> Tally`: that many steps from each pair at once, or `None` if
            the family cannot be sampled so.
    """

    horizon: int
    states: int | None
    actions: int
    reset: Callable[[jax.Array], Any]
    step: Callable[[jax.Array, jax.Array, Any, jax.Array], Outcome]
    allows: Callable[[jax.Array, Any, jax.Array], Any] = lambda level, state, action: True
    tally: Callable[[jax.Array, jax.Array, jax.Array], Tally] | None = None

    def accepts(self, level: jax.Array, state: Any, action: jax.Array) -> jax.Array:
        """Whether the indices are in range and `allows` agrees."""
        inside = (level >= 0) & (level < self.horizon) & (action >= 0) & (action < self.actions)
        if self.states is not None:
            inside &= (state >= 0) & (state < self.states)
        return inside & self.allows(level, state, action)
