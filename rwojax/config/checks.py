"""Settings that are each in range, but contradict one another or have no effect."""

import warnings

from rwojax.config.schema import Config
from rwojax.core import user_code
from rwojax.core.conditions import SENSOR_SETTINGS
from rwojax.core.errors import InputError, unknown
from rwojax.core.ranges import largest, smallest
from rwojax.tasks.custom import CustomTask, GymnasiumTask, is_custom
from rwojax.tasks.delays import DELAYS
from rwojax.tasks.differences import DIFFERENCES
from rwojax.tasks.feature_maps import MEASURED, UNMEASURED
from rwojax.tasks.features import GENERIC_DELAYED
from rwojax.tasks.registry import FEATURE_NAMES
from rwojax.tasks.task import Task

MAX_BATCH = 1 << 24

_PPO_TERM_SETTINGS = ("ppo_weight", "entropy_weight", "clip_range")
PPO_SETTINGS = (
    *_PPO_TERM_SETTINGS,
    *("imitation_share", "value_weight", "discount", "gae_lambda"),
    *("epochs", "minibatches", "privileged_critic"),
)
_NETWORK_SETTINGS = (
    *("encoder_size", "memory", "memory_size", "hidden_size"),
    *("privileged_critic", "learned_noise"),
)
_ANALYTIC_SETTINGS = ("shaping_weight", "max_move_gradient")


def check_together(config: Config, task: Task) -> None:
    if config.envs % config.minibatches:
        raise InputError(
            f"envs ({config.envs}) must be a multiple of minibatches ({config.minibatches}), "
            "since a minibatch holds whole environments."
        )
    if config.decisions > MAX_BATCH:
        raise InputError(f"envs × window is {config.decisions:,}; the limit is {MAX_BATCH:,}.")
    if config.guided and config.expert == "scripted" and is_custom(config.task):
        raise InputError(
            f"{config.task} has no scripted expert. Set expert=trained, or expert=module:function."
        )
    if config.observe == "state" and (config.sway or config.features != "raw"):
        raise InputError("sway and features are for reward policies, not for --observe state.")
    if config.observe == "state" and isinstance(task, GymnasiumTask) and not task.has_state:
        raise InputError(f"{task.name} shows no state: no number that it observes varies.")
    if config.own_network and user_code.names_function(config.memory):
        raise InputError("A network has its own memory, so give either network or memory.")
    if config.own_network and config.critic_warmup:
        raise InputError(
            "critic_warmup freezes only the built-in actor, and cannot hold your network's "
            "actor still. Leave critic_warmup out."
        )
    if task.choices and config.sway:
        raise InputError(f"sway is for continuous actions, and {task.name}'s are discrete.")
    if config.network == "shared":
        _check_shared(config, task)
    if task.turns and (config.network != "shared" or config.axis_embedding):
        raise InputError(
            f"{task.name} has several numbers of axes, so it needs network=shared and "
            f"axis_embedding=0. For any other network, train on one size, such as {task.turns[1]}."
        )
    if config.algorithm == "analytic":
        return
    no_ppo = config.algorithm == "imitation" or config.imitation_share == 1 or not config.ppo_weight
    if no_ppo and not (config.guided or config.extra_loss):
        raise InputError(
            "Nothing would train the actions: there is no guidance, and no PPO term either. "
            "Set algorithm=ppo, imitation_share=0, and ppo_weight above 0."
        )
    silent = config.learned_noise == 0 and min(config.dither, config.dither_final) == 0
    if silent and not (task.choices or config.own_network):
        raise InputError("PPO needs action noise: raise learned_noise, or dither and dither_final.")


