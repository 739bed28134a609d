"""Which network and algorithm a user's task trains with by default, and the reason for each."""

from typing import NamedTuple

from rwojax.config.checks import PPO_SETTINGS
from rwojax.core.errors import InputError
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.differences import DIFFERENCES
from rwojax.tasks.presets import Settings
from rwojax.tasks.traits import FEWEST_SHARED_AXES

_DENSE_SETTINGS = ("memory", "encoder_size", "hidden_size", "sway")
# The shared network pairs each reading with the last move, which these faults make wrong.
_LAGS = ("reward_delay", "reward_blur_span", "reward_dropout")


class Choice(NamedTuple):
    value: str
    reason: str


def asks_for_guidance(given: Settings) -> bool:
    """Whether the settings make sense only with an expert."""
    weights = given.get("guidance_weight"), given.get("guidance_final")
    imitates = given.get("algorithm") == "imitation" or given.get("imitation_share")
    if any(weights) or imitates or given.get("ppo_weight") == 0:
        return True
    return bool(given.keys() & {"expert", "expert_steps"}) and not _is_state_based(given)


def _is_state_based(given: Settings) -> bool:
    return "state" in (given.get("observe"), given.get("recipe"))


def network_for(task: CustomTask, given: Settings) -> Choice:
    """Choose the network. `given` holds the user's settings, and those inherited from `init`."""
    if "network" in given:
        return Choice(given["network"], "that was asked for")
    if given.get("features", DIFFERENCES) != DIFFERENCES or given.get("memory_size") == 0:
        return Choice("dense", "features or memory_size rules out the shared network")
    if _is_state_based(given):
        return Choice("dense", "a policy that sees the state always uses it")
    if given.get("recipe") == "paper":
        return Choice("dense", "that is the paper's network")
    for key in (*_DENSE_SETTINGS, *_LAGS):
        if key in given and (given[key] or key == "encoder_size"):
            return Choice("dense", f"{key} is set")
    if given.get("learned_noise") == 0:
        return Choice("dense", "learned_noise is 0")
    if task.move_size < FEWEST_SHARED_AXES:
        return Choice("dense", f"the task has fewer than {FEWEST_SHARED_AXES} axes")
    if task.profile.has_action_cost:
        return Choice("dense", "the task has an action cost")
    if not task.traits.moves_add_up:
        return Choice("dense", "the task's moves were not seen to add up")
    return Choice("shared", "the task's moves add up")


def algorithm_for(task: CustomTask, given: Settings, network: str) -> Choice:
    gradients, recipe = task.traits.gradients, given.get("recipe")
    if "algorithm" in given or recipe not in (None, "state"):
        algorithm = given.get("algorithm", "analytic" if recipe == "analytic" else "ppo")
        if "analytic" in (algorithm, recipe) and not gradients.exist:
            raise InputError(
                f"{task.name} cannot train by analytic gradients: {gradients.reason}. "
                "Use --recipe ppo."
            )
        return Choice(algorithm, "that algorithm or its recipe was asked for")
    if not gradients.useful:
        return Choice("ppo", gradients.reason)
    for key in (*PPO_SETTINGS, "critic_warmup"):
        if key in given:
            return Choice("ppo", f"{key} is set, which only PPO reads")
    if asks_for_guidance(given):
        return Choice("ppo", "guidance is asked for, which suits PPO better")
    for key in ("reward_quantum", "reward_dropout"):
        if given.get(key):
            return Choice("ppo", f"{key} is set, which has no gradient")
    if "extra_loss" in given or network not in ("dense", "shared"):
        return Choice("ppo", "your own loss or network may rely on PPO's critic")
    if _is_state_based(given):
        return Choice("analytic", gradients.reason)
    # A reward policy's probing feeds back through its readings, which makes its gradients noisier.
    if network == "shared":
        reason = "an instrument's gradients stall on ridges, so they train only the expert"
        return Choice("ppo", reason)
    if not gradients.reach_far:
        reason = "the task is unstable or its episodes are long, so gradients suit only the expert"
        return Choice("ppo", reason)
    return Choice("analytic", gradients.reason)
