"""Results whose rows a test draws itself, so that it can afford thousands of sweeps with a known truth."""

from functools import cache

import jax.numpy as jnp

import jaxlb

# A learner stops at once, and its loss is its setting. A test then replaces the rows.
tunable = jaxlb.Learner(
    "tunable",
    init=lambda key, public, settings, budget: settings["scale"],
    act=lambda key, public, state: (0, True),
    observe=lambda public, state, query, answer: state,
    recommend=lambda public, state: state,
    settings={"scale": 1.0},
    traced=["scale"],
)
losses = jaxlb.Experiment(
    "losses",
    parameters=[jaxlb.Parameter("ideal", 0.0)],
    learners=[tunable],
    draw=lambda key, point, shared: (),
    problem=lambda world, point, shared: jaxlb.Problem(
        jaxlb.Public(),
        jaxlb.Access(lambda key, state, query: (state, 0.0)),
        lambda scale: {"success": True, "loss": jnp.abs(scale - point["ideal"]), "gain": scale},
    ),
    budget=lambda point, learner: 10**6,
    axes=["ideal"],
)


@cache
def _template(scales, runs):
    return jaxlb.sweep(losses, settings={"scale": list(range(scales))}, runs=runs)


def results(**columns):
    """Each column is [scales, runs]."""
    template = _template(*next(iter(columns.values())).shape)
    rows = template.runs.assign(**{name: values.ravel() for name, values in columns.items()})
    return jaxlb.Results(template.description, rows)
