"""Whole episodes on the JAX source, side by side in one compiled loop."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax.render import draw
from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.custom.source import make_source
from rwojax.custom.stepping import checked_reward, during
from rwojax.evaluation.targets import TargetSettings
from rwojax.policies.controller import Controller
from rwojax.reporting.video import frame_stride, video_writer
from rwojax.runtime.devices import prepare_jax
from rwojax.runtime.scanning import packed_scan
from rwojax.tasks.task import Task

_VIDEO_SIZE = 480
_SENSOR_STREAM = 2**31 - 1  # far beyond any key that an environment splits off


class Episode(NamedTuple):
    key: jax.Array
    env_state: Any
    observation: jax.Array
    feedback: Feedback
    memory: Any
    done: jax.Array
    outcome: dict[str, jax.Array]  # the return so far, and what else the task reports


def draw_lots(sensor: Conditions, reset_key: jax.Array) -> jax.Array | None:
    """`Feedback.lots` for the episode that starts with `reset_key`, which they do not echo."""
    if not sensor.lot_count:
        return None
    key = jax.random.fold_in(reset_key, _SENSOR_STREAM)
    return jax.random.uniform(key, (sensor.lot_count,), jnp.float32)


class SourceEpisodes:
    """One episode for each of `seeds`."""

    def __init__(self, task: Task, conditions: Conditions, seeds: np.ndarray) -> None:
        self._task, self._conditions, self._seeds = task, conditions, seeds
        self.env, self._params = make_source(task, conditions, seeds)
        self._step_limit = int(self._params.max_steps_in_episode)

    def params_of(self, index: Any) -> Any:
        return self._task.episode_params(jnp, self._params, index)

    def start(self, controller: Controller, index: Any) -> Episode:
        task, params = self._task, self.params_of(index)
        key, reset_key = jax.random.split(jax.random.key(jnp.asarray(self._seeds)[index]))
        observation, env_state = self.env.reset_env(reset_key, params)
        action = jnp.asarray(task.action_bounds[0])
        info = jax.eval_shape(self.env.step_env, key, env_state, action, params)[-1]
        lots = draw_lots(self._conditions, reset_key)
        return Episode(
            key=key,
            env_state=env_state,
            observation=observation,
            feedback=Feedback.initial(jnp, self._conditions, task.move_size, lots=lots),
            memory=controller.initial_memory(jnp),
            done=jnp.bool_(False),
            outcome={
                "return": jnp.float32(0),
                "length": jnp.int32(0),
                **jax.tree.map(jnp.zeros_like, info),
                **task.held(jnp, observation),
            },
        )

    def step(self, controller: Controller, index: Any, episode: Episode) -> Episode:
        task, params = self._task, self.params_of(index)
        key, step_key, normal_key, uniform_key = jax.random.split(episode.key, 4)
        normal = jax.random.normal(normal_key, (task.move_size + 1,), jnp.float32)
        seen = episode.feedback.history if controller.observe == "reward" else episode.observation
        with jax.default_matmul_precision("highest"):
            memory, move = controller.act(jnp, episode.memory, seen, normal[1:])
        observation, env_state, reward, terminated, info = self.env.step_env(
            step_key, episode.env_state, task.to_action(jnp, move), params
        )
        draws = normal[0], jax.random.uniform(uniform_key, dtype=jnp.float32)
        held = task.held(jnp, observation)
        return Episode(
            key=key,
            env_state=env_state,
            observation=observation,
            feedback=episode.feedback.after(jnp, self._conditions, move, reward, draws),
            memory=memory,
            done=terminated | self.env.is_truncated(env_state, params) | ~jnp.isfinite(reward),
            outcome={
                "return": episode.outcome["return"] + reward,
                "length": episode.outcome["length"] + 1,
                **info,
                **{name: episode.outcome[name] & holds for name, holds in held.items()},
            },
        )

    def outcomes(self, controller: Controller) -> dict[str, jax.Array]:
        """Each episode's return, length and task-specific results, all [episodes]. Jittable."""

        def play(index: jax.Array) -> dict[str, jax.Array]:
            step = functools.partial(self.step, controller, index)
            start = self.start(controller, index)
            return jax.lax.while_loop(lambda episode: ~episode.done, step, start).outcome

        return jax.vmap(play)(jnp.arange(len(self._seeds)))

    def returns_in_lockstep(self, controller: Controller) -> jax.Array:
        """The returns of `outcomes`, from a loop that always runs to the step limit.

        A GPU runs that without waiting for the host. It is not for lap mode, which has no limit.
        """
        indices = jnp.arange(len(self._seeds))

        def step(before: Episode, _: None) -> tuple[Episode, None]:
            after = jax.vmap(functools.partial(self.step, controller))(indices, before)
            total = jnp.where(before.done, before.outcome["return"], after.outcome["return"])
            outcome = before.outcome | {"return": total}
            return after._replace(done=before.done | after.done, outcome=outcome), None

        starts = jax.vmap(functools.partial(self.start, controller))(indices)
        return packed_scan(step, starts, length=self._step_limit)[0].outcome["return"]

    def frames(self, controller: Controller, stride: int, palette: str) -> Iterator[np.ndarray]:
        """Pictures [size, size, 3] of the first episode, one every `stride` steps."""
        step = jax.jit(functools.partial(self.step, controller, 0))
        picture = jax.jit(lambda state: draw(state, self.params_of(0), palette, _VIDEO_SIZE))
        episode = jax.jit(functools.partial(self.start, controller, 0))()
        while not episode.done:
            if int(episode.outcome["length"]) % stride == 0:
                yield np.asarray(picture(episode.env_state))
            episode = step(episode)


def play(
    controller: Controller, settings: TargetSettings, seeds: np.ndarray, film: Path | None
) -> dict[str, np.ndarray]:
    """`outcomes`, compiled and brought to the host. The first episode goes on `film`."""
    prepare_jax()  # for any training that follows in this process
    source, rate = (
        SourceEpisodes(controller.task, settings, seeds),
        controller.task.steps_per_second,
    )
    if film:
        with video_writer(film, rate) as append:
            for frame in source.frames(controller, frame_stride(rate), settings.palette):
                append(frame)
    outcomes = jax.device_get(jax.jit(functools.partial(source.outcomes, controller))())
    # Such a reward ends its episode, so the length tells the step.
    for index in np.flatnonzero(~np.isfinite(outcomes["return"])).tolist():
        with during(index + 1, outcomes["length"][index]):
            checked_reward(outcomes["return"][index].item())
    return outcomes
