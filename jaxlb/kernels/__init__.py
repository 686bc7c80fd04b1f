"""Pure JAX that knows no particular problem. Each kernel works under `jit`, `vmap` and `scan`."""
