"""Numerical code that knows no particular problem. All but `minimax` is JAX, for use under `jit`."""
