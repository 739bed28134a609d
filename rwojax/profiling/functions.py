"""Trying the user's features and expert before training does, so that a fault is named at once."""

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.tasks.features import sample_history
from rwojax.tasks.task import Task

MAX_FEATURES = 4096


def try_features(task: Task, name: str) -> None:
    inputs, history = task.feature_map(name).inputs, sample_history(task.move_size)
    with blamed(f"The features {name}, on a batch under jit,"):
        batched = np.asarray(jax.jit(lambda history: inputs(jnp, history))(history))
    if batched.ndim != 2 or len(batched) != len(history.steps):
        raise InputError(
            f"The features {name} must have the shape [..., F] for rewards of shape [...]. "
            f"For {history.steps.shape} they have {batched.shape}."
        )
    if not 1 <= batched.shape[1] <= MAX_FEATURES:
        raise InputError(
            f"There may be 1 to {MAX_FEATURES} features; {name} has {batched.shape[1]}."
        )
    if not np.isfinite(batched[0]).all():
        raise InputError(f"The features {name} are not finite before the first reward, which is 0.")
    with blamed(f"The features {name}, on one step in NumPy,"):
        single = inputs(np, jax.tree.map(lambda leaf: leaf[0], history))
    if single.shape != batched[0].shape or not np.allclose(single, batched[0], 1e-3, 1e-3):
        raise InputError(
            f"The features {name} differ between one step in NumPy and a batch in JAX. "
            "They must give the same values for any batch shape, and for either xp."
        )


def try_expert(task: Task, name: str) -> None:
    with blamed(f"The expert {name}, under jit and vmap,"):
        jax.eval_shape(lambda seen: task.expert_move(jnp, seen), np.stack([task.state_scale] * 2))
