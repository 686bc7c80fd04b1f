"""The types of kernels' arguments, and the checks of what a user passes.

Shapes are always checked, and values when they are concrete. These checks raise a `ValueError` that names
the argument. Inside the kernels, where a wrong shape is a bug and not bad input, chex asserts the shapes.
"""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike as ArrayLike

Array = jax.Array
AnyArray = Array | np.ndarray
Scalar = Array | float
Index = Array | int


def concrete(*arrays: object) -> bool:
    """Whether the values can be read on the host.

    Convert one with `float` or `np.asarray` before comparing it. Under `jit`, even the comparison of a known
    JAX array is traced.
    """
    return not any(isinstance(array, jax.core.Tracer) for array in arrays)


def real_array(name: str, given: ArrayLike, *layouts: str) -> AnyArray:
    """`given` in its own dtype and without a copy, if it is real, with the rank of a layout like "K,d"."""
    require_unmasked(name, given)
    array = _as_array(name, given)
    is_whole = isinstance(array.dtype, np.dtype) and array.dtype.kind in "biu"  # a key's dtype has no kind
    is_real = is_whole or jnp.issubdtype(array.dtype, jnp.floating)
    ranks = [len(layout.split(",")) for layout in layouts]
    if is_real and (array.ndim in ranks or not layouts):
        return array

    wanted = "a dense array of real numbers"
    if layouts:
        wanted += " shaped " + " or ".join(f"[{layout}]" for layout in layouts)
    raise ValueError(f"{name} must be {wanted}, not {array.dtype} of shape {array.shape}")


def _as_array(name: str, given: ArrayLike) -> AnyArray:
    if isinstance(given, jax.Array | np.ndarray):
        return given
    try:
        return np.asarray(given) if concrete(*jax.tree.leaves(given)) else jnp.asarray(given)
    except ValueError:
        raise ValueError(f"{name} must be a rectangular array, but its rows differ in length") from None


def matrix(name: str, given: ArrayLike, layout: str) -> Array:
    """A real matrix with at least one entry, as floats."""
    warn_if_narrowed(given, depth=4)
    array = real_array(name, jnp.asarray(given), layout)
    if not array.size:
        raise ValueError(f"{name} must have at least one entry, but has shape {list(array.shape)}")
    return jnp.asarray(array, jnp.result_type(array, float))


def require_unmasked(name: str, given: object) -> None:
    if np.ma.is_masked(given):
        raise ValueError(
            f"{name} has masked entries, whose hidden values would be used; leave them out or fill them"
        )


def require_aligned(arrays: Mapping[str, Any]) -> None:
    """Rows are matched by position, so pandas objects must not be labelled in different ways."""
    indexes = {name: array.index for name, array in arrays.items() if hasattr(array, "iloc")}
    if not indexes:
        return
    first_name, first_index = next(iter(indexes.items()))
    for name, index in indexes.items():
        if len(index) == len(first_index) and not index.equals(first_index):
            raise ValueError(
                f"{first_name} and {name} have different indexes. Align them in one DataFrame, or pass "
                "their .to_numpy() if the rows are already in the same order"
            )


def require_whole(least: int = 1, **sizes: object) -> None:
    for name, size in sizes.items():
        if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, not {size!r}")


def require_positive(or_zero: bool = False, **numbers: Scalar) -> None:
    """Each number must be a positive finite scalar. Of a traced one, only the shape can be checked."""
    wanted = "a positive finite number or 0" if or_zero else "a positive finite number"

    def in_range(value: Scalar) -> bool:
        number = float(value)
        return 0 < number < np.inf or (or_zero and number == 0)

    for name, value in numbers.items():
        if jnp.ndim(value) > 0 or (concrete(value) and not in_range(value)):
            raise ValueError(f"{name} must be {wanted}, not {value}")


def warn_if_narrowed(*arrays: object, depth: int = 3) -> None:
    """Warn that JAX is about to round a float64 NumPy input to float32, which it does silently.

    `depth` is the warning's `stacklevel`. The default blames the line that called this function's caller.
    """
    any_wide = any(isinstance(array, np.ndarray) and array.dtype == np.float64 for array in arrays)
    if any_wide and jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        warnings.warn(
            "float64 input is being rounded to float32, because JAX's x64 mode is off. Call this inside "
            "`with jax.enable_x64(True):`, or pass float32 arrays to accept about 7 digits.",
            stacklevel=depth,
        )
