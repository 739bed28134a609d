"""Whole episodes of a Gymnasium task, side by side in a pool."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core import random_keys
from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.envs.env_pool import Pool
from rwojax.envs.simulator import Simulator
from rwojax.networks.actor_critic import LIGHT_USE
from rwojax.policies.controller import Controller
from rwojax.rl.wrappers import draw_lots


class PoolEpisodes:
    """Plays in the copies of `pool` that `free` [N] marks, and leaves the other copies alone.

    `controller_of` makes a controller from weights. The weights are traced, so new weights need no
    recompilation.
    """

    def __init__(
        self,
        simulator: Simulator,
        pool: Pool,
        free: np.ndarray,
        sensor: Conditions,
        controller_of: Callable[[Any], Controller],
    ) -> None:
        self._simulator, self._pool, self._free = simulator, pool, free

        def act(weights: Any, key: jax.Array, feedback: Feedback, memory: Any, state: Any) -> tuple:
            controller, (key, noise_key) = controller_of(weights), jax.random.split(key)
            noise = jax.random.normal(noise_key, (controller.task.move_size,), jnp.float32)
            seen = feedback.history if controller.observe == "reward" else state
            with jax.default_matmul_precision("highest"):
                memory, move = controller.act(jnp, memory, seen, noise)
            return (key, feedback, memory, move), controller.task.to_action(jnp, move)

        def first(weights: Any, seed: jax.Array, state: jax.Array) -> tuple:
            controller, key = controller_of(weights), random_keys.from_seed(seed)
            lots = draw_lots(sensor, key)
            feedback = Feedback.initial(jnp, sensor, controller.task.move_size, lots=lots)
            return act(weights, key, feedback, controller.initial_memory(jnp), state)

        def later(weights: Any, carried: tuple, state: jax.Array, reward: jax.Array) -> tuple:
            key, feedback, memory, move = carried
            key, *keys = jax.random.split(key, 3)
            faults = jax.random.normal(keys[0], (), "float32"), jax.random.uniform(keys[1])
            feedback = feedback.after(jnp, sensor, move, reward, faults)
            return act(weights, key, feedback, memory, state)

        self._first = jax.jit(jax.vmap(first, (None, 0, 0)), compiler_options=LIGHT_USE)
        self._later = jax.jit(jax.vmap(later, (None, 0, 0, 0)), compiler_options=LIGHT_USE)

    def returns(self, weights: Any, seeds: np.ndarray) -> np.ndarray:
        """Return an episode's return for each of `seeds`, whatever the number of copies."""
        weights, copies = jax.device_put(weights), self._free.sum()
        waves = np.split(seeds, range(copies, len(seeds), copies))
        return np.concatenate([self._wave(weights, wave)[: len(wave)] for wave in waves])

    def _wave(self, weights: Any, wave: np.ndarray) -> np.ndarray:
        free, checked = self._free, self._simulator.checked
        live, seeds = free & (free.cumsum() <= len(wave)), np.zeros(len(free), np.uint32)
        seeds[live] = wave
        state = checked(self._pool.reset(live, seeds)[free])["vector"]
        carried, action = self._first(weights, seeds[free], state)
        actions, totals = np.zeros((len(free), *action.shape[1:]), np.float32), np.zeros(len(free))
        for _ in range(self._simulator.limits.longest):
            actions[free] = action
            reports = self._pool.step(actions, live)
            totals[live] += checked(reports[live])["reward"]
            live = live & ~reports["terminated"] & ~reports["truncated"]
            if not live.any():
                break
            state, reward = reports["vector"][free], reports["reward"][free]
            carried, action = self._later(weights, carried, state, reward)
        return totals[free]
