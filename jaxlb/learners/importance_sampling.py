"""Importance sampling over a finite class of deterministic policies (Lemma 5.2, Proposition 5.3).

It takes uniform actions for N episodes, and estimates each policy's value by

    (1/N) Σ_n weight_n · 1[episode n agrees with π] · return_n,

where the weight is the product of the numbers of actions available on the way, A^H if all are.

Public are `actions`, `allows(level, state, action)` and `policies`: [P,H,S] actions, or a `PolicyClass`.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp

from jaxlb.access.episodic import RESET
from jaxlb.access.simulator import Outcome
from jaxlb.kernels import mdp
from jaxlb.kernels.mdp.sampling import sample_index
from jaxlb.learner import Learner
from jaxlb.problem import Public

__all__ = ["IMPORTANCE_SAMPLING", "policy_class"]


@runtime_checkable
class PolicyClass(Protocol):
    """Policies that can be told which of them agree with an episode, without a table of them all."""

    @property
    def size(self) -> int: ...

    def everyone(self) -> Any:
        """The set of all its policies, in any form."""

    def follow(self, agreeing: Any, level: jax.Array, state: Any, action: jax.Array) -> Any:
        """Those of a set that take this action here."""

    def credit(self, totals: jax.Array, agreeing: Any, amount: jax.Array) -> jax.Array:
        """Add an amount to the totals, [P], of a set."""

    def member(self, index: jax.Array) -> Any:
        """One policy, as a recommendation."""


class Table(NamedTuple):
    """A `PolicyClass` given policy by policy. A set is a mask."""

    actions: jax.Array  # [P,H,S]

    @property
    def size(self) -> int:
        return len(self.actions)

    def everyone(self) -> jax.Array:
        return jnp.ones(self.size, bool)

    def follow(self, agreeing: jax.Array, level: jax.Array, state: Any, action: jax.Array) -> jax.Array:
        return agreeing & (self.actions[:, level, state] == action)

    def credit(self, totals: jax.Array, agreeing: jax.Array, amount: jax.Array) -> jax.Array:
        return totals + jnp.where(agreeing, amount, 0)

    def member(self, index: jax.Array) -> jax.Array:
        return self.actions[index]


def policy_class(members: Any) -> jax.Array:
    """[P,H,S] actions, from whole actions [P,H,S], Q-functions [P,H,S,A] or a list of `MDP`s.

    A Q-function stands for its greedy policy, and a model for its optimal one.
    """
    if isinstance(members, list | tuple) and members and all(isinstance(each, mdp.MDP) for each in members):
        if len({repr(each) for each in members}) > 1:
            raise ValueError("the models of a class must agree in their states, actions and horizon")
        return jnp.stack([mdp.solve(each).policy for each in members])
    members = mdp.validation.real_array("a class", members)
    whole = not jnp.issubdtype(members.dtype, jnp.floating)
    if members.ndim != (3 if whole else 4) or not members.size:
        raise ValueError(
            "a class must be whole actions [P,H,S], float Q-functions [P,H,S,A] or a list of MDPs, "
            f"not {members.dtype} {list(members.shape)}"
        )
    return jnp.asarray(members if whole else members.argmax(-1), int)


class State(NamedTuple):
    totals: jax.Array  # [P] over finished episodes; divided by their number, the estimates
    coin: jax.Array  # [] uniform, to break ties
    agreeing: Any  # the policies that agree with this episode so far
    weight: jax.Array  # []
    gain: jax.Array  # [] its return so far
    level: jax.Array  # []
    place: jax.Array  # [] the MDP's state
    over: jax.Array  # []


def init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> State:
    policies, zero = _policies(public), jnp.zeros((), int)
    totals, coin = jnp.zeros(policies.size), jax.random.uniform(key)
    return State(
        totals, coin, policies.everyone(), jnp.ones(()), jnp.zeros(()), zero, zero, jnp.ones((), bool)
    )


def act(key: jax.Array, public: Public, state: State) -> tuple[jax.Array, bool]:
    return jnp.where(state.over, RESET, sample_index(key, _available(public, state))), False


def observe(public: Public, state: State, action: jax.Array, outcome: Outcome) -> State:
    policies, fresh = _policies(public), action == RESET
    agreeing = jnp.where(
        fresh, policies.everyone(), policies.follow(state.agreeing, state.level, state.place, action)
    )
    weight = jnp.where(fresh, 1, state.weight * _available(public, state).sum())
    gain = jnp.where(fresh, 0, state.gain + outcome.reward)
    totals = policies.credit(state.totals, agreeing, jnp.where(outcome.over, weight * gain, 0))
    level = jnp.where(fresh, 0, state.level + 1)
    return State(totals, state.coin, agreeing, weight, gain, level, outcome.state, outcome.over)


def recommend(public: Public, state: State) -> Any:
    """The policy with the highest estimate, uniformly among ties."""
    ties = jnp.cumsum(state.totals == state.totals.max())
    return _policies(public).member(jnp.argmax(ties > state.coin * ties[-1]))


def _policies(public: Public) -> PolicyClass:
    if public.policies is None:
        raise ValueError("importance sampling needs a class of policies")
    return (
        public.policies if isinstance(public.policies, PolicyClass) else Table(policy_class(public.policies))
    )


def _available(public: Public, state: State) -> jax.Array:
    allowed = public.allows(state.level, state.place, jnp.arange(public.actions))
    return jnp.broadcast_to(allowed, (public.actions,)).astype(float)


IMPORTANCE_SAMPLING = Learner(
    "importance-sampling",
    init,
    act,
    observe,
    recommend,
    access="episodic",
    fixed_sample=True,
    knows="a finite class of policies; it acts uniformly and returns the one with the best unbiased estimate",
)
