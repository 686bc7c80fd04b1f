"""Agents that explore any episodic MDP whose states can be listed. See docs/guides/agents.md."""

from jaxlb.learners.exploring.dqn import DQN
from jaxlb.learners.exploring.least_squares import LSVI_UCB, RLSVI
from jaxlb.learners.exploring.psrl import PSRL
from jaxlb.learners.exploring.q_learning import EPSILON_GREEDY, OPTIMISTIC_Q
from jaxlb.learners.exploring.ucbvi import UCBVI
from jaxlb.learners.exploring.ucrl2 import UCRL2

__all__ = ["AGENTS"]

AGENTS = {
    each.name: each for each in (UCBVI, UCRL2, PSRL, OPTIMISTIC_Q, EPSILON_GREEDY, LSVI_UCB, RLSVI, DQN)
}
