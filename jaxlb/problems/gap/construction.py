"""The MDP of Theorem 5.12.

Actions are 0..m-1, one for each vector of a frame. States are 0..m-1 and the absorbing state f = m, and the
start is uniform on 0..m-1. With G_sa = v_s·v_a and P = G_sa + 1/3, the first row that matches applies:

    state, action    feature      reward before the last level    next state
    f, 0             (0, 0)       0                               f
    f, any other     (-1, 0)      -1                              f
    s, s             (1/8, 0)     1/8                             f
    s, a*            (0, P·v_a)   P                               f
    s, any other a   (0, P·v_a)   -P/3                            a with probability P, else f

At the last level the reward is feature·θ*, with θ* = (1, v_a*). Rewards are exact.

An episode ends on reaching f, so no policy ever pays for acting there. The first two rows matter only to the
source's lemmas, and to a generative model that is asked about f.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access import Outcome, Query, Simulator
from jaxlb.access.model import Model, uniform_index
from jaxlb.access.simulator import allows_everything
from jaxlb.core import Array, ArrayLike, Index, Parameter
from jaxlb.kernels import frames
from jaxlb.kernels.arguments import warn_if_narrowed
from jaxlb.kernels.mdp import MDP
from jaxlb.problems.gap.inner_products import Frame, Stored, coded
from jaxlb.runtime.machine import require_memory

ALPHA = 1 / 6  # the largest coherence allowed
OFFSET = 2 * ALPHA  # added to G_sa, it gives a chance from 1/6 to 1/2
SAFE = 1 / 8  # what playing the state's own index earns
TOP_RETURN = ALPHA + OFFSET  # V*(s) = G_sa* + 1/3 is at most this
LEAST_RETURN = -OFFSET  # a step costs at most 1/6, and at most half of all episodes go on after it
TOLERANCE = 0.05  # the theorem's
_MOST_BACKED_UP = 2**12  # actions; with more, each run would spend seconds on finding the worst policy
_NORM_ULPS = 64  # how far from 1 the norm of a given vector may be

ACTIONS = Parameter("actions", None, "how many vectors to use: all of a code, else 2·dim", int, 2, 2**22)
HORIZON = Parameter(
    "horizon",
    8,
    "the levels of an episode",
    int,
    1,
    1000,
    static=False,
    scale="linear",
    static_on_demand=True,
)


class Rule(NamedTuple):
    """One row of the table."""

    reward: Array
    survival: Array  # the chance of moving to the state that the action names, and not to f


def rules(frame: Frame, horizon: Index, secret: Index, level: Index, state: Index, action: Index) -> Rule:
    """What the table says of a pair. The arguments broadcast."""
    scale = frame.inner(state, action) + OFFSET
    early_reward = jnp.where(action == secret, scale, -OFFSET * scale)
    reward = jnp.where(level == horizon - 1, scale * frame.inner(action, secret), early_reward)
    ordinary, constant = _cases(frame, state, action)
    return Rule(
        reward=jnp.where(ordinary, reward, constant),
        survival=jnp.where(ordinary & (action != secret), scale, 0),
    )


def features(frame: Frame, level: Index, state: Index, action: Index) -> Array:
    """φ(s, a), [..., dim + 1], the same at every level. The state and the action broadcast."""
    ordinary, constant = _cases(frame, state, action)
    scale = jnp.where(ordinary, frame.inner(state, action) + OFFSET, 0)
    first = constant[..., None].astype(scale.dtype)
    return jnp.concatenate([first, scale[..., None] * frame.vectors(action)], axis=-1)


def _cases(frame: Frame, state: Index, action: Index) -> tuple[Array, Array]:
    """Whether a pair is in the table's last two rows, and its feature's first coordinate."""
    absorbed = jnp.equal(state, frame.count)
    own = jnp.equal(state, action)
    constant = jnp.where(absorbed & (action != 0), -1.0, jnp.where(own, SAFE, 0.0))
    return ~absorbed & ~own, constant


def model(frame: Frame, horizon: int, secret: Index) -> Model:
    """The MDP, from which its other forms follow. An episode ends at f, so no action is allowed there."""
    count = frame.count

    def move(draws: Array, level: Index, state: Index, action: Index) -> Outcome:
        rule = rules(frame, horizon, secret, level, state, action)
        absorbed = draws[0] >= rule.survival
        return Outcome(rule.reward, jnp.where(absorbed, count, action).astype(int), over=absorbed)

    def backup(level: Index, state: Index, action: Index, later: Array) -> Array:
        rule = rules(frame, horizon, secret, level, state, action)
        survival = rule.survival.astype(later.dtype)
        return rule.reward + survival * later[action] + (1 - survival) * later[count]

    def best_values() -> Array:
        states = jnp.arange(count)
        values = jnp.where(states == secret, SAFE, frame.inner(states, secret) + OFFSET).astype(float)
        return jnp.pad(jnp.broadcast_to(values, (horizon, count)), ((0, 1), (0, 1)))

    return Model(
        horizon=horizon,
        states=count + 1,
        actions=count,
        move=move,
        backup=backup,
        start=lambda draws: uniform_index(count, draws[0]),
        initial=lambda: (jnp.arange(count + 1) < count) / float(count),
        allows=lambda level, state, action: state < count,
        top_return=lambda level: TOP_RETURN,
        stationary_moves=True,
        best=lambda: optimal_values(frame)[secret],
        best_values=best_values,
        least_return=LEAST_RETURN if count > _MOST_BACKED_UP else None,
    )


def as_in_source(ending: Model) -> Model:
    """The same MDP with actions at f, as in the table's first two rows."""
    return replace(ending, allows=allows_everything, least_return=None)


