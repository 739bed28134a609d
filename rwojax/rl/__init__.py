"""The learner, as small pure functions. It knows no task, config file or run folder.

Read it in this order: `types`, `wrappers`, `rollout`, `losses`, `ppo`. The names below are what a
network or a loss of your own is written with.
"""

from rwojax.networks.distributions import Categorical, Gaussian
from rwojax.rl.types import Network, Outputs, Trajectory

__all__ = ["Categorical", "Gaussian", "Network", "Outputs", "Trajectory"]
