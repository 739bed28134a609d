"""Episodes in the source for the hindsight labeller, driven well and badly by turns.

If the executed move were always good, the labeller would learn to copy that move. It would then
only confirm a student's mistakes.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core import random_keys
from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.envs.source import make_source
from rwojax.policies.policy import Policy
from rwojax.rl.wrappers import draw_lots, where
from rwojax.students.teacher import calm, evidence

_TURN_STEPS = 16  # the driver and its errors are redrawn after this many steps
_PHYSICS_SPREAD = 0.15
_LARGEST_DITHER = 0.1


class Episodes(NamedTuple):
    """Every leaf starts with the axis [N]."""

    env_state: Any
    observation: jax.Array
    feedback: Feedback
    memory: Any  # the teacher's


class Practice:
    """Plays those episodes. `push` [A] is the size of the offsets that DAgger adds to moves."""

    def __init__(self, teacher: Policy, conditions: Conditions, push: np.ndarray) -> None:
        self._task, self._teacher = teacher.task.for_practice(conditions), calm(teacher)
        # A target's physics are never quite the source's.
        spreads: dict[str, Any] = {f"{name}_spread": _PHYSICS_SPREAD for name in self._task.physics}
        self._conditions, self._push = dataclasses.replace(conditions, **spreads), push
        self._env, self._params = make_source(self._task, self._conditions)

    def start(self, keys: jax.Array) -> Episodes:
        def one(key: jax.Array) -> Episodes:
            observation, env_state = self._env.reset_env(key, self._params)
            lots = draw_lots(self._conditions, key)
            feedback = Feedback.initial(jnp, self._conditions, self._task.move_size, lots=lots)
            return Episodes(env_state, observation, feedback, self._teacher.initial_memory(jnp))

        return jax.vmap(one)(random_keys.typed(keys))

    def window(self, steps: int, episodes: Episodes, keys: jax.Array) -> tuple[Episodes, tuple]:
        """Play `steps` steps, and return the episodes' next state and the window's data.

        The data are the evidence [T, N, F], flags of first steps [T, N], and the labels [T, N, A].
        """
        task, size, fresh = self._task, self._task.move_size, self.start(keys)

        def draw(key: jax.Array) -> tuple:
            keys = jax.random.split(jax.random.fold_in(key, 1), steps + 2)
            uniform = jax.random.uniform(keys[-1], (steps, 4), jnp.float32)
            normal = jax.random.normal(keys[-2], (steps, 2 * size + 1), jnp.float32)
            turn = np.arange(steps) // _TURN_STEPS
            noise = _LARGEST_DITHER * uniform[turn, :1] ** 2 * normal[:, :size]
            noise += 1.5 * self._push * normal[turn, size:-1]
            faults = normal[:, -1], uniform[:, 3]
            return keys[:steps], uniform[turn, 1:2] < 0.5, 1.5 * uniform[turn, 2:3], noise, faults

        def step(now: Episodes, draws: tuple) -> tuple[Episodes, tuple]:
            keys, by_teacher, strength, noise, faults = draws
            history, wanted = now.feedback.history, task.demonstration(jnp, now.observation)
            with jax.default_matmul_precision("highest"):  # as the teacher will run on the host
                memory, advice = self._teacher.act(jnp, now.memory, history, jnp.zeros_like(noise))
            move = jnp.clip(jnp.where(by_teacher, advice, strength * wanted) + noise, -1.0, 1.0)
            observation, env_state, reward, done, _ = jax.vmap(self._env.step_env, (0, 0, 0, None))(
                keys, now.env_state, task.to_action(jnp, move), self._params
            )
            done |= jax.vmap(self._env.is_truncated, (0, None))(env_state, self._params)
            feedback = now.feedback.after(jnp, self._conditions, move, reward, faults)
            after = where(done, fresh, Episodes(env_state, observation, feedback, memory))
            return after, (evidence(jnp, history, memory, advice), history.steps == 0, wanted)

        return jax.lax.scan(step, episodes, jax.vmap(draw, out_axes=1)(random_keys.typed(keys)))
