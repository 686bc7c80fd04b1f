"""Features on the binary tree, after Du, Kakade, Wang and Yang.

State s has a unit vector u_s of length m, which every level reuses. Pair (s, a) has row 2s + a of a table.
"""

from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.machine import require_memory

KINDS = ("none", "value", "model", "policy", "informative")
DEFAULT_DIM = 64
LARGEST_HORIZON = 16  # measuring the coherence takes 4^H products


def vector_length(kind: str, branching: int, horizon: int, dim: int) -> int:
    """The m that gives features of dimension `dim`, if this tree can have them."""
    if branching != 2:
        raise ValueError(f"features {kind} need branching 2, not {branching}")
    if horizon > LARGEST_HORIZON:
        raise ValueError(f"with features {kind}, horizon must be at most {LARGEST_HORIZON}, not {horizon}")
    if dim < 2 or (dim % 2 and kind != "policy"):
        raise ValueError(
            f"features {kind} need {'a' if kind == 'policy' else 'an even'} dim of at least 2, not {dim}"
        )
    return dim - 1 if kind == "policy" else dim // 2


@lru_cache(maxsize=16)
def sign_vectors(horizon: int, length: int) -> np.ndarray:
    """[2^(H-1), m], independent entries ±1/√m. The draw is fixed, so it cannot depend on the secret."""
    require_memory(2**horizon * length * 8, f"{2 ** (horizon - 1)} vectors of length {length}")
    signs = np.random.default_rng([horizon, length]).integers(
        2, size=(2 ** (horizon - 1), length), dtype=bool
    )
    vectors = np.where(signs, length**-0.5, -(length**-0.5))
    vectors.flags.writeable = False
    return vectors


def table(kind: str, vectors: Any) -> jax.Array:
    """[2^H, d]. Policy-based: ∓(u_s, 1)/√2. Otherwise (u_s, 0) and (0, u_s)."""
    vectors = jnp.asarray(vectors)
    if kind == "policy":
        lifted = jnp.pad(vectors, ((0, 0), (0, 1)), constant_values=1) / 2**0.5
        return jnp.stack([-lifted, lifted], 1).reshape(2 * len(vectors), -1)
    zeros = jnp.zeros_like(vectors)
    return jnp.concatenate([vectors, zeros, zeros, vectors], 1).reshape(2 * len(vectors), -1)


def informative(rows: jax.Array, secret: Any) -> jax.Array:
    """The table with the component along the secret leaf's row removed from every other row."""
    own = rows[secret]
    along = jnp.matmul(rows, own, precision="highest").at[secret].set(0)
    return rows - along[:, None] * own[None]
