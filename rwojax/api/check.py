"""`rwo check`: finding out whether a task suits the method, before training on it."""

from collections.abc import Callable

import jax
import numpy as np

from rwojax.core import user_code
from rwojax.core.arguments import checked_arguments
from rwojax.core.errors import InputError
from rwojax.core.seeds import MAX_SEED
from rwojax.core.settings import checked_number
from rwojax.custom import measuring
from rwojax.custom.adapter import Adapter
from rwojax.custom.exploring import BATCH, Explorer
from rwojax.custom.functions import try_features
from rwojax.custom.reconstruction import reconstruction_errors
from rwojax.custom.report import Finding, Report, Variable, reconstruction_finding
from rwojax.tasks.custom import is_custom
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task

_LEAST_RESOLUTION = 100  # float32 steps in a typical change of the reward
_CONSTANT = 1e-6  # a variable that spreads less is not scored


@checked_arguments
def check(task: str | Callable, *, features: str | Callable | None = None, seed: int = 0) -> Report:
    """Do what `rwo check` does. A fault that would stop training raises `InputError`."""
    seed = checked_number("seed", seed, int, 0, MAX_SEED)
    names = user_code.with_names({"task": task, "features": features})
    custom_features = user_code.admit("features", features) if features else None
    found, explorer, profile = _opened(names["task"])
    feature_name = names["features"] or next(iter(found.feature_maps))
    found = found.replace(custom_features=custom_features)
    if custom_features:
        try_features(found, feature_name)
    findings = [
        *_spaces(explorer.env),
        *_behaviour(explorer, np.random.default_rng(seed)),
        *_reward(profile),
    ]
    errors = reconstruction_errors(explorer, found.feature_map(feature_name), seed)
    if not np.isfinite(errors).all():
        raise InputError(f"The features {feature_name} are NaN or infinite for some rewards.")
    variables = [
        Variable(name, float(both), float(1 - (both / mean) ** 2), float(1 - (blind / mean) ** 2))
        for name, mean, blind, both in zip(explorer.env.variables, *errors, strict=True)
        if mean > _CONSTANT
    ]
    return Report(found.name, [*findings, reconstruction_finding(variables)], variables)


def _opened(name: str) -> tuple[Task, Explorer, Profile]:
    if is_custom(name):
        with measuring.explored(name) as (own, explorer):
            return own, explorer, own.profile
    task = get_task(name)
    profile, explorer = measuring.measured_builtin(task)
    return task, explorer, profile


def _spaces(env: Adapter) -> list[Finding]:
    low, high, assumed = env.bounds
    sizes = f"{len(env.variables)} observed numbers, {env.usual_steps} steps an episode"
    actions = f"from {low} to {high}" + ", which is assumed: give it finite bounds" * assumed
    return [
        Finding("interface", True, f"shapes and dtypes hold under jit and vmap; {sizes}"),
        Finding("actions", not assumed, actions),
    ]


def _behaviour(explorer: Explorer, rng: np.random.Generator) -> list[Finding]:
    """Replay a batch's first episode alone. That traces it anew, and so shows hidden randomness."""
    env, keys = explorer.env, explorer.keys(rng)
    move = rng.uniform(-1, 1, (BATCH, explorer.move_size)).astype(np.float32)
    start, state = explorer.reset(keys)
    observation, _, reward, _, _ = explorer.step(keys, state, move)

    def alone(key: jax.Array, action: jax.Array) -> tuple:
        start, state = env.reset_env(key, env.params)
        observation, _, reward, _, _ = env.step_env(key, state, action, env.params)
        return start, observation, reward

    with user_code.blamed(f"{env.name} under jit"):
        replayed = jax.jit(alone)(keys[0], explorer.to_action(move)[0])
    batched = map(np.asarray, (start, observation, reward))
    repeats = all(
        np.allclose(again, first[0], rtol=1e-3, atol=1e-3 * np.abs(first).max())
        for again, first in zip(replayed, batched, strict=True)
    )
    varied = bool(np.ptp(np.asarray(start), axis=0).any())
    return [
        Finding("determinism", True, "a key gives the same step, alone and in a batch")
        if repeats
        else Finding(
            "determinism",
            False,
            "one key gave two results. Draw only from the key: jit freezes NumPy's random numbers",
        ),
        Finding("starts", True, "each key gives another start")
        if varied
        else Finding(
            "starts", False, "every episode starts alike, so a policy may learn it by rote"
        ),
    ]


def _reward(profile: Profile) -> list[Finding]:
    kind = "sparse" if profile.sparse else "dense"
    text = (
        f"{kind}: it changes in {profile.changing_share:.0%} of steps, with a mean of "
        f"{profile.reward_centre:.3g}"
    )
    if profile.has_action_cost:
        text += "; its action cost is taken out"
    findings = [Finding("reward", not profile.sparse, text)]
    resolution = np.spacing(np.abs(profile.reward_centre))
    if profile.changing_share and profile.change_spread < _LEAST_RESOLUTION * resolution:
        lost = f"float32 rounds this reward to {resolution:.2g}, and it changes by about "
        lost += f"{profile.change_spread:.2g} a step. Take its constant part off"
        findings.append(Finding("precision", False, lost))
    return findings
