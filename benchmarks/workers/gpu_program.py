"""Compile the programs of a training run for a GPU, and count their launches."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks import h100
from benchmarks.launch_count import count
from benchmarks.workers.timing import serve


def _compiled(device: Any, function: Callable, *arguments: Any) -> dict[str, float]:
    there = jax.sharding.SingleDeviceSharding(device)
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=there), arguments
    )
    started = time.perf_counter()
    # Autotuning needs the card. Without it, the counts are also the same on every run.
    options: dict[str, Any] = {"xla_gpu_autotune_level": 0}
    program = jax.jit(function).lower(*shapes).compile(options)
    seconds, found = time.perf_counter() - started, count(program.as_text() or "")
    return {"launches": found["launches"], "waits": found["waits"], "compile_seconds": seconds}


def measure(settings: dict[str, Any], plugin: str, unrolled: bool) -> dict[str, Any]:
    """Compile for the H100 of the `plugin`'s folder, or else for this machine's own GPU."""
    device = h100.device(Path(plugin)) if plugin else jax.devices()[0]
    # Importing these may start JAX, after which no plugin can be added.
    from rwojax.core import random_keys
    from rwojax.networks import lstm_sequence
    from rwojax.rl.types import Layout
    from rwojax.training.assembly import hyperparams
    from rwojax.training.parts import separated
    from rwojax.training.planning import plan
    from rwojax.training.program import Program
    from rwojax.training.validation import make_validation, validation_count

    if not unrolled:
        lstm_sequence.UNROLLED_STEPS = 1
    values, parts = separated(settings)
    config = plan(values, parts).config
    program = Program(config, parts, None, Layout(accelerated=True))
    state = jax.eval_shape(program.init, program.env_params, random_keys.from_seed(0))
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), state.learner)
    policy = program.policy(blank)
    # A chunk's loop has no fixed length, so it counts as one update, with the chunk's own work.
    chunk = program.run_chunk, state, program.env_params, hyperparams(config), np.int32(1)
    return {
        "device": device.device_kind,
        "steps": config.steps,
        "updates": config.updates,
        "gradient_steps": config.epochs * config.minibatches,
        "validations": validation_count(config, accelerated=True),
        "update": _compiled(device, *chunk),
        "validation": _compiled(device, make_validation(config, policy, True), policy.weights),
    }


if __name__ == "__main__":
    serve(measure)
