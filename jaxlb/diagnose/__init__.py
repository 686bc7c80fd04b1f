"""What the theorems say about your own features, logs and MDPs. Each function returns a report."""

from jaxlb.diagnose.bandit import features
from jaxlb.diagnose.dense import mdp
from jaxlb.diagnose.offline import logs

__all__ = ["features", "logs", "mdp"]
