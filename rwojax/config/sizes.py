"""How a recipe's sizes follow the number of environments, and the machine.

A task has each recipe twice: `small`, which suits a CPU, and `large`, for thousands of
environments. Both are whole settings by name. The large one's length is its `updates`.
"""

import math
from typing import Any

from rwojax.tasks.presets import RESET_INTERVAL, Settings

ACCELERATOR_ENVS = 4096  # for which the large recipes are tuned
LARGE_BATCH_ENVS = 1024  # from which they apply

_LEAST_UPDATES = 150
_DECISIONS_AN_UPDATE = 32_000  # of the small recipe, for each update of the large one


def large_recipe(small: Settings, changes: Settings) -> dict[str, Any]:
    """A GPU's time goes by the number of gradient steps, so they are fewer, larger and bolder.

    A recipe that is longer on a CPU is longer here too, or it would score less. A task's own
    `changes` come last.
    """
    usual = {"optimiser": "soap", "reset_interval": RESET_INTERVAL}
    if small["algorithm"] == "analytic":
        return {**small, **usual, "learning_rate": 1e-2, "updates": 300, **changes}
    decisions = small["steps"] / small["action_repeat"]
    updates = max(round(decisions / _DECISIONS_AN_UPDATE), _LEAST_UPDATES)
    sizes = {"window": 16, "epochs": 1, "minibatches": 16, "updates": updates}
    return {**small, **usual, **sizes, "learning_rate": 6e-3, **changes}


def recipe_at(small: Settings, large: Settings, envs: int, window: int = 0) -> dict[str, Any]:
    """The recipe for `envs` environments. More of them would leave it too few updates to learn."""
    if envs >= LARGE_BATCH_ENVS:
        steps = large["updates"] * (window or large["window"]) * max(envs, ACCELERATOR_ENVS)
        recipe = {key: value for key, value in large.items() if key != "updates"}
        return recipe | {"envs": envs, "steps": steps}
    if envs <= small["envs"]:
        return dict(small)
    several = small["minibatches"] > 1 and envs % small["envs"] == 0
    return {
        **small,
        "minibatches": small["minibatches"]
        * (math.gcd(envs // small["envs"], 8) if several else 1),
        "steps": max(small["steps"], _LEAST_UPDATES * envs * (window or small["window"])),
    }


def too_short(small: Settings, large: Settings, steps: float) -> bool:
    """Whether so many `steps` would leave the large recipe too few updates to learn."""
    return steps < recipe_at(small, large, ACCELERATOR_ENVS)["steps"] / 2


def fitted(
    small: Settings, large: Settings, given: Settings, devices: int, accelerator: bool
) -> dict[str, int]:
    """The sizes that must differ from the recipe's on this machine. None of them is `given`."""
    if "envs" in given:
        envs = given["envs"]
        usual = recipe_at(small, large, envs)["minibatches"]
        if "minibatches" in given or envs % usual or envs % devices:
            return {}  # if that does not divide, the user's own number is refused
        fewer = math.gcd(usual, envs // devices)
        return {"minibatches": fewer} if fewer < usual else {}

    # A user's own sizes were meant for the small recipe, unless they leave room for the large one.
    reshaped = "window" in given or "minibatches" in given
    short = too_short(small, large, given.get("steps", math.inf))
    takes_large = accelerator and not (reshaped or short)
    envs, recipe = (ACCELERATOR_ENVS, large) if takes_large else (small["envs"], small)
    minibatches = given.get("minibatches", recipe["minibatches"])
    envs = math.ceil(envs / (minibatches * devices)) * minibatches * devices
    if envs == small["envs"]:
        return {}
    moved = recipe_at(small, large, envs)["minibatches"] != minibatches
    return {"envs": envs} | ({"minibatches": minibatches} if moved else {})
