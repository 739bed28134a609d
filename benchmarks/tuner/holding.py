"""Holding a drifting peak for a long time, through darkness, and what a step costs."""

import time
import tracemalloc
from typing import Any

import numpy as np

import rwojax
from envs_jax import fibre

READINGS, EPISODES = 10_000, 4
DARK_FROM, DARK_SPELLS, AFTERWARDS = 500, (20, 200, 2000), 400
_METER_NOISE, _LIMIT, _TIMED_AXES = 0.01, 3.0, 32


def powers(seed: int, readings: int, dark: range = range(0)) -> np.ndarray:
    """The fibre's true power at each reading. While it is `dark`, the meter reads only noise."""
    rng = np.random.default_rng(seed)
    peak, found = fibre.START_TILT * rng.uniform(-1, 1, 4), np.zeros(readings)
    tuner = rwojax.Tuner([(-_LIMIT, _LIMIT)] * 4, max_step=fibre.TILT_A_STEP, seed=seed)
    for step in range(readings):
        peak += fibre.DRIFT * rng.standard_normal(4)
        found[step] = np.exp(-np.sum((fibre.OPTICS @ (tuner.ask() - peak)) ** 2))
        tuner.tell(found[step] * (step not in dark) + _METER_NOISE * rng.standard_normal())
    return found


def recovery(seed: int, spell: int) -> float | None:
    """The readings after the light returns, until 10 in a row have a mean power of 0.9."""
    end = DARK_FROM + spell
    after = powers(seed, end + AFTERWARDS, range(DARK_FROM, end))[end:]
    good = np.flatnonzero(np.convolve(after, np.full(10, 0.1), "valid") >= fibre.COUPLED)
    return int(good[0]) if len(good) else None


def step_costs() -> dict[str, float]:
    """Of `ask` and `tell` together, early and late in a long run."""
    rng, seconds = np.random.default_rng(0), []
    tuner = rwojax.Tuner([(-1, 1)] * _TIMED_AXES)

    def step() -> None:
        noise, started = _METER_NOISE * rng.standard_normal(), time.perf_counter()
        tuner.tell(noise - np.mean((tuner.ask() - 0.3) ** 2))
        seconds.append(time.perf_counter() - started)

    for _ in range(READINGS):
        step()
    first, last = np.median(seconds[:1000]), np.median(seconds[-1000:])
    tracemalloc.start()
    held = []
    for _ in range(2):
        for _ in range(1100):  # in the first, a cache of probes fills anew
            step()
        seconds.clear()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    return {"first_ms": 1e3 * first, "last_ms": 1e3 * last, "bytes_gained": held[1] - held[0]}


def measured() -> dict[str, Any]:
    seeds = range(1, 1 + EPISODES)
    return {
        "mean_powers": [powers(seed, READINGS).mean() for seed in seeds],
        "recoveries": {spell: [recovery(seed, spell) for seed in seeds] for spell in DARK_SPELLS},
        "step": step_costs(),
    }
