"""One run of a sweep again: what its learner met and believed, and what was true."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from jaxlb.api import user_code
from jaxlb.core import Experiment, Learner, Problem, Public, PyTree, columns, failures, loop
from jaxlb.core.mistakes import call, explained
from jaxlb.reports import steps
from jaxlb.runtime import precision
from jaxlb.store import joining
from jaxlb.store.manifest import OUTSIDE, Manifest, encode_settings
from jaxlb.store.parts import AGREEMENT
from jaxlb.sweeps import code_digest, devices, grid
from jaxlb.sweeps.rerun import Rerun
from jaxlb.sweeps.run_spec import RunSpec

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOTTED_SHARES = (0.25, 0.5, 0.75, 1)  # of the run, after each of which its intervals get a panel


class Exchange(NamedTuple):
    """One step, as the learner met it."""

    query: PyTree
    answer: PyTree
    context: dict[str, PyTree]


class Standing(NamedTuple):
    """Where a run stood after one step."""

    samples: PyTree
    recommendation: PyTree
    score: dict[str, PyTree]


@dataclass(frozen=True)
class Replay:
    """A run as its learner met it.

    Attributes:
        queries, answers: NumPy arrays, or pytrees of them, with a leading axis over the answered queries.
        row: The run's outcome and measures.
        contexts: The fields of `public` that were shown before each query, with the same leading axis.
        unanswered: The query that the learner chose last. If the run failed, this may be why.
    """

    public: Public
    queries: PyTree
    answers: PyTree
    recommendation: PyTree
    row: dict[str, Any]
    contexts: dict[str, PyTree]
    unanswered: PyTree
    _rerun: Rerun = field(repr=False, compare=False)
    _steps: int = field(repr=False)
    _failure: str = field(repr=False)

    @cached_property
    def states(self) -> PyTree:
        """The learner's state after 0, 1, 2, ... answers, as a pytree of arrays with that leading axis."""
        later = self._rerun.record(lambda problem, before, after: after.state, "the learner's states").steps
        first = self._rerun.plain(self._rerun.first.state)
        return jax.tree.map(lambda one, rest: np.concatenate([one[None], rest]), first, later)

    @cached_property
    def instance(self) -> Any:
        """What the learner never saw. For a built-in problem it is what its `instance(...)` returns."""
        rerun = self._rerun
        with rerun.scope():
            return explained(
                "reveal()", rerun.experiment.reveal, rerun.world, rerun.point, rerun.shared.prepared
            )

    @property
    def rewards(self) -> np.ndarray | None:
        """[K] the true rewards, for a bandit whose actions stay the same."""
        rewards: Any = getattr(self.instance, "rewards", None) if self._is_bandit else None
        return np.asarray(rewards) if np.ndim(rewards) == 1 else None

    @property
    def plays(self) -> pd.Series:
        """How often each action of a bandit was played. A user's actions are named by their rows."""
        rewards = self.rewards
        if rewards is None:
            raise ValueError("only a bandit whose actions stay the same has a count of plays")
        counts = np.zeros(len(rewards), np.int64)
        actions: Any = getattr(self.queries, "action", self.queries)
        np.add.at(counts, actions, getattr(self.queries, "times", 1))
        rows = getattr(self.instance, "order", None)
        index = (
            pd.RangeIndex(len(counts), name="action")
            if rows is None
            else pd.Index(np.asarray(rows), name="row")
        )
        return pd.Series(counts, index, name="plays").sort_index()

    @property
    def learner(self) -> str:
        return self._rerun.learner.name

    @property
    def outcome(self) -> str:
        """How the run ended, in words."""
        samples = f"{self.row['samples']:,}"
        if self.row["failed"]:
            return f"failed after {samples}, since {self._failure}"
        ending = "stopped" if self.row["stopped"] else "ran out of budget"
        verdict = "right" if self.row["correct"] else "wrong"
        return f"{ending} after {samples}, and is {verdict}"

    def table(self) -> pd.DataFrame:
        """A line per step: the `query` and its `answer`, and then the `recommendation` with its score.

        On an MDP, the `query` is the action, and a line also has its `episode`, `level` and `state`, and the
        `next_state`. An agent that plays whole episodes gets a line for each action too. States,
        actions and rewards from a user's data are shown as they are there, and not as the learner met them.
        """
        table = steps.table(self.queries, self.answers, self.contexts, *self._standings)
        if self._is_from_data and hasattr(self.instance, "actions_of") and "state" in table:
            table = _in_users_numbers(table, self.instance.states, self.instance.actions_of)
        if self._is_from_data and hasattr(self.instance, "centre"):  # it answers in standard units
            centres = table.get("times", 1) * float(self.instance.centre)
            table["answer"] = centres + float(self.instance.unit) * table["answer"]
        order = getattr(self.instance, "order", None) if self._is_bandit else None
        if order is not None:  # the row of the user's table behind each action
            rows = np.asarray(order)[table["query"].to_numpy(int)]
            table.insert(table.columns.get_loc("query") + 1, "row", rows)
        return table

    def intervals(self, counts: Sequence[int] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """[len(counts), K] the ends of the learner's interval for each action's reward.

        Args:
            counts: After how many answers. By default after 0, 1, 2 and so on.
        """
        rerun = self._rerun
        counts = list(range(self._steps + 1) if counts is None else counts)
        if rerun.learner.intervals is None:
            raise ValueError(f"learner {rerun.learner.name} declares no intervals")
        if not counts or counts != sorted(counts) or counts[0] < 0 or counts[-1] > self._steps:
            raise ValueError(f"counts must ascend, from 0 to {self._steps} at most")
        ends = []
        with rerun.scope():
            problem = rerun.problem
            for count, run in zip(counts, rerun.after(counts), strict=True):
                public = loop.shown(problem, run.hidden)
                ends.append(
                    call(rerun.learner, "intervals", public, run.state, self.queries, self.answers, count)
                )
        lower, upper = np.array(ends).swapaxes(0, 1)
        return lower, upper

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each action's interval closing on its true reward, or without intervals the run over time."""
        from jaxlb.plots import replay_plot

        rerun = self._rerun
        experiment = rerun.experiment
        title = f"{experiment.name}, {self.learner}: run {rerun.index} {self.outcome}"
        rewards = self.rewards
        if rewards is None or rerun.learner.intervals is None:
            unit = experiment.unit if isinstance(experiment.unit, str) else experiment.unit(rerun.point)
            return replay_plot.over_time(ax, self.table(), rewards, unit, title)
        counts = sorted({round(self._steps * share) for share in PLOTTED_SHARES})
        intervals = self.intervals(counts)
        return replay_plot.closing(
            ax, rewards, counts, intervals, self.queries, int(self.recommendation), title
        )

    @property
    def _is_bandit(self) -> bool:
        access = self._rerun.point.get("access", self._rerun.experiment.access)
        return access == "bandit" and not self.contexts

    @property
    def _is_from_data(self) -> bool:
        """Whether jaxlb made the experiment from a user's data. A user's own instance may have any fields."""
        experiment = self._rerun.experiment
        return bool(experiment.fingerprint) and not code_digest.file_hash(experiment)

    @cached_property
    def _standings(self) -> Standing:
        def watch(problem: Problem, before: loop.Run, after: loop.Run) -> Standing:
            recommendation, score = loop.scored(self._rerun.learner, problem, after)
            return Standing(after.samples, recommendation, jax.tree.map(jnp.asarray, dict(score)))

        return self._rerun.record(watch, "the recommendations").steps


def row_of(runs: pd.DataFrame, row: Any) -> Mapping[str, Any]:
    """A row of `runs`, given as itself, as a named tuple or by its index."""
    if isinstance(row, Integral):
        if row not in runs.index:
            raise ValueError(f"row {row} is not among the {len(runs)} rows")
        return runs.loc[row]
    return row._asdict() if hasattr(row, "_asdict") else row


def of_row(
    manifest: Manifest,
    row: Mapping[str, Any],
    learner: Learner | str | None,
    experiment: Experiment | str | None,
    jit: bool,
    swept_learners: Mapping[str, Learner],
) -> Replay:
    """Play a stored row again, or put another learner on its instance.

    Code that was edited since the sweep is refused, unless it still gives the stored row, as it does after a
    `print` was added. Even then a warning says so.

    Args:
        swept_learners: The learners by name, if the sweep ran in this process.
    """
    experiment = _find_experiment(manifest, experiment)
    point = joining.former_values(manifest, experiment)
    point |= {name: grid.several(name, row[name])[0] for name in manifest.identifying}
    own_name = str(point["learner"])
    learner = learner or swept_learners.get(own_name)
    if learner is None and manifest.learners[own_name].source == OUTSIDE:
        raise ValueError(f"{own_name} was trained outside, so jaxlb has only its scores and cannot replay it")
    if learner is None and manifest.learners[own_name].source:
        raise ValueError(f"{own_name} is a user's learner: pass it as learner=")
    learner = grid.find_learner(experiment, user_code.loaded(learner or own_name, Learner))
    edited = _edited(manifest, experiment, learner if learner.name == own_name else None)

    if learner.name != own_name:
        access = point.get("access", experiment.access)
        if access not in learner.accesses:
            raise ValueError(f"learner {learner.name} does not speak this row's {access} access")
        if edited:
            raise ValueError(f"{edited} has changed since the sweep, so this may not be the row's instance")
        point |= {"learner": learner.name, "settings": encode_settings({})}

    with precision.pinned(), devices.on_host():
        code = (code_digest.digest(experiment), code_digest.digest(learner))
        spec = RunSpec.of(experiment, learner, point, manifest.dtype, code, demanding=True)
        shared = grid.shared(experiment, point, learner)
        replay = _recorded(Rerun(experiment, spec, shared, point, manifest.seed, int(row["run"]), jit))
    if learner.name == own_name:
        _require_same_run(manifest, row, replay, edited)
    return replay


def _find_experiment(manifest: Manifest, experiment: Experiment | str | None) -> Experiment:
    if experiment is None and (manifest.source or manifest.data):
        raise ValueError(f"{manifest.experiment} is a user's experiment: pass it as experiment=")
    experiment = user_code.find_experiment(experiment or manifest.experiment)
    columns.require_parameters(experiment.all_parameters)
    if manifest.data != experiment.fingerprint:
        raise ValueError("these are not the data that the results were made from")
    return experiment


def _edited(manifest: Manifest, experiment: Experiment, learner: Learner | None) -> str:
    """Which of the two is not the code that made the rows, in words, or "" if neither."""
    edited = []
    vouched = joining.is_vouched_for(manifest, experiment)
    if joining.shared_digests(manifest, code_digest.identify(experiment), vouched) is None:
        edited.append(f"the experiment {experiment.name}")
    if learner is not None:
        stored = manifest.learners[learner.name]
        if joining.shared_digests(stored, code_digest.identify(learner)) is None:
            edited.append(f"learner {learner.name}")
    return " and ".join(edited)


def _require_same_run(manifest: Manifest, row: Mapping[str, Any], replay: Replay, edited: str) -> None:
    # Other devices may round otherwise, so with the same code only the outcome must be the same.
    compared = manifest.named("outcome", "measure") if edited else manifest.named("outcome")
    known = [name for name in compared if name in row and name in replay.row and not pd.isna(row[name])]
    differing = [
        name for name in known if not np.isclose(float(row[name]), replay.row[name], AGREEMENT, AGREEMENT)
    ]
    if differing:
        name = differing[0]
        difference = f"its {name} is {replay.row[name]}, and the stored one is {row[name]}"
        if edited:
            raise ValueError(
                f"the code of {edited} has changed since the sweep, and no longer gives this run: "
                f"{difference}. Pass the code as it was. A learner of another name may take the same instance"
            )
        warnings.warn(
            f"this run ends differently from the stored one: {difference}. A library, the device or a file "
            "that your code reads has changed",
            stacklevel=4,
        )
    elif edited:
        warnings.warn(
            f"the code of {edited} has changed since the sweep, though this run still ends as it did",
            stacklevel=4,
        )


def _in_users_numbers(table: pd.DataFrame, states: np.ndarray, actions_of: np.ndarray) -> pd.DataFrame:
    """Each run of a user's MDP meets its states and actions in an order of its own.

    Args:
        states: [S] the user's number for each of the run's states.
        actions_of: [S, A] the user's number for each of the run's actions, by the run's state.
    """
    states = np.asarray(states)
    actions_of = np.asarray(actions_of)
    table = table.copy()

    def is_below(name: str, count: int) -> np.ndarray:
        """False at the start of an episode, which has no state or action."""
        return table[name].isin(range(count)).to_numpy()

    def numbers(name: str, lines: np.ndarray) -> np.ndarray:
        return table.loc[lines, name].to_numpy(int)

    acted = is_below("state", len(states)) & is_below("query", actions_of.shape[1])
    actions = actions_of[numbers("state", acted), numbers("query", acted)]
    table["query"] = table["query"].astype(np.int64)
    table.loc[acted, "query"] = actions
    for name in ("state", "next_state"):
        lines = is_below(name, len(states))
        table[name] = table[name].astype("Int64" if table[name].hasnans else np.int64)
        table.loc[lines, name] = states[numbers(name, lines)]
    return table


def _recorded(rerun: Rerun) -> Replay:
    def watch(problem: Problem, before: loop.Run, after: loop.Run) -> Exchange:
        shows = problem.access.shows
        return Exchange(before.query, after.answer, dict(shows(before.hidden)) if shows else {})

    exchanges, last = rerun.record(watch, "the queries and answers")
    with rerun.scope():
        computed = jax.jit(rerun.spec.end)(rerun.world, last, rerun.values, rerun.shared)
        public = loop.shown(rerun.problem, last.hidden)
        recommendation = jax.device_get(rerun.learner.recommend(public, last.state))
    curves = columns.CURVES if last.curve else ()
    row = {name: value.tolist() for name, value in computed.items() if name not in curves}
    failure = failures.reason(row.pop(columns.FAILURE_CODE), rerun.learner.gives_up)
    row[columns.failure_column({*row, *rerun.point})] = failure
    return Replay(
        public=jax.device_get(public),
        queries=exchanges.query,
        answers=exchanges.answer,
        recommendation=recommendation,
        row=row,
        contexts=exchanges.context,
        unanswered=rerun.plain(last.query),
        _rerun=rerun,
        _steps=int(last.steps),
        _failure=failure,
    )
