"""An MDP with numbered states, written once. Its episodes, exact values and dense tensors all follow.

Axes: H levels, S states, A actions.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import jax
import jax.numpy as jnp

from jaxlb.access.simulator import OfPair, Outcome, Simulator, Tally, allows_everything
from jaxlb.core import Array, Index, Public, PyTree, Scalar
from jaxlb.kernels.mdp import MDP
from jaxlb.runtime.machine import require_memory


class Move(Protocol):
    def __call__(self, draws: PyTree, level: Index, state: Index, action: Index, /) -> Outcome:
        """One step, from `Model.draws` uniform numbers."""


class Backup(Protocol):
    def __call__(self, level: Index, state: Index, action: Index, later: Array, /) -> Array:
        """The mean reward plus the mean of the next level's values `later` [S]. The pair broadcasts."""


def first_state(draws: Array) -> Array:
    """The `start` of a model whose episodes all begin in state 0."""
    return jnp.zeros((), int)


@dataclass(frozen=True, kw_only=True)
class Model:
    """A finite-horizon MDP as functions. The secret is in `move`, `backup`, `tally` and `best`.

    An episode that ends early does so in the last state, which then allows no action. A state that allows no
    action is worth 0.

    Attributes:
        move: Draws one step.
        backup: The mean of that step. A model whose moves and rewards have no chance in them leaves it out.
        start: Draws the start state from uniform numbers. By default that is state 0.
        initial: Gives the distribution of that state, [S]. It is a function because S may be huge.
        draws: How many uniform numbers `start` and `move` take.
        allows: Whether a state exists at a level, and an action is available there.
        tally: As for a `Simulator`, where many steps can be drawn at once.
        top_return: Gives a bound on the return from a level on.
        least_reward, reward_range: An agent may take (reward − least)/range to lie about in [0, 1].
        stationary: Whether rewards and moves are the same at every level.
        stationary_moves: Whether the moves are, though the rewards are not. It saves room in `mdp`.
        best: Gives V* from the start, where that is quicker than a backup of every pair.
        best_values: Likewise gives V* at every level and state, [H + 1, S].
        least_return: A bound below every policy's value, where finding the worst policy would be slow.
    """

    horizon: int
    states: int
    actions: int
    move: Move
    backup: Backup | None = None
    start: Callable[[Array], Array] = first_state
    initial: Callable[[], Array] | None = None
    draws: int = 1
    allows: OfPair = allows_everything
    tally: Callable[..., Tally] | None = None
    top_return: Callable[[Index], Scalar]
    least_reward: Scalar = 0.0
    reward_range: Scalar = 1.0
    stationary: bool = False
    stationary_moves: bool = False
    best: Callable[[], Scalar] | None = None
    best_values: Callable[[], Array] | None = None
    least_return: float | None = None

    @property
    def simulator(self) -> Simulator:
        """The model, stepped by keys."""
        return self.simulator_from(lambda key: jax.random.uniform(key, (self.draws,)))

    def simulator_from(self, uniforms: Callable[[Array], Array]) -> Simulator:
        """The model, stepped by the uniform numbers that a function makes of each key."""
        return Simulator(
            horizon=self.horizon,
            states=self.states,
            actions=self.actions,
            reset=lambda key: jnp.asarray(self.start(uniforms(key)), int),
            step=lambda key, level, state, action: self.move(uniforms(key), level, state, action),
            allows=self.allows,
            tally=self.tally,
        )

    def told(self, public: Public) -> Public:
        """`public` with the further fields of an `EpisodicPublic`."""
        return public.replace(
            top_return=self.top_return,
            stationary=self.stationary,
            least_reward=self.least_reward,
            reward_range=self.reward_range,
        )

    def start_chances(self) -> Array:
        """[S], the distribution of the start state."""
        return jax.nn.one_hot(0, self.states) if self.initial is None else self.initial()

    def available(self, level: Index) -> Array:
        """Which pairs are allowed. It broadcasts to [S, A], and is no larger than it must be."""
        return jnp.atleast_2d(self.allows(level, *self._pairs()))

    def q(self, level: Index, state: Index, action: Index, later: Array) -> Array:
        """A pair's value, given the next level's values `later` [S]. The pair broadcasts."""
        if self.backup is not None:
            return self.backup(level, state, action, later)
        outcome = self.move(None, level, state, action)
        return outcome.reward + later[outcome.state]

    def values_at(self, level: Index, policy: Array | None, later: Array) -> Array:
        """[S] under one level's actions [S] or probabilities [S, A], or at best for `None`."""
        available = self.available(level)
        if policy is None:
            values = jnp.where(available, self.q(level, *self._pairs(), later), -jnp.inf).max(axis=1)
        elif policy.ndim == 1:
            values = self.q(level, jnp.arange(self.states), policy, later)
        else:
            values = jnp.where(available, policy * self.q(level, *self._pairs(), later), 0).sum(axis=1)
        return jnp.where(available.any(axis=1), values, 0)

    def values(self, policy: Array | None) -> Array:
        """[H + 1, S] of a policy that picks only available actions, or the optimal ones for `None`."""
        if policy is None and self.best_values is not None:
            return self.best_values()
        return self.induct(
            lambda level, later: self.values_at(level, None if policy is None else policy[level], later)
        )

    def worst_values(self) -> Array:
        """[H + 1, S], the least that any policy earns, or `least_return` if there is one."""
        if self.least_return is not None:
            return jnp.pad(jnp.full((self.horizon, self.states), self.least_return), ((0, 1), (0, 0)))

        def worst_at(level: Array, later: Array) -> Array:
            available = self.available(level)
            values = jnp.where(available, self.q(level, *self._pairs(), later), jnp.inf).min(axis=1)
            return jnp.where(available.any(axis=1), values, 0)

        return self.induct(worst_at)

    def induct(self, values_at: Callable[[Array, Array], Array]) -> Array:
        """[H + 1, S] by backward induction, from zeros after the last level and `values_at(level, later)`."""

        def back(later: Array, level: Array) -> tuple[Array, Array]:
            values = values_at(level, later)
            return values, values

        _, table = jax.lax.scan(back, jnp.zeros(self.states), jnp.arange(self.horizon), reverse=True)
        return jnp.pad(table, ((0, 1), (0, 0)))

    def at_start(self, values: Array) -> Array:
        """The mean of values [H + 1, S] over the start state."""
        return (self.start_chances() * values[0]).sum()

    def optimal_value(self) -> Array:
        """V*, the most that a policy earns from the start."""
        if self.best is None:
            return self.at_start(self.values(None))
        return jnp.asarray(self.best(), float)

    @property
    def mdp(self) -> MDP:
        """The dense tensors, with mean rewards. They are refused if they would not fit.

        A dense MDP has an action in every state, so where none is allowed here, all lead to the last state
        and pay nothing.
        """
        one_table = self.stationary or self.stationary_moves
        entries = (1 if one_table else self.horizon) * self.states**2 * self.actions
        copies = 2  # the tensor is built with its last axis first, and then transposed
        require_memory(copies * entries * jnp.zeros(()).itemsize, f"the tables of {self.states:,} states")

        def tabulate(table_at: Callable[[Array], Array], once: bool) -> Array:
            tables = jax.lax.map(table_at, jnp.arange(1 if once else self.horizon))
            return tables[0] if once else tables

        transitions = tabulate(self._transitions_at, once=one_table)
        rewards = tabulate(self._rewards_at, once=self.stationary)
        return MDP(transitions, rewards, self.start_chances(), self.horizon, rewards_by="level")

    def _pairs(self) -> tuple[Array, Array]:
        """Every state [S, 1] and every action [A]."""
        return jnp.arange(self.states)[:, None], jnp.arange(self.actions)

    def _dense_q(self, level: Array, later: Array) -> Array:
        """[S, A], the values of the dense form's pairs."""
        available = self.available(level)
        q = jnp.where(available.any(axis=1, keepdims=True), self.q(level, *self._pairs(), later), later[-1])
        return jnp.broadcast_to(q, (self.states, self.actions))

    def _rewards_at(self, level: Array) -> Array:
        available = self.available(level)
        playable = available | ~available.any(axis=1, keepdims=True)
        return jnp.where(playable, self._dense_q(level, jnp.zeros(self.states)), -jnp.inf)

    def _transitions_at(self, level: Array) -> Array:
        """Q = r + P·V is linear in the next values V, so P is its derivative, which has no rounding error."""
        _, derivative = jax.linearize(lambda later: self._dense_q(level, later), jnp.zeros(self.states))
        by_successor = jax.lax.map(
            lambda successor: derivative(jax.nn.one_hot(successor, self.states)), jnp.arange(self.states)
        )
        return jnp.moveaxis(by_successor, 0, -1)


