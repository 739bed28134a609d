"""A lower bound on each kind of run's memory, worked out from shapes before any allocation.

The factors are a little below what XLA allocates on a CPU, so no run that fits is refused.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from rwojax.config.schema import Config
from rwojax.core import random_keys
from rwojax.networks.actor_critic import Architecture
from rwojax.networks.vision import VisionInput
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.rl.types import Layout
from rwojax.runtime import memory
from rwojax.students.config import FittingConfig, TargetConfig
from rwojax.training import assembly
from rwojax.training.parts import Parts

_FLOAT = 4  # bytes
_SHARED_UNITS = 6  # activations for each unit of an axis's memory
_WEIGHT_COPIES = 5  # the weights, two moments, the gradient and the step


def _kept_for_gradient(config: Any) -> int:
    """The number of activations of one step that the backward pass needs."""
    per_unit = 12 if getattr(config, "memory", "lstm") == "lstm" else 4
    return per_unit * config.memory_size + 2 * config.hidden_size + config.encoder_size


def training_bytes(config: Config, parts: Parts, devices: int, accelerated: bool, runs: int) -> int:
    """Return the bytes that each of `devices` devices needs for a sweep of `runs` runs."""
    task = config.make_task()
    if task.turns:
        sizes = (dataclasses.replace(config, task=name) for name in set(task.turns))
        return max(training_bytes(each, parts, devices, accelerated, runs) for each in sizes)
    own = assembly.own_part(config, task, parts)
    agent = assembly.make_agent(config, task, own, Layout())
    inputs = task.first_inputs(config.observe, config.features)
    weights = jax.eval_shape(agent.network.init, random_keys.from_seed(0), inputs, task.state_scale)
    floats = inputs.size + len(task.state_scale) + 2 * task.move_size + 12  # a step's record
    floats += memory.size_of(jax.eval_shape(lambda: agent.features.initial_summary(()))) // _FLOAT
    if own:  # the activations of a user's own part are not known
        floats += own.size
    elif config.network == "shared":  # each axis has its own activations
        learns_at_once = config.algorithm == "analytic" or accelerated
        kept = task.move_size * _SHARED_UNITS * config.memory_size // config.minibatches
        floats += task.move_size * config.memory_size + config.hidden_size + kept * learns_at_once
    elif config.algorithm == "analytic":
        floats += _kept_for_gradient(config)
    else:  # the critic values a whole window at once, and a CPU takes a minibatch in pieces
        valued = (config.memory_size + config.hidden_size) * (1 + config.privileged_critic)
        learned = config.memory_size + _kept_for_gradient(config) // config.minibatches
        floats += max(valued, learned * accelerated)
    steps = config.decisions // devices
    return runs * (_WEIGHT_COPIES * memory.size_of(weights) + _FLOAT * floats * steps)


def require_for_training(
    config: Config, parts: Parts, devices: Sequence[Any], runs: int = 1
) -> None:
    accelerated = config.is_accelerated(devices[0].platform)
    memory.require(training_bytes(config, parts, len(devices), accelerated, runs), devices)


def require_on_target(config: TargetConfig, spec: ObservationSpec, move_size: int) -> None:
    """Refuse a run on a target that does not fit in memory.

    The host keeps the observations, and the first device learns from a batch of them.
    """
    picture, vector = (part[None] for part in spec.initial())
    seen = VisionInput(picture, picture, vector, vector, np.zeros((1, move_size), np.float32))
    sizes = {key: getattr(config, key) for key in ("encoder_size", "memory_size", "hidden_size")}
    architecture = Architecture(move_size=move_size, **sizes)
    weights = jax.eval_shape(architecture.init, random_keys.from_seed(0), seen)
    observed = picture.nbytes + vector.nbytes
    kept = 2 * config.batch_size * observed  # a round, as it is gathered and once it is stacked
    if isinstance(config, FittingConfig):
        rounds = min(config.buffer_rounds, math.ceil(config.steps / config.batch_size))
        kept += rounds * config.batch_size * observed
        kept += config.buffer_rounds * config.envs * 2 * _FLOAT * config.memory_size
        windows, lower = config.batch_windows, "buffer_steps, batch_windows"
    else:
        kept *= 2  # each step has its picture and the one before
        windows, lower = config.envs // getattr(config, "minibatches", 1), "envs"
    # The CNN reads a picture and its change, as floats.
    step = _FLOAT * (2 * picture.size + _kept_for_gradient(config))
    learning = _WEIGHT_COPIES * memory.size_of(weights) + windows * config.window * step
    device, fix = jax.devices()[0], f"Lower {lower}, window or the network's sizes."
    memory.require_on_host(kept + learning * (device.platform == "cpu"), fix)
    memory.require(learning, [device], fix)
