"""The search that tunes the gains of each seeker on a task's source.

The search is an evolution strategy. Each round plays candidate gains on the same few episodes,
keeps the best candidates, and draws new candidates near them. The episodes' seeds are separate from
those of evaluation and validation.
"""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.feedback import Feedback
from rwojax.core.jax_rules import usual_rules
from rwojax.core.seeds import tuning_generator, tuning_seeds
from rwojax.envs import independence, step_count
from rwojax.envs.env_pool import Pool
from rwojax.envs.simulator import simulator_of
from rwojax.evaluation.seekers import MOST_COPIES, Seeker
from rwojax.evaluation.source_episodes import candidate_returns
from rwojax.profiling import measuring
from rwojax.reporting.progress import say
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import get_task

HORIZON = 1000  # steps, after which an episode of the search is cut
_USUAL_HORIZON = 200  # to which a slow seeker's episodes may be cut
SEEDS = 128
_GYMNASIUM_STEPS = 300_000  # in the whole search, at most
_FEWEST, _MOST = 32, 1024  # episodes in a round
_SHORTEST_HORIZON, _MEASURING_SHARE = 10, 0.1  # under a budget
_FIRST_SPREAD, _LAST_SPREAD = 0.25, 0.04  # of a mutation, as a share of each gain's span

# Maps each gain's values [N], and the index [N] of each episode's seed, to the returns [N].
Returns = Callable[[Mapping[str, np.ndarray], np.ndarray], np.ndarray]


@usual_rules()
def tuned(seeker: Seeker, conditions: Conditions) -> Seeker:
    """Return `seeker` with the gains that earn most on its source, under `conditions`."""
    task = seeker.task
    if isinstance(task, CustomTask):  # not cached, since the user's code may have changed
        return dataclasses.replace(seeker, gains=_best_gains(seeker, conditions))
    kind: type = type(seeker)
    return dataclasses.replace(seeker, gains=_built_in_gains(kind, task.name, conditions))


@functools.cache
def _built_in_gains(kind: type[Seeker], task: str, conditions: Conditions) -> dict[str, float]:
    return _best_gains(kind(get_task(task)), conditions)


def _best_gains(seeker: Seeker, conditions: Conditions) -> dict[str, float]:
    with _episodes(seeker, conditions) as (returns, size, steps, unit):
        gains = search(seeker, returns, size, unit)
    return gains | ({"decay_steps": steps} if "gain_decay" in gains else {})


def _round_size(seeker: Seeker, affordable: float) -> int:
    """Return the episodes in each round, if the whole search can afford `affordable` episodes."""
    return int(np.clip(2 ** int(np.log2(max(affordable / seeker.rounds, 1))), _FEWEST, _MOST))


