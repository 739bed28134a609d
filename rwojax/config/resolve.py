"""From a recipe, the user's settings and the machine to a whole config, as a pure function."""

import dataclasses
import warnings
from typing import Any, NamedTuple

from envs_jax.variation import Variation
from rwojax.config import checks, fine_tuning, method, one_copy, sizes
from rwojax.config.schema import FALLING, Config
from rwojax.core.conditions import SENSOR_SETTINGS, Conditions, refuse_lone_blur_span
from rwojax.core.errors import InputError, unknown
from rwojax.core.user_code import names_function
from rwojax.policies.policy import Policy
from rwojax.tasks.custom import CustomTask, GymnasiumTask
from rwojax.tasks.custom_recipes import GUIDED
from rwojax.tasks.features import GENERIC, GENERIC_DELAYED
from rwojax.tasks.inertia import GENERIC_INERTIAL
from rwojax.tasks.presets import SHARED, Preset, Settings
from rwojax.tasks.registry import refuse_foreign
from rwojax.tasks.task import Task

GIVEN, DEFAULT, MACHINE = "you", "default", "this machine"
_PROBE_REACH = 4  # in move scales


class Machine(NamedTuple):
    devices: int = 1
    accelerator: bool = False


class Resolved(NamedTuple):
    config: Config
    origins: dict[str, str]  # where each setting's value came from
    unused: dict[str, str]  # the user's settings that have no effect, each with the reason
    task: Task
    method: str = ""  # why a user's task trains as it does

    @property
    def fitted(self) -> dict[str, int]:
        """The sizes chosen for this machine. With them, any machine gives the same config."""
        chosen = (key for key, origin in self.origins.items() if origin == MACHINE)
        return {key: getattr(self.config, key) for key in chosen}

    def warn(self) -> None:
        for key, reason in self.unused.items():
            warnings.warn(f"The setting {key!r} has no effect {reason}.", stacklevel=2)


class _Layers:
    """Settings, each with the last layer that changed it."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = dataclasses.asdict(Config())
        self.origins = dict.fromkeys(self.values, DEFAULT)

    def add(self, origin: str, settings: Settings, even_if_same: bool = False) -> None:
        for key, value in settings.items():
            if even_if_same or value != self.values[key]:
                self.values[key], self.origins[key] = value, origin


def _is_faulty(task: Task, given: Settings) -> bool:
    sensor = {key: given[key] for key in SENSOR_SETTINGS if key in given}
    held = task.features_span_one_step and given.get("action_repeat", 1) > 1
    return held or bool(Conditions(**{**task.standard_sensor, **sensor}).faults)


def _recipe(task: Task, given: Settings, faulty: bool, found: str = "") -> tuple[str, Preset]:
    """Return the recipe's name and its `Preset`. A state-based policy has a recipe of its own.

    `found` is the algorithm that was chosen for a user's task.
    """
    presets, observe = task.presets, given.get("observe")
    usual = (faulty and task.faulty_recipe) or task.default_recipe
    if (wanted := given.get("algorithm", found)) in presets:
        usual = usual if presets[usual].settings.get("algorithm", "ppo") == wanted else wanted
    name = given.get("recipe", "state" if observe == "state" and "state" in presets else usual)
    if "analytic" in (name, given.get("algorithm")) and not task.differentiable:
        raise InputError(
            f"Analytic gradients need a differentiable task, which {task.name} is not. "
            "Use --recipe ppo."
        )
    if name not in presets:
        raise unknown("recipe", name, presets)
    if name == "state" and observe == "reward":
        raise InputError("The recipe 'state' is for a state-based policy, and not observe=reward.")
    if observe != "state" and not (found and name == "state"):
        return name, presets[name]
    return name, task.state_preset("analytic" if "analytic" in (name, found) else "ppo")


def state_recipes(task: Task) -> tuple[Settings, Settings]:
    """The small and the large recipe of a state-based policy, such as a run's expert."""
    has_gradients = isinstance(task, CustomTask) and task.traits.gradients.useful
    preset = task.state_preset("analytic" if has_gradients else "ppo")
    small = dataclasses.asdict(Config(**preset.settings))
    return small, sizes.large_recipe(small, preset.large)


def _for_move_scale(values: Settings, scale: float) -> Settings:
    """Return the initial noise settings, scaled to the moves that the task's reward responds to.

    The shared network keeps returning to its centre, and analytic gradients soon teach any policy
    to return. So those two can probe further than a random walk can.
    """
    if values["network"] == "shared" or values["algorithm"] == "analytic":
        scale = min(_PROBE_REACH * scale, 1)
    noises = "learned_noise", "dither", "dither_final"
    return {key: float(f"{values[key] * scale:.3g}") for key in noises}


