"""Trees with one rewarding leaf (Propositions 5.3 and 5.4), with and without features."""

from jaxlb.problems.tree.construction import Instance, instance

__all__ = ["Instance", "instance"]
