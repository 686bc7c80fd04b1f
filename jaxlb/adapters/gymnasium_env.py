"""A simulator behind Gymnasium's interface. Only `to_gymnasium` imports this, once Gymnasium is found."""

import copy
import os
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import cloudpickle  # Gymnasium depends on it
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from jaxlb.access import OfPair, Simulator
from jaxlb.adapters import sources
from jaxlb.adapters.sources import View
from jaxlb.core import Array, ArrayLike, Index, PyTree
from jaxlb.kernels.mdp import MDP
from jaxlb.runtime.precision import pinned

Build = Callable[[MDP | None], Simulator]  # of the dense tensors, if there are any
Info = dict[str, PyTree]
_OBSERVATIONS = ("dict", "features", "index")
_IMPORTED_BY = os.getpid()  # a process with another id is a fork of the one that imported this module


class _Arrays(NamedTuple):
    """These are arguments of the programs, so that they are not compiled into them."""

    tensors: MDP | None
    features: Array | None


class _Recipe(NamedTuple):
    source: object
    features: ArrayLike | None
    law: str
    observation: str


class Environment(gymnasium.Env):
    """See `to_gymnasium`. The agent is shown what a learner with episodic access knows, and no more."""

    metadata = {"render_modes": []}

    def __init__(self, source: object, features: ArrayLike | None, law: str, observation: str) -> None:
        if observation not in _OBSERVATIONS:
            raise ValueError(f"observation must be one of {', '.join(_OBSERVATIONS)}, not {observation!r}")
        _refuse_fork()
        self._recipe = _Recipe(source, features, law, observation)
        with pinned():
            instance = sources.as_instance(source, law)
            simulator = instance.simulator
            tensors = instance.mdp if isinstance(instance, sources.Dense) else None
            build: Build = partial(_simulator, instance)
            table, formula = sources.shown_features(
                instance, False if observation == "index" else features, simulator
            )
            self._arrays = _Arrays(tensors, table)
            self._begin = jax.jit(partial(_begin, build, formula))
            self._move = jax.jit(partial(_move, build, formula))
            example = jax.eval_shape(self._begin, self._arrays, np.zeros(2, np.uint32))
        self.horizon = simulator.horizon
        self._states = simulator.states
        self._level: int | None = None  # None between episodes
        self._view: PyTree = None
        self.action_space = spaces.Discrete(simulator.actions)
        self.observation_space = _observation_space(observation, simulator, example)
        self.spec = EnvSpec("jaxlb/MDP-v0", _Copier(self))

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[PyTree, Info]:
        _refuse_fork()
        super().reset(seed=seed)
        with pinned():
            self._view = jax.device_get(self._begin(self._arrays, self._entropy()))
        self._level = 0
        return self._observation(0), self._info()

    def step(self, action: Index) -> tuple[PyTree, float, bool, bool, Info]:
        _refuse_fork()
        if self._level is None:
            raise gymnasium.error.ResetNeeded("call reset() to begin an episode")
        index = np.asarray(action)
        mask = self._view.mask
        if index.shape or index.dtype.kind not in "iu" or not 0 <= index < len(mask):
            raise ValueError(f"action must be a whole number from 0 to {len(mask) - 1}, not {action!r}")
        played = int(index) if mask[index] else int(mask.argmax())
        with pinned():
            moved = self._move(self._arrays, self._entropy(), self._level, self._view.state, played)
            reward, over, self._view = jax.device_get(moved)
        level = self._level + 1
        self._level = None if over else level
        return self._observation(level), float(reward), bool(over), False, self._info()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled programs cannot be pickled, so the recipe stands in for them."""
        rebuilt = ("_arrays", "_begin", "_move", "spec")
        kept = {name: value for name, value in vars(self).items() if name not in rebuilt}
        return kept | {"_recipe": cloudpickle.dumps(self._recipe)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _refuse_fork()
        with pinned():  # outside it, JAX would narrow the source's arrays to float32 as it loads them
            recipe = pickle.loads(state["_recipe"])
        Environment.__init__(self, *recipe)
        vars(self).update(state, _recipe=recipe)

    def fresh_copy(self) -> "Environment":
        """An environment between episodes, with a generator of its own and the same compiled programs."""
        fresh = object.__new__(Environment)
        vars(fresh).update(vars(self), _level=None, _view=None, _np_random=None, _np_random_seed=None)
        fresh.action_space = spaces.Discrete(self.action_space.n)  # type: ignore[attr-defined]
        fresh.observation_space = copy.deepcopy(self.observation_space)
        return fresh

    def _entropy(self) -> np.ndarray:
        """The data of a key."""
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)

    def _info(self) -> Info:
        return {"action_mask": self._view.mask.astype(np.int8)}

    def _observation(self, level: int) -> PyTree:
        view = self._view
        if self._recipe.observation == "features":
            return np.array(view.features)
        observation: Info = {"level": level}
        if self._states is None:
            observation |= {name: np.array(leaf, ndmin=1) for name, leaf in _fields(view.state).items()}
        elif self._recipe.observation == "index":
            return level * self._states + int(view.state)
        else:
            observation["state"] = int(view.state)
        if view.features is not None:
            observation["features"] = np.array(view.features)
        return observation


class _Copier:
    """An `EnvSpec`'s entry point. It never calls JAX.

    So a forked worker of a vector environment gets as far as `reset`, whose errors Gymnasium passes on to the
    caller. An error before that would reach the caller only as a broken pipe.
    """

    def __init__(self, original: Environment) -> None:
        self._original = original

    def __call__(self, **options: object) -> Environment:
        return self._original.fresh_copy()

    def __deepcopy__(self, memo: dict[int, object]) -> "_Copier":
        return self  # Gymnasium copies a spec whenever it uses one


def _refuse_fork() -> None:
    """JAX's threads do not survive a fork, so any computation in the child would wait for ever."""
    if os.getpid() != _IMPORTED_BY:
        raise RuntimeError(
            "JAX cannot run in a forked process. Start the workers afresh, as in "
            'make_vec(env.spec, n, "async", vector_kwargs={"context": "spawn"}), or use "sync"'
        )


