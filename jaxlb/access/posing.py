"""The task of finding a good policy in a `Model`, under any access."""

from jaxlb.access import action_gaps, episodic, generative, whole_episodes
from jaxlb.access.model import Model
from jaxlb.access.noise import with_noise
from jaxlb.access.policies import score
from jaxlb.access.simulator import OfPair, Simulator
from jaxlb.core import Access, Array, Problem, Public, PyTree, Scalar
from jaxlb.core.columns import Measure
from jaxlb.core.forms import offering_whole_episodes

ACCESSES = {"episodic": episodic.access, "generative": generative.access}
MEASURES = (  # the columns that a posed model adds to its rows, besides regret
    Measure("value", "value of the recommended policy"),
    Measure("mistakes", "episodes whose policy lost more than the tolerance", low=0),
)


def pose(
    model: Model,
    access: str,
    tolerance: Scalar,
    *,
    features: OfPair | None = None,
    policies: PyTree = None,
    simulator: Simulator | None = None,
    anytime: bool = False,
    noise: float = 0,
    **also_public: PyTree,
) -> Problem:
    """Pose the task of finding a policy within `tolerance` of the best.

    Under episodic access, a learner that asks for whole episodes gets them, with their exact regret.

    Args:
        access: "episodic" or "generative".
        features, policies: As in `MDPPublic`.
        simulator: What answers single steps, if not the model's own. It must have the model's law.
        anytime: Whether an agent that plays its episodes action by action has a curve of regret too. That
            takes a backward induction in each run.
        noise: The standard deviation of normal noise on each reward.
        also_public: Further fields of `public`.
    """
    if access not in ACCESSES:
        raise ValueError(f"access must be one of {', '.join(ACCESSES)}, not {access!r}")
    simulator = simulator or model.simulator
    public = model.told(simulator.public(access, tolerance, features, policies)).replace(**also_public)

    def by_whole_episodes() -> Problem:
        def score_against_ledger(policy: PyTree, ledger: whole_episodes.Ledger) -> dict[str, Array]:
            return score(model, policy, ledger.best, tolerance)

        told = public.replace(allows=model.allows, whole_episodes=True)
        return _with_curves(told, whole_episodes.access(model, tolerance), score_against_ledger)

    def score_against_table(policy: PyTree, playing: action_gaps.Playing) -> dict[str, Array]:
        return score(model, policy, model.at_start(playing.optimal), tolerance)

    def score_once(policy: PyTree) -> dict[str, Array]:
        return score(model, policy, model.optimal_value(), tolerance)

    if access == "episodic" and anytime:
        by_steps = _with_curves(public, action_gaps.access(model, simulator), score_against_table)
    else:
        by_steps = Problem(public, ACCESSES[access](simulator), score_once)
    exact = offering_whole_episodes(by_steps, by_whole_episodes if access == "episodic" else None)
    return with_noise(exact, noise) if noise else exact


def _with_curves(public: Public, access: Access, score_with_state: PyTree) -> Problem:
    """Such a problem is scored at every checkpoint, so its score reads V* from the access's state."""
    return Problem(public, access, score_with_state, score_reads_state=True, commits=True, anytime=True)
