"""The `gap` experiment: episodes, or queries, until a learner names a* or has a good policy."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access import RESET, Outcome
from jaxlb.access.episodic import Position
from jaxlb.access.posing import ACCESSES, MEASURES, pose
from jaxlb.core import Access, Array, Bound, Experiment, Learner, Parameter, Point, Problem, PyTree, Rate
from jaxlb.core.columns import Measure
from jaxlb.core.forms import offering_curves, offering_whole_episodes
from jaxlb.core.mistakes import conform
from jaxlb.learners.exploring import AGENTS
from jaxlb.learners.lsvi import LSVI
from jaxlb.problems.gap import checks, construction, frame_names, learners, theory
from jaxlb.problems.gap.directions import directions
from jaxlb.problems.gap.inner_products import Frame

_BUDGET_AN_ACTION = 20  # uniform play meets a* about once in m episodes, so few runs need 20 times that


def uniform_from_bits(key: Array) -> Array:
    """A uniform number from a key's own first 53 bits.

    The loop derives each step's key by `fold_in`, so its bits are already the generator's output for that
    step, and hashing them again would double the cost of a step. It is wrong for a key made from a seed.
    """
    high, low = jax.random.key_data(key)[:2]
    whole = high.astype(float) * 2**21 + (low >> 11).astype(float)  # 32 bits of one word, 21 of the other
    return whole * 2.0**-53


class _Counted(NamedTuple):
    inner: PyTree  # the plain access's state
    last_steps: Array  # []


def _counting(plain: Access, horizon: Array, level_of: Callable[[PyTree, PyTree], Array]) -> Access:
    """The same access, which also counts the actions played at the last level."""

    def answer(key: Array, state: _Counted, query: PyTree) -> tuple[_Counted, Outcome]:
        is_last = level_of(state.inner, query) == horizon - 1
        inner, outcome = plain.answer(key, state.inner, query)
        return _Counted(inner, state.last_steps + is_last), outcome

    def begin(key: Array, start: _Counted) -> _Counted:
        assert plain.begin is not None
        return start._replace(inner=plain.begin(key, start.inner))

    return replace(
        plain.underneath(),
        answer=answer,
        begin=begin if plain.begin else None,
        start=_Counted(plain.start, jnp.zeros((), int)),
        measures=lambda state: {"last_steps": state.last_steps},
    )


def _level_of_action(position: Position, query: Array) -> Array:
    return jnp.where(query == RESET, -1, position.level)


def _problem(secret: Array, point: Point, frame: Frame) -> Problem:
    horizon = point["horizon"]
    model = construction.model(frame, horizon, secret)
    posing = partial(
        pose,
        model,
        point["access"],
        point["tolerance"],
        features=jax.tree_util.Partial(construction.features, frame),
        simulator=construction.as_in_source(model).simulator_from(lambda key: uniform_from_bits(key)[None]),
        frame=frame,
    )
    posed = posing()

    def score(recommendation: PyTree) -> PyTree:
        if jnp.ndim(recommendation) > 0:
            return posed.score(recommendation)
        action = conform(recommendation, 0, "the learner", "recommendation")
        return {"success": action == secret, "failed": (action < 0) | (action >= frame.count)}

    if point["access"] == "generative":
        return replace(
            posed, access=_counting(posed.access, horizon, lambda _, query: query.level), score=score
        )

    def by_whole_episodes() -> Problem:
        assert posed.whole_episodes is not None
        whole = posed.whole_episodes()
        return replace(whole, public=whole.public.replace(directions=directions(frame)))

    def with_curves(shape: tuple[int, ...]) -> Problem | None:
        if not shape:  # the learner names a*
            return None
        curved = posing(anytime=True)
        access = _counting(
            curved.access, horizon, lambda state, query: _level_of_action(state.position, query)
        )
        return replace(curved, access=access, score=posed.score, score_reads_state=False)

    access = _counting(posed.access, horizon, _level_of_action)
    plain = offering_whole_episodes(replace(posed, access=access, score=score), by_whole_episodes)
    return offering_curves(plain, with_curves)


def _resolve(point: Point, learner: Learner) -> Point:
    return {**point, "actions": frame_names.size(point["frame"], point["actions"], point["jitter"])}


def _frame(point: Point) -> Frame:
    return frame_names.build(point["frame"], point["actions"], point["jitter"])


def _prepare(point: Point) -> Frame:
    construction.require_margin(_frame(point), point["tolerance"])
    return _frame(point)


def _remark(point: Point) -> str:
    """With m ≤ d the vectors are independent, so every function of the action is linear in them."""
    dim = frame_names.parse(point["frame"]).dim
    if point["actions"] > dim:
        return ""
    return f"easy control: with at most {dim} actions, every policy's values are linear"


def _budget(point: Point, learner: Learner) -> int:
    return _BUDGET_AN_ACTION * point["actions"]


def _theory(point: Point, level: float) -> list[Bound]:
    if point["access"] != "episodic":
        return []
    frame = _frame(point)
    survival = frame.coherence + construction.OFFSET
    sizes = (point["actions"], point["horizon"], survival)
    if point.get("anytime"):
        margin = float(construction.optimal_values(frame).min()) - construction.SAFE
        guesses = theory.policy_guesses(margin, survival, point["tolerance"])
        return [Bound("floor", theory.floor(*sizes, level, guesses), "floor for a good policy")]
    return [
        Bound("floor", theory.floor(*sizes, level), "floor for naming a*"),
        Bound("mean_floor", theory.mean_floor(*sizes), "floor on the mean", statistic="mean"),
        Bound("ideal", theory.ideal_mean(*sizes), "ideal learner", statistic="mean"),
    ]


def _exact_in_float32(point: Point) -> bool:
    """A code's inner products are a few bits long."""
    return point["jitter"] == 0 and frame_names.parse(point["frame"]).code is not None


