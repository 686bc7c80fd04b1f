"""Theorem 5.12: a linear Q* with a constant gap still needs exponentially many episodes."""

from jaxlb.problems.gap.construction import Instance, instance

__all__ = ["Instance", "instance"]
