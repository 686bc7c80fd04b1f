"""A user's experiment that compiles quickly and whose laws are known: find one of 2^bits boxes."""

import jax
import jax.numpy as jnp

import jaxlb


def draw(key, point, shared):
    return jax.random.randint(key, (), 0, 2 ** point["bits"]) + point["shift"]


def problem(secret, point, shared):
    access = jaxlb.Access(
        lambda key, state, box: (state, jnp.float64(box == secret)), 0, lambda state, box: box >= 0
    )
    return jaxlb.Problem(jaxlb.Public(), access, lambda box: {"success": box == secret, "secret": secret}, 0)


walk = jaxlb.Learner(
    "walk",
    init=lambda key, public, settings, budget: {"box": settings["first"], "found": False},
    act=lambda key, public, state: (state["box"], state["found"]),
    observe=lambda public, state, box, answer: {"box": box + (answer == 0), "found": answer == 1},
    recommend=lambda public, state: state["box"],
    settings={"first": 0},
)
scan = jaxlb.Learner(
    "scan",
    init=lambda key, public, settings, budget: {"box": 0, "hit": -1},
    act=lambda key, public, state: (state["box"], False),
    observe=lambda public, state, box, answer: {
        "box": box + 1,
        "hit": jnp.where(answer == 1, box, state["hit"]),
    },
    recommend=lambda public, state: state["hit"],
    fixed_sample=True,
)
boxes = jaxlb.Experiment(
    "boxes",
    parameters=[
        jaxlb.Parameter("bits", 4, kind=int, low=0, static=False, scale="linear"),
        jaxlb.Parameter("shift", 0, kind=int, static=False, adversary=True),
    ],
    learners=[walk, scan],
    draw=draw,
    problem=problem,
    budget=lambda point, learner: 2 ** (point["bits"] + 2),
    theory=lambda point, level: [jaxlb.Bound("law", level * 2 ** point["bits"], "the law", "exact")],
    checks=lambda key, point: [jaxlb.Check("bits", point["bits"], "≤ 8", point["bits"] <= 8)],
    rates=[jaxlb.Rate("bits")],
    axes=["bits"],
)
