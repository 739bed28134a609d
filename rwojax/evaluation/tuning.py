"""The small search that tunes SPSA and extremum seeking on a task's source.

It is an evolution strategy: each round plays some candidates in the same few episodes, keeps the
best, and draws the next ones near those. Its seeds are neither evaluation's nor validation's.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.core.seeds import tuning_generator, tuning_seeds
from rwojax.envs.env_pool import Pool
from rwojax.envs.simulator import Simulator, simulator_of
from rwojax.evaluation.seekers import Seeker
from rwojax.evaluation.source_episodes import candidate_returns
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.registry import get_task

ROUNDS = 16
HORIZON = 1000  # steps, after which an episode of the search is cut
_SEEDS = 128
_JAX_STEPS, _GYMNASIUM_STEPS = 4_000_000, 300_000  # in the whole search, at most
_FEWEST, _MOST = 32, 1024  # episodes in a round
_COPIES = 32  # of a Gymnasium environment
_FIRST_SPREAD, _LAST_SPREAD = 0.25, 0.04  # of a mutation, as a share of each gain's span

# From each gain [N], and the index [N] of a seed, to the returns [N].
Returns = Callable[[Mapping[str, np.ndarray], np.ndarray], np.ndarray]


def tuned(seeker: Seeker, conditions: Conditions) -> Seeker:
    """`seeker` with the gains that earn most on its source, under `conditions`."""
    task = seeker.task
    if isinstance(task, CustomTask):  # whose code may have changed since the last search
        return dataclasses.replace(seeker, gains=_best_gains(seeker, conditions))
    kind: type = type(seeker)
    return dataclasses.replace(seeker, gains=_built_in_gains(kind, task.name, conditions))


@functools.cache
def _built_in_gains(kind: type[Seeker], task: str, conditions: Conditions) -> dict[str, float]:
    return _best_gains(kind(get_task(task)), conditions)


def _best_gains(seeker: Seeker, conditions: Conditions) -> dict[str, float]:
    with _episodes(seeker, conditions) as (returns, affordable):
        size = int(np.clip(2 ** int(np.log2(max(affordable / ROUNDS, 1))), _FEWEST, _MOST))
        return search(seeker, returns, size)


def search(seeker: Seeker, returns: Returns, size: int) -> dict[str, float]:
    """The best gains after `ROUNDS` rounds of `size` episodes, which is a power of two."""
    rng, spans = tuning_generator(), seeker.spans

    def gains_at(points: np.ndarray) -> dict[str, np.ndarray]:
        return {name: spans[name].at(points[..., axis]) for axis, name in enumerate(spans)}

    def ranked(points: np.ndarray) -> np.ndarray:
        episodes = size // len(points)
        seeds = np.tile(rng.choice(_SEEDS, episodes, replace=episodes > _SEEDS), len(points))
        scores = returns(gains_at(points.repeat(episodes, axis=0)), seeds)
        scores = np.where(np.isfinite(scores), scores, -np.inf).reshape(len(points), episodes)
        return points[np.argsort(-scores.mean(axis=1), kind="stable")]

    # Many candidates in few episodes come first, and a run-off between a few comes last.
    # The first of all has the least probe and gain, which is nearly to stay idle.
    best = ranked(np.vstack([np.zeros(len(spans)), rng.random((min(size, 256) - 1, len(spans)))]))
    for spread in np.geomspace(_FIRST_SPREAD, _LAST_SPREAD, ROUNDS - 2):
        count = min(size // 2, 128 if spread > 0.1 else 64)
        best = best[: max(count // 8, 4)]
        parents = best[rng.integers(len(best), size=count - len(best))]
        children = np.clip(parents + spread * rng.standard_normal(parents.shape), 0, 1)
        if spread > _FIRST_SPREAD / 2:  # lest it settle on the first hill
            children[::3] = rng.random(children[::3].shape)
        best = ranked(np.vstack([best, children]))
    winner = gains_at(ranked(best[: 4 if size < 256 else 8])[0])
    return {name: float(f"{value:.3g}") for name, value in winner.items()}


@contextlib.contextmanager
def _episodes(seeker: Seeker, conditions: Conditions) -> Iterator[tuple[Returns, float]]:
    """What plays the candidates, and how many episodes the search can afford."""
    seeds = tuning_seeds(_SEEDS)
    play: Returns
    if simulator := simulator_of(seeker.task):
        with contextlib.closing(simulator.pool(_COPIES, 0)) as pool:
            play = functools.partial(_pool_returns, simulator, pool, seeker, conditions, seeds)
            yield play, _GYMNASIUM_STEPS / min(simulator.limits.usual, HORIZON)
        return
    play, steps = candidate_returns(seeker, conditions, seeds, HORIZON)
    yield play, _JAX_STEPS / steps


def _pool_returns(
    simulator: Simulator,
    pool: Pool,
    seeker: Seeker,
    sensor: Conditions,
    seeds: np.ndarray,
    gains: Mapping[str, np.ndarray],
    indices: np.ndarray,
) -> np.ndarray:
    task, totals = seeker.task, np.zeros(len(indices))
    for part in np.arange(len(indices)).reshape(-1, _COPIES):
        some = dataclasses.replace(seeker, gains={name: gains[name][part] for name in gains})
        rng, live = np.random.default_rng(seeds[indices[part]]), np.ones(_COPIES, bool)
        lots = rng.random((_COPIES, sensor.lot_count))
        feedback = Feedback.initial(np, sensor, task.move_size, (_COPIES,), lots)
        memory = some.initial_memory(np, (_COPIES,))
        pool.reset(live, seeds[indices[part]])
        for _ in range(min(simulator.limits.longest, HORIZON)):
            noise = rng.standard_normal((_COPIES, task.move_size), np.float32)
            memory, move = some.act(np, memory, feedback.history, noise)
            reports = pool.step(task.to_action(np, move), live)
            totals[part] += np.where(live, reports["reward"], 0)
            live = live & ~reports["terminated"] & ~reports["truncated"] & np.isfinite(totals[part])
            if not live.any():
                break
            draws = rng.standard_normal(_COPIES), rng.random(_COPIES)
            feedback = feedback.after(np, sensor, move, np.where(live, reports["reward"], 0), draws)
    return totals
