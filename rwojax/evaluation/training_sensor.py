"""Warnings for a policy that is evaluated with a different sensor than it was trained for."""

import warnings
from collections.abc import Iterable

from rwojax.core.conditions import SENSOR_SETTINGS, Conditions
from rwojax.core.ranges import largest, smallest
from rwojax.core.settings import checked
from rwojax.evaluation.estimator_errors import Errors, matching_sensor
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.policies.readings import trained_sensor
from rwojax.policies.vision_model import VisionModel
from rwojax.tasks.task import Task

_NEAR = 1.5  # the ratio within which two sizes of noise count as the same


def warn_if_untrained_for(
    controller: Controller, sensor: Conditions, known: Iterable[str] = SENSOR_SETTINGS
) -> None:
    """Warn if a setting of `sensor` lies outside the value or range that training used.

    Only the `known` settings are compared, because a third-party target has its own faults.
    """
    if not isinstance(controller, Policy) or controller.observe != "reward":
        return
    if (trained := trained_sensor(controller.provenance)) is None:
        return
    pairs = {name: (getattr(trained, name), getattr(sensor, name)) for name in known}
    # The policy reads only differences, so gain and offset are moot.
    if controller.readings is None:
        pairs = {key: pairs[key] for key in pairs if key not in ("reward_gain", "reward_offset")}
    if trained.reward_outage:  # most training episodes had no outage
        pairs.pop("reward_outage", None)
    other = {
        name: (then, now)
        for name, (then, now) in pairs.items()
        if smallest(now) < smallest(then) or largest(now) > largest(then)
    }
    if other:
        then, now = (", ".join(f"{key}={each[i]}" for key, each in other.items()) for i in (0, 1))
        message = f"This policy was trained with {then}, but is evaluated with {now}."
        warnings.warn(message, stacklevel=4)


def training_flags(task: Task, errors: Errors) -> str:
    """Return the flags of `rwo train` that suit a reward estimator with these `errors`.

    The sensor only imitates the errors, so the advice is the recipe that is meant for faults.
    """
    flags = [f"--set {key}={value}" for key, value in matching_sensor(errors).items()]
    return " ".join(["--recipe robust"] * ("robust" in task.presets) + flags)


def warn_if_untrained_for_estimator(controller: Controller, estimator: VisionModel) -> None:
    """Warn if the policy was trained for noise unlike the reward estimator's held-out error."""
    errors = estimator.provenance.get("held_out")
    if not (errors and isinstance(controller, Policy) and controller.observe == "reward"):
        return
    wanted, trained = matching_sensor(errors), trained_sensor(controller.provenance) or Conditions()
    noise = checked(Conditions, wanted)["reward_noise"]
    then = trained.reward_noise
    if smallest(noise) > _NEAR * largest(then) or _NEAR * largest(noise) < smallest(then):
        flags = training_flags(controller.task, errors)
        warnings.warn(
            f"This policy was trained with reward_noise={then}, but the estimator's error is like "
            f"reward_noise={noise}. For a fair score, train one with {flags}",
            stacklevel=4,
        )
