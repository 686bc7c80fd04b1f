"""All that is settled before a sweep compiles or writes anything."""

import math
from collections.abc import Hashable, Sequence

from jaxlb.core import LARGEST_BUDGET, Experiment, Learner, Point, Skip
from jaxlb.core.learner import traced_settings
from jaxlb.runtime import machine
from jaxlb.store import folder, joining, store
from jaxlb.store.manifest import Identity
from jaxlb.sweeps import batches, code_digest, description, device_choice, devices, grid
from jaxlb.sweeps.batches import Group
from jaxlb.sweeps.grid import Configuration, Skipped
from jaxlb.sweeps.options import SweepOptions
from jaxlb.sweeps.run_spec import RunSpec
from jaxlb.sweeps.workers import Local, Remote, versions

ROW_BYTES = 600  # a row in memory, while it is sorted and made a DataFrame


class Plan:
    """A validated sweep. Making one traces every program, so it finds the mistakes in a learner.

    Attributes:
        programs: The groups of all the configs.
        fixed: The configs that have a budget.
        searches: The configs whose budget is searched for. Those that differ only in the adversary's pick are
            searched together.
        choice: The kind of device that it runs on, and why.
        row_bytes: The memory of all the rows.
        run_bytes: The memory of the largest run.
    """

    def __init__(self, experiment: Experiment, grids: Sequence[Point], options: SweepOptions) -> None:
        self.experiment = experiment
        self.options = options
        expanded = grid.expand(experiment, self._with_former_values(grids), options.dtype)
        points = len(expanded.configs)
        self.row_bytes = points * len(options.indices()) * ROW_BYTES
        machine.require_memory(self.row_bytes, f"runs = {options.runs} at {points} point(s)")
        if options.device and options.executor is None and not (options.gpu_memory and options.dry_run):
            devices.find(options.device)  # so that a missing one is refused before anything is prepared

        self.grid = grid.prepare(experiment, expanded)
        owners: set[Experiment | Learner] = {experiment, *(config.learner for config in self.grid.configs)}
        self.digests = {owner: code_digest.digest(owner) for owner in owners}
        self._demanding: set[Learner] = set()  # learners that need the parameters that are static on demand
        self.programs = self.groups(self.grid.configs)
        self._give_agents_budgets()
        traced = {config: group.traced for group in self.programs for config in group.configs}
        self.grid.configs = [config for config in self.grid.configs if config in traced]
        self.grid.require_points()
        if options.shard:
            _require_budgets(self.grid.configs)

        self.choice = device_choice.choose(experiment, self.programs, options)
        self.workers = self._choose_workers()
        self.run_bytes = max(group.run_bytes for group in self.programs)
        self.workers.require(self.run_bytes)
        self._lanes = {group.key: self._count_lanes(group) for group in self.programs}
        self.manifest = description.describe(experiment, self.grid, traced, self.digests, options)
        self.fixed = [config for config in self.grid.configs if config.budget is not None]
        self.searches = self._searches()

    def groups(self, configs: Sequence[Configuration]) -> list[Group]:
        """The configurations that can share a batch. One whose learner cannot run is moved to the skipped."""
        members: dict[Hashable, tuple[RunSpec, list[Configuration]]] = {}
        for config in configs:
            spec = self._spec(config)
            _, alike = members.setdefault(batches.group_key(spec, config), (spec, []))
            alike.append(config)
        groups = []
        for spec, alike in members.values():
            try:
                groups.append(Group(self.experiment, spec, alike))
            except Skip as skip:
                self.grid.skipped += [Skipped(config, str(skip)) for config in alike]
            except ValueError:
                if not self._trace_less(spec):
                    raise
                groups += self.groups(alike)
        for owner, before in self.digests.items():
            code_digest.note_traced(owner, before)
        return groups

    def lanes(self, group: Group) -> int | None:
        """The runs that go side by side. It is fixed for the whole sweep, so that a group compiles once."""
        return self._lanes[group.key] if group.key in self._lanes else self._count_lanes(group)

    def ceiling(self, config: Configuration) -> int:
        """The largest budget that a search may try."""
        most = self.options.max_budget or self.experiment.default_budget(config.values, config.learner)
        return max(1, min(int(most), LARGEST_BUDGET))

    def memory(self) -> int:
        """About the most bytes that the runs under way and the rows take."""
        if self.workers.side_by_side:
            return self.row_bytes + max(each.lane_bytes * (self.lanes(each) or 1) for each in self.programs)
        at_once = min(self.workers.count, self.workers.slots(self.run_bytes))
        return self.row_bytes + self.run_bytes * at_once

    def as_stored(self) -> store.Sweep:
        """What a folder needs to know of this sweep."""
        namesakes = [each for each in self.experiment.learners if each.name in self.manifest.learners]
        return store.Sweep(
            manifest=self.manifest,
            experiment=self.experiment,
            own_digests={each.name: self.digests.get(each) or code_digest.digest(each) for each in namesakes},
            versions=versions(),
        )

    def _with_former_values(self, grids: Sequence[Point]) -> Sequence[Point]:
        """A parameter that came later keeps its old value, so the same command goes on with its points."""
        stored = folder.read_manifest(self.options.out) if self.options.out else None
        if stored is None:
            return grids
        former = joining.former_values(stored, self.experiment)
        return [former | each for each in grids]

    def _give_agents_budgets(self) -> None:
        """Where one run serves every budget up to its own, a run to the ceiling replaces the search.

        It does not serve an agent that plans by its budget, as one that explores for half of it does.
        """
        serves = {
            config: group.traced.anytime and not group.traced.reads_budget
            for group in self.programs
            for config in group.configs
        }
        if not any(serves[config] and config.budget is None for config in serves):
            return
        configs = {}
        for config in filter(serves.__contains__, self.grid.configs):
            if serves[config] and config.budget is None:
                config = config.at(self.ceiling(config))
            configs[config.identity] = config
        self.grid.configs = list(configs.values())
        self.programs = self.groups(self.grid.configs)

    def _choose_workers(self) -> Local | Remote:
        options = self.options
        device = self.choice.device
        if options.executor is None:
            return Local(device, options.mapping, options.gpu_memory, imagined=options.dry_run)
        return Remote(options.executor, device, options.mapping, options.gpu_memory)

    def _spec(self, config: Configuration) -> RunSpec:
        learner = config.learner
        return RunSpec.of(
            self.experiment,
            learner,
            config.values,
            self.options.dtype,
            code=(self.digests[self.experiment], self.digests[learner]),
            traced_settings=traced_settings(learner, config.values),
            demanding=learner in self._demanding,
        )

    def _trace_less(self, spec: RunSpec) -> bool:
        """After a spec has failed to trace, make more of its values static. Returns whether any were left."""
        on_demand = {each.name for each in self.experiment.parameters if each.static_on_demand}
        if on_demand & dict(spec.traced).keys():
            self._demanding.add(spec.learner)
            return True
        return False

    def _count_lanes(self, group: Group) -> int | None:
        """Devices share a group's runs only if there are not enough groups to go round."""
        if not self.workers.side_by_side:
            return None
        devices_per_group = math.ceil(self.workers.count / len(self.programs))
        runs = len(group.configs) * max(1, len(self.options.indices()))
        runs_per_device = math.ceil(runs / devices_per_group)
        wanted = min(runs_per_device, self.options.batch_size or runs_per_device)
        return group.lanes(wanted, self.workers.lane_memory)

    def _searches(self) -> list[list[Configuration]]:
        shared_by_picks = self.manifest.named("parameter")
        searches: dict[Identity, list[Configuration]] = {}
        for config in self.grid.configs:
            if config.budget is None:
                searches.setdefault(tuple(config.values[name] for name in shared_by_picks), []).append(config)
        return list(searches.values())


def _require_budgets(configs: Sequence[Configuration]) -> None:
    searching = [config.learner.name for config in configs if config.budget is None]
    if searching:
        raise ValueError(
            f"{searching[0]} searches for its budget, and each step of that needs all of the runs, so it "
            "cannot be split into shards. Give it budgets, as in --budget 10:1e6:30:log, or give each job "
            "its own points"
        )
