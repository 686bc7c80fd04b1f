"""The `mdp` experiment."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access import dense
from jaxlb.access.model import Model, with_copies
from jaxlb.access.posing import MEASURES, pose
from jaxlb.core import (
    Array,
    Check,
    Experiment,
    Index,
    Learner,
    Parameter,
    Point,
    Problem,
    PyTree,
    Rate,
    Skip,
    at_most,
)
from jaxlb.core.experiment import budget_as
from jaxlb.learners.exploring import AGENTS
from jaxlb.problems.mdp import construction, parameters


class Sizes(NamedTuple):
    states: int
    actions: int
    horizon: int
    dim: int = 8  # only low-rank has a choice


_DEFAULT_SIZES = {
    "river-swim": Sizes(states=6, actions=2, horizon=20),
    "deep-sea": Sizes(states=10, actions=2, horizon=10),
    "random": Sizes(states=10, actions=4, horizon=10),
    "low-rank": Sizes(states=256, actions=4, horizon=4),
}
_BYTES_AN_ENTRY = 48  # a table in float64, and the copies that drawing and summing it take


def _resolve(point: Point, learner: Learner) -> Point:
    family = point["instance"]
    given = {name: value for name, value in point.items() if value is not None}
    sizes = _DEFAULT_SIZES[family]._asdict() | given
    fixed = _fixed_by_family(family, given, sizes)
    for name, value in fixed.items():
        if given.get(name, value) != value:
            raise Skip(f"{family} has {name} = {value} here, not {given[name]}")

    states = sizes["states"]
    dim = sizes["dim"]
    if family == "river-swim" and states < 2:
        raise Skip("river-swim needs at least 2 states")
    if family == "low-rank" and (dim < 2 or states % dim != 0):
        raise Skip(f"low-rank needs a dim from 2 up that divides the {states} states, not {dim}")
    return budget_as(parameters.EPISODES, point | sizes | fixed, parameters.DEFAULT_EPISODES)


def _fixed_by_family(family: str, given: Point, sizes: Point) -> Point:
    """The parameters whose values the family decides."""
    if family == "low-rank":
        return {}
    fixed: Point = {} if family == "random" else {"actions": 2}
    if family == "deep-sea":
        side = given.get("horizon", sizes["states"])
        fixed |= {"states": side, "horizon": side}
    sizes = sizes | fixed
    return fixed | {"dim": sizes["states"] * sizes["actions"], "epsilon": 0}


def _memory(point: Point) -> float:
    entries_a_pair = point["dim"] if point["instance"] == "low-rank" else point["states"]
    tables = point["states"] * point["actions"] * entries_a_pair
    values = point["states"] * point["copies"] * point["horizon"]
    return float(_BYTES_AN_ENTRY * (tables + values))


def _facts(point: Point) -> dict[str, object]:
    sizes = {name: point[name] for name in ("actions", "horizon", "dim", "tolerance")}
    return sizes | {"stationary": point["instance"] != "deep-sea"}


def _draw(key: Array, point: Point, shared: PyTree) -> PyTree:
    states = point["states"]
    actions = point["actions"]
    match point["instance"]:
        case "low-rank":
            return construction.draw_low_rank(
                key, states, actions, point["dim"], point["horizon"], point["epsilon"]
            )
        case "deep-sea":
            return jax.random.bernoulli(key, shape=(states, states)).astype(int)
        case "random":
            return construction.random(key, states, actions)
    return ()  # every run shares one river


def _model(world: PyTree, point: Point, shared: PyTree) -> Model:
    """The MDP before its states are copied."""
    if point["instance"] == "low-rank":
        return construction.low_rank(world, point["horizon"], point["epsilon"])
    if point["instance"] == "deep-sea":
        return construction.deep_sea(world)
    return dense.listed(shared or world, point["horizon"], all_available=True)


def _problem(world: PyTree, point: Point, shared: PyTree) -> Problem:
    def features(level: Index, state: Index, action: Index) -> Array:
        original = state // point["copies"]
        if point["instance"] == "low-rank":
            return world.features[original, action]
        return jax.nn.one_hot(original * point["actions"] + action, point["dim"])

    model = with_copies(_model(world, point, shared), point["copies"])
    return pose(model, "episodic", point["tolerance"], features=features, anytime=True, noise=point["noise"])


def _reveal(world: PyTree, point: Point, shared: PyTree) -> object:
    return with_copies(_model(world, point, shared), point["copies"]).mdp


def _prepare(point: Point) -> PyTree:
    return construction.river_swim(point["states"]) if point["instance"] == "river-swim" else None


def _checks(key: Array, point: Point) -> list[Check]:
    model = _model(_draw(key, point, None), point, _prepare(point))
    best = model.values(None)
    excess = best[:-1].max(axis=1) - model.top_return(jnp.arange(model.horizon))
    uniform = jnp.full((model.horizon, model.states, model.actions), 1 / model.actions)
    return [
        Check("optimal value", float(model.at_start(best))),
        Check("value of uniform play", float(model.at_start(model.values(uniform)))),
        at_most("largest V* less the bound on the return", excess.max(), 0),
    ]


EXPERIMENT: Experiment = Experiment(
    name="mdp",
    description="Exploring agents on episodic MDPs where learning is easy",
    parameters=(
        Parameter("instance", "river-swim", "the family", str, choices=tuple(_DEFAULT_SIZES)),
        Parameter("states", None, "S, before copies: 6, H, 10 or 256 by family", int, 1, 2**30),
        Parameter("actions", None, "A: 2, or 4 on random and low-rank", int, 1, 2**20),
        Parameter("horizon", None, "H: 20, 10, 10 or 4 by family", int, 1, 2**20, scale="linear"),
        Parameter("dim", None, "d: 8 on low-rank, and otherwise S·A", int, 1),
        Parameter("epsilon", 0.0, "on low-rank, the chance that a pair goes its own way", low=0, high=1),
        Parameter("copies", 1, "the look-alikes of each state", int, 1, 2**20),
        parameters.NOISE,
        parameters.EPISODES,
        parameters.TOLERANCE,
    ),
    learners=tuple(AGENTS.values()),
    draw=_draw,
    problem=_problem,
    reveal=_reveal,
    access="episodic",
    unit="episodes",
    resolve=_resolve,
    memory=_memory,
    prepare=_prepare,
    facts=_facts,
    checks=_checks,
    rates=(Rate("states", "power"), Rate("horizon", "power"), Rate("dim", "power")),
    axes=("states", "horizon", "dim", "epsilon", "copies", "noise"),
    default_sweep=[{"learner": ["ucbvi", "lsvi-ucb", "rlsvi", "epsilon-greedy"]}],
    measures=MEASURES,
    revision=2,
)
