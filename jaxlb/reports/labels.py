"""How values read in tables and plots."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any


def number(value: Any) -> str:
    """A count in full, and any other number to four digits."""
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.4g}"


def learner(name: str, settings: str, rivals: Sequence[str] | None = None) -> str:
    """A learner's name with its settings, or only those that tell it from the settings of some `rivals`."""
    own, others = json.loads(settings), [json.loads(rival) for rival in rivals or ()]
    told = [key for key in own if rivals is None or any(other.get(key) != own[key] for other in others)]
    chosen = assignments({key: own[key] for key in told})
    return f"{name} ({chosen})" if chosen else name


def assignments(values: Mapping[str, Any]) -> str:
    """Values as `name = value`, leaving out those that are missing."""
    shown = {name: f"{value:.6g}" if isinstance(value, float) else value for name, value in values.items()}
    return ", ".join(f"{name} = {value}" for name, value in shown.items() if value is not None)


def statistic(name: str, level: float, unit: str) -> str:
    return f"mean {unit}" if name == "mean" else f"{unit} for {100 * level:g}% success"
