"""Sharing out the steps of a run on a single copy, which may be an instrument.

There, `steps` is the most that the run takes in all.
"""

from typing import Any

from rwojax.config.schema import Config
from rwojax.core.errors import InputError
from rwojax.tasks.custom import FIRST_EXPERT_STEPS, GymnasiumTask
from rwojax.tasks.presets import Settings

FEWEST_MEASURING_STEPS = 200
_MEASURING_SHARE, _MOST_MEASURING_STEPS = 0.1, 30_000
_EXPERT_SHARE = 0.4  # of the steps, which an expert may take unasked
_JUDGING_SHARE, _MOST_JUDGING_EPISODES = 0.1, 16  # for each of the two policies that are compared
_FEWEST_UPDATES, _SHORTEST_WINDOW = 32, 16


def judging_episodes(steps: int, episode_steps: int) -> int:
    """In how many a run of so many `steps` in all scores a policy, to compare it with another."""
    return min(max(int(_JUDGING_SHARE * steps / episode_steps), 1), _MOST_JUDGING_EPISODES)


def shared_out(config: Config, task: GymnasiumTask, given: Settings) -> dict[str, Any]:
    """The settings with which all that the run does fits into `config.steps`."""
    total, episode = int(config.steps), task.longest_steps
    usual = min(max(int(_MEASURING_SHARE * total), FEWEST_MEASURING_STEPS), _MOST_MEASURING_STEPS)
    changes: dict[str, Any] = {
        "measuring_steps": config.measuring_steps or usual,
        "validation_episodes": given.get("validation_episodes", 0),  # which need a second copy
    }
    needs = {"measuring": changes["measuring_steps"]}
    judging = 2 * judging_episodes(total, episode) * episode
    guided = config.guided
    if guided and config.expert in ("trained", "fresh"):
        asked = {"expert", "expert_steps", "guidance_weight", "guidance_final"} & given.keys()
        if asked or config.recipe == "paper" or _EXPERT_SHARE * total >= FIRST_EXPERT_STEPS:
            changes["expert_steps"] = config.expert_steps or FIRST_EXPERT_STEPS
            needs["an expert"] = changes["expert_steps"] + judging
        else:
            changes |= {"guidance_weight": 0.0, "guidance_final": 0.0}
            guided = False
    if config.init:
        needs["comparing with the first policy"] = judging
    if episodes := changes["validation_episodes"]:  # once, and for the expert and idle too
        needs["validation"] = (3 if guided else 1) * episodes * episode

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
