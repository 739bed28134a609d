"""A training run's whole configuration, and how a recipe and the user's settings make one."""

import dataclasses
import math
import shlex
import warnings
from collections.abc import Mapping
from typing import Any

from rwojax.algorithms import config_checks, fine_tuning, sizes
from rwojax.core import settings, user_code
from rwojax.core.conditions import SENSOR_SETTINGS, Conditions, RunSettings
from rwojax.core.errors import InputError
from rwojax.core.settings import choice, number
from rwojax.custom import functions
from rwojax.custom.lookup import named_task, profile_of
from rwojax.custom.simulator import import_registrar
from rwojax.networks.memories.registry import MEMORIES
from rwojax.policies.action_repeat import MAX_REPEAT
from rwojax.runtime.devices import configure_devices
from rwojax.tasks.custom import CustomTask, GymnasiumTask, stored_task
from rwojax.tasks.features import GENERIC, GENERIC_DELAYED, MEASURED
from rwojax.tasks.registry import TrainingSettings, refuse_foreign
from rwojax.tasks.task import Recipe, Task

_CODE_SETTINGS = ("features", "expert")  # which may name a function of the user's


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunSettings, TrainingSettings):
    """`docs/configuration.md` explains each setting. Recipes override these defaults."""

    profile: str = ""  # as JSON, if the task or the features need one
    recipe: str = choice("ppo", "paper", "analytic")
    observe: str = choice("reward", "state")
    steps: int = number(2_000_000, 1, 10**11)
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
    memory: str = choice(*MEMORIES)
    memory_size: int = number(64, high=4096)
    hidden_size: int = number(64, 1, 4096)
    privileged_critic: bool = False
    learned_noise: float = number(0.5, high=10)
    dither: float = number(0.01, high=10)
    dither_final: float = number(0.01, high=10)
    sway: float = number(0.0, high=1)

    optimiser: str = choice("adam", "soap")  # a stored run that names none began with the first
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
    belief_weight: float = number(0.0)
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
    def needs_trained_expert(self) -> bool:
        by_function = self.expert == "scripted" or user_code.names_function(self.expert)
        return self.guided and not by_function


def resolve(values: Mapping[str, Any]) -> Config:
    """The recipe that `values` selects, with `values` laid over it."""
    return resolve_for(values, devices=1, accelerator=False)[0]


