"""Making a CNN-LSTM for a run, and taking its weights out for NumPy."""

from typing import Any

import jax
import numpy as np
from flax import traverse_util

from rwojax.algorithms.target_config import HostConfig
from rwojax.networks.cnn_lstm import CnnLstm
from rwojax.networks.memories.lstm import Memory
from rwojax.networks.vision import Sight
from rwojax.policies.vision_model import LAYERS


def make_network(config: HostConfig, outputs: int) -> CnnLstm:
    return CnnLstm(
        move_size=outputs,
        belief_size=1,
        encoder_size=config.encoder_size,
        memory_size=config.memory_size,
        hidden_size=config.hidden_size,
        privileged_critic=False,
        learned_noise=0.0,
    )


def first_params(network: CnnLstm, seed: int, sight: Sight, state: np.ndarray) -> Any:
    """Random weights, with the mean of the first pictures in `sight` [N, ...] as the backdrop.

    Only the shape of `state` [N, O] matters, and only to a privileged critic.
    """
    memory = Memory.blank(np, network.memory_size, (len(sight.move),))
    # It runs once, so optimising it would cost more than it saves.
    init = jax.jit(network.init, compiler_options={"xla_backend_optimization_level": 0})
    params = jax.tree.map(np.array, init(jax.random.PRNGKey(seed), memory, sight, state))
    params["params"]["eyes"]["backdrop"] = sight.picture.sum(0, np.float32) / len(sight.move)
    return params["params"]


def viewer_weights(params: Any) -> dict[str, np.ndarray]:
    weights = {"backdrop": np.array(params["eyes"]["backdrop"])}
    for (*_, layer, name), value in traverse_util.flatten_dict(params).items():
        if layer in LAYERS:
            weights[f"{layer}.{name}"] = np.array(value)
    return weights
