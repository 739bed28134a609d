"""Time a JAX simulator's steps at several batch sizes, spread over every device."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

import envs_jax
from benchmarks.workers.actions import random_actions
from benchmarks.workers.timing import serve, time_rounds, versions
from rwojax.runtime.devices import all_devices

_CALL_STEPS = 32
_ROUND_SECONDS = 0.15


class Simulator(NamedTuple):
    """A state is a tuple whose first item is an array [N, ...] that must stay finite."""

    start: Callable[[jax.Array], tuple]  # from keys [N, 2]
    step: Callable[[tuple, jax.Array], tuple]  # by actions [N, A]
    versions: dict[str, str]


def _ours(env_id: str) -> Simulator:
    """Physics, observation and reward; and, as in training, resets in the steps that need any."""
    env, params = envs_jax.make(env_id)

    def start(keys: jax.Array) -> tuple:
        observation, env_state = jax.vmap(env.reset_env, (0, None))(keys, params)
        return observation, env_state, jnp.zeros(len(keys)), keys

    def restart(state: tuple, done: jax.Array) -> tuple:
        fresh = start(jax.vmap(jax.random.fold_in, (0, None))(state[-1], 1))
        return jax.tree.map(lambda new, old: jax.vmap(jnp.where)(done, new, old), fresh, state)

    def step(state: tuple, actions: jax.Array) -> tuple:
        _, env_state, total, keys = state
        observation, env_state, reward, done, _ = jax.vmap(env.step_env, (0, 0, 0, None))(
            keys, env_state, actions, params
        )
        done |= jax.vmap(env.is_truncated, (0, None))(env_state, params)
        state = observation, env_state, total + reward, keys
        return jax.lax.cond(done.any(), restart, lambda state, _: state, state, done)

    return Simulator(start, step, {})


def _mjx_cartpole() -> Simulator:
    """dm_control's model. MJX does the physics alone: no observation, reward or reset."""
    import mujoco
    from dm_control.suite import cartpole
    from mujoco import mjx

    model = mujoco.MjModel.from_xml_string(*cartpole.get_model_and_assets())
    # The solver's defaults are far more than one joint limit needs, and costly in a batch.
    model.opt.iterations, model.opt.ls_iterations = 1, 4
    model.opt.enableflags = 0  # no energy accounting
    on_device, blank = mjx.put_model(model), mjx.make_data(model)

    def start(keys: jax.Array) -> tuple:
        position = 0.03 * jax.vmap(lambda key: jax.random.normal(key, (2,)))(keys)
        return position, jnp.zeros_like(position)

    def step(state: tuple, action: jax.Array) -> tuple:
        # Carrying only these two lets XLA drop whatever else MJX would compute.
        data = mjx.step(on_device, blank.replace(qpos=state[0], qvel=state[1], ctrl=action))
        return data.qpos, data.qvel

    return Simulator(start, jax.vmap(step), versions("mujoco-mjx"))


def _time_batch(simulator: Simulator, task: str, envs: int, rounds: int) -> dict[str, Any]:
    mesh = Mesh(np.array(all_devices()), ("envs",))
    by_env, by_time_and_env = Spec("envs"), Spec(None, "envs")

    def run(state: tuple, actions: jax.Array) -> tuple:
        return jax.lax.scan(lambda state, row: (simulator.step(state, row), None), state, actions)[
            0
        ]

    keys = np.random.default_rng(0).integers(2**32, size=(envs, 2), dtype=np.uint32)
    state = jax.device_put(jax.jit(simulator.start)(keys), NamedSharding(mesh, by_env))
    actions = jax.device_put(
        random_actions(task, (_CALL_STEPS, envs)), NamedSharding(mesh, by_time_and_env)
    )
    started = time.perf_counter()
    sharded = jax.shard_map(
        run, mesh=mesh, in_specs=(by_env, by_time_and_env), out_specs=by_env, check_vma=False
    )
    compiled = jax.jit(sharded).lower(state, actions).compile()
    compile_seconds = time.perf_counter() - started

    def call() -> int:
        nonlocal state
        state = jax.block_until_ready(compiled(state, actions))
        return _CALL_STEPS * envs

    rates = time_rounds(call, rounds, _ROUND_SECONDS)
    if not np.isfinite(state[0]).all():
        raise FloatingPointError(f"The simulation diverged with {envs} environments.")
    return {"rates": rates, "compile_seconds": compile_seconds, "versions": simulator.versions}


def measure(simulator: str, task: str, batches: list[int], rounds: int) -> dict[str, Any]:
    devices = len(all_devices())
    env_id = {"car": "rwo/CarRacing-v0", "cartpole": "rwo/Cartpole-v0"}[task]
    chosen = _mjx_cartpole() if simulator == "mjx" else _ours(env_id)
    sizes = [envs // devices * devices for envs in batches]
    return {"by_batch": {envs: _time_batch(chosen, task, envs, rounds) for envs in sizes}}


if __name__ == "__main__":
    serve(measure)
