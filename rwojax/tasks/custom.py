"""A user's task, which is known only by its profile, and the recipes that serve any such task."""

import math
import shlex
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from rwojax.core import user_code
from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.networks.distributions import best_options, one_hot
from rwojax.tasks import custom_recipes, features
from rwojax.tasks.presets import RESET_INTERVAL, Preset, Settings
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import OWN_FEATURES, get_task
from rwojax.tasks.task import Task
from rwojax.tasks.traits import Gradients, Traits

STATE_COPIES = 32  # of a Gymnasium environment, for a state-based policy
FIRST_EXPERT_STEPS = 294 * 1024  # on a Gymnasium task, in whole updates
FIRST_JAX_EXPERT_STEPS = 1_000_000
UNBOUNDED = 1e30  # action spaces often write the largest float32 for infinity

_DISCRETE = {"entropy_weight": 0.01}  # without it, a policy gives up options too early


class CustomTask(Task):
    """A user's task. `environment` is a registry name, their function, or None until given."""

    profile: Profile
    steps_per_second = 25
    drawable = False
    faint_share = 1e-4
    physics = ()
    differentiable = takes_parameters = True
    parameters: Mapping[str, Any] = {}  # the setting `env`
    # Only a new run needs these, so they are never stored.
    traits = Traits()
    dear_steps = False
    network = "dense"  # the network that the recipes are adapted to

    def __init__(self, name: str, profile: Profile, environment: str | Callable | None) -> None:
        self.name, self.profile, self.environment = name, profile, environment
        self.choices = profile.choices
        self.move_size = sum(self.choices) or profile.action_low.size
        self.state_scale = 1 / profile.state_spread
        self.belief_fields = np.arange(profile.state_spread.size)
        self.feature_maps = {features.GENERIC: self.feature_map(features.GENERIC)}

    def required_environment(self) -> str | Callable:
        """Return `environment`. Refuse a task whose code is named only in a policy's file."""
        if self.environment is None:
            raise InputError(
                f"This policy is for {self.name}, and code that a file names is never imported. "
                f"If you trust it, name it yourself with --target {shlex.quote(self.name)} "
                "(in Python, pass the function as the target)."
            )
        return self.environment

    def with_profile(self, profile: Profile) -> Self:
        return self.replace(**vars(CustomTask(self.name, profile, self.environment)))

    def configured(self, config: Any = None) -> Self:
        return super().configured(config).replace(parameters=getattr(config, "env", {}))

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
        if self.choices:  # whole numbers, as floats
            options = xp.concatenate(list(best_options(xp, move, self.choices)), axis=-1)
            return xp.reshape(options, shape) + self.profile.action_low
        return xp.reshape(self.profile.flat_action(xp, move), shape)

    def to_move(self, xp: Namespace, action: Array) -> Array:
        low, high = self.action_bounds
        if self.choices:
            options = xp.round(xp.clip(action, low, high) - low)
            options = xp.reshape(options, (*options.shape[: options.ndim - low.ndim], low.size))
            return one_hot(xp, xp.split(options, low.size, axis=-1), self.choices)
        half_range = np.where(high > low, (high - low) / 2, np.float32(1))
        move = xp.clip((xp.clip(action, low, high) - (high + low) / 2) / half_range, -1.0, 1.0)
        return xp.reshape(move, (*move.shape[: move.ndim - low.ndim], self.move_size))

    @property
    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.profile.action_low, self.profile.action_high

    @property
    def presets(self) -> dict[str, Preset]:  # type: ignore[override]
        guided = self.dear_steps or self.choices  # a discrete choice is easy to imitate
        usual = custom_recipes.DEAR_STEPS if guided else custom_recipes.CHEAP_STEPS
        if self.traits.gradients.exist:
            usual = usual | {"analytic": custom_recipes.ANALYTIC_REWARD}
        return {name: self._fitted(name, preset) for name, preset in usual.items()}

    def state_preset(self, algorithm: str) -> Preset:
        if algorithm == "analytic":
            return self._fitted("state", custom_recipes.ANALYTIC_STATE)
        return self.presets["state"]

    def _fitted(self, recipe: str, preset: Preset) -> Preset:
        """Adapt the `preset` of `recipe` to this kind of task, and to what was measured of it."""
        settings = {**preset.settings, **(_DISCRETE if self.choices else {})}
        settings |= self._changes(recipe, settings)
        if self.network == "shared":
            settings |= self._shared(recipe)
        # A reset may be slow, so draw no more start states than the episodes need.
        decisions = self.traits.short_episode / settings.get("action_repeat", 1)
        settings["reset_interval"] = max(int(min(decisions, RESET_INTERVAL)), 1)
        return preset._replace(settings=settings)

    def _shared(self, recipe: str) -> Settings:
        return custom_recipes.SHARED.get(recipe, {})

    def _changes(self, recipe: str, usual: Settings) -> Settings:
        """What this kind of task changes in the `usual` settings of that `recipe`."""
        hold = 1 if self.network == "shared" else self.traits.hold
        return {"action_repeat": hold, "steps": usual["steps"] * max(hold / 4, 1)}


