"""A policy as one pure function of plain arrays, for runtimes that keep no state."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rwojax.core import trees
from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.policies.policy import Policy

Arrays = dict[str, Array]


def step_of(policy: Policy, xp: Namespace) -> tuple[Callable[[Arrays], Arrays], Arrays]:
    """Return the step function, and its inputs at an episode's start: all float32 zeros."""
    task, size = policy.task, sum(map(np.size, trees.leaves(policy.initial_memory(np))))
    if policy.observe == "state":
        step, shapes = _state_step, {"observation": task.state_scale.shape}
        shapes |= {"memory": (size,)} if size else {}
    else:
        step = _reward_step
        shapes = {
            "reward": (1,),
            "last_action": task.action_bounds[0].shape,
            "noise": (task.move_size,),
            "memory": (2 + task.move_size + size,),
        }
    zeros = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    return functools.partial(step, policy, xp), zeros


def unpacked(xp: Namespace, like: Any, flat: Array) -> Any:
    """Split the vector `flat` into a tree of arrays with the shapes and dtypes of `like`."""
    arrays = trees.leaves(like)
    parts = xp.split(flat, np.cumsum([each.size for each in arrays])[:-1].tolist()) if like else []
    pairs = zip(parts, arrays, strict=True)
    typed = (part.reshape(each.shape).astype(each.dtype) for part, each in pairs)
    return trees.rebuilt(like, typed)


def packed(xp: Namespace, *trees_of_arrays: Any) -> Array:
    arrays = trees.leaves(trees_of_arrays)
    return xp.concatenate([xp.reshape(each, each.size).astype(xp.float32) for each in arrays])


def _act(policy: Policy, xp: Namespace, flat: Any, seen: Any, noise: Any) -> tuple[Any, Array]:
    """Call `policy.act`. `flat` is the memory minus the initial memory, so it starts at 0."""
    initial = policy.initial_memory(np)
    if not trees.leaves(initial):
        return initial, policy.act(xp, initial, seen, noise)[1]
    start = packed(np, initial)
    memory, move = policy.act(xp, unpacked(xp, initial, flat + start), seen, noise)
    return packed(xp, memory) - start, move


def _reward_step(policy: Policy, xp: Namespace, given: Arrays) -> Arrays:
    """Take one step. The memory holds the step count, earlier reward and move, and actor memory."""
    task = policy.task
    ends = np.cumsum([1, 1, task.move_size]).tolist()
    steps, earlier_reward, earlier_move, own = xp.split(given["memory"], ends)
    begun = steps[0] > 0
    reward = xp.where(begun, given["reward"], 0.0)
    move = xp.where(begun, task.to_move(xp, given["last_action"]), 0.0)
    history = History(steps[0].astype(xp.int32), reward[0], move, earlier_reward[0], earlier_move)
    memory, next_move = _act(policy, xp, own, history, given["noise"])
    return {
        "action": task.to_action(xp, next_move),
        "next_memory": packed(xp, steps + 1, reward, move, memory),
    }


def _state_step(policy: Policy, xp: Namespace, given: Arrays) -> Arrays:
    memory, move = _act(policy, xp, given.get("memory"), given["observation"], 0.0)
    remembered = {"next_memory": memory} if "memory" in given else {}
    return {"action": policy.task.to_action(xp, move), **remembered}
