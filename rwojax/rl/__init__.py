"""The learner, as small pure functions. It knows no task, config file or run folder.

Read the modules in this order: `types`, `wrappers`, `rollout`, `losses`, `ppo`. To write your own
network or loss, you need only the five classes that are exported here.
"""

from rwojax.networks.distributions import Categorical, Gaussian
from rwojax.rl.types import Network, Outputs, Trajectory

__all__ = ["Categorical", "Gaussian", "Network", "Outputs", "Trajectory"]