def _simulator(instance: PyTree, tensors: MDP | None) -> Simulator:
    return (instance if tensors is None else replace(instance, mdp=tensors)).simulator


def _begin(build: Build, formula: OfPair | None, arrays: _Arrays, entropy: Array) -> View:
    simulator = build(arrays.tensors)
    state = simulator.reset(jax.random.wrap_key_data(entropy))
    return sources.view(simulator, arrays.features, formula, jnp.zeros((), int), state, over=False)


def _move(
    build: Build, formula: OfPair | None, arrays: _Arrays, entropy: Array, level: Array, *pair: PyTree
) -> tuple[Array, Array, View]:
    """The reward, whether the episode is over, and the next state's view."""
    simulator = build(arrays.tensors)
    outcome = simulator.advance(jax.random.wrap_key_data(entropy), level, *pair)
    shown_level = jnp.minimum(level + 1, simulator.horizon - 1)
    view = sources.view(simulator, arrays.features, formula, shown_level, outcome.state, outcome.over)
    return outcome.reward, outcome.over, view


def _observation_space(observation: str, simulator: Simulator, example: PyTree) -> spaces.Space:
    """The space, from the shapes of a view."""
    levels = simulator.horizon + 1  # the last observation comes after the last level
    if observation == "index":
        if simulator.states is None:
            raise ValueError("observation cannot be 'index': this problem's states have no indices")
        return spaces.Discrete(levels * simulator.states)
    if observation == "features":
        if example.features is None:
            raise ValueError("observation cannot be 'features': there are none")
        return _box(example.features)

    parts: dict[str, spaces.Space] = {"level": spaces.Discrete(levels)}
    for name, leaf in _fields(example.state).items():
        parts[name] = _box(leaf) if simulator.states is None else spaces.Discrete(simulator.states)
    if example.features is not None:
        parts["features"] = _box(example.features)
    return spaces.Dict(parts)


def _fields(state: PyTree) -> dict[str, PyTree]:
    """A state's arrays by name: `state`, or `state_corner` and so on."""
    leaves = jax.tree_util.tree_leaves_with_path(state)
    return {jax.tree_util.keystr(("state", *path), simple=True, separator="_"): leaf for path, leaf in leaves}


def _box(leaf: jax.ShapeDtypeStruct) -> spaces.Box:
    shape = leaf.shape or (1,)
    if leaf.dtype.kind in "iu":
        limits = np.iinfo(leaf.dtype)
        return spaces.Box(limits.min, limits.max, shape, leaf.dtype)
    if leaf.dtype.kind == "b":
        return spaces.Box(0.0, 1.0, shape, leaf.dtype)
    return spaces.Box(-sources.LARGE, sources.LARGE, shape, leaf.dtype)
