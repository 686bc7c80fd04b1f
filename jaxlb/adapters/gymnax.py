"""The way in for agents that are written for gymnax. Neither it nor JAX is imported until it is used."""

from importlib import import_module
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from jaxlb.adapters.gymnax_env import Environment, Params


def to_gymnax(
    source: object, *, features: ArrayLike | None = None, law: str = "exact", observation: str | None = None
) -> "tuple[Environment, Params]":
    """A dense MDP, or an instance of a built-in problem, as a gymnax environment with its parameters.

    It works under `jit`, `vmap` and `scan`. An episode terminates at the horizon, or earlier where the
    problem ends it. An unavailable action plays the first available one, so the optimal value is unchanged.
    `env.value(policy, params)` gives a policy's exact value, and the field `episodes` of the environment's
    state counts the episodes that have been played in it.

    Args:
        source: It may be a list of instances of one size. The parameters then have a leading axis over them,
            for `vmap`.
        features: [S,A,d] or [H,S,A,d] to show the agent. By default an instance's own; `False` shows none.
        law: The law of a dense MDP's rewards: "exact", "bernoulli" or "sign". An instance has its own.
        observation: It is a vector in float32, which begins with the level, one-hot. After that, "features"
            has each action's features in turn, and "one-hot" has the state. By default it has the features
            if there are any.
    """
    try:
        import_module("gymnax")
    except ImportError as error:
        raise ValueError('gymnax is needed: in a clone of jaxlb, pip install ".[gymnax]"') from error
    from jaxlb.adapters import gymnax_env

    return gymnax_env.make(source, features, law, observation)