@jax.tree_util.register_static
@dataclass(frozen=True)
class Pairs:
    """The pairs of the states other than f, as `generative.Pairs`."""

    count: int
    levels: int

    def draw(self, key: Array, level: Array) -> Query:
        return Query(level, *jax.random.randint(key, (2,), 0, self.count))

    def legal(self, level: Array, state: Array, action: Array) -> bool:
        return True

    def greedy(self, q: Callable[[int, int], Array]) -> Array:
        """a* is best in every state but its own, and so in one of any two."""
        return jnp.maximum(q(0, 0), q(0, 1)).argmax()


@jax.jit
def optimal_values(frame: Frame) -> Array:
    """V* from the uniform start for each secret, [m]. V*(s) = G_sa* + 1/3, except that V*(a*) = 1/8."""
    weights = jnp.zeros(frame.dim)
    ones = jnp.ones(frame.count, jax.eval_shape(frame.products, weights).dtype)
    (vector_sum,) = jax.linear_transpose(frame.products, weights)(ones)  # a code's vectors are never listed
    other_products = frame.products(vector_sum) - 1  # the sum of G_sa* over s ≠ a*
    return (other_products + OFFSET * (frame.count - 1) + SAFE) / frame.count


def require_coherence(coherence: float, what: str, rounding: float = 1e-12) -> None:
    """Refuse a frame on which Q* would not be linear with a gap of 1/24."""
    if not coherence <= ALPHA + rounding:
        raise ValueError(f"{what} has coherence {coherence:.6g}, and the construction needs at most 1/6")


def require_margin(frame: Frame, tolerance: float, secret: Index | slice = slice(None)) -> None:
    """Refuse a frame on which a policy that earns 1/8 without knowing a* would be near-optimal."""
    least_margin = (1 - 1 / frame.count) * (OFFSET - frame.coherence - SAFE)
    if least_margin > tolerance:
        return
    with jax.ensure_compile_time_eval():
        margin = np.asarray(optimal_values(frame))[secret].min() - SAFE
    if not margin > tolerance:
        raise ValueError(
            f"on this frame a policy that ignores the secret is within {margin:.4g} of optimal, and that "
            f"must exceed the tolerance, {tolerance:g}"
        )


