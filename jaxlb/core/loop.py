"""The one loop that runs a learner, counts its samples and scores it.

    run = start(key, learner, problem, budget)
    run = jax.lax.while_loop(lambda run: ~run.done, lambda run: step(learner, problem, run), run)
    row = finish(learner, problem, run)

Counts are int64 when x64 is on, as it is in every sweep.
"""

import inspect
from collections.abc import Mapping
from numbers import Integral
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxlb.core import columns, curve, failures, forms
from jaxlb.core.curve import Curve
from jaxlb.core.learner import BUILT_IN, Learner, Settings, needs, require_in_range
from jaxlb.core.mistakes import as_arrays, call, conform, describe, explained
from jaxlb.core.problem import Access, Problem, Public, PyTree, Rounded, Series, Skip, nth_key

_LEARNER_KEY = 0  # places in `Run.keys`
_NOISE_KEY = 1
_BEFORE_THE_FIRST = -1  # the step number under which an access draws its first state
_NOT_FOUND = -1  # `Run.found_at` while the recommendation is wrong


class Run(NamedTuple):
    """A run between two queries."""

    state: PyTree  # the learner's
    query: PyTree  # the next query, chosen but not yet answered
    answer: PyTree  # the answer to the last query; zeros before the first
    samples: Array  # [] charged so far
    steps: Array  # [] queries answered
    budget: Array  # []
    done: Array  # [] stopped, failed or out of budget
    stopped: Array  # []
    failure: Array  # [] a code from `failures`
    found_at: Array | None  # [] if tracked: samples since which the recommendation has been right, or -1
    hidden: PyTree  # the access's state
    keys: Array  # [2] the learner's and the noise's; each step folds its number in
    free: Array | None  # [] if capped: the free queries in a row, with the next
    curve: Curve | None = None  # if queries have a cost
    risk: Array | None = None  # [] the learner's, if the problem has a floor for it

    @property
    def failed(self) -> Array:
        return self.failure != failures.NONE


class _Charge(NamedTuple):
    samples: Array  # [] what a query costs
    is_valid: Array  # [] whether the access gave a whole number of at least 0


def start(
    key: Array, learner: Learner, problem: Problem, budget: ArrayLike, settings: Settings | None = None
) -> Run:
    """Initialise the learner and take its first query.

    `key` is one key, or a pair: the learner's and the noise's. `settings` overrides the learner's own.
    """
    keys = _two_keys(key)
    problem = posed(learner, problem)
    access = problem.access

    hidden = access.start
    if access.begin:
        first_key = nth_key(keys[_NOISE_KEY], jnp.asarray(_BEFORE_THE_FIRST))
        hidden = _ask(problem, "begin", first_key, hidden)
    hidden = as_arrays(hidden, "the access", "start")

    public = shown(problem, hidden)
    _require_precision(learner, problem)
    _require_needs(learner, problem, public)
    if isinstance(budget, Integral):
        public = _with_capacity(public, int(budget))

    budget = jnp.asarray(budget, int)
    settings = {**learner.settings, **(settings or {})}
    require_in_range(learner, settings)
    init_key = jax.random.fold_in(keys[_LEARNER_KEY], 0)
    state = call(learner, "init", init_key, public, settings, budget)

    zero = jnp.zeros((), int)
    false = jnp.zeros((), bool)
    run = Run(
        state=as_arrays(state, describe(learner, "init"), "state"),
        query=None,
        answer=None,
        samples=zero,
        steps=zero,
        budget=budget,
        done=false,
        stopped=false,
        failure=jnp.int8(failures.NONE),
        found_at=jnp.full((), _NOT_FOUND, int) if problem.track else None,
        hidden=hidden,
        keys=keys,
        free=None if access.most_free is None else zero,
        curve=curve.begin(budget) if access.cost else None,
    )
    if learner.risk and problem.floor:
        run = run._replace(risk=jnp.asarray(call(learner, "risk", settings, public), float))
    run = _consult(learner, problem, run)
    return run._replace(answer=_blank_answer(problem, run))


def step(learner: Learner, problem: Problem, run: Run) -> Run:
    """Answer the learner's query, let it observe, and take its next. A run that is done stays as it is."""
    _require_precision(learner, problem)
    return jax.lax.cond(run.done, lambda run: run, lambda run: advance(learner, problem, run), run)


