"""How a learner declares that it is sound, so that it is shown the floors that bind it."""

import json
import math
from collections.abc import Callable
from typing import Any

from jax.typing import ArrayLike

from jaxlb.core import Bound, Facts, Point, Settings

BUDGET = 10**9  # rounds, for a learner whose batches grow, so that it takes only dozens of them
NEEDS = {"fixed": "a fixed set of actions, without contexts", "features": "features", "noise": "noise"}
NEEDS_ERROR_AND_TOLERANCE = {"epsilon": "the model's error ε", "tolerance": "tolerance"}


def own_delta(settings: Settings, epsilon: ArrayLike) -> ArrayLike:
    return settings["delta"]


def sound(risk: Callable[[Settings, Any], ArrayLike] = own_delta) -> dict[str, Any]:
    """The fields of a `Learner` that finds a best action and stops, as in `Learner(..., **sound())`.

    Its summaries and plots then show the floor on its samples. The promise is taken on trust: on every vector
    of means within ε of a linear function, it stops with a wrong answer with a chance of at most δ.

    Args:
        risk: `(settings, ε) -> δ`, or NaN where it promises nothing. Its arguments may be traced. By
            default it is the setting `delta`.
    """

    def bounds(point: Point, facts: Facts, level: float) -> list[Bound]:
        delta = float(risk(json.loads(point["settings"]), facts["epsilon"]))  # type: ignore[arg-type]
        return [] if math.isnan(delta) else facts["floors"](delta, level)

    return {"risk": lambda settings, public: risk(settings, public.epsilon), "bounds": bounds}