def _check_shared(config: Config, task: Task) -> None:
    refusals = {
        "is for reward policies, and not for --observe state": config.observe == "state",
        f"is for continuous actions, and {task.name}'s are discrete": task.choices,
        f"reads features={DIFFERENCES}, and no others": config.features != DIFFERENCES,
        "has its own memory, so it cannot take yours": user_code.names_function(config.memory),
        f"is guided by {task.name}'s own coach, and takes no expert": (
            task.coach and config.expert != "scripted"
        ),
        f"has no belief on {task.name}. Set belief_weight=0": task.coach and config.belief_weight,
        "needs a memory_size above 0": not config.memory_size,
        "needs a learned_noise above 0, which is its first step size": not config.learned_noise,
    }
    for reason in filter(refusals.get, refusals):
        raise InputError(f"network=shared {reason}.")


def check_features(config: Config, task: Task) -> None:
    if user_code.names_function(config.features):
        return
    if config.features not in FEATURE_NAMES:
        raise unknown("features", config.features, [*FEATURE_NAMES, "module:function"])
    borrowed = config.init and isinstance(task, CustomTask)
    if not borrowed and config.features not in (*UNMEASURED, *MEASURED, *task.feature_maps):
        raise InputError(f"features={config.features} belongs to another task than {config.task}.")


def warn_of_far_sensor(config: Config) -> None:
    if config.observe == "state" or config.features == DIFFERENCES:
        return
    if smallest(config.reward_gain) > 2 or largest(config.reward_gain) < 0.5:
        warnings.warn(
            f"Features are in the true reward's units, but reward_gain={config.reward_gain} is "
            "far from 1. Divide your readings by the gain that you know of, and set reward_gain to "
            "the uncertainty that remains.",
            stacklevel=3,
        )
    if (
        config.features in (GENERIC_DELAYED, *config.make_task().delay_finding_features)
        and largest(config.reward_delay) >= DELAYS * config.action_repeat
    ):
        message = f"features={config.features} finds delays of up to {DELAYS - 1} decisions only."
        warnings.warn(message, stacklevel=3)


def ignored_settings(config: Config, task: Task) -> dict[str, str]:
    """Return the settings that this config never reads, each with the reason."""
    ignored: dict[str, str] = {}
    if config.algorithm == "analytic":
        ignored |= dict.fromkeys(PPO_SETTINGS, "with analytic gradients; try --recipe ppo")
    else:
        ignored |= dict.fromkeys(_ANALYTIC_SETTINGS, "without analytic gradients")
        if config.algorithm == "imitation":
            ignored |= dict.fromkeys(
                (*_PPO_TERM_SETTINGS, "imitation_share"), "with algorithm=imitation"
            )
        elif config.imitation_share == 1:
            ignored |= dict.fromkeys(_PPO_TERM_SETTINGS, "while imitation_share is 1")
    if not config.guided:
        ignored |= dict.fromkeys(
            ("expert", "expert_haste", "expert_steps", "guidance_ends"), "without guidance"
        )
    else:
        if not config.learns_unguided:
            ignored["guidance_ends"] = "where only guidance trains the actions for a while"
        if config.expert != "scripted":
            ignored["expert_haste"] = f"with expert={config.expert}"
        if not config.needs_trained_expert:
            ignored["expert_steps"] = f"with expert={config.expert}"
    if user_code.names_function(config.optimiser):
        ignored["learning_rate"] = "with your own optimiser, which has its own rate"
    if task.choices:
        ignored |= dict.fromkeys(("learned_noise", "dither", "dither_final"), "on discrete actions")
    if config.network != "shared":
        ignored["axis_embedding"] = "without network=shared"
    if config.own_network:
        ignored |= dict.fromkeys(_NETWORK_SETTINGS, "with your own network")
    elif config.network == "shared":
        ignored |= dict.fromkeys(("encoder_size", "memory"), "with network=shared")
    elif user_code.names_function(config.memory):
        ignored["memory_size"] = "with your own memory, which has its own size"
    elif not config.memory_size:
        ignored["memory"] = "while memory_size is 0"
    if config.observe == "state":
        ignored |= dict.fromkeys(SENSOR_SETTINGS, "on a state-based policy")
    return ignored