def advance(learner: Learner, problem: Problem, run: Run) -> Run:
    """`step` for a run that is known not to be done."""
    problem = posed(learner, problem)
    run = _assessed(problem, run)
    if run.curve:
        run = run._replace(curve=_extended(learner, problem, run, run.curve))

    answer_key = nth_key(run.keys[_NOISE_KEY], run.steps)
    hidden, answer = _ask(problem, "answer", answer_key, run.hidden, run.query)
    answer = as_arrays(answer, "the access", "answer")

    public = shown(problem, run.hidden)
    exchange = _after(run.curve, (run.query, answer))
    state = call(learner, "observe", public, run.state, *exchange)
    run = run._replace(
        state=conform(state, run.state, describe(learner, "observe"), "state", same_dtype=True),
        hidden=conform(hidden, run.hidden, "the access", "state"),
        answer=answer,
        samples=run.samples + _charge(problem, run.hidden, run.query).samples,
        steps=run.steps + 1,
        failure=_first_fault({failures.NAN: _has_nan(answer)}),
    )
    return _consult(learner, problem, run)


def finish(learner: Learner, problem: Problem, run: Run) -> dict[str, PyTree]:
    """Score the recommendation, and return the run's columns.

    `correct` says whether the recommendation is right. `success` also needs the run to have stopped, or on
    an `anytime` problem to have reached its budget.
    """
    problem = posed(learner, problem)
    recommendation, score = scored(learner, problem, run)
    measured = _ask(problem, "measures", run.hidden)
    columns.require_free("measure", measured, score.keys() - {"failed"})
    measures = {name: _measure(name, value) for name, value in {**score, **measured}.items()}
    is_right = measures.pop("success")
    is_no_answer = measures.pop("failed", False) | score.get("failed", False)
    columns.require_free("measure", measures, columns.ROW)
    if problem.track:
        columns.require_free("measure", measures, [columns.FOUND_AT])

    has_nan = _has_nan((run.state, recommendation))
    flags = is_right | is_no_answer
    is_not_boolean = flags != flags.astype(bool)
    late_failure = _first_fault(
        {failures.BAD_SUCCESS: is_not_boolean, failures.NAN: has_nan, failures.NO_ANSWER: is_no_answer}
    )
    failure = jnp.where(run.failed, run.failure, late_failure)
    is_sound = failure == failures.NONE
    failed = failure != failures.NONE
    correct = is_right.astype(bool) & is_sound
    stopped = run.stopped & is_sound
    success = stopped & correct

    if run.found_at is not None:
        measures[columns.FOUND_AT] = jnp.where(correct, run.found_at.astype(float), jnp.inf)
    if run.risk is not None and problem.floor:
        measures[columns.INSTANCE_FLOOR] = problem.floor(run.risk)
    if run.curve:
        run, regrets = _closed(problem, run, run.curve, score, correct, failed)
        columns.require_free("measure", measures, regrets)
        measures |= regrets
    if problem.anytime:
        stopped &= run.samples < run.budget  # reaching the budget ends such a run, but is no stop

    return {
        "samples": run.samples,
        "stopped": stopped,
        "success": success,
        "failed": failed,
        "correct": correct,
        **measures,
        columns.FAILURE_CODE: failure,
    }


def posed(learner: Learner, problem: Problem) -> Problem:
    """The form of the problem that this learner meets."""
    if learner.whole_episodes and problem.whole_episodes:
        return forms.by_whole_episodes(problem)
    return problem


def shown(problem: Problem, hidden: PyTree) -> Public:
    """What the learner sees: all that is public, with the context if there is one."""
    if problem.access.shows is None:
        return problem.public
    context = _ask(problem, "shows", hidden)
    if not isinstance(context, Mapping):
        raise ValueError("an access's shows() must return a dict, with fields for public")
    return problem.public.replace(**context)


def scored(learner: Learner, problem: Problem, run: Run) -> tuple[PyTree, Mapping[str, PyTree]]:
    """What the learner would recommend now, and the problem's score of it."""
    recommendation = call(learner, "recommend", shown(problem, run.hidden), run.state)
    source = describe(learner, "recommend")
    recommendation = _checked(recommendation, problem.recommendation, source, "recommendation")
    arguments = (recommendation, run.hidden) if problem.score_reads_state else (recommendation,)
    score = explained("the problem's score()", problem.score, *arguments)
    if not isinstance(score, Mapping) or "success" not in score:
        raise ValueError("a problem's score must return a dict with the entry 'success'")
    _measure("success", score["success"])
    return recommendation, score


def gave_up(state: PyTree) -> Array:
    """Whether a learner has set the field `failed` of its state."""
    flag = state.get("failed", False) if isinstance(state, Mapping) else getattr(state, "failed", False)
    return jnp.any(jnp.asarray(flag, bool))


# Starting a run


def _two_keys(key: Array) -> Array:
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.wrap_key_data(key)
    return key if key.shape == (2,) else jax.random.split(key)


