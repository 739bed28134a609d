"""What `rwo check` finds out about an environment's interface, randomness and reward."""

import contextlib

import jax
import numpy as np

from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.ranges import largest
from rwojax.core.seeds import MAX_SEED
from rwojax.core.user_code import blamed
from rwojax.envs import independence, step_count
from rwojax.envs.simulator import Simulator
from rwojax.profiling.exploring import BATCH, Episodes, Explorer
from rwojax.profiling.pool_exploring import AnyExplorer, PoolExplorer
from rwojax.profiling.report import Finding
from rwojax.tasks.profile import UNKNOWN_SHARE, Profile

_LEAST_RESOLUTION = 100  # the fewest float32 spacings that a typical change of reward must span
_MOST_EARLY_ENDS = 0.1
_TRIAL_STEPS, _TRIAL_STARTS = 8, 8
MOST_STEPS = _TRIAL_STEPS * (_TRIAL_STARTS + 1)  # that these checks take on a Gymnasium task


def of_environment(explorer: AnyExplorer, rng: np.random.Generator) -> list[Finding]:
    low, high, assumed, _ = explorer.env.bounds
    actions = f"from {low} to {high}" + ", which is assumed: give it finite bounds" * assumed
    interface, determinism, varied = (
        _of_jax(explorer, rng) if isinstance(explorer, Explorer) else _of_gymnasium(explorer, rng)
    )
    rote = "every episode starts alike, so a policy may learn that one start by rote"
    starts = Finding("starts", varied, "different seeds give different starts" if varied else rote)
    return [interface, Finding("actions", not assumed, actions), determinism, starts]


def _of_jax(explorer: Explorer, rng: np.random.Generator) -> tuple[Finding, Finding, bool]:
    """Return the interface and determinism findings, and whether the episodes' starts vary.

    The first episode of a batch is replayed alone. That traces the environment again, which exposes
    any randomness that does not come from the key.
    """
    env, keys = explorer.env, explorer.keys(rng)
    move = rng.uniform(-1, 1, (BATCH, explorer.move_size)).astype(np.float32)
    start, state = explorer.reset(keys)
    observation, _, reward, _, _ = explorer.step(keys, state, move)

    def alone(key: jax.Array, action: jax.Array) -> tuple:
        start, state = env.reset_env(key, env.params)
        observation, _, reward, _, _ = env.step_env(key, state, action, env.params)
        return start, observation, reward

    with blamed(f"{env.name} under jit"):
        replayed = jax.jit(alone)(keys[0], explorer.to_action(move)[0])
    batched = map(np.asarray, (start, observation, reward))
    repeats = all(
        np.allclose(again, first[0], rtol=1e-3, atol=1e-3 * np.abs(first).max())
        for again, first in zip(replayed, batched, strict=True)
    )
    sizes = f"{len(env.variables)} observed numbers, {env.usual_steps} steps an episode"
    fault = "one key gave two results. Draw only from the key: jit freezes NumPy's random numbers"
    text = "a key gives the same step, alone and in a batch" if repeats else fault
    return (
        Finding("interface", True, f"shapes and dtypes hold under jit and vmap; {sizes}"),
        Finding("determinism", repeats, text),
        bool(np.ptp(np.asarray(start), axis=0).any()),
    )


def _of_gymnasium(
    explorer: PoolExplorer, rng: np.random.Generator
) -> tuple[Finding, Finding, bool]:
    env, seeds = explorer.env, rng.integers(MAX_SEED, size=_TRIAL_STARTS)
    moves = rng.uniform(-1, 1, (_TRIAL_STEPS, explorer.move_size))
    first, *others, again = (explorer.episode(seed, moves) for seed in (*seeds, seeds[0]))
    repeats = first.tobytes() == again.tobytes()
    text = f"{len(env.variables)} observed numbers"
    text += f" ({', '.join(env.state.left_out)} is left out)" * bool(env.state.left_out)
    text += f", {env.limits.usual} steps an episode"
    text += ", which is assumed: give it a TimeLimit" * env.limits.assumed
    fault = "one seed gave two episodes. A simulator should draw only from its np_random"
    return (
        Finding("interface", not env.limits.assumed, text),
        Finding("determinism", repeats, "a seed gives the same episode" if repeats else fault),
        any(other[:2].tobytes() != first[:2].tobytes() for other in others),
    )


def of_copies(env: Simulator) -> Finding:
    """Test whether training can step two copies of `env` in one process.

    A second copy that cannot be made is only a warning. An error in a reset or a step ends the
    check, because an instrument that has failed must not be driven further.
    """
    try:
        pool = env.untested_pool(2, 1)
    except InputError as error:
        return Finding("copies", False, f"two cannot be made, so train with envs=1. {error}")
    with (
        contextlib.closing(pool),
        step_count.announced(f"Testing two copies of {env.name}", independence.POOL_STEPS, 2),
    ):
        try:
            shared = independence.disturbed(pool, env.bounds.middle[None].repeat(2, axis=0))
        except InputError as error:
            advice = "If only one copy can be open at a time, set envs=1."
            raise InputError(f"{str(error).rstrip('.')}. {advice}") from error
    fault = (
        "copies disturb each other, so each needs a process of its own. "
        "For an instrument, train with envs=1"
    )
    return Finding("copies", not shared, fault if shared else "two do not disturb each other")


def of_moves(profile: Profile) -> Finding:
    if (scale := float(profile.move_scale)) == 1:
        return Finding("moves", True, "random moves are of full size")
    text = f"the reward responds most to {scale:.1%} of a full move, so random moves are that size"
    return Finding("moves", True, text)


def of_ends(episodes: Episodes) -> list[Finding]:
    """Return a warning if too many of the random `episodes` terminate early, or else nothing.

    `episodes` has one row for each decision.
    """
    if (share := episodes.terminated.any(axis=0).mean()) <= _MOST_EARLY_ENDS:
        return []
    return [
        Finding(
            "ends", False, f"{share:.0%} of random episodes end within {len(episodes.live)} moves"
        )
    ]


def of_reward(profile: Profile, sensor: Conditions) -> list[Finding]:
    kind = "sparse" if profile.sparse else "dense"
    text = (
        f"{kind}: it changes in {profile.changing_share:.0%} of steps, with a mean of "
        f"{profile.reward_centre:.3g}"
    )
    if profile.changing_share == UNKNOWN_SHARE:
        text = "taken to be dense, since the budget has too few steps to tell"
    if profile.has_action_cost:
        text += "; its action cost is taken out"
    findings = [Finding("reward", not profile.sparse, text)]
    resolution = np.spacing(np.abs(profile.reward_centre))
    if profile.changing_share and profile.change_spread < _LEAST_RESOLUTION * resolution:
        lost = f"float32 rounds this reward to {resolution:.2g}, and it changes by about "
        lost += f"{profile.change_spread:.2g} a step. Subtract the reward's constant part"
        findings.append(Finding("precision", False, lost))
    if sensor.faults:
        text = ", ".join(f"{name}={value}" for name, value in sensor.faults.items())
        text += f", where a step changes the reward by about {profile.change_spread:.2g}"
        blur = max(largest(sensor.reward_noise), sensor.reward_quantum)
        drowned = bool(blur > profile.signal_spread)
        text += f" and its whole spread is {profile.signal_spread:.2g}" * drowned
        findings.append(Finding("sensor", not drowned, text))
    return findings
