"""The bandit, and its three instances. Axes: K actions, d features."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb import machine, precision
from jaxlb.experiment import Parameter, Skip
from jaxlb.kernels import frames, mdp
from jaxlb.problem import Access, Problem, Public

KINDS = ("masked", "needle", "random")
ACTIONS = Parameter("actions", 256, "K, the number of actions", int, low=2)
DIM = Parameter("dim", 8, "d, the number of features", int, low=1)
EPSILON = Parameter(
    "epsilon", None, "ε, the largest error of the linear model; 0.01 unless z is given", low=0, high=1e6
)

_FRAME_WORK = 2**28  # the most actions² · dim for which a frame is optimised


@dataclass(frozen=True)
class Bandit:
    """Actions with features and exact rewards.

    A query is an action's index and costs 1. The answer is its reward. A recommendation is an index too.

    Attributes:
        table: [K, d] features.
        rewards: [K].
        epsilon, radius: Some θ of length at most `radius` fits every reward to within `epsilon`.
        top: No reward exceeds it.
        reward_if: `(secret, action) -> reward` for secrets 0 to `secrets` − 1, where the class is known.
    """

    table: Any
    rewards: Any
    epsilon: Any
    radius: Any = 1.0
    top: Any = 1.0
    reward_if: Callable[[Any, Any], jax.Array] | None = None
    secrets: int | None = None

    @property
    def features(self) -> jax.Array:
        """[1, K, d], as for any MDP."""
        return jnp.asarray(self.table)[None]

    @property
    def mdp(self) -> mdp.MDP:
        """One state and a horizon of 1."""
        rewards = jnp.asarray(self.rewards)
        return mdp.MDP(
            jnp.ones((1, len(rewards), 1), rewards.dtype), rewards[None], jnp.ones(1, rewards.dtype), 1
        )

    def problem(self, tolerance: Any = 0.25, capacity: int | None = None) -> Problem:
        """The bandit for `jaxlb.start` and `jaxlb.step`. `capacity` is needed if the budget is traced."""
        rewards, actions = jnp.asarray(self.rewards), len(self.rewards)
        numbers = {"epsilon": self.epsilon, "radius": self.radius, "tolerance": tolerance, "top": self.top}
        public = Public(
            features=jnp.asarray(self.table), **{k: jnp.asarray(x, rewards.dtype) for k, x in numbers.items()}
        )
        if self.reward_if is not None:
            public = public.replace(reward_if=self.reward_if, secrets=self.secrets)
        if capacity is not None:
            public = public.replace(capacity=capacity)
        best = rewards.max()

        def exists(action: jax.Array) -> jax.Array:
            return (action >= 0) & (action < actions)

        def score(action: jax.Array) -> dict[str, jax.Array]:
            regret = best - rewards[action]
            return {
                "success": exists(action) & (regret <= tolerance),
                "failed": ~exists(action),
                "regret": regret,
            }

        access = Access(
            lambda key, state, action: (state, rewards[action]), 0, lambda state, action: exists(action)
        )
        return Problem(public, access, score, recommendation=0, track=True)


def instance(key: jax.Array, actions: int, dim: int, epsilon: Any, kind: str = "masked") -> Bandit:
    """Draw a bandit with unit features whose linear model errs by at most `epsilon`.

    - `masked`: random features; the secret pays 1, and every other linear value is shrunk toward 0 by ε.
    - `needle`: the secret pays 1 and the rest 0; the features are a frame of coherence at most ε, which must
      be a concrete number.
    - `random`: random features; each linear value is off by an error drawn once from [−ε, ε].
    """
    kind, actions, dim = (
        Parameter("kind", None, kind=str, choices=KINDS).clean(kind),
        ACTIONS.clean(actions),
        DIM.clean(dim),
    )
    if not isinstance(epsilon, jax.core.Tracer):
        EPSILON.clean(float(epsilon))
    machine.require_memory(32 * actions * dim, f"a bandit with actions = {actions} and dim = {dim}")
    frame = needle_frame(actions, dim, float(epsilon)) if kind == "needle" else None
    return assemble(draw(key, actions, dim, epsilon, kind), epsilon, kind, frame)


def draw(key: jax.Array, actions: int, dim: int, epsilon: Any, kind: str) -> dict[str, jax.Array]:
    """What one run draws: its rewards and, but for `needle`, its features."""
    feature_key, secret_key, error_key = jax.random.split(key, 3)
    secret = jax.random.randint(secret_key, (), 0, actions)
    is_secret = jnp.arange(actions) == secret
    if kind == "needle":
        return {"rewards": is_secret.astype(float)}
    table = jax.random.normal(feature_key, (actions, dim), jnp.float32).astype(
        float
    )  # a third of float64's cost
    table = table / jnp.linalg.norm(table, axis=1, keepdims=True)
    linear = jnp.matmul(table, table[secret], precision="highest")
    if kind == "random":
        return {
            "table": table,
            "rewards": linear + epsilon * jax.random.uniform(error_key, (actions,), float, -1, 1),
        }
    return {"table": table, "rewards": jnp.where(is_secret, 1, _masked(linear, epsilon))}


def assemble(world: dict[str, jax.Array], epsilon: Any, kind: str, frame: Any) -> Bandit:
    """The bandit of a draw. `reward_if` is built from what is public alone."""
    rewards, table = world["rewards"], jnp.asarray(frame, float) if kind == "needle" else world["table"]
    if kind == "random":
        return Bandit(table, rewards, epsilon, top=1 + epsilon)

    def reward_if(secret: Any, action: Any) -> jax.Array:
        others = (
            0.0 if kind == "needle" else _masked(jnp.sum(table[secret] * table[action], axis=-1), epsilon)
        )
        return jnp.where(secret == action, 1.0, others)

    return Bandit(table, rewards, epsilon, reward_if=reward_if, secrets=len(rewards))


def require_needle(actions: int, dim: int, epsilon: float) -> None:
    if epsilon < (floor := frames.welch_bound(actions, dim)):
        raise Skip(
            f"needle needs epsilon of at least {floor:.4g}, the Welch bound for K = {actions}, d = {dim}"
        )


def needle_frame(actions: int, dim: int, epsilon: float) -> np.ndarray:
    """The cheapest frame of coherence at most ε: from a code, random, or optimised. It has a fixed seed."""
    require_needle(actions, dim, epsilon)
    least = math.inf
    for method in ("code", "random", "optimised"):
        vectors, coherence = _frame(method, actions, dim)
        if vectors is not None and coherence <= epsilon + 1e-12:
            return vectors
        least = min(least, coherence)
    raise Skip(
        f"needle needs epsilon of at least {least:.4g}, the best frame found for K = {actions}, d = {dim}"
    )


@lru_cache(maxsize=64)
def _frame(method: str, actions: int, dim: int) -> tuple[np.ndarray | None, float]:
    with precision.pinned(), jax.ensure_compile_time_eval():
        key, vectors = jax.random.key(0), None
        if method == "code":
            vectors = frames.from_code(actions, dim)
        elif method == "random":
            vectors = frames.random(key, actions, dim)
        elif actions**2 * max(dim, 64) <= _FRAME_WORK:
            vectors = frames.optimized(key, actions, dim)
        return (
            (None, math.inf) if vectors is None else (np.asarray(vectors), float(frames.coherence(vectors)))
        )


def _masked(linear: jax.Array, epsilon: Any) -> jax.Array:
    return jnp.sign(linear) * jnp.maximum(jnp.abs(linear) - epsilon, 0)
