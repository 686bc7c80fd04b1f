"""The interval on a log holds the true value as often as it says, by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jaxlb import diagnose

CONFIDENCE = 0.9  # lower than the default, so that a few hundred logs can show a shortfall
LOGS = 200


def clicks(count, rows=200, **options):
    table = {"x": np.ones((rows, 1)), "reward": np.arange(rows) < count}
    return diagnose.logs(table, start=[1], **options)


@pytest.mark.parametrize("count", [0, 1, 3, 20, 200])
def test_for_a_rate_of_clicks_it_is_clopper_and_pearsons(count):
    report = clicks(count, resamples=20_000)
    exact = stats.binomtest(count, 200).proportion_ci()
    assert (report.low, report.high) == pytest.approx(exact, abs=0.03 * (exact.high - exact.low))


def test_no_click_is_not_taken_for_no_noise():
    report = clicks(0, error=0.001)
    assert report.samples_needed == pytest.approx(1.96**2 * (1 / 200) / 0.001**2, rel=0.02)
    assert "from 0 to 1" in report.verdict
    assert clicks(0, reward_range=(0, 50)).high == pytest.approx(50 * report.high)


def rare_arms(times, arms, draw):
    """The target plays some arms that were each logged a few times, among 300 rows of another."""

    def simulate(rng):
        arm = np.repeat(np.arange(arms + 1), [300] + [times] * arms)
        means = np.where(arm == 0, 0.1, 0.4)
        table = {"x": np.eye(arms + 1)[arm], "reward": draw(rng, means)}
        return table, {"start": [0] + [1 / arms] * arms}, 0.4

    return simulate


def normal(rng, means):
    return rng.normal(means)


def coins(rng, means):
    return rng.random(len(means)) < means


def rare_clicks(rng):
    return {"x": np.ones((200, 1)), "reward": rng.random(200) < 0.005}, {"start": [1]}, 0.005


def episodes(count, shared, signal=1.0):
    """Each of 5 steps pays `signal`, a term that its episode shares, and one of its own."""

    def simulate(rng):
        episode, level = np.divmod(np.arange(5 * count), 5)
        reward = signal + shared * rng.normal(size=count)[episode] + 0.5 * rng.normal(size=5 * count)
        table = pd.DataFrame({"episode": episode, "level": level, "x": 1.0, "next_x": 1.0, "reward": reward})
        return table, {"start": [1]}, 5 * signal

    return simulate


def rare_good_episodes(rng):
    """One episode in twenty pays 1 at each of its 5 steps."""
    episode, level = np.divmod(np.arange(500), 5)
    reward = (rng.random(100) < 0.05)[episode]
    table = pd.DataFrame({"episode": episode, "level": level, "x": 1.0, "next_x": 1.0, "reward": reward})
    return table, {"start": [1]}, 0.25


def an_arm_in_few_clusters(clusters):
    """The target's arm was shown to a few of 60 users, each of whom has 30 rows and a taste of their own."""

    def simulate(rng):
        user = np.repeat(np.arange(60), 30)
        table = {"user": user, "x": np.eye(2)[1 * (user < clusters)], "reward": rng.normal(size=60)[user]}
        table["reward"] += rng.normal(0, 0.3, len(user))
        return table, {"start": [0, 1], "cluster": "user"}, 0

    return simulate


def uneven_clusters(rng):
    user = np.repeat(np.arange(30), np.ceil(rng.lognormal(2, 1.5, 30)).astype(int))
    table = {"user": user, "x": np.ones((len(user), 1)), "reward": rng.normal(rng.normal(size=30)[user])}
    return table, {"start": [1], "cluster": "user"}, 0


def walks(ids):
    """A lazy walk on 3 states that pays its state, for 4 steps from a uniform start."""

    def simulate(rng):
        path = (rng.integers(3, size=(100, 1)) + rng.integers(2, size=(100, 5)).cumsum(1)) % 3
        episode, level = np.divmod(np.arange(400), 4)
        state = path[:, :4].ravel()
        table = {"level": level, "x": np.eye(3)[state], "next_x": np.eye(3)[path[:, 1:].ravel()]}
        table["reward"] = rng.normal(state)
        if ids:
            return table | {"episode": episode}, {"start": [1 / 3] * 3}, 4
        order = rng.permutation(400)
        return {name: column[order] for name, column in table.items()}, {"start": [1 / 3] * 3}, 4

    return simulate


