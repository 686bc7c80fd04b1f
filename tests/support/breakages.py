"""Ways to break an experiment itself, each with a claim that must notice when it is measured again.

Each changes only traced values or stored rows, so the second measurement compiles nothing.
"""

import shutil
from dataclasses import replace

import jax.numpy as jnp

import jaxlb
from jaxlb.atlas import eluder
from jaxlb.kernels import frames
from jaxlb.problems import bandit, tree
from jaxlb.problems.bandit import hardest


def swept_with(only="", **change):
    def apply(patch, rows, sweep=jaxlb.sweep):
        def changed(experiment, out, **options):
            applies = not only or out.name == only
            return sweep(experiment, out=out, **(options | change if applies else options))

        shutil.rmtree(rows / only)
        patch.setattr(jaxlb, "sweep", changed)

    return apply


def patched(owner, name, wrap):
    def apply(patch, rows):
        for file in rows.glob("*.parquet"):
            file.unlink()
        patch.setattr(owner, name, wrap(getattr(owner, name)))

    return apply


def swapped(control, hard):
    def apply(patch, rows):
        shutil.rmtree(rows / hard)
        shutil.copytree(rows / control, rows / hard)
        patch.setattr(jaxlb, "sweep", lambda *name, **options: None)

    return apply


def overstated_floor(patch, rows):
    shutil.rmtree(rows / "exact")
    patch.setattr(hardest, "shares", lambda *point: (0.005, 0.005))


def without_signs(random):
    return lambda *arguments: abs(random(*arguments))


def with_large_errors(instance):
    return lambda *arguments: replace(instance(*arguments), epsilon=0.5)


def with_a_linear_class(needle):
    def linear(*sizes):
        features, _ = needle(*sizes)
        return features, features @ features.T

    return linear


def with_many_rewards(reward):
    return lambda self, leaf: jnp.where(leaf % 5 == 1, 1.0, 0)


BREAKAGES = {
    "band": (overstated_floor, "On hardest"),
    "phase-diagram": (swept_with(tolerance=0.02, runs=4), "Condition (4)"),
    "frames": (patched(frames, "random", without_signs), "random signs"),
    "widths": (patched(bandit, "instance", with_large_errors), "Lemma 2"),
    "eluder": (patched(eluder, "_needle", with_a_linear_class), "K − 1"),
    "lure": (swept_with(radius=50, runs=4), "lose 1/2"),
    "regret-slope": (swept_with(height=0.02, runs=4), "loses ε√d a round"),
    "regret-growth": (swept_with(radius=100, runs=4), "far slower"),
    "regret-features": (swept_with(radius=100, runs=4), "features pay"),
    "classification": (swept_with(margin=0.5), "the power −2"),
    "tree": (swept_with(tolerance=1), "succeeds with chance"),
    "tree-features": (patched(tree.Instance, "reward", with_many_rewards), "its error bound"),
    "offline": (swapped("on-policy", "lspe"), "the base of lspe"),
    "hypercube": (swapped("global", "mean"), "Control"),
    "gap": (swapped("coded", "generative"), "Control"),
    "linearity": (swept_with("gap", budget=4), "on gap at H = 2"),
    "exploration": (swept_with(episodes=8, runs=4), "At a tuned scale"),
    "neural": (swapped("mdp-one-hot", "mdp-dqn"), "Control"),
}
