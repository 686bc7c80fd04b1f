"""Under `jit`, an argument may be a JAX array from outside, whose value is known while tracing."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxlb
from jaxlb.kernels import confidence, exact_set, frames
from jaxlb.problems import classification

FEATURES = np.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.6]])
MEANS = FEATURES @ [0.5, 0.2]


def after_one_trial(features, epsilon, radius, action):
    state = confidence.init(features, epsilon, radius)
    return confidence.update(state, features, action, 0.5).width


def bounds_by(kernel):
    def bounds(features, epsilon, radius, count):
        return kernel.value_bounds(features, features, MEANS, epsilon, radius, count)

    return bounds


def frame(features, coherence):
    return frames.random(jax.random.key(0), 4, 16, coherence)


def margin_of(features, margin):
    return classification.instance(2, 4, margin, [0, 1]).margin


def floor(features, noise, epsilon, tolerance):
    return jaxlb.floors.bandit(features, MEANS, noise, epsilon, tolerance).time


CALLS = {
    "confidence.update": (after_one_trial, 0.01, 1.0, 0),
    "confidence.value_bounds": (bounds_by(confidence), 0.01, 1.0, 2),
    "exact_set.value_bounds": (bounds_by(exact_set), 0.01, 1.0, 2),
    "frames.random": (frame, 0.6),
    "classification.instance": (margin_of, 0.25),
    "floors.bandit": (floor, 1.0, 0.0, 0.0),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_known_array_does_what_a_python_number_does(name):
    function, *numbers = CALLS[name]
    arrays = [jnp.asarray(number) for number in numbers]
    from_numbers = jax.jit(lambda features: function(features, *numbers))(FEATURES)
    from_arrays = jax.jit(lambda features: function(features, *arrays))(FEATURES)
    assert np.allclose(from_arrays, from_numbers, rtol=1e-9)


def test_a_known_array_is_still_checked():
    epsilon = jnp.asarray(-1.0)
    with pytest.raises(ValueError, match="epsilon must be a positive finite number or 0"):
        jax.jit(lambda features: confidence.init(features, epsilon))(FEATURES)
