"""A simulator behind gymnax's interface. Only `to_gymnax` imports this, once gymnax is found."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct  # gymnax depends on it
from gymnax.environments import environment, spaces

from jaxlb.access import Simulator, policies
from jaxlb.adapters import sources
from jaxlb.adapters.sources import View
from jaxlb.core import Array, ArrayLike, Index, PyTree, concrete
from jaxlb.kernels.assumptions import features_at
from jaxlb.runtime.machine import require_memory
from jaxlb.runtime.precision import pinned

Policy = Callable[[Array], Array]  # from one observation to an action, or to the probabilities of all

_OBSERVATIONS = ("features", "one-hot")
_ENTRIES_AT_ONCE = 2**20  # of the observations that a policy is given together, when its value is worked out


@struct.dataclass
class Params(environment.EnvParams):
    """The instance's arrays. The secret is among them, so an agent must only pass them on."""

    max_steps_in_episode: int = struct.field(pytree_node=False, default=1)
    arrays: PyTree = None
    features: Array | None = None  # if they were given as a table


@struct.dataclass
class State(environment.EnvState):
    """`time` is the level."""

    state: PyTree
    episodes: Array  # [] in which an action has been played, since `reset`


class Environment(environment.Environment):
    """See `to_gymnax`. The agent is shown what a learner with episodic access knows, and no more."""

    def __init__(self, rebuild: Callable[[PyTree], PyTree], first: Params, shows_features: bool) -> None:
        self._rebuild = rebuild
        self._first = first
        self._shows_features = shows_features
        observation, _ = jax.eval_shape(self.reset_env, jax.random.key(0), first)
        self._size: int = observation.size
        self._actions: int = rebuild(first.arrays).simulator.actions

    def __deepcopy__(self, memo: dict[int, object]) -> "Environment":
        return self  # nothing in it changes, and gymnax compiles its methods anew for each copy

    @property
    def name(self) -> str:
        return "jaxlb"

    @property
    def default_params(self) -> Params:
        """Those of the first instance."""
        return self._first

    @property
    def num_actions(self) -> int:
        return self._actions

    def action_space(self, params: Params | None = None) -> spaces.Discrete:
        return spaces.Discrete(self._actions)

    def observation_space(self, params: Params | None = None) -> spaces.Box:
        low, high = (-sources.LARGE, sources.LARGE) if self._shows_features else (0.0, 1.0)
        return spaces.Box(low, high, (self._size,), jnp.float32)

    def reset_env(self, key: Array, params: Params) -> tuple[Array, State]:
        start = self._rebuild(params.arrays).simulator.reset(key)
        zero = jnp.zeros((), int)
        state = State(time=zero, state=jax.tree.map(_firm, start), episodes=zero)
        return self.get_obs(state, params), state

    def step_env(self, key: Array, state: State, action: Array, params: Params) -> tuple[Any, ...]:
        simulator = self._rebuild(params.arrays).simulator
        mask = sources.view(simulator, None, None, state.time, state.state, over=False).mask
        is_available = (mask & (jnp.arange(len(mask)) == action)).any()
        played = jnp.where(is_available, action, mask.argmax()).astype(int)
        outcome = simulator.advance(key, state.time, state.state, played)
        after = State(time=state.time + 1, state=outcome.state, episodes=state.episodes)
        view = self._view(params, after.time, after.state, outcome.over)
        observation = self._observation(simulator, after.time, view)
        return observation, after, outcome.reward.astype(jnp.float32), outcome.over, {}

    def step(self, key: Array, state: State, action: Array, params: Params | None = None) -> tuple[Any, ...]:
        """gymnax's own, which resets at the end of an episode. The count of episodes outlasts that."""
        observation, after, *rest = super().step(key, state, action, params)
        return observation, after.replace(episodes=state.episodes + (state.time == 0)), *rest

    def get_obs(self, state: State, params: Params | None = None, key: Array | None = None) -> Array:
        params = self._first if params is None else params
        view = self._view(params, state.time, state.state, over=False)
        return self._observation(self._rebuild(params.arrays).simulator, state.time, view)

    def is_truncated(self, state: State, params: Params) -> Array:
        """The horizon is the task's own end, and no time limit."""
        return jnp.zeros((), bool)

    def value(self, policy: Policy | ArrayLike, params: Params | None = None) -> Array:
        """A policy's exact mean return, by backward induction. It may be traced.

        Args:
            policy: A function from one observation to a whole action, or to the probabilities [A] of all. Or
                a table of them, by level and state. Under `jit`, bad probabilities give −∞.
        """
        params = self._first if params is None else params
        model = sources.model(self._rebuild(params.arrays))
        shape = (model.horizon, model.states, model.actions)
        require_memory(32 * int(np.prod(shape)), f"a policy for {model.states:,} states")
        table = self._tabulated(policy, params) if callable(policy) else jnp.asarray(policy)
        table = policies.as_policy(model, table, "the policy")
        chances = table if table.ndim == 3 else jax.nn.one_hot(table, model.actions)

        mask = jnp.broadcast_to(model.allows(*jnp.indices(shape, sparse=True)), shape)
        kept = jnp.where(mask, chances, 0)
        diverted = (chances - kept).sum(axis=2, keepdims=True)
        value = policies.value(model, kept + diverted * jax.nn.one_hot(mask.argmax(axis=2), model.actions))
        if concrete(value) and not jnp.isfinite(value):
            raise ValueError(
                f"a policy must give an action below {model.actions}, or probabilities that add up to 1. "
                "If yours gives logits, pass them through jax.nn.softmax"
            )
        return value

    def _view(self, params: Params, level: Index, state: PyTree, over: Index) -> View:
        instance = self._rebuild(params.arrays)
        simulator = instance.simulator
        table, formula = params.features, None
        if table is None and self._shows_features:
            table, formula = sources.shown_features(instance, None, simulator)
        return sources.view(simulator, table, formula, jnp.minimum(level, simulator.horizon - 1), state, over)

    def _observation(self, simulator: Simulator, level: Index, view: View) -> Array:
        seen = (
            view.features.ravel()
            if view.features is not None
            else jax.nn.one_hot(view.state, simulator.states or 0)
        )
        return jnp.concatenate([jax.nn.one_hot(level, simulator.horizon), seen], dtype=jnp.float32)

    def _tabulated(self, policy: Policy, params: Params) -> Array:
        """What the policy answers at each level and state of the instance's `Model`."""
        instance = self._rebuild(params.arrays)
        simulator = instance.simulator
        levels, states = np.indices((simulator.horizon, sources.model(instance).states))
        listed = instance.features if simulator.states is None else None  # a formula has no numbered states

        def answer(place: tuple[Array, Array]) -> Array:
            level, state = place
            if listed is None:
                view = self._view(params, level, state, over=False)
            else:
                view = View(state, jnp.ones(self._actions, bool), features_at(listed, level)[state])
            return policy(self._observation(simulator, level, view))

        at_once = max(1, _ENTRIES_AT_ONCE // self._size)
        answers = jax.lax.map(answer, (levels.ravel(), states.ravel()), batch_size=at_once)
        return answers.reshape(*levels.shape, *answers.shape[1:])


def make(
    source: object, features: ArrayLike | None, law: str, observation: str | None
) -> tuple[Environment, Params]:
    if observation not in (None, *_OBSERVATIONS):
        raise ValueError(f"observation must be {' or '.join(_OBSERVATIONS)}, not {observation!r}")
    listed = source if isinstance(source, list) else [source]
    if not listed:
        raise ValueError("the list of instances is empty")
    with pinned():
        instances = [sources.as_instance(each, law) for each in listed]
        every = [sources.parts(each) for each in instances]
        simulator = instances[0].simulator
        table, formula = sources.shown_features(
            instances[0], False if observation == "one-hot" else features, simulator
        )
    if any(each.rest != every[0].rest for each in every):
        raise ValueError("the instances of a list must be of one kind and one size")

    shows_features = table is not None or formula is not None
    if observation == "features" and not shows_features:
        raise ValueError("observation cannot be 'features': there are none")
    if simulator.states is None and not shows_features:
        raise ValueError("this problem's states have no indices, so the observation must be its features")
    if (simulator.states or 1) * simulator.actions > jnp.iinfo(jax.dtypes.canonicalize_dtype(int)).max:
        raise ValueError(f"an MDP with {simulator.states:,} states needs `with jax.enable_x64(True):`")

    given = None if features is None else jax.tree.map(_firm, table)
    params = [Params(simulator.horizon, [_firm(array) for array in each.arrays], given) for each in every]
    env = Environment(every[0].rebuild, params[0], shows_features)
    if isinstance(source, list):
        return env, jax.tree.map(lambda *leaves: jnp.stack(leaves), *params)
    return env, params[0]


def _firm(array: ArrayLike) -> Array:
    """In the precision that JAX is set to, whatever the one in which the instance was made."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype if hasattr(array, "dtype") else type(array))
    return jnp.asarray(np.asarray(array, dtype)) if concrete(array) else jnp.asarray(array, dtype)
