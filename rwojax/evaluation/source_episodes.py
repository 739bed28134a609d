"""Whole episodes on the JAX source, side by side in one compiled loop."""

import collections
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np

from envs_jax.render import draw
from rwojax.core import random_keys
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.feedback import Feedback
from rwojax.core.jax_rules import usual_rules
from rwojax.envs.source import make_source
from rwojax.envs.stepping import checked_reward, during
from rwojax.evaluation.own_controller import OwnController
from rwojax.evaluation.seekers import Seeker
from rwojax.evaluation.stepped_episodes import stepped_outcomes
from rwojax.evaluation.targets import TargetSettings
from rwojax.evaluation.trace import Trace
from rwojax.networks.actor_critic import LIGHT_USE
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.reporting.video import frame_stride, video_writer
from rwojax.rl.wrappers import draw_lots
from rwojax.runtime.devices import prepare_jax
from rwojax.tasks.task import Task

_VIDEO_SIZE = 480


class Episode(NamedTuple):
    key: jax.Array
    env_state: Any
    observation: jax.Array
    feedback: Feedback
    memory: Any
    done: jax.Array
    outcome: dict[str, jax.Array]  # the return so far, and what else the task reports


class StepDraws(NamedTuple):
    """The randomness of one step."""

    key: jax.Array  # for the environment
    normal: jax.Array  # [1 + A]: the sensor's noise, then the controller's
    uniform: jax.Array  # for the sensor


def _next_draws(key: jax.Array, move_size: int) -> tuple[jax.Array, StepDraws]:
    key, step_key, normal_key, uniform_key = jax.random.split(key, 4)
    normal = jax.random.normal(normal_key, (move_size + 1,), jnp.float32)
    return key, StepDraws(step_key, normal, jax.random.uniform(uniform_key, dtype=jnp.float32))


