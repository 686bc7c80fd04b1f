"""Agents that are trained outside a sweep: the instances for their seeds, and `Results` from their scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pyarrow as pa
from msgspec.structs import replace
from numpy.typing import ArrayLike

from jaxlb.access import RESET, policies
from jaxlb.adapters import sources
from jaxlb.api.results import Results
from jaxlb.api.sweeping import make_plan
from jaxlb.api.user_code import find_experiment
from jaxlb.core import Array, Experiment, Learner, Point, PyTree, columns, curve, failures
from jaxlb.runtime import machine
from jaxlb.runtime.precision import pinned
from jaxlb.store import store
from jaxlb.store.manifest import OUTSIDE, Manifest
from jaxlb.sweeps import devices
from jaxlb.sweeps.grid import Shared
from jaxlb.sweeps.options import SweepOptions
from jaxlb.sweeps.plan import Plan
from jaxlb.sweeps.program import size_in_bytes
from jaxlb.sweeps.workers import versions

_MEASURES = ("value", columns.SIMPLE_REGRET, columns.REGRET, columns.SLOPE)
_LEAST_SHARE = 0.5  # of the budget, that a run must have played. Equal steps make unequal episodes.
_ROUNDING = 1e-4  # of V*, or of 1: how far above it an exact value may lie, if it was found in float32


@dataclass(frozen=True, eq=False)
class Drawn:
    """The instances that the runs of a sweep meet at one point. `jaxlb.draw` makes this.

    Attributes:
        instances: One for each run, in order. Give the list to `to_gymnax`, or each to `to_gymnasium`.
        optimal_values: V* of each.
    """

    instances: list[Any] = field(repr=False)
    optimal_values: np.ndarray = field(repr=False)
    _experiment: Experiment = field(repr=False)
    _parameters: Point
    _seed: int

    def results(
        self,
        learner: str,
        episodes: ArrayLike,
        values: ArrayLike,
        *,
        settings: Mapping[str, Any] | None = None,
        budget: int | None = None,
        level: float = 0.9,
        knows: str = "",
        out: str | Path | None = None,
    ) -> Results:
        """Turn the scores of one training on each instance into `Results`, with intervals and the floor.

        At each of jaxlb's checkpoints, a run counts with the last policy that it had by then. Its regret
        during the training is not known.

        Args:
            learner: A name for the agent.
            episodes: [runs, T], the episodes that each run had played when each of T policies was scored.
                It may be [T] if all runs agree.
            values: [runs, T], those policies' exact values, from `env.value`.
            settings: The agent's settings, so that `Results.best` can choose among several trainings.
            budget: The episodes to summarise. By default the most that a run played.
            knows: What the agent relies on, for the summary.
            out: A results folder to add to. Sweeps with the same seed may share it, and are then compared
                with this agent on the same instances.
        """
        times, earned = self._checked(episodes, values)
        longest = int(times.max())
        if budget is not None and budget > longest:
            raise ValueError(f"budget is {budget:,}, but no run played more than {longest:,} episodes")
        if learner in (each.name for each in self._experiment.learners):
            raise ValueError(f"{learner} is the name of a built-in learner; give yours another")
        path = None if out is None else Path(out).expanduser()
        options = SweepOptions(runs=len(self.instances), seed=self._seed, level=level, out=path, device="cpu")
        plain_settings = {name: np.asarray(value).tolist() for name, value in (settings or {}).items()}
        given = self._parameters | {"budget": longest if budget is None else budget}
        plan = _plan(self._experiment, given, _stand_in(learner, plain_settings, knows), options)
        (config,) = plan.grid.configs

        sweep = plan.as_stored()
        table = self._rows(sweep.manifest, config.values, times, earned)
        with store.opened(
            sweep._replace(manifest=_as_outside(sweep.manifest, has_budget=budget is not None)), path
        ) as rows:
            if config.identity in rows.runs():
                raise ValueError(f"{out} has runs of {learner} at this point already; give it another name")
            rows.add(table)
        return Results(rows.manifest, rows.frame(), self._experiment, curves=rows.curves())

    def _checked(self, episodes: ArrayLike, values: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        earned = np.asarray(values)
        runs = len(self.instances)
        if earned.ndim != 2 or len(earned) != runs or not earned.size or earned.dtype.kind not in "fiu":
            raise ValueError(
                f"values must be numbers shaped [runs, T] = [{runs}, T], not {list(earned.shape)}"
            )
        times = np.asarray(episodes, float)
        if times.shape not in (earned.shape, earned.shape[1:]):
            raise ValueError(f"episodes must be shaped as the values are, or [T], not {list(times.shape)}")
        times = np.broadcast_to(times, earned.shape)
        are_counts = np.isfinite(times).all() and (times >= 0).all() and (times == np.floor(times)).all()
        if not are_counts or (np.diff(times) < 0).any() or not times.any():
            raise ValueError("episodes must be whole numbers from 0 up that never fall, and not all 0")
        best = self.optimal_values[:, None]
        too_good = np.argwhere(earned > best + _ROUNDING * np.maximum(abs(best), 1))
        if len(too_good):
            run, place = too_good[0]
            raise ValueError(
                f"values[{run}, {place}] is {earned[run, place]:.6g}, above its instance's V* of "
                f"{best[run, 0]:.6g}. Give exact values and not sampled returns, in the instances' order"
            )
        return times.astype(np.int64), earned if earned.dtype.kind == "f" else earned.astype(float)

    def _rows(
        self, manifest: Manifest, point: Point, times: np.ndarray, earned: np.ndarray
    ) -> dict[str, pa.Array]:
        checkpoints, _ = curve.checkpoints(point["budget"])
        # How many of each run's policies had been scored by each checkpoint.
        scored = np.array([np.searchsorted(own, checkpoints, side="right") for own in times])
        value = np.where(scored > 0, np.take_along_axis(earned, scored - 1, axis=1), np.nan)
        best = self.optimal_values[:, None]
        with pinned():
            lost = policies.loss(jnp.asarray(best, value.dtype), jnp.asarray(value))
            is_right = np.asarray(policies.within_tolerance(lost, jnp.asarray(best), point["tolerance"]))

        is_short = ~is_right[:, -1] & (times[:, -1] < _LEAST_SHARE * point["budget"])
        if is_short.any():
            run = is_short.argmax()
            raise ValueError(
                f"run {run} ended after {times[run, -1]:,} episodes, so it cannot be said to need more than "
                f"{point['budget']:,}. Train it for longer, or give a smaller budget"
            )

        runs = len(times)
        failed = (scored[:, -1] > 0) & ~np.isfinite(value[:, -1])
        reasons = np.where(failed, failures.REASONS[failures.NO_ANSWER], "")
        (failure_column,) = manifest.named("failure")
        table = {name: [each for _ in range(runs)] for name, each in point.items()} | {
            "run": np.arange(runs),
            "samples": np.minimum(times[:, -1], point["budget"]),
            "stopped": np.zeros(runs, bool),
            "success": is_right[:, -1],
            "correct": is_right[:, -1],
            "failed": failed,
            failure_column: reasons,
            "value": value[:, -1].astype(float),
            columns.SIMPLE_REGRET: np.asarray(lost[:, -1], float),
            columns.REGRET: np.full(runs, np.nan),
            columns.SLOPE: np.full(runs, np.nan),
            columns.REGRET_CURVE: list(np.full(is_right.shape, np.nan)),
            columns.CORRECT_CURVE: list(is_right),
            "origin": np.full(runs, f"{versions()}, {OUTSIDE}"),
        }
        return {name: pa.array(column) for name, column in table.items()}


def draw(experiment: str | Experiment, *, runs: int = 200, seed: int = 0, **parameters: object) -> Drawn:
    """Draw the instances for an agent that you train yourself, one for each of its seeds.

    A floor holds on average over the secret, so each seed must meet a secret of its own. These are the
    instances that `jaxlb.sweep` gives to runs of the same index, so comparisons with its learners are paired.

    Args:
        experiment: One that is played in episodes, such as `tree`, `gap`, `hypercube` or `mdp`.
        **parameters: The experiment's, with one value for each.

    >>> drawn = draw("tree", horizon=3, runs=2)
    >>> drawn.results("mine", episodes=[10, 20], values=[[0, 1], [1, 1]]).summary()["complexity"].item()
    20.0
    """
    if taken := parameters.keys() & {"learner", "budget", "episodes", "settings"}:
        raise ValueError(f"draw takes no {min(taken)}; that is for its `results`")
    experiment = find_experiment(experiment)
    options = SweepOptions(runs=runs, seed=seed, device="cpu")
    plan = _plan(experiment, parameters | {"budget": 1}, _stand_in("outside", {}, ""), options)
    (group,) = plan.programs
    spec = group.traced.spec
    point = group.configs[0].values
    rebuilds = []

    def of_run(run: Array, shared: Shared) -> tuple[list[PyTree], Array]:
        given = point | {"seed": seed, "run": run}
        values = {name: jnp.asarray(given[name], kind) for name, kind in spec.traced}
        world, _ = spec.begin(values, shared)
        instance = sources.as_instance(experiment.reveal(world, point, shared.prepared), "exact")
        if isinstance(instance, sources.Dense):
            features = _table_of(spec.problem(world, values, shared).public)
            instance = sources.Dense(instance.mdp, features, noise=point.get("noise", 0.0))
        parts = sources.parts(instance)
        rebuilds.append(parts.rebuild)
        return parts.arrays, sources.model(instance).optimal_value()

    with pinned(), devices.on_host():
        of_runs = jax.jit(lambda shared: jax.lax.map(lambda run: of_run(run, shared), jnp.arange(runs)))
        machine.require_memory(2 * size_in_bytes(of_runs.eval_shape(group.shared)), f"{runs:,} instances")
        arrays, best = jax.device_get(of_runs(group.shared))
    instances = [rebuilds[0]([np.asarray(array[run]) for array in arrays]) for run in range(runs)]
    return Drawn(instances, best, experiment, parameters, seed)


def _table_of(public: PyTree) -> Array | None:
    """[H, S, A, d], the features that a sweep's learners are shown."""
    if public.features is None:
        return None
    shape = (public.horizon, public.states, public.actions)
    return jax.vmap(public.features)(*jnp.indices(shape).reshape(3, -1)).reshape(*shape, -1)