_HORIZONS = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16]

EXPERIMENT: Experiment = Experiment(
    name="gap",
    description="Linear Q* with a constant gap takes min{m, c^H} episodes (Wang, Wang and Kakade; 5.12)",
    parameters=(
        Parameter("frame", "kerdock-64", "FAMILY-DIM: kerdock, gold, dg, random or optimized", str),
        construction.ACTIONS,
        construction.HORIZON,
        Parameter("jitter", 0.0, "how far each vector is moved at random", low=0, high=1, static=True),
        Parameter("access", None, "how the MDP is sampled", str, choices=tuple(ACCESSES)),
        Parameter("tolerance", construction.TOLERANCE, "the loss that only finding a* can avoid", low=0),
    ),
    learners=(learners.ELIMINATION, learners.LINEAR_SOLVE, learners.UNIFORM, LSVI, *AGENTS.values()),
    draw=lambda key, point, frame: jax.random.randint(key, (), 0, frame.count),
    problem=_problem,
    reveal=lambda secret, point, frame: construction.Instance(frame, point["horizon"], secret),
    scalar=True,
    fallback_budget=_budget,
    access="episodic",
    unit=lambda point: "episodes" if point["access"] == "episodic" else "queries",
    resolve=_resolve,
    memory=lambda point: frame_names.memory(point["frame"], point["actions"], point["jitter"]),
    prepare=_prepare,
    measures=(*MEASURES, Measure("last_steps", "actions played at the last level", low=0)),
    remark=_remark,
    float32=_exact_in_float32,
    theory=_theory,
    checks=lambda key, point: checks.measure(key, _frame(point), point["horizon"], point["tolerance"]),
    rates=(Rate("horizon", over=(1, 5)),),
    axes=("horizon", "actions"),
    statistic="mean",
    default_sweep=({"horizon": _HORIZONS, "access": ["episodic", "generative"]},),
    on_request={"pairs": lambda point: construction.Pairs(point["actions"], point["horizon"])},
)
