"""`dqn` (Mnih and others, 2015): Q-learning with a neural network, a replay memory and a target network.

After each action it draws a batch of past steps, and moves Q(h, s, a) toward r + max Q′(h + 1, s′, ·). Q′ is
the target network, which is a copy of Q that is renewed every `period` steps.

The file needs nothing private, so copy it to start an agent of your own. It departs from the paper in these
ways:

- The horizon is finite, so there is no discount, and the network is told the level h.
- Features belong to a pair, so the network takes one pair's features and gives one value. Without features it
  takes the state, one-hot, and gives a value for each action.
- It learns from the first step on, and after every step, since here it is samples that are scarce.
- The optimiser is Adam.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import DTypeLike

import jaxlb
from jaxlb.access.episodic import RESET
from jaxlb.access.simulator import Outcome

SETTINGS = (
    jaxlb.Parameter("learning_rate", 0.001, "Adam's", low=0, high=1e6),
    jaxlb.Parameter("chance", 0.1, "of a uniform action, once it has decayed", low=0, high=1),
    jaxlb.Parameter("decay", 100, "the episodes over which that chance falls from 1", int, 1),
    jaxlb.Parameter("period", 32, "the steps between two copies to the target network", int, 1),
    jaxlb.Parameter("width", 32, "of a hidden layer", int, 1, 2**12),
    jaxlb.Parameter("depth", 2, "the hidden layers", int, 1, 16),
    jaxlb.Parameter("batch", 16, "the past steps in each update", int, 1, 2**12),
    jaxlb.Parameter("replay", 2**15, "the latest steps that the memory holds", int, 1, 2**24),
)
TRACED = ("learning_rate", "chance", "decay", "period")  # these set no shape, so all values share a program
LAST_LAYER_SCALE = 0.01
PAIRS_AT_ONCE = 2**10  # when a whole policy is worked out, so that a large MDP needs little memory


class Layer(NamedTuple):
    weights: Array  # [inputs, outputs]
    bias: Array  # [outputs]


class Network(NamedTuple):
    levels: Array  # [H, width] added to the first layer, as a one-hot level among the inputs would be
    layers: list[Layer]


class Step(NamedTuple):
    """One step of an episode. In the memory, each field has a leading axis."""

    level: Array
    state: Array
    action: Array
    reward: Array
    next_state: Array
    over: Array


class Training(NamedTuple):
    network: Network
    target: Network
    moments: optax.OptState


class State(NamedTuple):
    settings: dict[str, Array]  # those that are traced
    key: Array
    training: Training
    memory: Step
    batch: Array  # [batch] the places in the memory that the last update drew
    steps: Array  # [] the actions played so far
    episodes: Array  # [] those begun so far
    level: Array  # [] where the episode under way stands
    here: Array  # []
    over: Array  # []


def new_network(key: Array, horizon: int, sizes: list[int], dtype: DTypeLike) -> Network:
    """He's random weights, but smaller in the last layer, so that all values start near 0."""
    layers = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        normal = jax.random.normal(jax.random.fold_in(key, index), (inputs, outputs), dtype)
        layers.append(Layer(normal * (2 / inputs) ** 0.5, jnp.zeros(outputs, dtype)))
    layers[-1] = layers[-1]._replace(weights=LAST_LAYER_SCALE * layers[-1].weights)
    return Network(levels=jnp.zeros((horizon, sizes[1]), dtype), layers=layers)


def forward(network: Network, level: Array, inputs: Array) -> Array:
    first, *others = network.layers
    signal = inputs.astype(first.weights.dtype) @ first.weights + first.bias + network.levels[level]
    for layer in others:
        signal = jax.nn.relu(signal) @ layer.weights + layer.bias
    return signal


def q(public: jaxlb.Public, network: Network, level: Array, state: Array, actions: Array) -> Array:
    """The values of one action, or of an array of them."""
    takes_features = network.layers[-1].bias.size == 1 and public.actions > 1
    if takes_features:
        return forward(network, level, public.features(level, state, actions))[..., 0]
    return forward(network, level, jax.nn.one_hot(state, len(network.layers[0].weights)))[actions]


def available(public: jaxlb.Public, level: Array, state: Array) -> Array:
    """[A], which actions may be played."""
    return jnp.broadcast_to(public.allows(level, state, jnp.arange(public.actions)), public.actions)


def every_q(public: jaxlb.Public, network: Network, level: Array, state: Array) -> Array:
    """[A], with −∞ for an action that may not be played."""
    values = q(public, network, level, state, jnp.arange(public.actions))
    return jnp.where(available(public, level, state), values, -jnp.inf)


