"""The numerical settings that kernels and sweeps rely on."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np


@contextmanager
def pinned() -> Iterator[None]:
    """Fix, for this thread only, every JAX setting that could change a row."""
    with (
        jax.enable_x64(True),
        jax.default_prng_impl("threefry2x32"),
        jax.threefry_partitionable(True),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def warn_if_narrowed(*arrays: Any) -> None:
    """Warn that JAX is about to round a float64 NumPy input to float32, which it does silently."""
    wide = any(isinstance(array, np.ndarray) and array.dtype == np.float64 for array in arrays)
    if wide and jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        warnings.warn(
            "float64 input is being rounded to float32, because JAX's x64 mode is off. Call this inside "
            "`with jax.enable_x64(True):`, or pass float32 arrays to accept about 7 digits.",
            stacklevel=3,
        )
