"""Every setting of a training run, with its type, its limits and its default."""

import dataclasses
import math
import shlex
from collections.abc import Mapping
from typing import Any

from rwojax.config import sizes
from rwojax.core import settings, user_code
from rwojax.core.conditions import OwnParameters, RunSettings
from rwojax.core.settings import choice, number
from rwojax.networks.memories.registry import MEMORIES
from rwojax.policies.action_repeat import MAX_REPEAT
from rwojax.tasks.custom import stored_task
from rwojax.tasks.registry import TrainingSettings
from rwojax.tasks.task import Task

PARTS = ("memory", "network", "optimiser", "extra_loss")  # which may name an object of the user's
# Schedules, whose end is never above the start that a user sets.
FALLING = {"guidance_weight": "guidance_final", "dither": "dither_final"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunSettings, TrainingSettings, OwnParameters):
    """`docs/configuration.md` explains each setting. Recipes override these defaults."""

    profile: str = ""  # as JSON, if the task or the features need one
    recipe: str = "ppo"
    algorithm: str = choice("ppo", "analytic", "imitation")
    observe: str = choice("reward", "state")
    steps: int = number(2_000_000, 1, 10**11)
    other_steps: int = number(0, high=10**11)  # with `envs=1`, those that are not for learning
    judging_steps: int = number(0, high=10**11)  # of those, for scoring one policy beside another
    measuring_steps: int = number(0, high=10**11)
    init: str = ""  # the policy that the actor starts as
    critic_warmup: int = number(0)  # updates in which the actor is held still

    epochs: int = number(2, 1, 100)
    minibatches: int = number(8, 1, 4096)
    episode_steps: int = number(0)
    cutoff: float = number(0.0)
    action_repeat: int = number(1, 1, MAX_REPEAT)
    reset_interval: int = number(1, 1, 4096)  # decisions between two draws of an episode's start

    features: str = "raw"
    encoder_size: int = number(32, high=4096)
    memory: str = choice(*MEMORIES, or_own=True)
    network: str = choice("dense", "shared", or_own=True)
    axis_embedding: int = number(0, high=64)
    memory_size: int = number(64, high=4096)
    hidden_size: int = number(64, 1, 4096)
    privileged_critic: bool = False
    squashed_state: bool = False  # for the critic and the belief loss
    learned_noise: float = number(0.5, high=10)
    dither: float = number(0.01, high=10)
    dither_final: float = number(0.01, high=10)
    sway: float = number(0.0, high=1)

    optimiser: str = choice("soap", "adam", or_own=True)
    learning_rate: float = number(3e-3, 1e-9, 1e6)
    max_grad_norm: float = number(0.5, 1e-9)
    discount: float = number(0.99, high=0.9999)
    gae_lambda: float = number(0.95, high=1)
    clip_range: float = number(0.2, 1e-9, 10)
    ppo_weight: float = number(1.0)
    imitation_share: float = number(0.0, high=1)
    value_weight: float = number(1.0)
    entropy_weight: float = number(0.0)
    expert: str = "scripted"
    expert_steps: int = number(0, high=10**11)
    guidance_weight: float = number(0.0)
    guidance_final: float = number(0.0)
    guidance_ends: bool = False  # once the policy has passed its expert
    belief_weight: float = number(0.0)
    extra_loss: str = choice("", or_own=True)
    shaping_weight: float = number(0.0)
    max_move_gradient: float = number(3.0, 1e-9)
    anneal_share: float = number(0.8, 1e-9, 1)

    devices: int = number(0, high=1 << 16)
    workers: int = number(0, high=256)
    form: str = choice("auto", "cpu", "accelerator")
    matmul_precision: str = choice("highest", "high", "default")
    validation_episodes: int = number(32, high=4096)

    def make_task(self) -> Task:
        task = stored_task(self.task, self.profile).configured(self)
        return task.replace(
            custom_features=user_code.admitted("features", self.features),
            custom_expert=user_code.admitted("expert", self.expert),
        )

    def is_accelerated(self, platform: str) -> bool:
        """Whether an update on that `platform` takes the form that spares kernel launches."""
        return platform != "cpu" if self.form == "auto" else self.form == "accelerator"

    @property
    def own_network(self) -> bool:
        return user_code.names_function(self.network)

    @property
    def large_batch(self) -> bool:
        return self.envs >= sizes.LARGE_BATCH_ENVS

    @property
    def decisions(self) -> int:
        """The moves that the policy chooses in one update."""
        return self.envs * self.window

    @property
    def batch_size(self) -> int:
        return self.decisions * self.action_repeat

    @property
    def updates(self) -> int:
        return math.ceil(self.steps / self.batch_size)

    @property
    def guided(self) -> bool:
        return self.guidance_weight > 0 or self.guidance_final > 0

    @property
    def learns_unguided(self) -> bool:
        """Whether the reward itself trains the actions, from the first update on."""
        by_ppo = self.algorithm == "ppo" and self.ppo_weight > 0 and not self.imitation_share
        return by_ppo or self.algorithm == "analytic"

    @property
    def needs_trained_expert(self) -> bool:
        by_function = self.expert == "scripted" or user_code.names_function(self.expert)
        return self.guided and not by_function


def command_for(values: Mapping[str, Any]) -> str:
    """The `rwo train` command that gives `values`."""
    given = settings.checked(Config, values)
    flags = {key: f"--{key}" for key in ("recipe", "observe", "seed", "steps", "init")}
    return shlex.join(["rwo", "train", given.pop("task"), *settings.as_flags(given, flags)])
