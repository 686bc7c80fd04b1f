"""Users' files, and Gymnasium in both directions."""

from jaxlb.adapters.gymnasium import from_gymnasium, to_gymnasium

__all__ = ["from_gymnasium", "to_gymnasium"]
