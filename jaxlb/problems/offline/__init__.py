"""Theorem 5.7: offline policy evaluation can need (d/2)^H samples, with linear values and ideal coverage."""

from jaxlb.problems.offline.construction import Instance, instance

__all__ = ["Instance", "instance"]
