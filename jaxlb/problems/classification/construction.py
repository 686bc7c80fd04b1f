"""Labels that are constant on blocks of states, seen through noise.

A state x is uniform on |S| states and lies in block x mod k. Its label is the block's secret bit with
probability 1/2 + γ. The class holds the 2^k labelings that are constant on blocks.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access import Outcome, Simulator
from jaxlb.core import Array, ArrayLike, Index, Scalar
from jaxlb.kernels import mdp
from jaxlb.kernels.arguments import concrete, real_array, require_whole
from jaxlb.kernels.mdp.validation import check_index
from jaxlb.runtime.machine import require_memory


class Listed(NamedTuple):
    """A classifier that tosses a coin at every state but those listed."""

    states: Array  # [n] ascending; an entry of -1, anywhere, lists nothing
    ones: Array  # [n] the chance that each gets label 1


@dataclass(frozen=True, eq=False)
class Instance:
    """A task of classifying S states that lie in k blocks.

    As an MDP it has one level, the actions are labels, and the right label pays 1.
    """

    blocks: int
    states: int
    margin: Scalar
    secret: Array  # [k] bits

    def chance(self, state: Index, label: Index) -> Array:
        """P(label | state)."""
        is_secret = self.secret[state % self.blocks] == label
        return 0.5 + jnp.where(is_secret, self.margin, -self.margin)

    @cached_property
    def simulator(self) -> Simulator:
        """The MDP from its formulas, at any size."""

        def step(key: Array, level: Array, state: Array, label: Array) -> Outcome:
            reward = mdp.sample_rewards(key, self.chance(state, label), "bernoulli")
            return Outcome(reward, state, jnp.zeros((), bool))

        def reset(key: Array) -> Array:
            return jax.random.randint(key, (), 0, self.states)

        return Simulator(1, self.states, 2, reset, step)

    @cached_property
    def mdp(self) -> mdp.MDP:
        """The dense form."""
        require_memory(32 * self.states**2, f"the dense form of {self.states} states")
        states, labels = jnp.indices((self.states, 2))
        uniform = jnp.full(self.states, 1 / self.states)
        stay = jax.nn.one_hot(states, self.states)
        return mdp.MDP(stay, self.chance(states, labels), uniform, 1)

    @cached_property
    def features(self) -> Array:
        """[S,2,2k], the indicator of the block and the label."""
        require_memory(32 * self.states * self.blocks, f"the features of {self.states} states")
        return self.feature(0, *jnp.indices((self.states, 2)))

    def feature(self, level: Index, state: Index, label: Index) -> Array:
        """[2k], one entry of `features`."""
        return jax.nn.one_hot(2 * (state % self.blocks) + label, 2 * self.blocks)

    def excess(self, classifier: Array | Listed) -> tuple[Array, Array]:
        """A classifier's true error less the best, and whether it is valid.

        It is the chance of label 1 (or the label) per block, [k], or per state, [S], or a `Listed`.
        """
        if isinstance(classifier, Listed):
            states, ones = classifier
            is_listed = states >= 0
            largest_before = jax.lax.cummax(jnp.append(-1, states))[:-1]
            is_in_order = (states > largest_before) & (states < self.states)
            lists_validly = (~is_listed | is_in_order).all()
            beyond_a_coin = jnp.where(is_listed, self._miss(states, ones) - 0.5, 0)
            share_wrong = 0.5 + beyond_a_coin.sum() / self.states
        elif isinstance(classifier, Array) and classifier.shape in ((self.blocks,), (self.states,)):
            ones = classifier.astype(float)
            lists_validly = jnp.ones((), bool)
            share_wrong = self._miss(jnp.arange(len(ones)), ones).mean()
        else:
            raise ValueError(
                f"a classifier is labels per block, [{self.blocks}], or per state, [{self.states}], "
                f"or a Listed, not {jax.tree.map(jnp.shape, classifier)}"
            )
        are_chances = ((ones >= 0) & (ones <= 1)).all()
        return 2 * self.margin * share_wrong, lists_validly & are_chances

    def _miss(self, states: Array, ones: Array) -> Array:
        """The chance that each state does not get its block's secret bit."""
        return abs(ones - self.secret[states % self.blocks])


def check_sizes(blocks: int, states: int) -> None:
    require_whole(blocks=blocks, states=states)
    if states % blocks:
        raise ValueError(f"states must be a multiple of blocks = {blocks}, not {states}")


def instance(blocks: int, states: int, margin: Scalar, secret: ArrayLike) -> Instance:
    """Make the instance whose block j has the label `secret[j]` with chance 1/2 + `margin`."""
    check_sizes(blocks, states)
    if concrete(margin) and not 0 <= float(margin) <= 0.5:
        raise ValueError(f"margin must be from 0 to 0.5, not {margin}")
    secret = real_array("secret", secret)
    if secret.shape != (blocks,):
        raise ValueError(f"secret must have a bit per block, [{blocks}], not {list(secret.shape)}")
    check_index("secret", secret, 2)
    return Instance(int(blocks), int(states), jnp.asarray(margin, float), jnp.asarray(secret, int))
