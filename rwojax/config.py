"""A training run's whole configuration, and how a recipe and the user's settings make one."""

import dataclasses
import math
import shlex
import warnings
from collections.abc import Mapping
from typing import Any

from rwojax import settings
from rwojax.conditions import SENSOR_SETTINGS, Conditions
from rwojax.errors import InputError
from rwojax.features import FEATURE_MAPS
from rwojax.seeds import MAX_SEED
from rwojax.settings import choice, number
from rwojax.tasks import Task, get_task
from rwojax.training import run_folder

MAX_BATCH = 1 << 24
_LEAST_UPDATES = 150

_PPO_TERM_SETTINGS = ("ppo_weight", "entropy_weight", "clip_range")
_PPO_SETTINGS = (
    *_PPO_TERM_SETTINGS,
    *("imitation_share", "value_weight", "discount", "gae_lambda"),
    *("epochs", "minibatches", "privileged_critic"),
)
_ANALYTIC_SETTINGS = ("shaping_weight", "max_move_gradient")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(Conditions):
    """`docs/configuration.md` explains each setting. Recipes override these defaults."""

    task: str = ""
    recipe: str = choice("ppo", "paper", "analytic")
    observe: str = choice("reward", "state")
    seed: int = number(0, high=MAX_SEED)
    steps: int = number(2_000_000, 1, 10**11)

    envs: int = number(128, 1, 1 << 20)
    window: int = number(64, 1, 4096)
    epochs: int = number(2, 1, 100)
    minibatches: int = number(8, 1, 4096)
    episode_steps: int = number(0)
    cutoff: float = number(0.0)
    winding_share: float = number(0.0, high=1)

    features: str = choice(*FEATURE_MAPS)
    encoder_size: int = number(32, high=4096)
    memory_size: int = number(64, high=4096)
    hidden_size: int = number(64, 1, 4096)
    privileged_critic: bool = False
    learned_noise: float = number(0.5, high=10)
    dither: float = number(0.01, high=10)
    dither_final: float = number(0.01, high=10)
    sway: float = number(0.0, high=1)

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
    expert_haste: float = number(1.0, 0.1, 10)
    expert_steps: int = number(0, high=10**11)
    guidance_weight: float = number(0.0)
    guidance_final: float = number(0.0)
    belief_weight: float = number(0.0)
    shaping_weight: float = number(0.0)
    max_move_gradient: float = number(3.0, 1e-9)
    anneal_share: float = number(0.8, 1e-9, 1)

    devices: int = number(0, high=1 << 16)
    matmul_precision: str = choice("highest", "high", "default")
    validation_episodes: int = number(32, high=4096)
    checkpoint_seconds: float = number(20.0, high=86_400)

    def make_task(self) -> Task:
        return get_task(self.task).at_pace(self.pace, self.expert_haste)

    @property
    def batch_size(self) -> int:
        """Environment steps in one update."""
        return self.envs * self.window

    @property
    def updates(self) -> int:
        return math.ceil(self.steps / self.batch_size)

    @property
    def guided(self) -> bool:
        return self.guidance_weight > 0 or self.guidance_final > 0

    @property
    def needs_trained_expert(self) -> bool:
        return self.guided and self.expert != "scripted"


def resolve(values: Mapping[str, Any]) -> Config:
    """The recipe that `values` selects, with `values` laid over it."""
    given = settings.checked(Config, values)
    task = get_task(given.get("task", ""))
    task.refuse_foreign(given)
    observe = given.get("observe", "reward")
    recipe = given.get("recipe", task.default_recipe if observe == "reward" else "ppo")
    if recipe == "analytic" and not task.differentiable:
        raise InputError(
            f"The analytic recipe needs a differentiable task, which {task.name} is not. "
            "Use --recipe ppo."
        )
    noisy = any(given.get(key) for key in ("reward_noise", "reward_quantum"))
    defaults = task.recipe(recipe, observe, noisy)
    usual = Config(**defaults)
    if given.get("envs", 0) > usual.envs:
        defaults |= _for_more_envs(usual, given["envs"], recipe)
    config = Config(**{**defaults, **given, "task": task.name, "recipe": recipe})
    _check_together(config)
    for key, reason in _ignored(config).items():
        if key in given and given[key] != getattr(usual, key):
            warnings.warn(f"The setting {key!r} has no effect {reason}.", stacklevel=2)
    return dataclasses.replace(config, steps=config.updates * config.batch_size)


