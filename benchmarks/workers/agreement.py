"""Train from one state in the CPU's form on the CPU, and in the accelerator's form, and compare."""

from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from benchmarks.workers.timing import serve
from rwojax.core import random_keys
from rwojax.rl.types import Layout
from rwojax.training.assembly import hyperparams
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for
from rwojax.training.program import Program


def measure(settings: dict[str, Any], updates: int) -> dict[str, Any]:
    """With no accelerator, its form also runs on the CPU. That tests our code, and not a card."""
    config = config_for(settings)
    program = Program(config, Parts(), None, Layout())
    init, env_params = jax.jit(program.init), program.env_params
    start = jax.device_get(init(env_params, random_keys.from_seed(config.seed)))

    def trained(device: Any, accelerated: bool) -> tuple[np.ndarray, float]:
        update = jax.jit(program.laid_out(Layout(accelerated)).update)
        params, hparams, state = jax.device_put((env_params, hyperparams(config), start), device)
        for _ in range(updates):
            state, metrics = update(params, hparams, state)
        return np.asarray(ravel_pytree(state.learner.params)[0]), float(metrics["reward"])

    weights, reward = trained(jax.devices("cpu")[0], accelerated=False)
    other_weights, other_reward = trained(jax.devices()[0], accelerated=True)
    moved = np.linalg.norm(weights - ravel_pytree(start.learner.params)[0])
    return {
        "device": jax.devices()[0].device_kind,
        "reward_gap": abs(other_reward - reward) / abs(reward),
        "weight_gap": float(np.linalg.norm(other_weights - weights) / moved),
    }


if __name__ == "__main__":
    serve(measure)
