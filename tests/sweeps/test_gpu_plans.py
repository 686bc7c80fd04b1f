"""What a GPU would be given, on a machine that need not have one."""

import re
from collections import Counter

import jax
import numpy as np
import pytest
from jax.extend import core

import commands
import toy
from jaxlb.api import sweeping
from jaxlb.learners.exploring import AGENTS
from jaxlb.problems import catalogue
from jaxlb.runtime import precision
from jaxlb.sweeps import batches, devices, program
from jaxlb.sweeps.options import SweepOptions

# Loops, of which two are the lanes' own, and then calls of cuSOLVER, all of which take a whole batch.
LOWERED = {
    ("bandit", "max-width"): (7, ""),
    ("bandit", "ellipsoid"): (2, ""),
    ("bandit", "optimistic"): (7, ""),
    ("bandit", "design"): (5, "geqrf gesvdj getrf"),
    ("bandit", "greedy"): (2, ""),
    ("bandit", "version-space"): (2, ""),
    ("bandit", "uniform"): (2, ""),
    ("bandit", "exact"): (5, "potrf potrf"),
    ("bandit", "cover"): (8, "potrf potrf potrf"),
    ("noisy-bandit", "linucb"): (2, ""),
    ("noisy-bandit", "linucb-enlarged"): (2, ""),
    ("noisy-bandit", "thompson"): (2, ""),
    ("noisy-bandit", "ucb"): (2, ""),
    ("noisy-bandit", "elimination"): (8, "geqrf geqrf gesvdj gesvdj getrf getrf"),
    ("noisy-bandit", "ucb1"): (2, ""),
    ("noisy-bandit", "kl-ucb"): (2, ""),
    ("noisy-bandit", "beta-thompson"): (4, ""),
    ("noisy-bandit", "duel"): (19, "geqrf gesvdj"),
    ("noisy-bandit", "rage"): (19, "geqrf gesvdj"),
    ("noisy-bandit", "best-arm"): (18, "geqrf geqrf gesvdj gesvdj getrf getrf"),
    ("classification", "erm"): (5, ""),
    ("classification", "per-state"): (5, ""),
    ("classification", "coin-flip"): (5, ""),
    ("tree", "search"): (2, ""),
    ("tree", "importance-sampling"): (2, ""),
    ("tree", "lsvi"): (3, "syevd"),
    ("tree", "max-width"): (7, ""),
    ("offline", "lspe"): (9, "gesvdj"),
    ("offline", "likelihood-ratio"): (8, ""),
    ("gap", "elimination"): (4, ""),
    ("gap", "linear-solve"): (2, ""),
    ("gap", "uniform"): (2, ""),
    ("gap", "lsvi"): (2, "getrf syevd"),
    ("hypercube", "ball-search"): (7, ""),
    ("hypercube", "regression"): (7, ""),
    ("hypercube", "lsvi"): (5, "getrf syevd"),
    ("mdp", "ucbvi"): (12, ""),
    ("mdp", "psrl"): (14, ""),
    ("mdp", "optimistic-q"): (8, ""),
    ("mdp", "epsilon-greedy"): (8, ""),
    ("mdp", "lsvi-ucb"): (13, ""),
    ("mdp", "rlsvi"): (12, ""),
    ("tree", "ucbvi"): (11, ""),
    ("tree", "psrl"): (13, ""),
    ("tree", "optimistic-q"): (7, ""),
    ("tree", "epsilon-greedy"): (7, ""),
    ("tree", "lsvi-ucb"): (12, ""),
    ("tree", "rlsvi"): (11, ""),
    ("gap", "ucbvi"): (11, ""),
    ("gap", "psrl"): (13, ""),
    ("gap", "optimistic-q"): (7, ""),
    ("gap", "epsilon-greedy"): (7, ""),
    ("gap", "lsvi-ucb"): (16, ""),
    ("gap", "rlsvi"): (15, ""),
    ("hypercube", "ucbvi"): (14, ""),
    ("hypercube", "psrl"): (16, ""),
    ("hypercube", "optimistic-q"): (10, ""),
    ("hypercube", "epsilon-greedy"): (10, ""),
    ("hypercube", "lsvi-ucb"): (15, ""),
    ("hypercube", "rlsvi"): (14, ""),
    ("mdp", "ucrl2"): (12, ""),
    ("tree", "ucrl2"): (11, ""),
    ("gap", "ucrl2"): (11, ""),
    ("hypercube", "ucrl2"): (14, ""),
    ("mdp", "dqn"): (6, ""),
    ("tree", "dqn"): (6, ""),
    ("gap", "dqn"): (7, ""),  # one is the search for the worst policy, before the first step
    ("hypercube", "dqn"): (8, ""),
}
MOST_SELECTED = 512  # two rows of 256 actions
SMALL = {"gap": {"actions": 64}, "tree": {"features": "value"}, "hypercube": {"coordinates": 4, "rounds": 2}}


def unbatched(text):
    """The calls that run one matrix at a time: forming Q, and any SVD but a full one of at most 32 × 32."""
    svds = re.findall(
        r"@cusolver_gesvdj_ffi.*?full_matrices = (\w+).*? : \(tensor<(?:\d+x)*(\d+)x(\d+)x", text
    )
    assert len(svds) == text.count("@cusolver_gesvdj_ffi")
    slow = [full for full, *sides in svds if full != "true" or max(map(int, sides)) > 32]
    return len(slow) + len(re.findall("@cusolver_(orgqr|ormqr|gesvd|gesvdp)_ffi", text))