def search(seeker: Seeker, returns: Returns, size: int, unit: float = 1.0) -> dict[str, float]:
    """Return the best gains after `seeker.rounds` rounds of `size` episodes each.

    `size` is a power of two. `unit` is the reward's spread, which scales the range of `gain`.
    """
    rng, spans = tuning_generator(), seeker.spans

    def gains_at(points: np.ndarray) -> dict[str, np.ndarray]:
        gains = {name: spans[name].at(points[..., axis]) for axis, name in enumerate(spans)}
        return gains | {key: gains[key] / np.float32(unit) for key in gains.keys() & {"gain"}}

    def ranked(points: np.ndarray) -> np.ndarray:
        episodes = size // len(points)
        seeds = np.tile(rng.choice(SEEDS, episodes, replace=episodes > SEEDS), len(points))
        scores = returns(gains_at(points.repeat(episodes, axis=0)), seeds)
        scores = np.where(np.isfinite(scores), scores, -np.inf).reshape(len(points), episodes)
        return points[np.argsort(-scores.mean(axis=1), kind="stable")]

    if seeker.rounds == 1:  # it has one switch, and nothing else to tune
        return {name: float(each) for name, each in gains_at(ranked(np.eye(2, 1))[0]).items()}
    # Many candidates in few episodes come first, and a run-off between a few comes last.
    # The first candidate has the smallest probe and gain, so it is nearly idle.
    best = ranked(np.vstack([np.zeros(len(spans)), rng.random((min(size, 256) - 1, len(spans)))]))
    for spread in np.geomspace(_FIRST_SPREAD, _LAST_SPREAD, seeker.rounds - 2):
        count = min(size // 2, 128 if spread > 0.1 else 64)
        best = best[: max(count // 8, 4)]
        parents = best[rng.integers(len(best), size=count - len(best))]
        children = np.clip(parents + spread * rng.standard_normal(parents.shape), 0, 1)
        if spread > _FIRST_SPREAD / 2:  # add random candidates, to escape a local optimum
            children[::3] = rng.random(children[::3].shape)
        best = ranked(np.vstack([best, children]))
    winner = gains_at(ranked(best[: 4 if size < 256 else 8])[0])
    return {name: float(f"{value:.3g}") for name, value in winner.items()}


@contextlib.contextmanager
def _episodes(seeker: Seeker, conditions: Conditions) -> Iterator[tuple[Returns, int, int, float]]:
    """Open the episodes that the search plays.

    Yields the function that scores candidates, the number of episodes in a round, the most steps in
    an episode, and the reward's spread.
    """
    seeds, task, unit = tuning_seeds(SEEDS), seeker.task, 1.0
    play: Returns
    has_gain = "gain" in seeker.spans  # which is in the reward's units
    horizon = min(HORIZON, max(seeker.most_steps // (seeker.rounds * _FEWEST), _USUAL_HORIZON))
    if not (simulator := simulator_of(task)):
        if isinstance(task, CustomTask) and has_gain:
            unit = float(
                measuring.measured(
                    *measuring.opened(task.name, task.parameters)
                ).profile.signal_spread
            )
        play, steps = candidate_returns(seeker, conditions, seeds, horizon)
        yield play, _round_size(seeker, seeker.most_steps / steps), steps, unit
        return
    measuring_steps = min(int(_MEASURING_SHARE * seeker.budget), measuring.usual_budget(simulator))
    budget, least = (
        seeker.budget - measuring_steps - independence.MOST_STEPS,
        seeker.rounds * _FEWEST,
    )
    if seeker.budget and budget < least * _SHORTEST_HORIZON:
        needed = (least * _SHORTEST_HORIZON + independence.MOST_STEPS) / (1 - _MEASURING_SHARE)
        enough = 1000 * math.ceil(needed / 1000)
        usual = {"probe": 0.1, "gain": 0.5, "actions_add_up": 1}
        gains = ", ".join(f"{key}={value}" for key, value in usual.items() if key in seeker.spans)
        raise InputError(
            f"Tuning {seeker.name} needs a budget of at least {enough:,} steps. Or give its gains, "
            f"as in {seeker.name}({gains})."
        )
    given = "its gains" if seeker.rounds > 1 else "actions_add_up=0 or 1"
    say(f"To tune less, write {seeker.name}(budget=N, copies=N), or give {given}.")
    assert isinstance(task, CustomTask)
    bare = task.with_profile(Profile.unmeasured(*task.action_bounds))
    if has_gain:
        unit = float(measuring.measured(bare, simulator, 0, measuring_steps).profile.signal_spread)
    steps, size = min(simulator.limits.longest, horizon), 0
    if seeker.budget:
        steps = min(steps, budget // least)
        size = _round_size(seeker, budget / steps)
    size = size or _round_size(
        seeker, min(_GYMNASIUM_STEPS, seeker.most_steps) / min(simulator.limits.usual, horizon)
    )
    copies = seeker.copies or (MOST_COPIES if simulator.is_library else 1)
    doing = f"Tuning {seeker.name} on {simulator.name}"
    with (
        step_count.announced(doing, seeker.rounds * size * steps, copies),
        contextlib.closing(simulator.pool(copies, 0)) as pool,
    ):
        yield (
            functools.partial(_pool_returns, pool, copies, steps, seeker, conditions, seeds),
            size,
            steps,
            unit,
        )


def _pool_returns(
    pool: Pool,
    copies: int,
    horizon: int,
    seeker: Seeker,
    sensor: Conditions,
    seeds: np.ndarray,
    gains: Mapping[str, np.ndarray],
    indices: np.ndarray,
) -> np.ndarray:
    task, totals = seeker.task, np.zeros(len(indices))
    for first in range(0, len(indices), copies):
        wave = first + np.arange(copies)
        live, part = wave < len(indices), np.minimum(wave, len(indices) - 1)
        some = dataclasses.replace(seeker, gains={name: gains[name][part] for name in gains})
        rng, earned = np.random.default_rng(seeds[indices[part]]), np.zeros(copies)
        lots = rng.random((copies, sensor.lot_count))
        feedback = Feedback.initial(np, sensor, task.move_size, (copies,), lots)
        memory = some.initial_memory(np, (copies,))
        pool.reset(live, seeds[indices[part]])
        for _ in range(horizon):
            noise = rng.standard_normal((copies, task.move_size), np.float32)
            memory, move = some.act(np, memory, feedback.history, noise)
            reports = pool.step(task.to_action(np, move), live)
            earned += np.where(live, reports["reward"], 0)
            live = live & ~reports["terminated"] & ~reports["truncated"] & np.isfinite(earned)
            if not live.any():
                break
            draws = rng.standard_normal(copies), rng.random(copies)
            feedback = feedback.after(np, sensor, move, np.where(live, reports["reward"], 0), draws)
            memory = some.without_ended(memory, live)
        totals[first : first + copies] = earned[wave < len(indices)]
    return totals
