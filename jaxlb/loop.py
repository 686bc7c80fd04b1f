"""The one loop that runs a learner, counts its samples and scores it.

    run = start(key, learner, problem, budget)
    run = jax.lax.while_loop(lambda run: ~run.done, lambda run: step(learner, problem, run), run)
    row = finish(learner, problem, run)

Counts are int64 when x64 is on, as it is in every sweep.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.contract import as_arrays, call, conform, describe
from jaxlb.learner import Learner
from jaxlb.problem import Problem


class Run(NamedTuple):
    """A run between two queries."""

    state: Any  # the learner's
    query: Any  # the next query, chosen but not yet answered
    answer: Any  # the answer to the last query; zeros before the first
    samples: jax.Array  # [] charged so far
    steps: jax.Array  # [] queries answered
    budget: jax.Array  # []
    done: jax.Array  # [] stopped, failed or out of budget
    stopped: jax.Array  # []
    failed: jax.Array  # []
    found_at: jax.Array  # [] samples since which the recommendation has been right, or -1
    hidden: Any  # the access's state
    keys: jax.Array  # [2] the learner's and the noise's; each step folds its number in


def start(
    key: jax.Array,
    learner: Learner,
    problem: Problem,
    budget: Any,
    settings: Mapping[str, Any] | None = None,
) -> Run:
    """Initialise the learner and take its first query.

    `key` is one key, or a pair: the learner's and the noise's. `settings` overrides the learner's own.
    """
    key = key if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else jax.random.wrap_key_data(key)
    keys = key if key.shape == (2,) else jax.random.split(key)
    public = problem.public
    if isinstance(budget, Integral):
        if budget > vars(public).get("capacity", budget):
            raise ValueError(f"budget {budget} exceeds the problem's capacity of {public.capacity}")
        public = public.replace(capacity=vars(public).get("capacity", max(1, int(budget))))
    budget, zero, no = jnp.asarray(budget, int), jnp.zeros((), int), jnp.zeros((), bool)
    settings = {**learner.settings, **(settings or {})}
    state = call(learner, "init", jax.random.fold_in(keys[0], 0), public, settings, budget)
    state = as_arrays(state, describe(learner, "init"), "state")
    hidden = as_arrays(problem.access.start, "the access", "start")
    run = _consult(
        learner, problem, Run(state, None, None, zero, zero, budget, no, no, no, zero - 1, hidden, keys)
    )
    _, answer = jax.eval_shape(problem.access.answer, keys[1], hidden, run.query)
    return run._replace(answer=jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), answer))


def step(learner: Learner, problem: Problem, run: Run) -> Run:
    """Answer the learner's query, let it observe, and take its next. A run that is done stays as it is."""
    return jax.lax.cond(run.done, lambda run: run, lambda run: advance(learner, problem, run), run)


def advance(learner: Learner, problem: Problem, run: Run) -> Run:
    """`step` for a run that is known not to be done."""
    access = problem.access
    hidden, answer = access.answer(jax.random.fold_in(run.keys[1], run.steps), run.hidden, run.query)
    answer = as_arrays(answer, "the access", "answer")
    state = call(learner, "observe", problem.public, run.state, run.query, answer)
    run = run._replace(
        state=conform(state, run.state, describe(learner, "observe"), "state", same_dtype=True),
        hidden=conform(hidden, run.hidden, "the access", "state"),
        answer=answer,
        samples=run.samples + jnp.asarray(access.charge(run.hidden, run.query), int),
        steps=run.steps + 1,
        failed=_has_nan(answer),
    )
    return _consult(learner, problem, run)


def finish(learner: Learner, problem: Problem, run: Run) -> dict[str, jax.Array]:
    """Score the recommendation, and return the run's columns.

    `correct` says whether the recommendation is right. `success` also needs the run to have stopped.
    """
    recommendation, score = _score(learner, problem, run)
    measures = {
        name: jnp.asarray(value) for name, value in {**score, **problem.access.measures(run.hidden)}.items()
    }
    failed = run.failed | measures.pop("failed", False) | _has_nan((run.state, recommendation))
    correct, stopped = measures.pop("success") & ~failed, run.stopped & ~failed
    if problem.track:
        measures["found_at"] = jnp.where(correct, run.found_at.astype(float), jnp.inf)
    outcome = {"samples": run.samples, "stopped": stopped, "success": stopped & correct}
    return {**outcome, "failed": failed, "correct": correct, **measures}


def _consult(learner: Learner, problem: Problem, run: Run) -> Run:
    """Ask for the next query, and decide whether the run goes on to answer it."""
    access, source = problem.access, describe(learner, "act")
    choice = call(learner, "act", jax.random.fold_in(run.keys[0], run.steps + 1), problem.public, run.state)
    if not isinstance(choice, tuple) or len(choice) != 2:
        raise ValueError(f"{source} must return a pair: query, stop")
    example = next((other for other in access.other_queries if type(other) is type(choice[0])), access.query)
    query = _checked(choice[0], run.query if example is None else example, source, "query")
    stop = conform(choice[1], False, source, "stop")

    affordable = jnp.asarray(access.charge(run.hidden, query), int) <= run.budget - run.samples
    if learner.fixed_sample:
        stop |= ~affordable & (run.samples == run.budget)
    refused = ~jnp.asarray(access.allows(run.hidden, query), bool) | _has_nan(query)
    spent = ~affordable & (run.samples == run.budget)
    failed = run.failed | _gave_up(run.state) | (refused & ~stop & ~spent)

    found_at = run.found_at
    if problem.track:
        right = _score(learner, problem, run)[1]["success"]
        found_at = jnp.where(right, jnp.where(found_at < 0, run.samples, found_at), -1)
    done = stop | failed | ~affordable
    return run._replace(query=query, done=done, stopped=stop & ~failed, failed=failed, found_at=found_at)


def _score(learner: Learner, problem: Problem, run: Run) -> tuple[Any, Mapping[str, Any]]:
    recommendation = call(learner, "recommend", problem.public, run.state)
    source = describe(learner, "recommend")
    recommendation = _checked(recommendation, problem.recommendation, source, "recommendation")
    score = problem.score(recommendation)
    if not isinstance(score, Mapping) or "success" not in score:
        raise ValueError("a problem's score must return a dict with the entry 'success'")
    return recommendation, score


def _checked(tree: Any, example: Any, source: str, what: str) -> Any:
    return as_arrays(tree, source, what) if example is None else conform(tree, example, source, what)


def _gave_up(state: Any) -> jax.Array:
    flag = state.get("failed", False) if isinstance(state, Mapping) else getattr(state, "failed", False)
    return jnp.any(jnp.asarray(flag, bool))


def _has_nan(tree: Any) -> jax.Array:
    found = jnp.zeros((), bool)
    for leaf in jax.tree.leaves(tree):
        if jnp.issubdtype(leaf.dtype, jnp.floating):
            found |= jnp.isnan(leaf).any()
    return found
