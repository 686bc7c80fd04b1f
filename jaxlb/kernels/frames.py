"""Frames: many unit vectors in few dimensions, all nearly orthogonal (Lemma 1 and Lemma 5.13).

Vectors are rows: a frame is [count, dim]. Frames are built in JAX's default float, which is float64 when
x64 is on.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.kernels.arguments import Array, ArrayLike, Scalar, concrete, matrix, require_whole
from jaxlb.kernels.codes import DIMENSIONS, Code
from jaxlb.kernels.platforms import matmul
from jaxlb.runtime import machine

__all__ = [
    "Code",
    "coherence",
    "delsarte_goethals",
    "from_code",
    "gold",
    "kerdock",
    "optimized",
    "random",
    "welch_bound",
]

_BLOCK = 512  # the side of a block of the Gram matrix, which then takes 2 MiB in float64
_ROWS_AT_ONCE = 64  # of the Gram matrix, for the derivative, which needs whole rows
_DRAWS = 100  # if so many random frames miss a coherence, it is too rare to wait for
_BYTES_PER_ENTRY = 16  # a frame in float64, and one working copy
_BYTES_PER_PAIR = 32  # the optimiser's Gram matrix in float64, and three working copies

# Adam moves every coordinate by about its rate, so the rate must fall as the coordinates do.
_LARGEST_RATE = 0.05
_RATE_TIMES_DIM = 0.8
_RATE_DECAY = 1e-3  # over the whole search
# β, in multiples of the dimension, since a squared product is about 1/dim.
_FIRST_SHARPNESS = 2  # at first all pairs count
_LAST_SHARPNESS = 2000  # and at last only the worst
_LEAST_NORM = 1e-30  # so that a gradient of 0 stays 0


def coherence(vectors: ArrayLike) -> Array:
    """Return the largest absolute inner product between two different rows, which are not normalised.

    The Gram matrix is visited in blocks and never stored. The derivative is that of the worst pair's product,
    or the mean over the pairs that tie.

    >>> float(coherence([[1.0, 0.0], [0.0, 1.0], [0.5, -0.75]]))
    0.75
    """
    return _compiled_coherence(matrix("vectors", vectors, "count,dim"))


@jax.custom_jvp
def _coherence(vectors: Array) -> Array:
    count = len(vectors)
    size = min(count, _BLOCK)
    blocks = math.ceil(count / size)

    def block(number: Array) -> tuple[Array, Array]:
        """The indices of a block's vectors, and those vectors. The last block overlaps the one before."""
        first = jnp.minimum(number * size, count - size)
        return first + jnp.arange(size), jax.lax.dynamic_slice_in_dim(vectors, first, size)

    def visit_row(row: Array, largest: Array) -> Array:
        def visit_block(column: Array, largest: Array) -> Array:
            left_indices, left = block(row)
            right_indices, right = block(column)
            products = jnp.abs(matmul(left, right.T))
            on_diagonal = left_indices[:, None] == right_indices[None, :]
            return jnp.maximum(largest, jnp.where(on_diagonal, 0, products).max())

        return jax.lax.fori_loop(row, blocks, visit_block, largest)  # the matrix is symmetric

    largest = jax.lax.fori_loop(0, blocks, visit_row, jnp.zeros((), vectors.dtype))
    return jnp.where(jnp.isnan(vectors).any(), jnp.nan, largest)


_compiled_coherence = jax.jit(_coherence)  # under vmap, a bare custom_jvp turns constants into tracers


@_coherence.defjvp
@jax.jit
def _coherence_change(given: tuple[Array], changes: tuple[Array]) -> tuple[Array, Array]:
    """The mean change of |v_i·v_j| over the pairs that are within rounding of the worst."""
    (vectors,) = given
    (change,) = changes
    count, dim = vectors.shape
    largest = _coherence(vectors)
    rounding = jnp.finfo(vectors.dtype).eps * dim * (vectors**2).sum(1).max()

    def pull(index: Array) -> tuple[Array, Array]:
        """The signed sum of the vectors that make a worst pair with this one, and their number."""
        products = matmul(vectors, vectors[index])
        is_worst = (jnp.abs(products) >= largest - rounding) & (jnp.arange(count) != index)
        return matmul(is_worst * jnp.sign(products), vectors), is_worst.sum()

    pulls, partners = jax.lax.map(pull, jnp.arange(count), batch_size=min(count, _ROWS_AT_ONCE))
    gradient = 2 * pulls / jnp.maximum(partners.sum(), 1).astype(pulls.dtype)  # each pair was counted twice
    return largest, (gradient * change).sum()