class SourceEpisodes:
    """One episode of `task` for each of `seeds`, for any controller with that task's actions."""

    def __init__(self, task: Task, conditions: Conditions, seeds: np.ndarray) -> None:
        self._task, self._conditions, self._seeds = task, conditions, seeds
        self.count = len(seeds)
        self.env, self._params = make_source(task, conditions, seeds)
        self.step_limit = int(self._params.max_steps_in_episode)

    def params_of(self, index: Any) -> Any:
        return self._task.episode_params(jnp, self._params, index)

    def start(self, controller: Controller, index: Any) -> Episode:
        task, params = self._task, self.params_of(index)
        key, reset_key = jax.random.split(random_keys.from_seed(jnp.asarray(self._seeds)[index]))
        observation, env_state = self.env.reset_env(reset_key, params)
        if controller.observe == "state" and observation.shape != controller.task.state_scale.shape:
            raise InputError(
                f"The environment's observation has {observation.size} numbers, but this "
                f"{controller.task.name} policy reads {controller.task.state_scale.size}."
            )
        action = jnp.asarray(task.action_bounds[0])
        info = jax.eval_shape(self.env.step_env, key, env_state, action, params)[-1]
        lots = draw_lots(self._conditions, reset_key)
        return Episode(
            key=key,
            env_state=env_state,
            observation=observation,
            feedback=Feedback.initial(jnp, self._conditions, controller.task.move_size, (), lots),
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
        return self._rewarded_step(controller, index, episode)[0]

    def _rewarded_step(
        self, controller: Controller, index: Any, episode: Episode
    ) -> tuple[Episode, jax.Array]:
        key, draws = _next_draws(episode.key, controller.task.move_size)
        return self.step_with(controller, index, episode._replace(key=key), draws)

    def step_with(
        self, controller: Controller, index: Any, episode: Episode, draws: StepDraws
    ) -> tuple[Episode, jax.Array]:
        """The episode after a step with those `draws`, and the step's reward."""
        task, params = controller.task, self.params_of(index)
        step_key, normal, uniform = draws
        seen = episode.feedback.history if controller.observe == "reward" else episode.observation
        with jax.default_matmul_precision("highest"):
            memory, move = controller.act(jnp, episode.memory, seen, normal[1:])
        observation, env_state, reward, terminated, info = self.env.step_env(
            step_key, episode.env_state, task.to_action(jnp, move), params
        )
        faults = normal[0], uniform
        held = self._task.held(jnp, observation)
        after = Episode(
            key=episode.key,
            env_state=env_state,
            observation=observation,
            feedback=episode.feedback.after(jnp, self._conditions, move, reward, faults),
            memory=memory,
            done=terminated | self.env.is_truncated(env_state, params) | ~jnp.isfinite(reward),
            outcome={
                "return": episode.outcome["return"] + reward,
                "length": episode.outcome["length"] + 1,
                **info,
                **{name: episode.outcome[name] & holds for name, holds in held.items()},
            },
        )
        return after, reward

    def outcome(self, controller: Controller, index: Any, horizon: int = 0) -> dict[str, jax.Array]:
        """One episode's return, length and task-specific results. A `horizon` cuts it short."""

        def goes_on(episode: Episode) -> jax.Array:
            return ~episode.done & (not horizon or episode.outcome["length"] < horizon)

        step = functools.partial(self.step, controller, index)
        return jax.lax.while_loop(goes_on, step, self.start(controller, index)).outcome

    def outcomes(self, controller: Controller) -> dict[str, jax.Array]:
        """`outcome` for every seed, each [episodes]. Jittable."""
        return jax.vmap(functools.partial(self.outcome, controller))(jnp.arange(self.count))

    def stepper(self, controller: Controller) -> Callable[[int, Trace | None], Iterator[Episode]]:
        """Return a generator function `(index, trace)` that plays one episode from the host.

        The generator yields the `Episode` before each step, and at the end.
        """
        hosted = _hosted(controller)
        compiled = OwnController(controller.task, hosted) if hosted else controller
        start = jax.jit(functools.partial(self.start, compiled), compiler_options=LIGHT_USE)
        step = jax.jit(functools.partial(self._rewarded_step, compiled))
        task, space = controller.task, gym.spaces.Box(*controller.task.action_bounds)

        def episode_at(index: int, trace: Trace | None) -> Iterator[Episode]:
            yield (now := start(index))
            memory = hosted and hosted.initial_memory(np)
            while not now.done:
                if hosted:
                    memory, move = hosted.act(
                        np, memory, jax.device_get(now.feedback.history), None
                    )
                    now = now._replace(memory=move)
                if isinstance(controller, OwnController):
                    steps, reading, *_ = now.feedback.history
                    with during(index + 1, int(steps)):
                        action = controller.action(float(reading) if steps else None, space)
                    now = now._replace(memory=task.to_move(np, action))
                state, (now, reward) = now.observation, step(index, now)
                if trace:
                    seen = jax.device_get(now.feedback.history)
                    read = seen.reward if controller.observe == "reward" else None
                    trace.add(state, task.to_action(np, seen.move), reward, read)
                yield now

        return episode_at


def _hosted(controller: Controller) -> Any:
    """Return `controller` if it is a seeker that cannot be compiled, or else None."""
    return controller if isinstance(controller, Seeker) and controller.on_host else None


def candidate_returns(
    seeker: Seeker, conditions: Conditions, seeds: np.ndarray, horizon: int
) -> tuple[Callable[[Mapping[str, np.ndarray], np.ndarray], np.ndarray], int]:
    """Return the `tuning.Returns` function for `seeker`'s source, and an episode's step limit."""
    prepare_jax()
    source = SourceEpisodes(seeker.task, conditions, seeds)

    def play_one(gains: Mapping[str, jax.Array], index: jax.Array) -> jax.Array:
        return source.outcome(dataclasses.replace(seeker, gains=gains), index, horizon)["return"]

    steps = min(source.step_limit, horizon)
    if seeker.on_host:
        outcomes = stepped_outcomes(source, seeker, horizon)
        return lambda *batch: outcomes(*batch)["return"], steps
    compiled = jax.jit(jax.vmap(play_one))
    return lambda *batch: np.asarray(compiled(*batch)), steps


def _compiled_outcomes(source: SourceEpisodes, controller: Controller) -> dict[str, np.ndarray]:
    """Play all episodes. The weights are arguments, so policies of one shape share a program."""
    if not isinstance(controller, Policy):
        return jax.device_get(jax.jit(functools.partial(source.outcomes, controller))())
    play = jax.jit(lambda each: source.outcomes(dataclasses.replace(controller, weights=each)))
    return jax.device_get(play(dict(controller.weights)))


def _film(
    source: SourceEpisodes, episodes: Iterator[Episode], rate: int, palette: str, path: Path
) -> Iterator[Episode]:
    """Yield `episodes` unchanged, and write their frames [size, size, 3] to a video."""
    picture = jax.jit(lambda state: draw(state, source.params_of(0), palette, _VIDEO_SIZE))
    with video_writer(path, rate) as append:
        for episode in episodes:
            if not episode.done and int(episode.outcome["length"]) % frame_stride(rate) == 0:
                append(np.asarray(picture(episode.env_state)))
            yield episode


@usual_rules()
def play(
    controller: Controller,
    world: Task,
    settings: TargetSettings,
    seeds: np.ndarray,
    film: Path | None,
    trace: Trace | None,
) -> dict[str, np.ndarray]:
    """Play an episode in `world` for each of `seeds`, and return the outcomes as NumPy arrays.

    The first episode is also recorded in the video `film` and in `trace`, if they are given.
    """
    prepare_jax()  # for any training that follows in this process
    source, own = SourceEpisodes(world, settings, seeds), isinstance(controller, OwnController)
    episode_at, rows = source.stepper(controller), []
    for index in range(len(seeds) if own else bool(film or trace)):
        episodes = episode_at(index, None if index else trace)
        if film and not index:
            episodes = _film(source, episodes, world.steps_per_second, settings.palette, film)
        rows.append(jax.device_get(collections.deque(episodes, 1)[0].outcome))
    if own:
        outcomes = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    elif seeker := _hosted(controller):
        outcomes = stepped_outcomes(source, seeker)(seeker.gains, np.arange(len(seeds)))
    else:
        outcomes = _compiled_outcomes(source, controller)
    # A non-finite reward ends its episode, so the length gives the step of that reward.
    for index in np.flatnonzero(~np.isfinite(outcomes["return"])).tolist():
        with during(index + 1, outcomes["length"][index]):
            checked_reward(outcomes["return"][index].item())
    return outcomes
