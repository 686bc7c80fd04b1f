"""What a learner is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Learner:
    """Four pure functions, written for one run. `jit`, `vmap` and `scan` go around them.

        init(key, public, settings, budget)   -> state
        act(key, public, state)               -> query, stop
        observe(public, state, query, answer) -> state
        recommend(public, state)              -> an action, a policy or an estimate

    The state is any pytree of arrays whose shapes and dtypes stay fixed. `budget` is traced; size a history
    by `public.capacity`. A learner gives up by setting a field of its state named `failed`. A NaN left in
    the state also fails the run.

    Attributes:
        access: The access that it speaks, or several with its own first.
        settings: Its settings with their defaults. `init` gets them as plain Python values.
        fixed_sample: Whether it spends its whole budget and then answers, with no stopping rule.
        knows: What it relies on, and what it promises. Summaries print it after "NAME knows".
    """

    name: str
    init: Callable[..., Any]
    act: Callable[..., Any]
    observe: Callable[..., Any]
    recommend: Callable[..., Any]
    access: str | tuple[str, ...] = "bandit"
    settings: Mapping[str, Any] = field(default_factory=dict)
    fixed_sample: bool = False
    knows: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ValueError(f"a learner's name must be text, not {self.name!r}")
        for role in ("init", "act", "observe", "recommend"):
            if not callable(getattr(self, role)):
                raise ValueError(f"learner {self.name}: {role} must be a function")

    @property
    def accesses(self) -> tuple[str, ...]:
        """The accesses that it speaks, its own first."""
        return (self.access,) if isinstance(self.access, str) else tuple(self.access)
