"""LSPE on `offline` by counts, through a sweep, beside a NumPy LSPE that builds the N × d feature matrix."""

import numpy as np

import jaxlb
from benchmarks.timing import Timing, race


def numpy_lspe(
    rng: np.random.Generator, dim: int, horizon: int, samples: int, value: int = 1, ridge: float = 0.0
) -> float:
    """One run from rows. It shares no code with jaxlb, and evaluates the uniformly random policy."""
    k = dim // 2
    r = value * k ** (-horizon / 2)
    features = np.zeros((k + 1, 2, dim))
    features[np.arange(k), 0, np.arange(k)] = features[np.arange(k), 1, k + np.arange(k)] = 1
    features[k, :, :k] = k**-0.5
    values = np.zeros(k + 1)
    for level in reversed(range(horizon)):
        states, actions = rng.integers(k, size=samples), rng.integers(2, size=samples)
        rows, targets = features[states, actions], values[np.where(actions == 0, k, states)]
        if level == horizon - 1:
            targets += np.where(rng.random(samples) < (1 + r) / 2, 1, -1)
        weights = np.linalg.pinv(rows.T @ rows + ridge * np.eye(dim)) @ (rows.T @ targets)
        values = (features @ weights).mean(1)
    return float(values[k])


def measure(samples: int = 10**6, runs: int = 20_000, dim: int = 8, horizon: int = 4) -> list[Timing]:
    """Both times are per run, and compilation is left out."""
    rng = np.random.default_rng(0)
    point = {"dim": dim, "horizon": horizon, "value": 1, "budget": samples}
    whole, baseline = race(
        lambda: jaxlb.sweep("offline", runs=runs, progress=False, **point),
        lambda: numpy_lspe(rng, dim, horizon, samples),
    )
    ours = whole / runs
    return [
        Timing(
            f"offline: LSPE at {samples:,} samples per level, d = {dim}, H = {horizon}",
            f"{1 / ours:,.0f} runs/s",
            f"NumPy from rows, {1 / baseline:,.1f} runs/s",
            baseline / ours,
            target=500,
        )
    ]
