"""A table of actions in the theorems' units, whatever the units of its columns."""

from dataclasses import dataclass

import numpy as np

from jaxlb.kernels.minimax import Span, UniformFit

_BLOCK = 8192
_ROOM = 1e-7  # added to ε and B, so that rounding never puts the fit itself outside the confidence set


@dataclass(frozen=True)
class Scaled:
    """Rewards with a range of 1, and whitened features whose largest norm is 1. The same fits exist.

    Attributes:
        unit: The rewards' range, in their own units.
        epsilon, radius: ε, and the norm B of the θ that reaches it.
    """

    table: np.ndarray  # [K, d] as given
    whitening: np.ndarray  # [d, r]
    rewards: np.ndarray  # [K]
    unit: float
    epsilon: float
    radius: float

    def features(self, rows: np.ndarray) -> np.ndarray:
        """[len(rows), r]"""
        return self.table[rows] @ self.whitening


def scale(features: np.ndarray, rewards: np.ndarray, space: Span, fit: UniformFit, intercept: bool) -> Scaled:
    """With an intercept the rewards are centred too, so that adding a constant to them changes nothing."""
    predictions, unit = features @ fit.theta, float(np.ptp(rewards))
    centre = predictions.mean() if intercept else 0.0
    longest = max(
        np.linalg.norm(features[first : first + _BLOCK] @ space.whitening, axis=1).max()
        for first in range(0, len(features), _BLOCK)
    )
    radius = float(longest * np.sqrt(np.mean(((predictions - centre) / unit) ** 2)))
    return Scaled(
        features,
        space.whitening / longest,
        (rewards - centre) / unit,
        unit,
        fit.epsilon / unit + _ROOM * max(radius, 1),
        radius + _ROOM * max(radius, 1),
    )