def init(key: Array, public: jaxlb.Public, settings: Mapping[str, Any], budget: Array) -> State:
    hidden = [settings["width"] for _ in range(settings["depth"])]
    zero = jnp.zeros((), int)
    if public.features is None or settings["one_hot"] or public.actions == 1:
        sizes = [public.states, *hidden, public.actions]
    else:
        sizes = [len(public.features(zero, zero, zero)), *hidden, 1]

    network_key, replay_key = jax.random.split(key)
    dtype = jnp.result_type(public.tolerance)  # float64, unless the sweep asks for float32
    network = new_network(network_key, int(public.horizon), sizes, dtype)
    over = jnp.ones((), bool)
    blank = Step(level=zero, state=zero, action=zero, reward=jnp.zeros((), dtype), next_state=zero, over=over)
    return State(
        settings={name: jnp.asarray(settings[name]) for name in TRACED},
        key=replay_key,
        training=Training(network, target=network, moments=optax.adam(0).init(network)),
        memory=jax.tree.map(lambda field: jnp.full(settings["replay"], field), blank),
        batch=jnp.zeros(settings["batch"], int),
        steps=zero,
        episodes=zero,
        level=zero,
        here=zero,
        over=over,
    )


def act(key: Array, public: jaxlb.Public, state: State) -> tuple[Array, bool]:
    coin, place = jax.random.uniform(key, (2,))
    counts = available(public, state.level, state.here).cumsum()
    uniform = (counts <= place * counts[-1]).sum()
    greedy = every_q(public, state.training.network, state.level, state.here).argmax()
    chance = jnp.maximum(state.settings["chance"], 1 - state.episodes / state.settings["decay"])
    action = jnp.where(coin < chance, uniform, greedy)
    return jnp.where(state.over, RESET, action), False


def update(public: jaxlb.Public, state: State, batch: Step) -> Training:
    """One step of Adam on the batch's errors."""
    training = state.training

    def target(step: Step) -> Array:
        later = every_q(public, training.target, step.level + 1, step.next_state).max()
        return step.reward + jnp.where(step.over, 0, later)

    targets = jax.vmap(target)(batch)

    def loss(network: Network) -> Array:
        values = jax.vmap(lambda step: q(public, network, step.level, step.state, step.action))(batch)
        return optax.huber_loss(values, targets).mean()

    adam = optax.adam(state.settings["learning_rate"].astype(targets.dtype))
    changes, moments = adam.update(jax.grad(loss)(training.network), training.moments)
    network = optax.apply_updates(training.network, changes)
    copy = optax.periodic_update(network, training.target, state.steps, state.settings["period"])
    return Training(network, target=copy, moments=moments)


def observe(public: jaxlb.Public, state: State, action: Array, outcome: Outcome) -> State:
    acted = action != RESET
    step = Step(
        level=state.level,
        state=state.here,
        action=action,
        reward=(outcome.reward - public.least_reward) / public.reward_range,
        next_state=outcome.state,
        over=outcome.over,
    )
    # A reset is no step. It is written to the place that the next action will take, and is never drawn.
    size = len(state.memory.over)
    memory = jax.tree.map(
        lambda old, new: old.at[state.steps % size].set(new.astype(old.dtype)), state.memory, step
    )
    steps = state.steps + acted
    draws = jax.random.uniform(jax.random.fold_in(state.key, steps), state.batch.shape)
    places = (draws * jnp.minimum(steps, size)).astype(int)
    state = state._replace(
        memory=memory,
        batch=places,
        steps=steps,
        episodes=state.episodes + ~acted,
        level=jnp.where(acted, state.level + 1, 0),
        here=outcome.state,
        over=outcome.over,
    )
    batch = jax.tree.map(lambda field: field[places], memory)
    training = jax.lax.cond(acted, lambda: update(public, state, batch), lambda: state.training)
    return state._replace(training=training)


def recommend(public: jaxlb.Public, state: State) -> Array:
    """[H, S], the greedy policy."""

    def best_at_each_level(here: Array) -> Array:
        values = jax.vmap(lambda level: every_q(public, state.training.network, level, here))
        return values(jnp.arange(public.horizon)).argmax(axis=1)

    states_at_once = max(1, PAIRS_AT_ONCE // public.actions)
    return jax.lax.map(best_at_each_level, jnp.arange(public.states), batch_size=states_at_once).T


DQN = jaxlb.Learner(
    "dqn",
    init,
    act,
    observe,
    recommend,
    access="episodic",
    settings={each.name: each.default for each in SETTINGS} | {"one_hot": False},
    traced=TRACED,
    ranges=SETTINGS,
    needs={"states": "states that are numbered", "least_reward": "the range of the rewards"},
    budget=2048,
    float32=True,
    knows="the features, S, A, H and the range of the rewards; it explores only by chance",
)
