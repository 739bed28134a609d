"""Loading and checking a user's own memory, network, optimiser or loss."""

import dataclasses
import inspect
import reprlib
import shlex
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rwojax.core import user_code
from rwojax.core.errors import InputError
from rwojax.policies.policy import Policy
from rwojax.tasks.task import Task

_SAMPLE_SIZE, _SAMPLE_STEPS = 16, 100


class NeedsOwnPart(InputError):
    """A policy was loaded without the memory or network that it was trained with."""

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        self.setting = setting


def target_hint(task: Task) -> str:
    """Return a sentence that names the target as well, if `task` is the user's own code."""
    if not user_code.names_function(task.name):
        return ""
    return f" The task is your own too, so scoring also needs --target {shlex.quote(task.name)}."


def _has(*methods: str) -> Callable[[Any], bool]:
    return lambda part: (
        not isinstance(part, type)
        and all(callable(getattr(part, method, None)) for method in methods)
    )


# What each setting takes, in words and as a test.
_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "memory": (
        "lstm, gru, window, or a Flax RNN cell such as flax.linen.GRUCell(64)",
        _has("initialize_carry", "__call__"),
    ),
    "network": (
        "a rwojax.rl.Network",
        _has("init", "initial_memory", "step", "distribution", "value"),
    ),
    "optimiser": (
        "soap, adam, or an Optax transformation such as optax.adamw(1e-3)",
        _has("init", "update"),
    ),
    "extra_loss": ("a function of the outputs and the trajectory", callable),
}


def _takes_nothing(function: Callable) -> bool:
    return inspect.isfunction(function) and not inspect.signature(function).parameters


def admitted(setting: str, given: Any) -> tuple[str, Any]:
    """The name and the object of the part that the user has `given`.

    `module:function` names the object, or a function that makes it from no arguments.
    """
    wanted, fits = _KINDS[setting]
    if isinstance(given, str):
        part = user_code.imported(setting, given)
        if callable(part) and (not fits(part) or _takes_nothing(part)):
            with user_code.blamed(f"Making the {setting} {given}"):
                part = part()
        name = given
    elif setting == "extra_loss" and callable(given):
        part, name = given, user_code.name_of(given)
    else:
        part, name = given, f"{user_code.name_of(type(given))}.<object>"
    if not fits(part):
        raise InputError(f"{setting} must be {wanted}, not {reprlib.repr(part)}.")
    return name, part


def fitted(setting: str, name: str, part: Any, inputs: np.ndarray, width: int, task: Task) -> Any:
    """Wrap a memory or network for the actor's `inputs` [F]. `width` is the encoder's, or 0."""
    from rwojax.networks.own import OwnMemory, OwnNetwork  # inference must not import JAX

    width = width or len(inputs)
    with user_code.blamed(f"Trying the {setting} {name} on {width} inputs"):
        if setting == "memory":
            own: Any = OwnMemory(name, part, width)
        else:
            own = OwnNetwork(name, part, inputs, np.zeros_like(task.state_scale))
    own.given = part
    return own


def sample(policy: Policy) -> list:
    """Return the outputs of `policy`'s own part on fixed inputs, as a fingerprint of that part."""
    inputs = policy.task.first_inputs(policy.observe, policy.features)

    def hidden_states(xp: Any, weights: Any) -> Any:
        actor = policy.own.actor(xp, weights, policy.task.choices)
        times = xp.arange(_SAMPLE_STEPS, dtype="float32")[:, None]
        waves = xp.sin(times + xp.arange(len(inputs), dtype="float32")[None])
        hidden = policy.own.unrolled(actor, waves)
        # The first steps, and a mean of all, which a memory's rounding errors hardly move.
        summary = hidden[2], hidden.mean(axis=0), actor.distribution(hidden[2])[0]
        return xp.concatenate([part[:_SAMPLE_SIZE] for part in summary])

    return np.nan_to_num(policy.own.for_numpy(hidden_states)(dict(policy.weights))).tolist()


def restored(policy: Policy, stored: Mapping | None, given: Mapping[str, Any]) -> Policy:
    """Return `policy` with the user's own memory or network attached.

    `stored` describes the part that the policy was trained with. The matching part must be in
    `given`.
    """
    path, given = policy.path, {key: part for key, part in given.items() if part is not None}
    if extra := given.keys() - {stored and stored["setting"]}:
        raise InputError(
            f"{path} was not trained with a {min(extra)} of your own, so it takes none."
        )
    if stored is None:
        return policy
    setting, name = stored["setting"], stored["name"]
    if setting not in given:
        raise NeedsOwnPart(
            f"{path} was trained with the {setting} {name}, which runs in JAX and not on NumPy "
            "alone, and code that a file names is never imported. If you trust it, name it "
            f"yourself: --{setting} module:function, or in Python {setting}= with the same object."
            + target_hint(policy.task),
            setting,
        )
    inputs = policy.task.first_inputs(policy.observe, policy.features)
    width = len(policy.weights.get("encoder.bias", ()))
    own = fitted(setting, *admitted(setting, given[setting]), inputs, width, policy.task)
    policy = dataclasses.replace(policy, own=own)
    weights = policy.weights.items()
    shapes = {key: array.shape for key, array in weights if key.startswith(f"{own.prefix}.")}
    if shapes != own.shapes:
        difference = "its weights have other names or shapes"
    elif np.shape(now := sample(policy)) != np.shape(then := stored["sample"]):
        difference = "its outputs have another shape"
    elif not np.allclose(now, then, rtol=1e-3, atol=1e-3):
        difference = "it gives other values"
    else:
        return policy
    raise InputError(
        f"The {setting} that you gave is not the {name} that {path} was trained with: "
        f"{difference}. Make it with the same arguments."
    )
