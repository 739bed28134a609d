"""Track generators, in NumPy: rejection sampling has no bound, so it stays out of `jit`."""

import bisect
import functools
import math
from collections.abc import Sequence

import numpy as np

from envs_jax.car.track import MAX_TURN, SPACING, Track, make_bank, make_track, mirrored

_GATES = 12
_RADIUS = 150.0
_STEERING_GAIN = 0.006  # radians a waypoint, per unit by which the gate lies to one side
_DEAD_BAND = 0.05
_MAX_WAYPOINTS = 2500
_LAPS = 5
_START_BEARING = -np.pi / _GATES

# A spawn key sets the training tracks apart from those of every plain integer seed.
_TRAINING_SEEDS = np.random.SeedSequence(0, spawn_key=(1,))


def _draw_gates(rng: np.random.Generator) -> np.ndarray:
    """Bearings and radii [2, 12] of the gates that a circuit steers through."""
    draws = rng.random((_GATES, 2))
    bearings = 2 * np.pi * (np.arange(_GATES) + draws[:, 0]) / _GATES
    radii = _RADIUS * (1 + 2 * draws[:, 1]) / 3
    bearings[[0, -1]] = 0.0, 2 * np.pi * (_GATES - 1) / _GATES
    radii[[0, -1]] = 1.5 * _RADIUS
    return np.stack([bearings, radii])


def _steer_through(gates: np.ndarray) -> np.ndarray:
    """Drive a pen five times round `gates` [2, 12]. Its trace is [steps, 4]: bearing, angle, x, y.

    It works on plain floats, since NumPy's overhead would make a target's reset 40 times slower.
    """
    bearings = [*gates[0].tolist(), math.inf]
    gate_x, gate_y = (gates[1] * [np.cos(gates[0]), np.sin(gates[0])]).tolist()
    x, y, angle, gate, laps, below_axis = 1.5 * _RADIUS, 0.0, 0.0, 0, 0, False
    trace: list[float] = []
    for _ in range(_MAX_WAYPOINTS):
        bearing = math.atan2(y, x)
        laps += below_axis and bearing > 0
        if below_axis := bearing < 0:
            bearing += math.tau
        # Aim at the first gate not yet passed. After the last one, the bearing restarts below 0.
        while bearings[gate] < bearing:
            gate += 1
        if gate == _GATES:
            bearing, gate = bearing - math.tau, 0
        cos, sin = math.cos(angle), math.sin(angle)
        aside = cos * (gate_x[gate] - x) + sin * (gate_y[gate] - y)
        turn = -_STEERING_GAIN * aside if abs(aside) > _DEAD_BAND else 0.0
        if abs(turn) > MAX_TURN:
            turn = math.copysign(MAX_TURN, turn)
        x, y = x - SPACING * sin, y + SPACING * cos
        trace += (bearing, angle + turn / 2, x, y)
        angle += turn
        if laps == _LAPS:
            break
    return np.array(trace).reshape(-1, 4)


def _last_lap(trace: np.ndarray) -> Track | None:
    """The last whole lap of `trace` [steps, 4], unless its ends fail to meet."""
    past_start = trace[:, 0] > _START_BEARING
    crossings = np.flatnonzero(past_start[1:] & ~past_start[:-1]) + 1
    if len(crossings) < 2:
        return None
    lap = trace[crossings[-2] : crossings[-1] - 1]
    right = np.array([np.cos(lap[0, 1]), np.sin(lap[0, 1])])
    if np.linalg.norm(right * (lap[0, 2:] - lap[-1, 2:])) > SPACING:
        return None
    return make_track(lap[:, 2:], closed=True, angles=lap[:, 1])


def circuits(rngs: Sequence[np.random.Generator]) -> list[Track]:
    """One anticlockwise circuit for each generator, from CarRacing-v3's distribution.

    `default_rng(seed)` gives the very circuit that Gymnasium builds on `reset(seed=seed)`.
    """
    tracks = []
    for rng in rngs:
        while (track := _last_lap(_steer_through(_draw_gates(rng)))) is None:
            pass
        tracks.append(track)
    return tracks


def winding_road(rng: np.random.Generator, size: int = 400) -> Track:
    """An open road of straights, sweeps, hairpins and chicanes, which circuits seldom have.

    Unlike a circuit, it often starts in a bend, as a route through a building may.
    """
    turns = [0.0] * rng.choice([1, 2, 4])
    while len(turns) < size:
        rate = (2 * rng.integers(2) - 1) * min(rng.uniform(0.03, 0.36), MAX_TURN)
        bend = [rate] * max(1, round(rng.uniform(0.2, np.pi) / abs(rate)))
        straight = (3, 15, 60)[bisect.bisect((0.3, 0.8), rng.random())]  # `rng.choice` is slow
        turns += bend + [0.0] * rng.integers(straight)
    angles = np.cumsum(turns[:size])
    points = np.cumsum(SPACING * np.stack([-np.sin(angles), np.cos(angles)], axis=1), axis=0)
    return make_track(points, closed=False)


@functools.lru_cache(maxsize=4)
def training_bank(size: int = 1024, winding_share: float = 0.0) -> Track:
    """A fixed bank that no evaluation seed reproduces. Every other track is mirrored."""
    seeds = _TRAINING_SEEDS.generate_state(4 * size).reshape(size, 4)
    rngs = [np.random.default_rng(seed) for seed in seeds]
    winding = round(size * winding_share)
    tracks = [winding_road(rng) for rng in rngs[:winding]] + circuits(rngs[winding:])
    return make_bank([mirrored(track) if i % 2 else track for i, track in enumerate(tracks)])