def _require_precision(learner: Learner, problem: Problem) -> None:
    """Refuse to run one of jaxlb's own learners in float32, unless it is known to be right there."""
    is_built_in = inspect.isfunction(learner.observe) and learner.observe in BUILT_IN
    if not is_built_in or learner.float32 or isinstance(problem, Rounded):
        return
    refusal = f"float32 is not known to be right for {learner.name}"
    if jax.dtypes.canonicalize_dtype(float) != np.float64:
        raise ValueError(f"{refusal}. Make the problem and run it inside `with jax.enable_x64(True):`")
    features = vars(problem.public).get("features")
    if isinstance(features, Array | np.ndarray) and features.dtype == np.float32:
        raise ValueError(f"{refusal}, and the features are float32. Give them as float64")


def _require_needs(learner: Learner, problem: Problem, public: Public) -> None:
    if learner.noiseless and problem.noisy:
        raise Skip(f"learner {learner.name} assumes exact rewards, and this problem's are noisy")
    offered = {name for name, value in vars(public).items() if value is not None} - set(problem.lacks)
    for fields, what in needs(learner).items():
        if offered.isdisjoint(fields):
            names = " or ".join(fields)
            field = "" if what == names else f" (public.{names})"
            raise Skip(f"learner {learner.name} needs {what}{field}, and this problem has none")


def _with_capacity(public: Public, budget: int) -> Public:
    """A budget that is known while tracing is the capacity, unless the problem has its own."""
    capacity = vars(public).get("capacity", max(1, budget))
    if budget > capacity:
        raise ValueError(f"budget {budget} exceeds the problem's capacity of {capacity}")
    return public.replace(capacity=capacity)


def _blank_answer(problem: Problem, run: Run) -> PyTree:
    """Zeros in the layout of an answer, so that a loop can carry the run from its start."""

    def answer(key: Array, hidden: PyTree, query: PyTree) -> PyTree:
        return _ask(problem, "answer", key, hidden, query)

    _, layout = jax.eval_shape(answer, run.keys[_NOISE_KEY], run.hidden, run.query)
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), layout)


# Taking a query


def _consult(learner: Learner, problem: Problem, run: Run) -> Run:
    """Ask for the next query, and decide whether the run goes on to answer it."""
    query, stop = _act(learner, problem, run)
    charge = _charge(problem, run.hidden, query)
    is_affordable = charge.samples <= run.budget - run.samples
    is_spent = ~is_affordable & (run.samples == run.budget)
    answers_at_its_budget = learner.fixed_sample or problem.anytime
    stop |= is_spent & answers_at_its_budget

    free = None
    is_endless: ArrayLike = False
    if run.free is not None:
        free = jnp.where(charge.samples == 0, run.free + 1, 0)
        is_endless = free > (problem.access.most_free or 0)
    faults = {
        failures.NAN: _has_nan(query),
        failures.FORBIDDEN: ~jnp.asarray(_ask(problem, "allows", run.hidden, query), bool),
        failures.BAD_CHARGE: ~charge.is_valid,
        failures.ENDLESS: is_endless,
    }
    # A query that will never be answered may be anything.
    fault = jnp.where(stop | is_spent, failures.NONE, _first_fault(faults))
    failure = jnp.where(gave_up(run.state), failures.GAVE_UP, fault)
    run = run._replace(query=query, free=free, failure=jnp.where(run.failed, run.failure, failure))

    if run.found_at is not None:
        since = jnp.where(run.found_at < 0, run.samples, run.found_at)
        _, score = scored(learner, problem, run)
        run = run._replace(found_at=jnp.where(score["success"], since, _NOT_FOUND))
    return run._replace(done=stop | run.failed | ~is_affordable, stopped=stop & ~run.failed)


def _act(learner: Learner, problem: Problem, run: Run) -> tuple[PyTree, Array]:
    """The learner's next query and whether it stops, each checked for its layout."""
    source = describe(learner, "act")
    key = nth_key(run.keys[_LEARNER_KEY], run.steps + 1)
    choice = call(learner, "act", key, shown(problem, run.hidden), run.state)
    if not isinstance(choice, tuple) or len(choice) != 2:
        raise ValueError(f"{source} must return a pair: query, stop")
    query, stop = choice
    example = _example_of(query, problem.access)
    if example is None:
        example = run.query  # any first query is accepted, and later ones must look like it
    return _checked(query, example, source, "query"), conform(stop, False, source, "stop")


def _example_of(query: PyTree, access: Access) -> PyTree:
    for example in access.other_queries:
        if type(example) is type(query):
            return example
    return access.query


def _ask(problem: Problem, role: str, *arguments: PyTree) -> PyTree:
    return explained(f"the access's {role}()", getattr(problem.access, role), *arguments)


