"""Finding out whether copies of an environment disturb each other.

Copies disturb each other if they share a physics library's single world, or draw from the global
random generator. Training on such copies gives wrong results without any error.
"""

import contextlib
from collections.abc import Callable

import numpy as np

from rwojax.core.errors import InputError
from rwojax.envs import step_count
from rwojax.envs.env_pool import Pool

MAX_PROCESSES = 128

_STEPS, _REPEATS = 4, 6
POOL_STEPS = 3 * _REPEATS * _STEPS  # the most that testing one pool takes
MOST_STEPS = 2 * POOL_STEPS


def _trial(pool: Pool, actions: np.ndarray, other: int | None) -> np.ndarray:
    """Return what copy 0 reports over a few steps, while copy `other` is reset and stepped."""
    copies, rows = np.arange(len(actions)), []
    now = pool.reset(copies == 0, 0 * copies)[0]
    live = copies == other
    if other is not None:
        pool.reset(live, 0 * copies + 1)
    for _ in range(_STEPS):
        if not (now["terminated"] or now["truncated"]):
            now = pool.step(actions, copies == 0)[0]
        if live.any():
            theirs = pool.step(actions, live)
            live &= ~theirs["terminated"] & ~theirs["truncated"]
        rows.append(np.hstack([now["reward"], now["vector"], now["picture"].ravel()]))
    return np.array(rows, float)


def disturbed(pool: Pool, actions: np.ndarray) -> bool:
    """Whether stepping a neighbour changes copy 0's reports. `actions` is [N, ...]."""
    other = pool.processes if pool.processes < len(actions) else 1
    alone, together = [], []
    for _ in range(_REPEATS):
        alone.append(_trial(pool, actions, None))
        together.append(_trial(pool, actions, other))
        # Noise makes single trials differ. A disturbance shifts every trial by more than that.
        gap = np.abs(np.mean(together, axis=0) - np.mean(alone, axis=0))
        scatter = np.ptp(alone, axis=0) + np.ptp(together, axis=0)
        if not np.any(gap > 2 * scatter + 1e-6 * np.abs(alone[0])):
            return False
    return True


def independent_pool(
    name: str, usual: Callable[[], Pool], apart: Callable[[], Pool] | None, actions: np.ndarray
) -> Pool:
    """Return the pool `usual()`, or `apart()` if the usual pool's copies disturb each other."""
    count = len(actions)
    with step_count.announced(f"Testing that copies of {name} are independent", MOST_STEPS, count):
        for make in filter(None, (usual, apart if count <= MAX_PROCESSES else None)):
            with contextlib.ExitStack() as failed:
                pool = failed.enter_context(contextlib.closing(make()))
                if not disturbed(pool, actions):
                    failed.pop_all()
                    return pool
            if pool.processes == count:
                raise InputError(
                    f"Copies of {name} disturb each other, even from separate processes. They may "
                    "all drive one instrument. Set envs=1."
                )
    raise InputError(
        f"Copies of {name} disturb each other within a process. They may share one world, or the "
        f"global random generator. Leave out workers, and each of up to {MAX_PROCESSES} copies "
        "gets a process of its own."
    )