def selected_sizes(jaxpr):
    """The entries in each lane of every array that is carried by a loop whose trips differ by lane."""
    for equation in jaxpr.eqns:
        if equation.primitive.name == "while":
            (condition,) = equation.params["cond_jaxpr"].out_avals
            if condition.shape:
                yield from (each.aval.size // condition.size for each in equation.outvars)
        for inner in core.jaxprs_in_params(equation.params):
            yield from selected_sizes(inner)


def loop_depths(jaxpr, depth=0):
    """For each loop, how many others it lies within."""
    for equation in jaxpr.eqns:
        is_loop = equation.primitive.name in ("while", "scan")
        if is_loop:
            yield depth
        for inner in core.jaxprs_in_params(equation.params):
            yield from loop_depths(inner, depth + is_loop)


def for_cuda(function, *arguments):
    with precision.pinned():
        return jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize(
    ("name", "learner"),
    [(name, learner.name) for name in catalogue.NAMES for learner in catalogue.experiment(name).learners],
)
def test_loops_and_solver_calls_on_cuda(name, learner):
    special = {("tree", "max-width"): {"features": "value"}, ("tree", "lsvi"): {"features": "value"}}
    special[("hypercube", "lsvi")] = {"coordinates": 4, "rounds": 2}
    special["noisy-bandit", "beta-thompson"] = {"instance": "arms", "actions": 10, "outcomes": "bernoulli"}
    if learner in AGENTS:
        special[name, learner] = SMALL.get(name, {})
    plan = sweeping.make_plan(name, {"learner": learner, **special.get((name, learner), {})}, SweepOptions())
    runner = program.Program(plan.programs[0].traced, 8)
    with precision.pinned():
        traced = runner.function.trace(*runner.shapes())
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert max(selected_sizes(traced.jaxpr.jaxpr), default=0) <= MOST_SELECTED
    solvers = " ".join(sorted(re.findall(r"@cusolver_(\w+)_ffi", text)))
    assert (text.count("stablehlo.while"), solvers) == LOWERED[name, learner]
    assert unbatched(text) == 0


def test_on_gap_the_worst_policy_is_sought_outside_the_steps_and_only_with_few_actions():
    def loops(actions):
        point = {"learner": "dqn", "frame": "kerdock-256", "actions": actions}
        runner = program.Program(sweeping.make_plan("gap", point, SweepOptions()).programs[0].traced, 8)
        with precision.pinned():
            return Counter(loop_depths(runner.function.trace(*runner.shapes()).jaxpr.jaxpr))

    few = loops(4096)
    many = loops(4097)
    assert few - many == {1: 1}  # within the queue of runs, but not within the loop of steps
    assert not many - few


def test_a_table_in_a_loop_of_each_lanes_own_length_would_be_caught():
    def marked(count):
        return jax.lax.fori_loop(0, count, lambda at, table: table.at[at].set(1), jax.numpy.zeros(5000))

    assert max(selected_sizes(jax.make_jaxpr(jax.vmap(marked))(np.arange(8)).jaxpr)) == 5000


def test_the_librarys_thin_svd_would_be_caught():
    thin = jax.vmap(lambda matrix: jax.numpy.linalg.svd(matrix, full_matrices=False))
    assert unbatched(for_cuda(thin, np.ones((8, 50, 4)))) == 1


@pytest.mark.parametrize(("flags", "lanes"), [("", "256"), ("--runs 4096", "4,096")])
def test_each_run_gets_a_lane(flags, lanes):
    words = f"sweep {toy.__file__}:boxes --bits 3 {flags} --dry-run --gpu-memory 80".split()
    assert f"lanes: {lanes} in 1 program(s)" in commands.run(*words).out


def test_lanes_fit_the_card():
    def plan(gigabytes):
        given = {"actions": 1024, "dim": 16, "learner": "greedy"}
        return sweeping.make_plan(
            "bandit", given, SweepOptions(runs=10_000, gpu_memory=gigabytes, dry_run=True)
        )

    large = plan(80)
    small = plan(1)
    (group,) = small.programs
    assert large.lanes(group) == batches.MOST_LANES
    assert 1 / 2 < small.lanes(group) * group.lane_bytes / devices.lane_memory(1) <= 1
    with pytest.raises(ValueError, match="on a device, would need about"):
        plan(0.001)


def test_batches_of_lanes_are_sized_by_time():
    (group,) = sweeping.make_plan(toy.boxes, {"bits": 3}, SweepOptions()).programs
    for seconds_a_round, rounds in (0.01, 64), (0.5, 4), (60, 1):
        backlog = batches.Backlog(group, {group.configs[0].identity: range(10**5)}, {}, None, 128)
        first = backlog.take(2.0, 1)
        backlog.note(first, seconds_a_round)
        assert (len(first.runs), len(backlog.take(2.0, 1).runs)) == (128, 128 * rounds)


ELSEWHERE = """
import jax, jaxlb
from jaxlb.sweeps import devices, program
from jaxlb.learners.exploring import AGENTS
card, made, call = jax.devices()[1], set(), program.Program.__call__
jax.config.update("jax_default_device", card)
devices.find = lambda kind: jax.devices()[:1]
jax.config.update("jax_transfer_guard_device_to_device", "disallow_explicit")
def watched(*arguments):
    work = call(*arguments)
    made.update(device.id for array in jax.live_arrays() for device in array.devices())
    return work
program.Program.__call__ = watched
jaxlb.sweep("bandit", actions=8, dim=2, learner="uniform", runs=4, device="cpu")
print(made)
"""


def test_a_cpu_sweep_puts_nothing_on_the_default_device():
    """A second host device stands in for a card that is JAX's default."""
    flags = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    assert commands.python(ELSEWHERE, **flags).strip() == "{0}"