def resumed(record: Mapping[str, Any], values: Mapping[str, Any]) -> Config:
    """The config in a run's `record`, which `values` may repeat but may hardly change."""
    task = get_task(str(values.get("task")))
    return run_folder.resumed(Config, record, {**values, "task": task.name})


def _for_more_envs(usual: Config, envs: int, recipe: str) -> dict[str, int]:
    """Defaults that keep a recipe learning with more `envs`, which would leave it few updates."""
    window, minibatches = usual.window, usual.minibatches
    if recipe != "analytic" and envs % usual.envs == 0:
        minibatches *= math.gcd(envs // usual.envs, 8)
        window = min(window, 16) if envs >= 16 * usual.envs else window
    steps = max(usual.steps, _LEAST_UPDATES * envs * window)
    return {"window": window, "minibatches": minibatches, "steps": steps}


def _ignored(config: Config) -> dict[str, str]:
    """The settings that this config never reads, each with the reason."""
    ignored: dict[str, str] = {}
    if config.recipe == "analytic":
        ignored |= dict.fromkeys(_PPO_SETTINGS, "in the analytic recipe; try --recipe ppo")
    else:
        ignored |= dict.fromkeys(_ANALYTIC_SETTINGS, "outside the analytic recipe")
        if config.imitation_share == 1:
            ignored |= dict.fromkeys(_PPO_TERM_SETTINGS, "while imitation_share is 1")
    if not config.guided:
        ignored |= dict.fromkeys(("expert", "expert_haste", "expert_steps"), "without guidance")
    else:
        unread = "expert_steps" if config.expert == "scripted" else "expert_haste"
        ignored[unread] = f"with expert={config.expert}"
    if config.observe == "state":
        ignored |= dict.fromkeys((*SENSOR_SETTINGS, "recipe"), "on a state-based policy")
    return ignored


def _check_together(config: Config) -> None:
    if config.envs % config.minibatches:
        raise InputError(
            f"envs ({config.envs}) must be a multiple of minibatches ({config.minibatches}), "
            "since a minibatch holds whole environments."
        )
    if config.batch_size > MAX_BATCH:
        raise InputError(f"envs × window is {config.batch_size:,}; the limit is {MAX_BATCH:,}.")
    if config.features.partition("-")[0] not in ("raw", get_task(config.task).family):
        raise InputError(f"features={config.features} belongs to another task than {config.task}.")
    if config.observe == "state" and (config.sway or config.features != "raw"):
        raise InputError("sway and features are for reward policies, not for --observe state.")
    no_ppo = config.imitation_share == 1 or config.ppo_weight == 0
    if no_ppo and not config.guided and config.recipe != "analytic":
        raise InputError(
            "Nothing would train the actions: there is no guidance, and no PPO term either. "
            "Set imitation_share=0, and ppo_weight above 0."
        )
    silent = config.learned_noise == 0 and min(config.dither, config.dither_final) == 0
    if silent and config.recipe != "analytic":
        raise InputError("PPO needs action noise: raise learned_noise, or dither and dither_final.")


def command_for(values: Mapping[str, Any]) -> str:
    """The `rwo train` command that gives `values`."""
    given = settings.checked(Config, values)
    words = ["rwo", "train", given.pop("task")]
    for key, value in given.items():
        is_flag = key in ("recipe", "observe", "seed", "steps")
        words += [f"--{key}", str(value)] if is_flag else ["--set", f"{key}={value}"]
    return shlex.join(words)
