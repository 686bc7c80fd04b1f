"""Other libraries' environments: Gymnasium in both directions, and gymnax."""

from jaxlb.adapters.gymnasium import from_gymnasium, to_gymnasium
from jaxlb.adapters.gymnax import to_gymnax

__all__ = ["from_gymnasium", "to_gymnasium", "to_gymnax"]
