"""Binary classification with a finite class (Proposition 5.1)."""

from jaxlb.problems.classification.construction import Instance, instance

__all__ = ["Instance", "instance"]
