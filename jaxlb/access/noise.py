"""Normal noise on the rewards of any bandit or MDP, or a bandit's rewards as 0 or 1 with the same means."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.bandit import Plays
from jaxlb.access.episodic import RESET
from jaxlb.access.simulator import Outcome, Tally
from jaxlb.access.whole_episodes import Trajectory
from jaxlb.core import Array, Parameter, Problem, PyTree, Scalar, concrete, forms
from jaxlb.core.problem import nth_key
from jaxlb.kernels import platforms

NOISE = Parameter("noise", 0.5, "σ, the standard deviation of a reward's noise", low=0, high=1e100)
BERNOULLI_NOISE = 0.5  # the largest standard deviation of a reward in [0, 1]
_AHEAD = 128  # numbers drawn at a time on a CPU, where one by itself costs as much as the rest of a step


class State(NamedTuple):
    inner: PyTree  # the state of the access underneath
    key: Array  # []
    drawn: Array  # [] how many numbers have been used
    ahead: Array  # [_AHEAD]


def with_noise(problem: Problem, noise: Scalar) -> Problem:
    """The same problem, with independent normal noise of standard deviation σ = `noise` on every reward.

    The problem is an MDP under any access, or one whose answer is one real number. A sum of m rewards, as in
    the answer to `Plays`, gets noise of σ√m. Learners are told σ in `public.noise`. Scores and regret stay
    exact.
    """
    if concrete(noise):
        NOISE.clean(float(noise))
    inner = problem.access

    def begin(key: Array, start: PyTree) -> State:
        noise_key, inner_key = jax.random.split(key)
        if inner.begin:
            start = inner.begin(inner_key, start)
        return State(inner=start, key=noise_key, drawn=jnp.zeros((), int), ahead=jnp.zeros(_AHEAD))

    def answer(key: Array, state: State, query: PyTree) -> tuple[State, PyTree]:
        after, exact = inner.answer(key, state.inner, query)
        if isinstance(exact, Outcome | Trajectory | Tally):
            noisy = _noisy_steps(nth_key(state.key, state.drawn), noise, query, exact)
            return state._replace(inner=after, drawn=state.drawn + 1), noisy
        if not jax.tree_util.all_leaves([exact]) or jnp.ndim(exact):
            raise ValueError("with_noise needs an MDP, or a problem whose answer is one number")
        ahead, normal = _next_normal(state)
        root_plays = jnp.sqrt(query.times * 1.0) if isinstance(query, Plays) else 1
        noisy = exact + noise * normal * root_plays
        return state._replace(inner=after, drawn=state.drawn + 1, ahead=ahead), noisy

    def assess(state: State, query: PyTree) -> State:
        assert inner.assess is not None
        return state._replace(inner=inner.assess(state.inner, query))

    def score(recommendation: PyTree, *hidden: State) -> PyTree:
        inner_states = [state.inner for state in hidden] if problem.score_reads_state else []
        return problem.score(recommendation, *inner_states)

    def by_whole_episodes() -> Problem:
        return with_noise(forms.by_whole_episodes(problem), noise)

    def with_curves(shape: tuple[int, ...]) -> Problem | None:
        curved = problem.with_curves(problem, shape) if problem.with_curves else None
        return curved and with_noise(curved, noise)

    total = jnp.hypot(getattr(problem.public, "noise", 0), noise) if problem.noisy else noise
    noisy = replace(
        problem,
        public=problem.public.replace(noise=jnp.asarray(total, float)),
        access=replace(
            inner.underneath(), begin=begin, answer=answer, assess=assess if inner.assess else None
        ),
        score=score,
        score_reads_state=True,
        noisy=True,
    )
    noisy = forms.offering_whole_episodes(noisy, by_whole_episodes if problem.whole_episodes else None)
    return forms.offering_curves(noisy, with_curves) if problem.with_curves else noisy


def _noisy_steps(key: Array, noise: Scalar, query: PyTree, exact: Outcome | Trajectory | Tally) -> PyTree:
    """An MDP's answer with noise on each reward that was paid."""
    if isinstance(exact, Outcome):
        was_paid = isinstance(query, tuple) or query != RESET
        return exact._replace(reward=exact.reward + noise * was_paid * jax.random.normal(key))
    if isinstance(exact, Trajectory):
        payments = jnp.arange(len(exact.rewards)) < exact.length
    else:
        payments = exact.counts.sum(axis=-1)
    normal = jax.random.normal(key, exact.rewards.shape)
    return exact._replace(rewards=exact.rewards + noise * jnp.sqrt(payments.astype(float)) * normal)


def with_coins(problem: Problem) -> Problem:
    """The same problem, with each reward 1 with a chance of its mean and otherwise 0."""
    inner = problem.access

    def answer(key: Array, state: PyTree, query: PyTree) -> tuple[PyTree, Array]:
        coin_key, inner_key = jax.random.split(key)
        after, exact = inner.answer(inner_key, state, query)
        if isinstance(query, Plays):
            return after, jax.random.binomial(coin_key, query.times, exact / query.times, dtype=float)
        return after, jax.random.bernoulli(coin_key, exact).astype(float)

    public = problem.public.replace(noise=jnp.asarray(BERNOULLI_NOISE), bernoulli=True)
    return replace(problem, public=public, access=replace(inner, answer=answer), noisy=True)


def _next_normal(state: State) -> tuple[Array, Array]:
    """The numbers drawn ahead, and the next. Number t depends on the key and t alone, on any device."""
    normal = partial(_normal, state.key)
    place = state.drawn % _AHEAD

    def refill(used_up: Array) -> Array:
        return jax.vmap(normal)(state.drawn + jnp.arange(_AHEAD))

    def from_store() -> tuple[Array, Array]:
        ahead = platforms.only_when(place == 0, refill, state.ahead)
        return ahead, ahead[place]

    def afresh() -> tuple[Array, Array]:
        return state.ahead, normal(state.drawn)

    return platforms.by_device(from_store, afresh)


def _normal(key: Array, number: Array) -> Array:
    return jax.random.normal(nth_key(key, number))
