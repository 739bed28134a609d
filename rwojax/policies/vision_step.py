"""A student or an estimator as one pure function of plain arrays, preprocessing included."""

import functools
from collections.abc import Callable

import numpy as np

from rwojax.core import trees
from rwojax.core.arrays import Array, Namespace
from rwojax.networks.vision import VisionInput, tiled
from rwojax.policies import pictures
from rwojax.policies.observation_spec import ObservationSpec, Part
from rwojax.policies.stateless_step import Arrays, packed, unpacked
from rwojax.policies.vision_model import Student, VisionModel


def _input_name(part: Part) -> str:
    return f"observation.{part.key}" if part.key else "observation"


def _carried(model: VisionModel) -> tuple:
    """Return the first memory: a begun flag, the last picture, vector and move, and the LSTM's."""
    picture, vector = (each.astype(np.float32) for each in model.observation_spec.initial())
    move = np.zeros(model.task.move_size, np.float32)
    return np.zeros((), np.float32), picture, vector, move, model.initial_memory()


def vision_step_of(model: VisionModel, xp: Namespace) -> tuple[Callable[[Arrays], Arrays], Arrays]:
    """Return the step function, and its inputs at an episode's start, which are all zeros."""
    zeros = {
        _input_name(part): np.zeros(part.shape, np.uint8 if part.holds_bytes else np.float32)
        for part in model.observation_spec.parts
    }
    zeros["memory"] = np.zeros(sum(map(np.size, trees.leaves(_carried(model)))), np.float32)
    if not isinstance(model, Student):
        zeros["last_action"] = np.zeros_like(model.task.action_bounds[0], np.float32)
    return functools.partial(_step, model, xp), zeros


def _read(spec: ObservationSpec, xp: Namespace, given: Arrays) -> tuple[Array, Array]:
    """`ObservationSpec.read`, without its checks."""
    pairs = [(part, given[_input_name(part)].astype(xp.float32)) for part in spec.parts]
    layers = [
        pictures.as_levels(xp, value, part.measured or part.bounds, bool(part.measured))
        for part, value in pairs
        if part.bounds
    ]
    vectors = [value.reshape(-1) for part, value in pairs if not part.bounds]
    picture = xp.concatenate(layers, axis=-1) if layers else xp.zeros((0, 0, 0), xp.float32)
    return tiled(picture), xp.concatenate([xp.zeros(0, xp.float32), *vectors])


def _step(model: VisionModel, xp: Namespace, given: Arrays) -> Arrays:
    task, now = model.task, _read(model.observation_spec, xp, given)
    begun, picture, vector, move, memory = unpacked(xp, _carried(model), given["memory"])
    picture, vector = trees.where(xp, begun > 0, (picture, vector), now)
    if "last_action" in given:
        move = xp.where(begun > 0, task.to_move(xp, given["last_action"]), 0.0)
    memory, outputs = model.step(memory, VisionInput(now[0], picture, now[1], vector, move), xp)
    if isinstance(model, Student):
        move = xp.clip(outputs, -1.0, 1.0)
        result = {"action": task.to_action(xp, move)}
    elif getattr(model, "predicts", "") == "reward":
        result = {"reward": outputs * task.known_factor(move)}
    else:
        result = {"state": outputs}
    return result | {"next_memory": packed(xp, xp.ones((), xp.float32), *now, move, memory)}
