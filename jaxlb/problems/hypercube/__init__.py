"""Theorem 5.11: linear Q* can need exponentially many queries to a generative model, with few actions."""

from jaxlb.problems.hypercube.construction import Instance, instance

__all__ = ["Instance", "instance"]
