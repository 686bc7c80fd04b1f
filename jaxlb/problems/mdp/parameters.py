"""The parameters that the built-in instances share with a user's MDP."""

from jaxlb.core import LARGEST_BUDGET, Parameter

DEFAULT_EPISODES = 2048
EPISODES = Parameter(
    "episodes", None, "n, the budget; 2,048 by default", int, 1, LARGEST_BUDGET, static=False
)
# It is static, so that a sweep without noise draws none.
NOISE = Parameter(
    "noise", 0.0, "σ, the standard deviation of a reward's noise", low=0, high=1e100, static=True
)
TOLERANCE = Parameter("tolerance", 0.05, "how far below V* a policy's value may be", low=0)
