"""A user's task, which is known only by its profile, and the recipes that serve any such task."""

import math
from collections.abc import Callable

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.core import user_code
from rwojax.core.errors import InputError
from rwojax.tasks import features
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import OWN_FEATURES, get_task
from rwojax.tasks.task import RESET_INTERVAL, Recipe, Task

STATE_COPIES = 32  # of a Gymnasium environment, for a state-based policy
UNBOUNDED = 1e30  # action spaces often write the largest float32 for infinity


class CustomTask(Task):
    """`environment` is a name in a registry, the user's function, or None until they give it."""

    profile: Profile
    steps_per_second = 25
    drawable = False
    physics = ()
    short_episode = 1  # the steps that nine in ten random episodes outlast; known to a new run
    _repeat = 1  # the steps for which its recipes hold a move

    def __init__(self, name: str, profile: Profile, environment: str | Callable | None) -> None:
        self.name, self.profile, self.environment = name, profile, environment
        self.move_size = profile.action_low.size
        self.state_scale = 1 / profile.state_spread
        self.belief_fields = np.arange(profile.state_spread.size)
        limit = abs(float(profile.reward_centre)) + 1e6 * float(profile.reward_spread)
        self.largest_reward = max(Task.largest_reward, limit)
        self.feature_maps = {features.GENERIC: self.feature_map(features.GENERIC)}

    def feature_map(self, name: str) -> features.FeatureMap:
        """A policy that began on a built-in task keeps that task's features."""
        return OWN_FEATURES.get(name) or super().feature_map(name)

    def centred(self, observation: Array) -> Array:
        if observation.shape[-1] != len(self.state_scale):
            raise InputError(
                f"The environment's observation has {observation.shape[-1]} numbers, but it had "
                f"{len(self.state_scale)} when {self.name} was first trained on."
            )
        return observation - self.profile.state_centre

    def training_reward(self, reward: Array) -> Array:
        return (reward - self.profile.reward_centre) / self.profile.reward_spread

    def to_action(self, xp: Namespace, move: Array) -> Array:
        shape = (*move.shape[:-1], *self.profile.action_low.shape)
        return xp.reshape(self.profile.flat_action(xp, move), shape)

    def to_move(self, xp: Namespace, action: Array) -> Array:
        low, high = self.action_bounds
        half_range = np.where(high > low, (high - low) / 2, np.float32(1))
        move = xp.clip((xp.clip(action, low, high) - (high + low) / 2) / half_range, -1.0, 1.0)
        return xp.reshape(move, (*move.shape[: move.ndim - low.ndim], self.move_size))

    @property
    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.profile.action_low, self.profile.action_high

    def recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        """Its reset may be dear, so it draws no more starts than its episodes need."""
        interval = min(max(self.short_episode // self._repeat, 1), RESET_INTERVAL)
        return super().recipe(name, observe, noisy) | {"reset_interval": interval}

    def _state_recipe(self) -> Recipe:
        return {"steps": 1e6, "discount": 0.97, "window": 32}

    def _paper_recipe(self) -> Recipe:
        return {"steps": 6e6, "discount": 0.97}

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        return {
            **self._paper_recipe(),
            "steps": 4e6,
            "window": 32,
            "expert": "trained",
            "guidance_weight": 1.0,
            "guidance_final": 0.1,
        }


class PlaygroundTask(CustomTask):
    """Some step at 100 Hz, where one move barely changes the reward, so they hold each move."""

    def __init__(self, name: str, profile: Profile, maker: str | Callable, seconds: float) -> None:
        super().__init__(name, profile, maker)
        self._repeat = min(round(0.04 / seconds), 8) if seconds < 0.02 else 1

    def recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        recipe = super().recipe(name, observe, noisy)
        if (name, observe) == ("ppo", "reward"):
            recipe |= {"guidance_weight": 10.0, "guidance_final": 1.0}
        steps = recipe["steps"] * max(self._repeat / 2, 1)
        return recipe | {"action_repeat": self._repeat, "steps": steps}


class GymnasiumTask(CustomTask):
    """Its steps cost far more than learning from them does, so it takes fewer and reuses them.

    Only a new run needs these recipes. A stored task is a plain `CustomTask`, of either kind.
    """

    usual_steps: int  # in an episode
    has_state = True  # whether any observed number varies
    has_pictures = False  # or other parts that are left out, to which an expert would be blind

    def sizes(self, observe: str, envs: int | None) -> Recipe:
        """An update has at least 1,024 steps, however few copies there are."""
        envs = envs or (STATE_COPIES if observe == "state" else 64)
        window = max(32, 1024 // envs)
        return {"envs": envs, "window": window, "minibatches": math.gcd(envs, 4), "devices": 1}

    def recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        recipe = super().recipe(name, observe, noisy)
        # A policy learns to find out where it is from the starts of episodes, so it needs many.
        steps = min(max(10_000 * self.usual_steps, 1e6), 2e6)
        recipe |= {"steps": steps, "epochs": 4, "validation_episodes": 16}
        if observe == "state":
            if not self.has_state:
                raise InputError(f"{self.name} shows no state: no number that it observes varies.")
            return recipe
        if name == "ppo":  # imitation needs far fewer steps than PPO, and steadies small batches
            recipe |= {"guidance_weight": 10.0, "guidance_final": 1.0, "anneal_share": 0.6}
        if self.has_pictures or not self.has_state:
            recipe |= {"guidance_weight": 0.0, "guidance_final": 0.0}
        if not self.has_state:
            recipe |= {"belief_weight": 0.0, "privileged_critic": False}
        return recipe


def is_custom(name: str) -> bool:
    return ":" in name


def stored_task(name: str, profile: str) -> Task:
    """The task that a file names. Nothing is imported."""
    if not is_custom(name):
        return get_task(name).replace(profile=Profile.from_json(profile) if profile else None)
    maker = name if user_code.needs_no_import(name) else user_code.admitted("task", name)
    return CustomTask(name, Profile.from_json(profile), maker)
