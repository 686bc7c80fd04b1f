"""How values read in tables and plots."""

import json
import math
from collections.abc import Mapping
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


def learner(name: str, settings: str) -> str:
    """A learner's name, with its settings if it has any."""
    chosen = assignments(json.loads(settings))
    return f"{name} ({chosen})" if chosen else name


def assignments(values: Mapping[str, Any]) -> str:
    """Values as `name = value`, leaving out those that are missing."""
    shown = {name: f"{value:.6g}" if isinstance(value, float) else value for name, value in values.items()}
    return ", ".join(f"{name} = {value}" for name, value in shown.items() if value is not None)


def statistic(name: str, level: float, unit: str) -> str:
    return f"mean {unit}" if name == "mean" else f"{unit} for {100 * level:g}% success"
