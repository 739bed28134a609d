"""Validation on whole episodes, since training may cut its own episodes short."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping

import jax
import numpy as np

from rwojax.config.schema import Config
from rwojax.core.seeds import validation_seeds
from rwojax.envs import step_count
from rwojax.envs.env_pool import Pool
from rwojax.envs.simulator import Simulator, simulator_of
from rwojax.evaluation.lockstep import lockstep_returns
from rwojax.evaluation.pool_episodes import PoolEpisodes
from rwojax.evaluation.source_episodes import SourceEpisodes
from rwojax.networks.actor_critic import LIGHT_USE
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy

_SLOW_SHARE = 0.2  # validation on a Gymnasium task may add this share of the run's steps


def validation_count(config: Config, accelerated: bool, simulator: Simulator | None = None) -> int:
    """Return how often a run validates. On a GPU, once takes the launches of a dozen updates."""
    if not config.validation_episodes:
        return 0
    if config.other_steps:  # one copy, whose budget allows one validation
        return 1
    if simulator:  # a validation step costs as much as a training step
        each = config.validation_episodes * simulator.limits.usual
        return min(max(int(_SLOW_SHARE * config.steps / each), 1), 10)
    return 4 if accelerated else 20


def copies_for(config: Config, episodes: int) -> int:
    """Return how many copies of a Gymnasium environment play `episodes` episodes."""
    return min(episodes, config.envs)


def make_validation(
    config: Config, policy: Policy, accelerated: bool
) -> Callable[[Mapping[str, jax.Array]], jax.Array]:
    """A pure function from the weights of a policy like `policy` to its mean return."""
    episodes = SourceEpisodes(policy.task, config, validation_seeds(config.validation_episodes))

    def mean_return(weights: Mapping[str, jax.Array]) -> jax.Array:
        actor = dataclasses.replace(policy, weights=weights)
        return lockstep_returns(episodes, actor, packed=accelerated).mean()

    return mean_return


def make_pool_validation(
    config: Config, policy: Policy, simulator: Simulator, pool: Pool, free: np.ndarray
) -> Callable[[Mapping[str, jax.Array]], float]:
    """Like `make_validation`, for a Gymnasium task. It plays in the `free` [N] copies of `pool`."""

    def actor(weights: Mapping[str, jax.Array]) -> Policy:
        return dataclasses.replace(policy, weights=weights)

    episodes = PoolEpisodes(simulator, pool, free, config, actor)
    seeds = validation_seeds(config.validation_episodes)
    return lambda weights: episodes.returns(weights, seeds).mean()


def validation_returns(
    controller: Controller, config: Config, name: str, episodes: int = 0
) -> np.ndarray:
    """Return `controller`'s returns in the validation episodes. `name` is shown in the log."""
    seeds = validation_seeds(episodes or config.validation_episodes)
    if simulator := simulator_of(task := config.make_task()):
        free = np.ones(copies_for(config, len(seeds)), bool)
        steps = len(seeds) * simulator.limits.longest
        with (
            step_count.announced(f"Scoring {name}", steps, len(free)),
            contextlib.closing(simulator.pool(len(free), config.workers)) as pool,
        ):
            played = PoolEpisodes(simulator, pool, free, config, lambda _: controller)
            return played.returns(None, seeds)
    source = SourceEpisodes(task, config, seeds)
    return np.asarray(
        jax.jit(lambda: lockstep_returns(source, controller), compiler_options=LIGHT_USE)()
    )