class PlaygroundTask(CustomTask):
    """A MuJoCo Playground task. At 100 Hz one move barely changes the reward, so moves are held."""

    seconds: float  # of one step
    dear_steps = True

    def _changes(self, recipe: str, usual: Settings) -> Settings:
        repeat = min(round(0.04 / self.seconds), 8) if self.seconds < 0.02 else 1
        held = {"action_repeat": repeat, "steps": usual["steps"] * max(repeat / 2, 1)}
        return held | (custom_recipes.FIRM_GUIDANCE if recipe == "ppo" else {})


class GymnasiumTask(CustomTask):
    """A Gymnasium task. Its steps cost far more than learning, so it takes fewer and reuses them.

    Only a new run needs these recipes. A stored task, JAX or Gymnasium, is a plain `CustomTask`.
    """

    dear_steps = True
    traits = Traits(gradients=Gradients(False, "the task is not written in JAX", exist=False))
    usual_steps: int  # in an episode
    longest_steps: int  # as far as that is known before any step
    has_state = True  # whether any observed number varies
    has_pictures = False  # or other observations that the state omits, so an expert cannot see

    def sizes(self, observe: str, envs: int | None) -> Settings:
        """Return the batch sizes. An update has about 1,024 steps or more, even on few copies."""
        envs = envs or (STATE_COPIES if observe == "state" else 64)
        window = max(32, 1024 // envs)
        return {"envs": envs, "window": window, "minibatches": math.gcd(envs, 4), "devices": 1}

    def _changes(self, recipe: str, usual: Settings) -> Settings:
        # A policy learns to locate itself at the starts of episodes, so it needs many episodes.
        steps = min(max(10_000 * self.usual_steps, 1e6), 2e6)
        changes: dict[str, Any] = {"steps": steps, "epochs": 4, "validation_episodes": 16}
        if recipe == "ppo":  # imitation needs far fewer steps than PPO, and steadies small batches
            changes |= custom_recipes.FIRM_GUIDANCE | {"anneal_share": 0.6}
        changes |= self._without_blind_expert() if recipe != "state" else {}
        if not self.has_state:
            changes |= {"belief_weight": 0.0, "privileged_critic": False}
        return changes

    def _shared(self, recipe: str) -> Settings:
        """The shared network needs fewer steps than the dense one, and each costs more to learn."""
        return {**super()._shared(recipe), "steps": 1e6, "epochs": 2} | self._without_blind_expert()

    def _without_blind_expert(self) -> dict[str, Any]:
        is_blind = self.has_pictures or not self.has_state
        return {"guidance_weight": 0.0, "guidance_final": 0.0} if is_blind else {}


def is_custom(name: str) -> bool:
    return ":" in name


def stored_task(name: str, profile: str) -> Task:
    """The task that a file names. Nothing is imported."""
    if not is_custom(name):
        return get_task(name).replace(profile=Profile.from_json(profile) if profile else None)
    maker = name if user_code.needs_no_import(name) else user_code.admitted("task", name)
    return CustomTask(name, Profile.from_json(profile), maker)