def resolve(given: Settings, task: Task, machine: Machine, earlier: Policy | None) -> Resolved:
    """Return the whole config, with the origin of each setting.

    `given` holds the user's checked settings, and `earlier` is the policy that `init` names. Later
    layers win: the schema, the recipe, the sizes, fine-tuning, and the user.
    """
    refuse_foreign(task, given)
    refuse_lone_blur_span(given)
    inherited = fine_tuning.inherited(earlier, task, given) if earlier else {}
    chosen = {**inherited, **given}
    faulty = _is_faulty(task, chosen)
    network, found, why = chosen.get("network"), "", ""
    if isinstance(task, CustomTask):
        network, why_network = method.network_for(task, chosen)
        found, why_algorithm = method.algorithm_for(task, chosen, network)
        why = f"algorithm={found}, since {why_algorithm}; network={network}, since {why_network}"
        task = task.replace(network=network)
    name, preset = _recipe(task, chosen, faulty, found)

    layers, recipe = _Layers(), f"the {name} recipe"
    layers.add("the task", {"recipe": name, **task.standard_sensor}, even_if_same=True)
    layers.add(recipe, preset.settings, even_if_same=True)
    if faulty:
        layers.add(f"{recipe}, for a faulty sensor", preset.faulty)
    else:
        features = chosen.get("features", layers.values["features"])
        layers.add(f"{recipe}, for features={features}", preset.by_features.get(features, {}))
    if network == "shared" and layers.values["network"] != network:
        layers.add("the shared network", SHARED)
    if isinstance(task, CustomTask):
        if method.asks_for_guidance(given) and not layers.values["guidance_weight"]:
            layers.add("the guidance that you ask for", GUIDED)
        small_moves = _for_move_scale(layers.values, float(task.profile.move_scale))
        layers.add(f"{recipe}, for the size of the task's moves", small_moves)
    if isinstance(task, GymnasiumTask):  # it is stepped on the host, whatever the devices
        machine = Machine()
        layers.add("a Gymnasium task", task.sizes(layers.values["observe"], chosen.get("envs")))

    small = dict(layers.values)
    large = sizes.large_recipe(small, (faulty and preset.large_faulty) or preset.large)
    accelerator = machine.accelerator
    if chosen.get("expert_steps"):  # the expert will have as many environments as this run
        accelerator &= not sizes.too_short(*state_recipes(task), chosen["expert_steps"])
    fitted = sizes.fitted(
        small, large, chosen, chosen.get("devices") or machine.devices, accelerator
    )
    envs = (chosen | fitted).get("envs", small["envs"])
    sized = sizes.recipe_at(small, large, envs, chosen.get("window", 0))
    layers.add(f"{recipe}, for {envs:,} environments", sized)
    if own_network := names_function(network or ""):
        layers.add("your network", {"belief_weight": 0.0})
    if earlier:
        layers.add("fine-tuning", fine_tuning.gentle(Config(**layers.values), earlier, chosen))

    # A recipe keeps its number of updates under `action_repeat`. A large recipe's length is already
    # given in updates.
    usual = Config(**layers.values)
    tuned_for = 1 if usual.large_batch else usual.action_repeat
    repeat = chosen.get("action_repeat", usual.action_repeat)
    steps_origin = f"{layers.origins['steps']}, with action_repeat={repeat}"
    layers.add(steps_origin, {"steps": usual.steps * repeat / tuned_for})
    layers.add(MACHINE, fitted, even_if_same=True)
    layers.add("the policy in init", inherited, even_if_same=True)
    layers.add(GIVEN, {**given, "task": task.name}, even_if_same=True)

    for first, final in FALLING.items():
        if first in given and final not in given and given[first] < layers.values[final]:
            layers.add(f"your {first}", {final: given[first]})
    if isinstance(task, GymnasiumTask) and layers.values["envs"] == 1:
        layers.add("one copy", one_copy.shared_out(Config(**layers.values), task, given))
        if earlier:
            slow = fine_tuning.on_one_copy(Config(**layers.values))
            layers.add(
                "fine-tuning on one copy", {key: slow[key] for key in slow if key not in given}
            )

    updates = Config(**layers.values).updates
    if earlier and "critic_warmup" not in given and not own_network:
        layers.add("fine-tuning", {"critic_warmup": fine_tuning.warmup_updates(updates)})
    is_late = layers.values["reward_delay"] and task.profile and task.profile.has_action_cost
    is_generic = layers.values["features"] in (GENERIC, GENERIC_INERTIAL)
    if is_late and is_generic and "features" not in chosen:
        layers.add("a delay, and an action cost", {"features": GENERIC_DELAYED})

    config = Config(**layers.values)
    config = dataclasses.replace(config, steps=updates * config.batch_size)
    checks.check_together(config, task)
    checks.check_features(config, task)
    ignored = checks.ignored_settings(config, task)
    changed = [key for key, value in given.items() if value != getattr(usual, key)]
    unused = {key: reason for key, reason in ignored.items() if key in changed}
    if config.observe == "state" and name not in ("state", "ppo", "analytic"):
        unused["recipe"] = "on a state-based policy"
    return Resolved(config, layers.origins, unused, task, why)


def recipe_physics(resolved: Resolved) -> dict[str, float]:
    """Return the physics and rules, such as a pace, that the recipe changes. A run prints them."""
    rules = vars(resolved.config.make_task().evaluation_settings())
    return {
        key: getattr(resolved.config, key)
        for key, origin in resolved.origins.items()
        if key in (*Variation._fields, *rules) and origin not in (GIVEN, DEFAULT)
    }
