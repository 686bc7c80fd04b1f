"""What the environments of every library share: the MDP behind them, and what an agent may see of it.

A *source* is a built-in problem's instance, or a dense `MDP`.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access import Outcome, Simulator, dense
from jaxlb.access.model import Model
from jaxlb.core import Array, ArrayLike, Index, PyTree
from jaxlb.kernels.assumptions import checked_features, features_at
from jaxlb.kernels.mdp import MDP

LARGE = float(np.finfo(np.float32).max)  # a bound on features that says nothing about them
_SECRETS = ("secret", "value")  # the fields of an instance that may differ between runs, yet be plain numbers


class View(NamedTuple):
    """What the agent may see of a state. After the end, every action is available and has features of 0."""

    state: PyTree
    mask: Array  # [A] the available actions
    features: Array | None  # [A, d]


@dataclasses.dataclass(frozen=True, eq=False)
class Dense:
    """A dense MDP as an instance, with its features and the law of its rewards."""

    mdp: MDP
    features: Array | None = None  # [S, A, d] or [H, S, A, d]
    law: str = "exact"
    noise: float = 0.0  # the standard deviation of normal noise on a reward

    @property
    def simulator(self) -> Simulator:
        """The MDP, stepped by keys."""
        exact = dense.simulator(self.mdp, self.law)

        def step(key: Array, level: Array, state: Array, action: Array) -> Outcome:
            moving, shaking = jax.random.split(key)
            outcome = exact.step(moving, level, state, action)
            return outcome._replace(reward=outcome.reward + self.noise * jax.random.normal(shaking))

        return dataclasses.replace(exact, step=step, tally=None) if self.noise else exact


class Parts(NamedTuple):
    """An instance taken apart, so that its arrays can be the arguments of a program."""

    arrays: list[PyTree]
    rest: tuple[object, ...]  # equal for two instances if they differ in their arrays alone
    rebuild: Callable[[list[PyTree]], PyTree]


def as_instance(source: object, law: str) -> PyTree:
    """The source itself if it steps from formulas, and otherwise its `Dense` form."""
    if getattr(source, "simulator", None) is not None:
        if law != "exact":
            raise ValueError("law is for dense MDPs; an instance samples its rewards in its own way")
        return source
    tensors = source if isinstance(source, MDP) else getattr(source, "mdp", None)
    if not isinstance(tensors, MDP):
        raise ValueError(f"an environment takes an MDP or a problem's instance, not {type(source).__name__}")
    return Dense(tensors, getattr(source, "features", None), law)


def parts(instance: PyTree) -> Parts:
    if not dataclasses.is_dataclass(instance):
        return Parts([], (instance,), lambda nothing: instance)
    fields = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
    fields |= {name: np.asarray(fields[name]) for name in _SECRETS if isinstance(fields.get(name), int)}
    leaves, layout = jax.tree.flatten(fields)
    is_array = [isinstance(leaf, jax.Array | np.ndarray) for leaf in leaves]
    others = [None if flag else leaf for leaf, flag in zip(leaves, is_array, strict=True)]
    kind: PyTree = type(instance)

    def rebuild(arrays: list[PyTree]) -> PyTree:
        remaining = iter(arrays)
        filled = [next(remaining) if flag else other for other, flag in zip(others, is_array, strict=True)]
        return kind(**jax.tree.unflatten(layout, filled))

    arrays = [leaf for leaf, flag in zip(leaves, is_array, strict=True) if flag]
    return Parts(arrays, (kind, layout, *others, *map(np.shape, arrays)), rebuild)


def model(instance: PyTree) -> Model:
    """The form of an instance that has exact values."""
    if (own := getattr(instance, "model", None)) is not None:
        return own
    tensors = instance.mdp
    tables = dense.Tables(tensors.transitions, None, tensors.rewards, tensors.initial)
    return dense.listed(tables, tensors.horizon, all_available=False)


def shown_features(source: object, features: ArrayLike | None, simulator: Simulator) -> tuple[PyTree, PyTree]:
    """The features as a table, or as a function of level, state and action. At least one is `None`."""
    is_plain_tree = getattr(source, "kind", None) == "none"  # its `features` are only indicators
    if features is None and not is_plain_tree:
        if (formula := getattr(source, "feature", None)) is not None:
            return None, formula
        features = getattr(source, "features", None)
    if features is None or features is False:
        return None, None
    if simulator.states is None:
        raise ValueError("features cannot be a table: this problem's states have no indices")
    return checked_features(features, (simulator.horizon, simulator.states, simulator.actions)), None


def view(
    simulator: Simulator, table: PyTree, formula: PyTree, level: Index, state: PyTree, over: Index
) -> View:
    actions = jnp.arange(simulator.actions)
    mask = jax.vmap(lambda action: simulator.accepts(level, state, action))(actions) | over
    if formula is not None:
        features = jax.vmap(lambda action: formula(level, state, action))(actions)
    elif table is not None:
        features = features_at(table, level)[state]
    else:
        return View(state, mask, features=None)
    return View(state, mask, jnp.where(over, 0, features).astype(float))
