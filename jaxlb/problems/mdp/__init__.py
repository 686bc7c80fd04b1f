"""Episodic MDPs in which learning is easy, and users' own. See docs/guides/agents.md."""

from typing import TYPE_CHECKING

from jaxlb.problems.mdp.named import deep_sea, river_swim
from jaxlb.runtime.lazy import attributes_from

if TYPE_CHECKING:
    from jaxlb.data.experiments.mdp import from_mdp

__all__ = ["from_mdp", "river_swim", "deep_sea"]

# The experiments on users' data are built on this package, so they are imported on first use.
__getattr__ = attributes_from({"from_mdp": "jaxlb.data.experiments.mdp"})
