import re
import shutil
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import commands
import jaxlb
from jaxlb.access import dense
from jaxlb.kernels import mdp
from jaxlb.learners.exploring import dqn
from jaxlb.problems.mdp import river_swim

LOW_RANK = {"instance": "low-rank", "states": 16, "learner": "dqn", "episodes": 128}


def test_its_values_converge_to_those_of_backward_induction():
    """With uniform play, one-hot states, and a memory that has wrapped around several times."""
    river = river_swim(3, 3)
    with jax.enable_x64(False):
        river = mdp.MDP(
            np.float32(river.transitions), np.float32(river.rewards), np.float32([1, 1, 1]) / 3, 3
        )
        problem = dense.problem(river, "episodic", 0.05)
        settings = {"chance": 1, "batch": 128, "replay": 8000, "learning_rate": 0.0005}
        agent = replace(dqn.DQN, fixed_sample=True)

        @jax.jit
        def learnt(key):
            run = jaxlb.start(key, agent, problem, 8000, settings)
            run = jax.lax.while_loop(lambda run: ~run.done, lambda run: jaxlb.step(agent, problem, run), run)
            network = run.state.training.network
            return jnp.array(
                [[dqn.every_q(problem.public, network, h, s) for s in range(3)] for h in range(3)]
            )

        # Each pair has about 400 steps in the memory, so its mean next value errs by about 0.025.
        assert np.asarray(learnt(jax.random.key(0))) == pytest.approx(np.asarray(mdp.solve(river).q), abs=0.1)


def test_seeds_and_traced_settings_share_one_program_and_run_side_by_side():
    settings = {"learning_rate": [0.001, 0.01], "chance": [0.1, 1], "decay": [1, 50], "period": [1, 32]}
    flags = [
        word for name, values in settings.items() for word in ("--set", f"{name}={values[0]},{values[1]}")
    ]
    planned = commands.run("sweep", "mdp", "--learner", "dqn", *flags, "--dry-run", "--gpu-memory", 80)
    assert "in 1 program(s)" in planned.out

    one_by_one, side_by_side = (
        jaxlb.sweep("mdp", settings=settings, runs=2, mapping=mapping, **LOW_RANK).runs
        for mapping in ("map", "vmap")
    )
    assert side_by_side["cumulative_regret"].tolist() == pytest.approx(
        one_by_one["cumulative_regret"], abs=1e-9
    )
    assert side_by_side["value"].tolist() == pytest.approx(one_by_one["value"], abs=1e-9)
    assert one_by_one.query("chance == 0.1 and run == 0")["cumulative_regret"].nunique() == 8


def test_a_copy_of_its_file_is_the_same_agent(tmp_path):
    copy = shutil.copy(dqn.__file__, tmp_path / "mine.py")
    copy.write_text(re.sub(r'Learner\(\s*"dqn"', 'Learner("mine"', copy.read_text()))
    rows = jaxlb.sweep("mdp", runs=3, **LOW_RANK | {"learner": ["dqn", f"{copy}:DQN"]}).runs
    built_in, mine = (own.tolist() for _, own in rows.groupby("learner")["cumulative_regret"])
    assert mine == built_in


@pytest.mark.parametrize(
    ("name", "sizes", "inputs", "outputs"),
    [
        ("tree", {"horizon": 3}, 4, 2),
        ("tree", {"horizon": 3, "features": "value", "dim": 16}, 16, 1),
        ("hypercube", {"coordinates": 4, "rounds": 2}, None, 1),
    ],
)
def test_it_takes_features_where_there_are_any_and_else_the_state(name, sizes, inputs, outputs):
    results = jaxlb.sweep(name, learner="dqn", budget=200, runs=4, settings={"replay": 64}, **sizes)
    assert not results.runs["failed"].any()
    layers = results.replay(0).states.training.network.layers
    assert layers[-1].bias.shape[-1] == outputs
    assert inputs in (None, layers[0].weights.shape[-2])