def _charge(problem: Problem, hidden: PyTree, query: PyTree) -> _Charge:
    """A Python number is checked while tracing, and an array in the run."""
    charge = _ask(problem, "charge", hidden, query)
    is_bad_number = isinstance(charge, int | float) and (charge < 0 or charge != np.floor(charge))
    if np.ndim(charge) or is_bad_number:
        raise ValueError(f"{failures.MISTAKES[failures.BAD_CHARGE]}, not {charge!r}")
    return _Charge(
        samples=jnp.asarray(charge, int),
        is_valid=jnp.asarray(charge >= 0) & (charge == jnp.floor(charge)),
    )


# Keeping the curve of regret


def _assessed(problem: Problem, run: Run) -> Run:
    if not problem.access.assess:
        return run
    return run._replace(hidden=_ask(problem, "assess", run.hidden, run.query))


def _cost(problem: Problem, run: Run) -> Array:
    return _measure("cost", _ask(problem, "cost", run.hidden, run.query)).astype(float)


def _extended(learner: Learner, problem: Problem, run: Run, so_far: Curve) -> Curve:
    """Add the next query's cost to the curve."""

    def is_correct() -> Array:
        _, score = scored(learner, problem, run)
        return jnp.asarray(score["success"], bool) & ~jnp.asarray(score.get("failed", False), bool)

    charge = _charge(problem, run.hidden, run.query).samples
    return curve.extend(so_far, run.budget, run.samples, charge, _cost(problem, run), is_correct)


def _after(so_far: Curve | None, tree: PyTree) -> PyTree:
    """The same values, whose single numbers now wait for the curve.

    XLA then knows that a checkpoint has read the learner's state before `observe` writes to it, and need not
    copy that state in every step.
    """
    if so_far is None:
        return tree

    def waiting(leaf: Array) -> Array:
        if leaf.ndim:
            return leaf
        return jnp.where(so_far.due < 0, jnp.zeros_like(leaf), leaf)  # never true, but XLA cannot know

    return jax.tree.map(waiting, tree)


def _closed(
    problem: Problem, run: Run, so_far: Curve, score: Mapping[str, PyTree], correct: Array, failed: Array
) -> tuple[Run, dict[str, PyTree]]:
    """The columns of regret. A last query that would pass the budget is cut there, and is not answered."""
    rate: ArrayLike = jnp.nan  # the cost of each sample that is left, where that is known
    if problem.commits:
        if columns.SIMPLE_REGRET not in score:
            raise ValueError("a problem that commits must have 'regret' in its score")
        rate = jnp.where(run.stopped & ~failed, score[columns.SIMPLE_REGRET], jnp.nan)

    is_cut = run.done & ~run.stopped & ~failed
    charge = _ask(problem, "charge", run.hidden, run.query)
    is_always_one = isinstance(charge, int) and charge == 1  # such a query cannot be cut part of the way
    if not is_always_one:
        rate = jnp.where(is_cut, _cost(problem, _assessed(problem, run)) / charge, rate)

    if problem.access.owed:
        owed = _measure("owed", _ask(problem, "owed", run.hidden))
        so_far = so_far._replace(total=so_far.total + owed)

    whole = curve.close(so_far, run.budget, run.samples, jnp.asarray(rate), correct)
    regrets = {
        columns.REGRET: whole.total,
        columns.SLOPE: curve.slope(whole, run.budget),
        columns.REGRET_CURVE: Series(whole.totals),
        columns.CORRECT_CURVE: Series(whole.correct),
    }
    return run._replace(samples=jnp.where(is_cut, run.budget, run.samples)), regrets


# Checking what a learner or a problem returned


def _measure(name: str, value: PyTree) -> PyTree:
    if isinstance(value, Series):
        return value
    array = explained(f"the measure {name!r}", jnp.asarray, value)
    is_flag = name in ("success", "failed")
    allowed_kinds = "biu" if is_flag else "biuf"  # NumPy's letters for bool, signed, unsigned and float
    if array.shape or np.dtype(array.dtype).kind not in allowed_kinds:
        wanted = "true or false" if is_flag else "one real number"
        raise ValueError(f"the measure {name!r} must be {wanted}, not {array.dtype} of shape {array.shape}")
    return array


def _first_fault(faults: Mapping[int, ArrayLike]) -> Array:
    """The code of the first fault that is present, or 0."""
    code = jnp.int8(failures.NONE)
    for number, is_present in reversed(list(faults.items())):
        code = jnp.where(is_present, number, code)
    return code


def _checked(tree: PyTree, example: PyTree, source: str, what: str) -> PyTree:
    if example is None:
        return as_arrays(tree, source, what)
    return conform(tree, example, source, what)


def _has_nan(tree: PyTree) -> Array:
    has_nan = jnp.zeros((), bool)
    for leaf in jax.tree.leaves(tree):
        if jnp.issubdtype(leaf.dtype, jnp.floating):
            has_nan |= jnp.isnan(leaf).any()
    return has_nan