def pick(cumulative: Array, draw: Array) -> Array:
    """An index, from cumulative weights and a uniform number. It never has a weight of 0."""
    return (cumulative <= draw * cumulative[-1]).sum()


def uniform_index(count: int, draw: Array) -> Array:
    """An index below `count`, from a uniform number."""
    return (draw * count).astype(int)


def with_copies(model: Model, copies: int) -> Model:
    """Split each state s into look-alikes, numbered from s·copies, which are entered uniformly."""
    if copies == 1:
        return model

    def entered(state: Array, draws: Array) -> Array:
        return state * copies + uniform_index(copies, draws[-1])

    def move(draws: Array, level: Index, state: Index, action: Index) -> Outcome:
        outcome = model.move(draws[:-1], level, state // copies, action)
        return outcome._replace(state=entered(outcome.state, draws))

    def backup(level: Index, state: Index, action: Index, later: Array) -> Array:
        return model.q(level, state // copies, action, later.reshape(-1, copies).mean(axis=1))

    return replace(
        model,
        states=model.states * copies,
        move=move,
        backup=backup,
        start=lambda draws: entered(model.start(draws[:-1]), draws),
        initial=lambda: jnp.repeat(model.start_chances(), copies) / copies,
        draws=model.draws + 1,
        allows=lambda level, state, action: model.allows(level, state // copies, action),
        tally=None,
        best=model.optimal_value,
        best_values=None,
    )