def resolve_for(
    values: Mapping[str, Any], devices: int, accelerator: bool, measured: Task | None = None
) -> tuple[Config, dict[str, int]]:
    """`resolve`, with the sizes that the user left alone fitted to the machine.

    Also returns those sizes, with which `values` give the same config on any machine.
    `measured` is the task, if `rwo check` has it already.
    """
    given = settings.checked(Config, values)
    if "profile" in given:
        raise InputError("The profile is measured, and cannot be set.")
    _admit_code(given)
    task = measured or named_task(given.get("task", ""), given.get("workers", 0))
    refuse_foreign(task, given)
    init, features = given.get("init"), given.get("features", "")
    earlier = fine_tuning.earlier_policy(init, features) if init else None
    given = (fine_tuning.inherited(earlier, task, given) if earlier else {}) | given
    observe = given.get("observe", "reward")
    recipe = given.get("recipe", task.default_recipe if observe == "reward" else "ppo")
    if recipe == "analytic" and not task.differentiable:
        raise InputError(
            f"The analytic recipe needs a built-in differentiable task, which {task.name} is not. "
            "Use --recipe ppo."
        )
    sensor = {key: given[key] for key in SENSOR_SETTINGS if key in given}
    noisy = bool(Conditions(**{**task.standard_sensor, **sensor}).faults)
    noisy |= task.features_span_one_step and given.get("action_repeat", 1) > 1
    small = {key: getattr(Config, key) for key in sizes.SIZES} | task.recipe(recipe, observe, noisy)
    small |= task.standard_sensor
    if isinstance(task, GymnasiumTask):  # it is stepped on the host, whatever the devices
        small, devices, accelerator = small | task.sizes(observe, given.get("envs")), 1, False
    if (recipe, observe, noisy) == (task.default_recipe, "reward", False):
        small |= task.feature_recipes.get(given.get("features", small["features"]), {})
    large = small | task.large_batch_recipe(recipe, observe, noisy)
    if accelerator and given.get("expert_steps"):  # the expert will have as many environments
        accelerator = not sizes.too_short(*_state_recipes(task), given["expert_steps"])
    fitted = sizes.fitted(small, large, given, given.get("devices") or devices, accelerator)
    given |= fitted
    defaults = sizes.recipe_at(
        small, large, given.get("envs", small["envs"]), given.get("window", 0)
    )
    if earlier:
        defaults |= fine_tuning.gentle(Config(**defaults), earlier, given)
    usual = Config(**defaults)
    # A recipe keeps its number of updates, in which large batches count their length.
    tuned_for = 1 if usual.large_batch else usual.action_repeat
    defaults["steps"] *= given.get("action_repeat", usual.action_repeat) / tuned_for
    config = Config(**{**defaults, **given, "task": task.name, "recipe": recipe})
    config_checks.check_together(config)
    config_checks.check_features(config, task)
    if earlier:
        profile = fine_tuning.frozen_profile(earlier, task)
        warmup = given.get("critic_warmup", fine_tuning.warmup_updates(config.updates))
        frozen = profile.to_json() if profile else ""
        config = dataclasses.replace(config, profile=frozen, critic_warmup=warmup)
    elif task.profile or config.features in MEASURED:
        profile = profile_of(task, config.cutoff)
        late = (
            config.features == GENERIC
            and "features" not in given
            and config.reward_delay
            and profile.has_action_cost
        )
        features = GENERIC_DELAYED if late else config.features
        config = dataclasses.replace(config, profile=profile.to_json(), features=features)
    config_checks.warn_of_far_sensor(config)
    _try_code(config)
    sparse = isinstance(task, CustomTask) and task.profile.sparse
    if sparse and observe == "reward" and not measured:
        warnings.warn(
            f"{task.name}'s reward is sparse, so a policy can learn little from it. "
            f"See `rwo check {task.name}`.",
            stacklevel=2,
        )
    for key, reason in config_checks.ignored_settings(config).items():
        if key in given and given[key] != getattr(usual, key):
            warnings.warn(f"The setting {key!r} has no effect {reason}.", stacklevel=2)
    return dataclasses.replace(config, steps=config.updates * config.batch_size), fitted


def _state_recipes(task: Task) -> tuple[Recipe, Recipe]:
    """The small and the large recipe of a state-based policy."""
    small = {key: getattr(Config, key) for key in sizes.SIZES} | task.recipe("ppo", "state", False)
    return small, small | task.large_batch_recipe("ppo", "state", False)


def state_minibatches(task: Task, envs: int) -> int:
    """Those of a state-based policy's recipe for so many `envs`."""
    return sizes.recipe_at(*_state_recipes(task), envs)["minibatches"]


def admit_stored(config: Config, values: Mapping[str, Any]) -> None:
    """Import the user's code that a stored `config` needs, if `values` names it again."""
    for key in _CODE_SETTINGS:
        stored = getattr(config, key)
        if user_code.names_function(stored) and key not in values:
            raise InputError(
                f"This run has {key}={stored}, and code that a file names is never imported. "
                f"If you trust it, name it yourself: --set {shlex.quote(f'{key}={stored}')}"
            )
    if user_code.names_function(config.task):
        user_code.admit("task", config.task)
    import_registrar(config.task)
    _admit_code(settings.checked(Config, values))
    config_checks.check_features(config, config.make_task())


def _admit_code(given: Mapping[str, Any]) -> None:
    for key in _CODE_SETTINGS:
        if user_code.names_function(given.get(key, "")):
            user_code.admit(key, given[key])


def _try_code(config: Config) -> None:
    task = config.make_task()
    if task.custom_features or task.custom_expert:
        configure_devices()  # for the training that follows
        if task.custom_features:
            functions.try_features(task, config.features)
        if task.custom_expert:
            functions.try_expert(task, config.expert)


def command_for(values: Mapping[str, Any]) -> str:
    """The `rwo train` command that gives `values`."""
    given = settings.checked(Config, values)
    flags = {key: f"--{key}" for key in ("recipe", "observe", "seed", "steps", "init")}
    return shlex.join(["rwo", "train", given.pop("task"), *settings.as_flags(given, flags)])
