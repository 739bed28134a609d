"""Whole episodes that a run plays now and then, since training may cut its own short."""

import dataclasses
from collections.abc import Callable, Mapping

import jax

from rwojax.algorithms.config import Config
from rwojax.algorithms.state import Setup
from rwojax.core.seeds import validation_seeds
from rwojax.evaluation.source_episodes import SourceEpisodes
from rwojax.networks.actor_critic import LIGHT_USE
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy


def validation_count(setup: Setup) -> int:
    """How many a run plays. On a GPU, each takes as many launches as a dozen updates."""
    if not setup.config.validation_episodes:
        return 0
    return 4 if setup.accelerated else 20


def make_validation(setup: Setup, policy: Policy) -> Callable[[Mapping[str, jax.Array]], jax.Array]:
    """A pure function from the weights of a policy like `policy` to its mean return."""
    config = setup.config
    episodes = SourceEpisodes(policy.task, config, validation_seeds(config.validation_episodes))

    def mean_return(weights: Mapping[str, jax.Array]) -> jax.Array:
        actor = dataclasses.replace(policy, weights=weights)
        if setup.accelerated:
            return episodes.returns_in_lockstep(actor).mean()
        return episodes.outcomes(actor)["return"].mean()

    return mean_return


def validation_return(controller: Controller, config: Config, episodes: int = 0) -> float:
    """The mean return of an expert or a baseline, in the episodes that `make_validation` plays."""
    seeds = validation_seeds(episodes or config.validation_episodes)
    source = SourceEpisodes(config.make_task(), config, seeds)
    play = jax.jit(lambda: source.outcomes(controller)["return"].mean(), compiler_options=LIGHT_USE)
    return float(play())
