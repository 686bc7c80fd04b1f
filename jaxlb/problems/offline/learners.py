"""The likelihood-ratio test between the two instances. No learner has a better average chance on them.

Beside what LSPE sees, `public` holds `rewards_if_one`, [H,S,A], the means in the instance worth 1, and
`noisy`, [H,S,A], where a reward is ±1. In the other instance every mean is 0.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import xlog1py

from jaxlb.access.simulator import Tally
from jaxlb.learner import Learner
from jaxlb.problem import Public


class Evidence(NamedTuple):
    wanted: jax.Array  # [] samples per level still to ask for
    log_ratio: jax.Array  # [] in favour of the instance worth 1


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> Evidence:
    return Evidence(budget, jnp.zeros(()))


def observe(public: Public, state: Evidence, size: jax.Array, data: Tally) -> Evidence:
    counts, means = data.counts.sum(-1), public.rewards_if_one
    tossed = xlog1py((counts + data.rewards) / 2, means) + xlog1py((counts - data.rewards) / 2, -means)
    revealed = jnp.where((counts > 0) & (means != 0), jnp.where(data.rewards != 0, jnp.inf, -jnp.inf), 0)
    return Evidence(state.wanted - size, state.log_ratio + jnp.where(public.noisy, tossed, revealed).sum())


LIKELIHOOD_RATIO = Learner(
    "likelihood-ratio",
    init,
    act=lambda key, public, state: (state.wanted, state.wanted == 0),
    observe=observe,
    recommend=lambda public, state: (state.log_ratio > 0).astype(float),
    access="offline",
    fixed_sample=True,
    knows="both instances; has the best average chance of telling them apart",
)
