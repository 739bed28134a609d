"""How a recipe's sizes depend on the number of environments and on the machine.

A task has two versions of each recipe: `small` suits a CPU, and `large` suits thousands of
environments. Each version is a complete mapping of settings. The large version gives its length in
`updates`.
"""

import math
from typing import Any

from rwojax.tasks.presets import RESET_INTERVAL, Settings

ACCELERATOR_ENVS = 4096  # the large recipes are tuned for this many environments
LARGE_BATCH_ENVS = 1024  # the large recipes apply from this many environments up

_LEAST_UPDATES = 150
# the large recipe gets an update for this many small-recipe decisions
_DECISIONS_AN_UPDATE = 32_000


def large_recipe(small: Settings, changes: Settings) -> dict[str, Any]:
    """Return the large version of the recipe `small`. The task's own `changes` are applied last.

    A GPU's time depends on the number of gradient steps. So the large recipe takes fewer steps,
    with larger batches and a higher learning rate. A recipe that is longer on a CPU is longer here
    too, or it would score less.
    """
    usual = {"optimiser": "soap", "reset_interval": RESET_INTERVAL}
    if small["algorithm"] == "analytic":
        return {**small, **usual, "learning_rate": 1e-2, "updates": 300, **changes}
    decisions = small["steps"] / small["action_repeat"]
    updates = max(round(decisions / _DECISIONS_AN_UPDATE), _LEAST_UPDATES)
    sizes = {"window": 16, "epochs": 1, "minibatches": 16, "updates": updates}
    return {**small, **usual, **sizes, "learning_rate": 6e-3, **changes}


def recipe_at(small: Settings, large: Settings, envs: int, window: int = 0) -> dict[str, Any]:
    """Return the recipe for `envs` environments, lengthened if it would have too few updates."""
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
    """Whether a run of `steps` steps would leave the large recipe too few updates to learn."""
    return steps < recipe_at(small, large, ACCELERATOR_ENVS)["steps"] / 2


def fitted(
    small: Settings, large: Settings, given: Settings, devices: int, accelerator: bool
) -> dict[str, int]:
    """Return the sizes that must differ from the recipe's on this machine, unless `given`."""
    if "envs" in given:
        envs = given["envs"]
        usual = recipe_at(small, large, envs)["minibatches"]
        if "minibatches" in given or envs % usual or envs % devices:
            return {}  # if the sizes do not divide, a later check refuses the user's number
        fewer = math.gcd(usual, envs // devices)
        return {"minibatches": fewer} if fewer < usual else {}

    # Assume that the user's sizes are meant for the small recipe, unless the large recipe fits
    # them.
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