@dataclass(frozen=True, eq=False)
class Instance:
    """One of Wang, Wang and Kakade's MDPs, with m actions, m + 1 states and H levels.

    Its optimal values Q* are linear in the features, with weights θ*. Its dense arrays are built on first
    use, and refused if they would not fit.

    An episode ends in the last state, f, so in `mdp` and `features` it pays nothing and its features are 0.
    The source plays on there, at a cost for every action but 0, as `source_mdp` and `source_features` do.
    """

    frame: Frame
    horizon: int
    secret: Index

    @property
    def model(self) -> Model:
        """The MDP, from which its other forms follow."""
        return model(self.frame, self.horizon, self.secret)

    @property
    def simulator(self) -> Simulator:
        """The MDP from its formulas, at any size."""
        return self.model.simulator

    def feature(self, level: Index, state: Index, action: Index) -> Array:
        """One pair's features, [dim + 1], at any size."""
        ended = jnp.equal(state, self.frame.count)[..., None]
        return jnp.where(ended, 0, features(self.frame, level, state, action))

    @property
    def theta(self) -> Array:
        """θ*, [dim + 1], with Q* = features·θ* at every level."""
        return jnp.insert(self.frame.vectors(self.secret), 0, 1)

    @cached_property
    def mdp(self) -> MDP:
        """Transitions [m + 1, m, m + 1] and rewards [H, m + 1, m]."""
        return self._dense(self.model)

    @cached_property
    def features(self) -> Array:
        """[m + 1, m, dim + 1]."""
        return self._dense_features().at[-1].set(0)

    @cached_property
    def source_mdp(self) -> MDP:
        """The source's tensors, which its lemmas are about."""
        return self._dense(as_in_source(self.model))

    @cached_property
    def source_features(self) -> Array:
        """The source's features, [m + 1, m, dim + 1]."""
        return self._dense_features()

    def _dense(self, form: Model) -> MDP:
        entries = form.states * form.actions * (form.states + form.horizon)
        require_memory(
            8 * entries, f"the dense MDP with {form.actions} actions (its .simulator is not dense)"
        )
        return form.mdp

    def _dense_features(self) -> Array:
        count = self.frame.count
        entries = (count + 1) * count * (self.frame.dim + 1)
        require_memory(8 * entries, f"the dense features for {count} actions")
        return jax.jit(features)(self.frame, 0, jnp.arange(count + 1)[:, None], jnp.arange(count))


def instance(vectors: ArrayLike, horizon: int, secret: Index, actions: int | None = None) -> Instance:
    """Make the MDP with a constant gap whose best action is `secret`.

    Each of its m actions has a unit vector in `dim` dimensions.

    Args:
        vectors: Unit vectors [m, dim] with coherence at most 1/6, or a `frames.Code`, which is never stored.
        actions: How many of the vectors to use, by default all.
    """
    horizon = HORIZON.clean(horizon)
    frame = _code(vectors, actions) if isinstance(vectors, frames.Code) else _array(vectors, actions)
    if not isinstance(secret, jax.core.Tracer):
        secret = np.asarray(secret).item() if np.ndim(secret) == 0 else secret
        secret = Parameter("secret", None, kind=int, low=0, high=frame.count - 1).clean(secret)
        if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(frame)):
            require_margin(frame, TOLERANCE, secret)
    return Instance(frame, horizon, secret)


def prefix(actions: int | None, size: int, what: str) -> int:
    """The number of actions, if a frame with `size` vectors has so many."""
    count = ACTIONS.clean(size if actions is None else actions)
    if count > size:
        raise ValueError(f"actions must be at most {size}, the size of {what}, not {count}")
    return count


def _code(code: frames.Code, actions: int | None) -> Frame:
    count = prefix(actions, code.size, "the code")
    require_coherence(code.coherence(count), "the code")
    return coded(code, count)


def _array(vectors: ArrayLike, actions: int | None) -> Frame:
    warn_if_narrowed(vectors)
    with jax.ensure_compile_time_eval():
        rows = jnp.asarray(vectors)
        if rows.ndim != 2 or len(rows) < 2 or rows.shape[1] < 1 or jnp.iscomplexobj(rows):
            raise ValueError(f"vectors must be real and shaped [m, dim] with m ≥ 2, not {list(rows.shape)}")
        rows = rows[: prefix(actions, len(rows), "vectors")].astype(jnp.result_type(rows, float))
        if isinstance(rows, jax.core.Tracer):
            return Stored(rows, ALPHA)
        rounding = _NORM_ULPS * float(jnp.finfo(rows.dtype).eps)
        norms = np.linalg.norm(rows, axis=1)
        wrong = np.flatnonzero(~(np.abs(norms - 1) <= rounding))
        if wrong.size:
            raise ValueError(f"vectors must have norm 1, but row {wrong[0]} has norm {norms[wrong[0]]}")
        coherence = float(frames.coherence(rows))
    require_coherence(coherence, "vectors", rounding)
    return Stored(rows, coherence)
