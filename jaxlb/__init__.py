"""Measure how many samples a learner needs on hard bandits and MDPs, beside the theorems' bounds.

Names load on first use, so that importing a kernel or asking for `--help` stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxlb.api import check, experiments, load, sweep
    from jaxlb.experiment import Bound, Check, Experiment, Parameter, Rate, Skip
    from jaxlb.learner import Learner
    from jaxlb.loop import finish, start, step
    from jaxlb.problem import Access, Problem, Public
    from jaxlb.results import Results
    from jaxlb.runtime import tune

__version__ = "0.1.0"

__all__ = [
    "Access",
    "Bound",
    "Check",
    "Experiment",
    "Learner",
    "Parameter",
    "Problem",
    "Public",
    "Rate",
    "Results",
    "Skip",
    "check",
    "experiments",
    "finish",
    "load",
    "start",
    "step",
    "sweep",
    "tune",
]

_HOMES = {
    "api": ("check", "experiments", "load", "sweep"),
    "experiment": ("Bound", "Check", "Experiment", "Parameter", "Rate", "Skip"),
    "learner": ("Learner",),
    "loop": ("finish", "start", "step"),
    "problem": ("Access", "Problem", "Public"),
    "results": ("Results",),
    "runtime": ("tune",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"jaxlb.{module}"), name)
    if name in ("adapters", "diagnose", "kernels", "problems"):
        return import_module(f"jaxlb.{name}")
    raise AttributeError(f"module 'jaxlb' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
