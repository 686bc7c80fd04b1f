"""RiverSwim and deep sea as dense MDPs, for use outside a sweep."""

import jax
import jax.numpy as jnp

from jaxlb.core import Array
from jaxlb.kernels.arguments import require_whole
from jaxlb.kernels.mdp import MDP
from jaxlb.problems.mdp import construction
from jaxlb.runtime.machine import require_memory


def river_swim(states: int = 6, horizon: int = 20) -> MDP:
    """Make RiverSwim, with the numbers of Osband, Russo and Van Roy.

    Action 0 drifts left, to a small reward. Action 1 swims right against the current, to a large one.

    >>> river_swim()
    MDP(states=6, actions=2, horizon=20)
    """
    require_whole(2, states=states)
    require_whole(horizon=horizon)
    require_memory(64 * states**2, f"a river of {states:,} states")
    tables = construction.river_swim(int(states))
    return MDP(tables.transitions, tables.rewards, tables.initial, horizon)


def deep_sea(size: int = 10, key: Array | None = None) -> MDP:
    """Make the deep sea of Osband and others, with `size` levels and as many columns.

    Only moving up at every level pays. With a `key`, a coin for each level and column says which action moves
    up there, as in a sweep. Without one it is always action 1, which an agent can exploit.

    >>> deep_sea(4, jax.random.key(0))
    MDP(states=4, actions=2, horizon=4)
    """
    require_whole(size=size)
    require_memory(32 * size**3, f"a deep sea of size {size:,}")
    shape = (size, size)
    right = jnp.ones(shape, int) if key is None else jax.random.bernoulli(key, shape=shape).astype(int)
    return construction.deep_sea(right).mdp
