"""The public names. A release may add to them, and may never take one away."""

import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parent.parent
PUBLIC = {
    "jaxlb": "Access Bound Check Experiment Learner Parameter Problem Public Rate "
    "Results Skip check experiments finish load start step sweep tune",
    "jaxlb.access.dense": "problem",
    "jaxlb.access.episodic": "RESET",
    "jaxlb.access.generative": "Batch Query",
    "jaxlb.access.offline": "policy_evaluation",
    "jaxlb.access.simulator": "Outcome Tally",
    "jaxlb.adapters": "from_gymnasium to_gymnasium",
    "jaxlb.diagnose": "features logs mdp",
    "jaxlb.kernels.assumptions": "Coverage Distance coverage distance_from_linear least_gap "
    "random_policy_values",
    "jaxlb.kernels.confidence": "value_bounds",
    "jaxlb.kernels.design": "Design near_optimal",
    "jaxlb.kernels.eluder": "Chain finite linear linear_upper_bound",
    "jaxlb.kernels.frames": "Code coherence delsarte_goethals from_code gold kerdock optimized "
    "random welch_bound",
    "jaxlb.kernels.mdp": "MDP Episode Values evaluate gaps occupancy reachable sample_counts "
    "sample_episode sample_rewards sample_step solve",
    "jaxlb.kernels.minimax": "UniformFit uniform_fit",
    "jaxlb.learners.importance_sampling": "IMPORTANCE_SAMPLING policy_class",
    "jaxlb.learners.lspe": "LSPE estimate",
    "jaxlb.learners.lsvi": "LSVI",
    "jaxlb.problems.bandit": "LEARNERS Bandit from_class from_features instance",
    "jaxlb.problems.classification": "Instance instance",
    "jaxlb.problems.classification.examples": "ByBlock ByState OneByOne",
    "jaxlb.problems.gap": "Instance instance",
    "jaxlb.problems.hypercube": "Instance instance",
    "jaxlb.problems.offline": "Instance instance",
    "jaxlb.problems.tree": "Instance instance",
    "jaxlb.problems.tree.theory": "bernstein_size counterexample_failure hoeffding_size printed_size",
}


def test_the_exports_are_exactly_these():
    files = [path for path in (ROOT / "jaxlb").rglob("*.py") if "\n__all__" in path.read_text()]
    names = [
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__") for path in files
    ]
    modules = {name: import_module(name) for name in names}
    assert {name: " ".join(module.__all__) for name, module in modules.items()} == PUBLIC
    assert all(hasattr(module, name) for module in modules.values() for name in module.__all__)


def test_the_manual_imports_only_public_names():
    manual = "\n".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    lines = re.findall(r"^from (jaxlb\S*) import (.*)", manual, re.MULTILINE)
    imported = {f"{module}.{name}" for module, names in lines for name in names.split(", ")}
    exported = {f"{module}.{name}" for module, names in PUBLIC.items() for name in names.split()}
    assert imported and imported <= exported | set(PUBLIC)