def welch_bound(count: int, dim: int) -> float:
    """Return Welch's bound, below which the coherence of `count` unit vectors cannot lie.

    For m vectors in d dimensions it is the square root of (m − d)/(d(m − 1)), or 0 if m ≤ d.
    """
    require_whole(count=count, dim=dim)
    if count <= dim:
        return 0.0
    return math.sqrt((count - dim) / (dim * (count - 1)))


def random(key: Array, count: int, dim: int, coherence: Scalar | None = None) -> Array:
    """Vectors with independent entries ±1/sqrt(dim).

    Given a `coherence`, it measures each draw and takes the first that meets it. For
    dim ≥ 8·ln(count)/coherence² a draw fails with probability at most 1/count². After 100 failures it raises
    `ValueError`, or under `jit` returns NaN.
    """
    _require_room(count, dim)
    if coherence is None:
        return _signs(key, count, dim)
    floor = welch_bound(count, dim)
    if concrete(coherence) and not float(coherence) >= floor:
        sizes = f"{count} vectors in {dim} dimensions"
        raise ValueError(f"coherence must be ≥ {floor:.4g}, the Welch bound for {sizes}, not {coherence}")
    vectors, least = _redraw(key, count, dim, coherence)
    if concrete(vectors) and math.isnan(jax.device_get(vectors)[0, 0]):
        raise ValueError(
            f"coherence {coherence} was not met by {_DRAWS} draws of {count} vectors in {dim} dimensions "
            f"(the best had {float(least):.4g}); raise dim, or use an optimised or coded frame"
        )
    return vectors


@partial(jax.jit, static_argnums=(1, 2))
def _signs(key: Array, count: int, dim: int) -> Array:
    return jax.random.rademacher(key, (count, dim), float) / math.sqrt(dim)


class _Draws(NamedTuple):
    made: Array  # []
    vectors: Array  # [count, dim] the last draw
    least: Array  # [] the least coherence so far


@partial(jax.jit, static_argnums=(1, 2))
def _redraw(key: Array, count: int, dim: int, wanted: Scalar) -> tuple[Array, Array]:
    """The first draw that meets the coherence, or NaN, and the least coherence of any draw."""

    def draw(draws: _Draws) -> _Draws:
        vectors = _signs(jax.random.fold_in(key, draws.made), count, dim)
        measured = jnp.round(_coherence(vectors) * dim) / dim  # a whole multiple of 1/dim, but for rounding
        return _Draws(made=draws.made + 1, vectors=vectors, least=jnp.minimum(draws.least, measured))

    start = _Draws(made=jnp.array(0), vectors=jnp.zeros((count, dim)), least=jnp.full((), jnp.inf, float))
    end = jax.lax.while_loop(lambda draws: (draws.made < _DRAWS) & (draws.least > wanted), draw, start)
    return jnp.where(end.least <= wanted, end.vectors, jnp.nan), end.least


def optimized(key: Array, count: int, dim: int, steps: int = 1500) -> Array:
    """Search for `count` unit vectors in `dim` dimensions that have a low coherence.

    Below, v_i is the i-th vector, and β sets how closely the objective follows the worst pair.

    Adam minimises logsumexp(β·(v_i·v_j)²)/β over the pairs from a Gaussian start, and the vectors are
    renormalised after each step. Its rate falls a thousandfold from min(0.05, 0.8/dim), since Adam moves
    every coordinate that far, while β rises from 2·dim to 2000·dim.

    A step costs O(count²·dim). For count ≤ dim the answer is the standard basis.
    """
    _require_room(count, dim)
    require_whole(steps=steps)
    if count <= dim:
        return jnp.eye(count, dim)
    machine.require_memory(_BYTES_PER_PAIR * count**2, f"optimising a frame with count {count}")
    return _descend(key, count, dim, steps)


