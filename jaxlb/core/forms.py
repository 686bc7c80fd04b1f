"""The other forms that a problem offers: by whole episodes, and with curves.

A form is made from what its maker knew. A user may then change the problem with `dataclasses.replace`, and
no learner may go on to meet the unchanged one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from jaxlb.core.problem import Problem, Public, PyTree, Skip

_OFFERS = ("whole_episodes", "with_curves")


def offering_curves(problem: Problem, make: Callable[[tuple[int, ...]], Problem | None]) -> Problem:
    """The same problem, with another form for a sweep to pose to agents that recommend a policy.

    `make` gets the shape of a learner's recommendation, and gives an `anytime` problem or `None`. The offer
    lapses if the problem is changed later.
    """

    def with_curves(asked: Problem, shape: tuple[int, ...]) -> Problem | None:
        return None if _changes(problem, asked) else make(shape)

    return replace(problem, with_curves=with_curves)


@dataclass(frozen=True)
class _WholeEpisodes:
    """A `Problem.whole_episodes` that remembers the problem for which it was made."""

    make: Callable[[], Problem]
    original: Problem

    def __call__(self) -> Problem:
        return self.make()


def offering_whole_episodes(problem: Problem, make: Callable[[], Problem] | None) -> Problem:
    """The same problem, with the form that `make` gives for learners whose queries are policies.

    Only changes made after this call are carried over. So a maker that has changed a problem for single steps
    alone offers the form anew.
    """
    offer = None if make is None else _WholeEpisodes(make, original=problem)
    return replace(problem, whole_episodes=offer)


def by_whole_episodes(problem: Problem) -> Problem:
    """That form, with the changes that were made to the problem after it was offered.

    Raises:
        Skip: If a change is written for single steps, and so cannot be carried over.
    """
    offer = problem.whole_episodes
    assert offer is not None
    whole = offer()
    if not isinstance(offer, _WholeEpisodes):  # a user's own
        return whole

    changes = _changes(offer.original, problem)
    if "access" in changes:
        raise Skip(_only_by_steps("access", "Change the MDP before it is posed"))
    if "score" in changes and problem.score_reads_state:
        raise Skip(_only_by_steps("score", "Give it one of the policy alone, with score_reads_state=False"))

    def score(policy: PyTree, ledger: PyTree) -> PyTree:
        """The user's columns win, and the others stay, since the curves need `regret`."""
        return {**whole.score(policy, ledger), **problem.score(policy)}  # type: ignore[call-arg]

    changes.pop("score_reads_state", None)  # this form's score always reads its ledger
    if "score" in changes:
        changes["score"] = score
    if "public" in changes:
        changes["public"] = _changed_alike(whole.public, offer.original.public, problem.public)
    return replace(whole, **changes)


def _only_by_steps(part: str, remedy: str) -> str:
    return (
        f"this problem's {part} was replaced by one for single steps, so it has no whole episodes. "
        f"{remedy}, or use a learner that acts step by step"
    )


def _changes(before: Problem, after: Problem) -> dict[str, PyTree]:
    return {
        name: value
        for name, value in vars(after).items()
        if name not in _OFFERS and value is not getattr(before, name)
    }


def _changed_alike(public: Public, before: Public, after: Public) -> Public:
    """`public` with the changes that made `after` of `before`. A field that was taken away becomes `None`."""
    old = vars(before)
    new = vars(after)
    taken_away = {name: None for name, value in old.items() if name not in new and value is not None}
    put_in = {name: value for name, value in new.items() if value is not old.get(name)}
    return public.replace(**taken_away, **put_in)