def _stand_in(name: str, settings: Mapping[str, Any], knows: str) -> Learner:
    """An agent that is planned for but never run, so that the manifest is that of a real one."""
    return Learner(
        name,
        init=lambda key, public, settings, budget: (),
        act=lambda key, public, state: (RESET, False),
        observe=lambda public, state, query, answer: (),
        recommend=lambda public, state: jnp.zeros((public.horizon, public.states), int),
        access="episodic",
        settings=settings,
        knows=knows,
    )


def _plan(experiment: Experiment, parameters: Point, stand_in: Learner, options: SweepOptions) -> Plan:
    plan = make_plan(experiment, parameters | {"learner": stand_in}, options)
    if len(plan.grid.configs) != 1:
        raise ValueError("draw takes one value of each parameter; call it again for each point")
    if not plan.programs[0].traced.anytime:
        raise ValueError(f"{experiment.name} does not score an agent's policies as it learns")
    return plan


def _as_outside(manifest: Manifest, has_budget: bool) -> Manifest:
    """Without the measures that only jaxlb's own loop can take, and with the learner marked as outside.

    A budget that nobody gave counts as derived, so that trainings of unequal length can be compared.
    """
    kept = {
        name: each for name, each in manifest.columns.items() if each.role != "measure" or name in _MEASURES
    }
    learners = {name: replace(learner, source=OUTSIDE) for name, learner in manifest.learners.items()}
    (point,) = manifest.points
    derived = point.derived if has_budget else (*point.derived, "budget")
    return replace(manifest, columns=kept, learners=learners, points=(replace(point, derived=derived),))
