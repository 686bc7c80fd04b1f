"""Measure how many samples a learner needs on hard bandits and MDPs, beside the theorems' bounds.

Names load on first use, so that importing a kernel or asking for `--help` stays quick.
"""

from typing import TYPE_CHECKING

from jaxlb.runtime.lazy import attributes_from

if TYPE_CHECKING:
    from jaxlb.access.noise import with_noise
    from jaxlb.api.band import adversary, bracket, check_certificate
    from jaxlb.api.outside import Drawn, draw
    from jaxlb.api.results import Results, compare
    from jaxlb.api.sweeping import check, experiments, load, merge, sweep
    from jaxlb.citations import cite
    from jaxlb.core import Access, Bound, Check, Experiment, Learner, Parameter, Problem, Public, Rate, Skip
    from jaxlb.core.columns import Measure
    from jaxlb.core.loop import finish, start, step
    from jaxlb.runtime.tuning import tune

__version__ = "0.2.0"

__all__ = [
    "sweep", "load", "merge", "Results", "check", "experiments", "cite", "tune",
    "bracket", "check_certificate", "adversary", "Learner", "start", "step", "finish",
    "Experiment", "Parameter", "Problem", "Public", "Access", "Bound", "Rate", "Check", "Skip", "with_noise",
    "Measure", "compare", "draw", "Drawn",
]  # fmt: skip

_NAMES_BY_HOME = {
    "jaxlb.access.noise": ["with_noise"],
    "jaxlb.api.band": ["adversary", "bracket", "check_certificate"],
    "jaxlb.api.results": ["Results", "compare"],
    "jaxlb.api.outside": ["Drawn", "draw"],
    "jaxlb.api.sweeping": ["check", "experiments", "load", "merge", "sweep"],
    "jaxlb.citations": ["cite"],
    "jaxlb.core": ["Access", "Bound", "Check", "Experiment", "Learner", "Parameter", "Problem", "Public"],
    "jaxlb.core.columns": ["Measure"],
    "jaxlb.core.loop": ["finish", "start", "step"],
    "jaxlb.core.problem": ["Skip"],
    "jaxlb.core.theory": ["Rate"],
    "jaxlb.runtime.tuning": ["tune"],
}
_PACKAGES = ("adapters", "diagnose", "floors", "kernels", "problems")

__getattr__ = attributes_from(
    {name: home for home, names in _NAMES_BY_HOME.items() for name in names}
    | {name: f"jaxlb.{name}" for name in _PACKAGES}
)


def __dir__() -> list[str]:
    return __all__