class _Descent(NamedTuple):
    vectors: Array  # [count, dim]
    adam: Any  # the optimiser's state


@partial(jax.jit, static_argnums=(1, 2, 3))
def _descend(key: Array, count: int, dim: int, steps: int) -> Array:
    import optax  # slow to import, and nothing else here needs it

    first_rate = min(_LARGEST_RATE, _RATE_TIMES_DIM / dim)
    adam = optax.adam(optax.exponential_decay(first_rate, steps, _RATE_DECAY))

    def improve(descent: _Descent, sharpness: Array) -> tuple[_Descent, None]:
        update, state = adam.update(_steepest_ascent(descent.vectors, sharpness), descent.adam)
        return _Descent(vectors=_normalised(descent.vectors + update), adam=state), None

    vectors = _normalised(jax.random.normal(key, (count, dim)))
    start = _Descent(vectors=vectors, adam=adam.init(vectors))
    sharpnesses = jnp.geomspace(_FIRST_SHARPNESS * dim, _LAST_SHARPNESS * dim, steps)
    end, _ = jax.lax.scan(improve, start, sharpnesses)
    return end.vectors


def _steepest_ascent(vectors: Array, sharpness: Array) -> Array:
    """The objective's gradient along the spheres, at length 1, so that its size does not vary with β."""
    gram = matmul(vectors, vectors.T) * (1 - jnp.eye(len(vectors)))
    pull = gram * jnp.exp(sharpness * (gram**2 - jnp.max(gram**2)))
    gradient = matmul(pull, vectors)  # up to a positive factor
    tangent = gradient - vectors * jnp.sum(gradient * vectors, axis=1, keepdims=True)
    return tangent / (jnp.linalg.norm(tangent) + _LEAST_NORM)


def _normalised(vectors: Array) -> Array:
    return vectors / jnp.linalg.norm(vectors, axis=1, keepdims=True)


def kerdock(dim: int, count: int | None = None) -> Array:
    """The first `count` of dim²/2 + dim vectors with coherence 1/sqrt(dim), for dim = 4, 16, ..., 4096."""
    return _prefix(Code("kerdock", dim), count, dim)


def delsarte_goethals(dim: int, count: int) -> Array:
    """The first `count` of dim³/4 vectors with coherence 2/sqrt(dim), for dim = 16, 64, 256 or 1024."""
    return _prefix(Code("delsarte-goethals", dim), count, dim)


def gold(dim: int, count: int | None = None) -> Array:
    """The first `count` of dim² vectors with coherence sqrt(2/dim), for dim = 8, 32, ..., 2048."""
    return _prefix(Code("gold", dim), count, dim)


def from_code(count: int, dim: int) -> Array | None:
    """The coded frame of least coherence with `count` vectors in `dim` coordinates, padded with zeros.

    It is the standard basis for count ≤ dim, and `None` if no code that fits has so many vectors.
    """
    _require_room(count, dim)
    if count <= dim:
        return jnp.eye(count, dim)
    codes = [Code(family, each) for family, sizes in DIMENSIONS.items() for each in sizes if each <= dim]
    fitting = [code for code in codes if code.size >= count]
    if not fitting:
        return None
    best = min(fitting, key=lambda code: (code.coherence(count), code.dim))
    return _prefix(best, count, dim)


def _prefix(code: Code, count: int | None, dim: int) -> Array:
    """A code's first `count` vectors, by default all, padded with zeros to `dim` coordinates."""
    count = code.size if count is None else count
    require_whole(count=count)
    if count > code.size:
        raise ValueError(f"count must be at most {code.size} for {code.family}-{code.dim}, not {count}")
    _require_room(count, dim)
    vectors = code.vectors(jnp.arange(count))
    return vectors if dim == code.dim else jnp.pad(vectors, ((0, 0), (0, dim - code.dim)))


def _require_room(count: int, dim: int) -> None:
    require_whole(count=count, dim=dim)
    machine.require_memory(
        _BYTES_PER_ENTRY * int(count) * int(dim), f"a frame with count {count} and dim {dim}"
    )
