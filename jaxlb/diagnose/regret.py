"""Regret against trials for the built-in learners on a table of actions, beside random play.

*Simple* regret is the best reward less that of the action which the learner would recommend now. *Cumulative*
regret adds up that gap for each action played. Once stopped, a learner plays its recommendation.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy import stats

from jaxlb import loop, machine
from jaxlb.diagnose.units import Scaled
from jaxlb.learner import Learner
from jaxlb.precision import pinned
from jaxlb.problems.bandit import LEARNERS, Bandit

RANDOM = "random play"
ON_TABLES = tuple(name for name in LEARNERS if name != "version-space")  # that one needs a class of functions


def measure(
    scaled: Scaled, names: list[str], tolerance: float, actions: int, trials: int, runs: int, seed: int
) -> pd.DataFrame:
    """A row per learner and number of trials: mean regrets in the reward's units, with 95% intervals.

    Each run takes `actions` rows in a random order, so that the table's own order tells a learner nothing.
    """

    def one(run: int) -> list[np.ndarray]:
        rows = np.random.default_rng([seed, run]).choice(len(scaled.rewards), actions, replace=False)
        rewards = scaled.rewards[rows]
        with pinned():
            bandit = jnp.asarray(scaled.features(rows)), rewards, scaled.epsilon, scaled.radius
            key = jax.random.fold_in(jax.random.key(seed), run)
            played = [_play(LEARNERS[name], trials, key, bandit, tolerance / scaled.unit) for name in names]
        return [*map(np.asarray, played), random_play(rewards, trials)]

    first = one(0)  # compiles, once
    with ThreadPoolExecutor(machine.cores()) as pool:
        curves = np.array([first, *pool.map(one, range(1, runs))])  # [runs, learners, 4, trials]
    means, margins = curves.mean(0), stats.sem(curves, axis=0) * stats.t.ppf(0.975, runs - 1)
    margins *= np.ptp(curves, axis=0) > 1e-12  # exactly 0 where every run agrees
    tables = []
    for name, mean, margin in zip([*names, RANDOM], means, margins, strict=True):
        columns: dict[str, Any] = {"learner": name, "trials": np.arange(1, trials + 1)}
        for kind, middle, width in zip(("simple", "cumulative"), mean, margin, strict=False):
            columns[kind] = scaled.unit * middle
            columns[f"{kind}_low"] = scaled.unit * np.maximum(middle - width, 0)
            columns[f"{kind}_high"] = scaled.unit * (middle + width)
        tables.append(pd.DataFrame({**columns, "stopped": mean[2], "failed": mean[3]}))
    return pd.concat(tables, ignore_index=True)


def random_play(rewards: np.ndarray, trials: int) -> np.ndarray:
    """[4, trials], exactly: actions in random order for ever, recommending the best seen."""
    count, gaps = len(rewards), np.diff(np.sort(rewards))
    simple, missed = np.zeros(trials), np.ones(count - 1)
    for trial in range(min(trials, count)):
        missed *= np.maximum(np.arange(1, count) - trial, 0) / (count - trial)  # all draws lie below each gap
        simple[trial] = gaps @ missed
    cumulative = np.arange(1, trials + 1) * (rewards.max() - rewards.mean())
    return np.array([simple, cumulative, np.zeros(trials), np.zeros(trials)])


@partial(jax.jit, static_argnums=(0, 1))
def _play(learner: Learner, trials: int, key: jax.Array, bandit: Any, tolerance: Any) -> jax.Array:
    """[4, trials]: simple regret, cumulative regret, whether it has stopped, and whether it has failed."""
    features, rewards, epsilon, radius = bandit
    problem = Bandit(features, rewards, epsilon, radius, rewards.max()).problem(tolerance, trials)
    problem = replace(problem, track=False)

    def trial(run: loop.Run, _: None) -> tuple[loop.Run, jax.Array]:
        later = loop.step(learner, problem, run)
        recommended = learner.recommend(problem.public, later.state)
        played = jnp.where(run.done, recommended, run.query)
        losses = rewards.max() - rewards[jnp.array([recommended, played])]
        return later, jnp.append(losses, jnp.array([later.stopped, later.failed]))

    curves = jax.lax.scan(trial, loop.start(key, learner, problem, trials), length=trials)[1].T
    return curves.at[1].set(curves[1].cumsum())