def long_tail(rng):
    """One of two equally likely actions pays 1, and each step ends the episode with a chance of 0.3."""
    lengths = rng.geometric(0.3, 300)
    episode = np.repeat(np.arange(300), lengths)
    level = np.concatenate(list(map(np.arange, lengths)))
    action = rng.integers(2, size=len(level))
    table = {
        "episode": episode,
        "level": level,
        "terminated": level == lengths[episode] - 1,
        "reward": action,
    }
    table |= {"x": np.eye(2)[action], "next_x": np.full((len(level), 2), 0.5)}
    return table, {"start": [0.5, 0.5]}, 0.5 / 0.3


PLENTY = {
    "independent rows": walks(ids=False),
    "episodes": walks(ids=True),
    "correlated episodes": episodes(200, shared=1),
    "nothing to find": episodes(200, shared=1, signal=0),
    "a long tail of levels": long_tail,
}
SCARCE = {
    "rare clicks": rare_clicks,
    "rare good episodes": rare_good_episodes,
    "an arm logged once": rare_arms(1, 1, normal),
    "an arm logged three times": rare_arms(3, 1, normal),
    "clicks on an arm logged three times": rare_arms(3, 1, coins),
    "ten arms logged once": rare_arms(1, 10, normal),
    "clicks on ten arms logged twice": rare_arms(2, 10, coins),
    "an arm in one cluster": an_arm_in_few_clusters(1),
    "an arm in three clusters": an_arm_in_few_clusters(3),
    "clusters of uneven sizes": uneven_clusters,
    "two correlated episodes": episodes(2, shared=3),
    "three correlated episodes": episodes(3, shared=3),
    "ten correlated episodes": episodes(10, shared=3),
}


def coverage(simulate, logs):
    rng = np.random.default_rng(0)
    covered = []
    for seed in range(logs):
        table, options, value = simulate(rng)
        report = diagnose.logs(table, confidence=CONFIDENCE, resamples=200, seed=seed, **options)
        covered.append(report.low <= value <= report.high)
    return np.mean(covered)


def three_errors(logs):
    return 3 * np.sqrt(CONFIDENCE * (1 - CONFIDENCE) / logs)


SIZES = [LOGS, pytest.param(10 * LOGS, marks=pytest.mark.slow)]


@pytest.mark.parametrize("logs", SIZES)
@pytest.mark.parametrize("kind", PLENTY | SCARCE)
def test_it_covers(kind, logs):
    assert coverage((PLENTY | SCARCE)[kind], logs) >= CONFIDENCE - three_errors(logs)


@pytest.mark.parametrize("shared", [0, 1])
def test_with_plenty_of_data_it_is_little_wider_than_it_must_be(shared):
    table, options, _ = episodes(2000, shared)(np.random.default_rng(0))
    report = diagnose.logs(table, **options)
    error = np.sqrt((25 * shared + 5 * 0.25) / 2000)
    assert report.high - report.low == pytest.approx(2 * 1.96 * error, rel=0.1)


@pytest.mark.parametrize("count", [3, 5, 10])
def test_with_few_episodes_it_is_hardly_narrower_than_students_on_their_returns(count):
    rng = np.random.default_rng(0)
    ratios = []
    for _ in range(20):
        table, options, _ = episodes(count, shared=30)(rng)
        report = diagnose.logs(table, confidence=CONFIDENCE, **options)
        students = stats.ttest_1samp(table.groupby("episode")["reward"].sum(), 0).confidence_interval(
            CONFIDENCE
        )
        ratios.append((report.high - report.low) / (students.high - students.low))
    assert min(ratios) >= 0.95


def test_a_long_tail_gets_the_mean_return_and_is_named_in_the_verdict():
    table, options, _ = long_tail(np.random.default_rng(3))
    report = diagnose.logs(table, **options)
    assert report.estimate == pytest.approx(len(table["level"]) / 300 / 2, abs=0.02)
    assert "too few rows to fit" in report.verdict


def test_one_episode_shows_nothing_of_how_episodes_differ():
    table, options, _ = episodes(1, shared=1)(np.random.default_rng(0))
    report = diagnose.logs(table, **options)
    assert (report.low, report.high) == (-np.inf, np.inf)
