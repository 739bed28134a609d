"""Dividing up the steps of a run on a single copy of a task, which may be an instrument.

In such a run, `steps` limits everything together: measuring, an expert, training and validation.
"""

from typing import Any

from rwojax.config.schema import Config
from rwojax.core.errors import InputError
from rwojax.tasks.custom import FIRST_EXPERT_STEPS, GymnasiumTask
from rwojax.tasks.presets import Settings

FEWEST_MEASURING_STEPS = 200
_MEASURING_SHARE, _MOST_MEASURING_STEPS = 0.1, 30_000
_EXPERT_SHARE = 0.4  # the share of the steps that an expert may take if the user asked for none
_JUDGING_SHARE, _MOST_JUDGING_EPISODES = 0.1, 16  # for each of the two policies that are compared
_FEWEST_UPDATES, _SHORTEST_WINDOW = 32, 16


def shared_out(config: Config, task: GymnasiumTask, given: Settings) -> dict[str, Any]:
    """Return the settings that fit everything the run does into `config.steps`."""
    total, episode = int(config.steps), task.longest_steps
    usual = min(max(int(_MEASURING_SHARE * total), FEWEST_MEASURING_STEPS), _MOST_MEASURING_STEPS)
    changes: dict[str, Any] = {
        "measuring_steps": config.measuring_steps or usual,
        "validation_episodes": given.get("validation_episodes", 0),
    }
    needs = {"measuring": changes["measuring_steps"]}
    episodes = min(max(int(_JUDGING_SHARE * total / episode), 1), _MOST_JUDGING_EPISODES)
    changes["judging_steps"], judging = episodes * episode, 2 * episodes * episode
    if config.guided and config.expert in ("trained", "fresh"):
        asked = {"expert", "expert_steps", "guidance_weight", "guidance_final"} & given.keys()
        if asked or config.recipe == "paper" or _EXPERT_SHARE * total >= FIRST_EXPERT_STEPS:
            changes["expert_steps"] = config.expert_steps or FIRST_EXPERT_STEPS
            if changes["expert_steps"] < (least := _SHORTEST_WINDOW * config.action_repeat):
                raise InputError(f"expert_steps must be at least {least}, for one update.")
            # The expert's run measures the task again if this run stopped before it began.
            needs["an expert"] = FEWEST_MEASURING_STEPS + changes["expert_steps"] + judging
        else:
            changes |= {"guidance_weight": 0.0, "guidance_final": 0.0}
    if config.init:
        needs["comparing with the first policy"] = judging
    if changes["validation_episodes"]:  # once, at the end
        needs["validation"] = changes["validation_episodes"] * episode

    left = (total - sum(needs.values())) // config.action_repeat
    window = given.get("window") or min(
        max(left // _FEWEST_UPDATES, _SHORTEST_WINDOW), config.window
    )
    if left < window:
        needs["one update"] = window * config.action_repeat
        parts = ", ".join(f"{steps:,} for {what}" for what, steps in needs.items())
        raise InputError(
            f"With envs=1, steps is the most that the run takes in all. It is {total:,}, and this "
            f"run needs at least {sum(needs.values()):,}: {parts}."
        )
    learning = left // window * window * config.action_repeat
    return changes | {"window": window, "steps": learning, "other_steps": total - learning}
