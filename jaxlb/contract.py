"""Call a learner's functions, and explain a mistake in them by the function and field at fault.

Everything here happens while JAX traces, so it costs a compiled run nothing.
"""

import traceback
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.learner import Learner
from jaxlb.problem import CapacityNeeded

_TRACED_VALUE_ERRORS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def describe(learner: Learner, role: str) -> str:
    """Name one of a learner's four functions as its author wrote it."""
    name = getattr(getattr(learner, role), "__name__", role)
    return f"learner {learner.name}: {name}()" + ("" if name == role else f", its {role},")


def call(learner: Learner, role: str, *arguments: Any) -> Any:
    """Call a learner's function. An error in it becomes a `ValueError` that quotes the line."""
    function = getattr(learner, role)
    try:
        return function(*arguments)
    except CapacityNeeded:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at line {own[-1].lineno} of {own[-1].filename}, `{own[-1].line}`" if own else ""
        if isinstance(error, _TRACED_VALUE_ERRORS):
            raise ValueError(
                f"{describe(learner, role)} needs the Python value of a traced array{place}. Use jnp.where "
                "or jax.lax.cond in place of `if`, & and | in place of `and` and `or`, and size arrays by "
                "public.capacity, not by the budget"
            ) from error
        cause = f"{type(error).__name__}: {str(error).strip().splitlines()[0] if str(error).strip() else ''}"
        raise ValueError(f"{describe(learner, role)} failed{place}: {cause}") from error


def as_arrays(tree: Any, source: str, what: str) -> Any:
    """Make each leaf an array with a firm dtype, so that a loop can carry it."""

    def convert(path: Any, leaf: Any) -> Any:
        if not isinstance(leaf, jax.Array | np.ndarray | np.generic | int | float):
            raise ValueError(f"{source} returned {what}{jax.tree_util.keystr(path)} = {leaf!r}, not an array")
        return leaf if not getattr(leaf, "weak_type", True) else jnp.asarray(leaf, jnp.asarray(leaf).dtype)

    return jax.tree.map_with_path(convert, tree)


def conform(tree: Any, example: Any, source: str, what: str, same_dtype: bool = False) -> Any:
    """Return `tree` in the dtypes of `example`, or say which field differs from it.

    A plain tuple stands for a named one. With `same_dtype` only a Python number may change its dtype.
    """
    if isinstance(example, tuple) and type(tree) is tuple and len(tree) == len(example):
        tree = example._make(tree) if hasattr(example, "_make") else tree
    layout: Any = jax.tree.structure(tree)
    if layout != jax.tree.structure(example):
        found, wanted = (jax.tree.map(lambda leaf: "array", each) for each in (tree, example))
        raise ValueError(f"{source} returned a {what} laid out as {found}, but it must be {wanted}")

    def convert(path: Any, strong: jax.Array, given: Any, wanted: Any) -> jax.Array:
        name, wanted = what + jax.tree_util.keystr(path), jnp.asarray(wanted)
        if strong.shape != wanted.shape:
            raise ValueError(f"{source} returned {name} with shape {strong.shape}; it must be {wanted.shape}")
        if strong.dtype == wanted.dtype:
            return strong
        exact = same_dtype and not jnp.asarray(given).weak_type
        if exact or not np.can_cast(strong.dtype, wanted.dtype, "same_kind"):
            remedy = ", as init made it" if same_dtype else ""
            raise ValueError(f"{source} returned {name} as {strong.dtype}; it must be {wanted.dtype}{remedy}")
        return strong.astype(wanted.dtype)

    return jax.tree.map_with_path(convert, as_arrays(tree, source, what), tree, example)
