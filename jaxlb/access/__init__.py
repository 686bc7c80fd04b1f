"""The ways in which a learner may sample an MDP."""
