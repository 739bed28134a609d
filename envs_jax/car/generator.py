"""Track generators, in NumPy: rejection sampling has no bound, so it stays out of `jit`."""

import functools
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


def _steer_through(gates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drive a pen five times round each set of `gates` [B, 2, 12].

    Returns its trace [steps, 4, B] (bearing, angle, x, y), and how many steps [B] each took.
    """
    bearings, radii = gates[:, 0], gates[:, 1]
    gate_x, gate_y = radii * np.cos(bearings), radii * np.sin(bearings)
    pens = np.arange(len(gates))
    x, y, angle = np.full(len(pens), 1.5 * _RADIUS), np.zeros(len(pens)), np.zeros(len(pens))
    gate, laps, steps = np.zeros((3, len(pens)), int)
    below_axis = np.zeros(len(pens), bool)
    trace: list[np.ndarray] = []
    while (laps < _LAPS).any() and len(trace) < _MAX_WAYPOINTS:
        steps += laps < _LAPS
        bearing = np.arctan2(y, x)
        laps += below_axis & (bearing > 0)
        below_axis = bearing < 0
        bearing = bearing + 2 * np.pi * below_axis
        # Aim at the first gate not yet passed. After the last one, the bearing restarts below 0.
        gate = np.maximum(gate, (bearings < bearing[:, None]).sum(axis=1))
        bearing = bearing - 2 * np.pi * (gate == _GATES)
        gate = gate % _GATES
        cos, sin = np.cos(angle), np.sin(angle)
        aside = cos * (gate_x[pens, gate] - x) + sin * (gate_y[pens, gate] - y)
        turn = np.clip(-_STEERING_GAIN * aside, -MAX_TURN, MAX_TURN) * (abs(aside) > _DEAD_BAND)
        x, y = x - SPACING * sin, y + SPACING * cos
        trace.append(np.stack([bearing, angle + turn / 2, x, y]))
        angle = angle + turn
    return np.stack(trace), steps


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
    tracks: dict[int, Track] = {}
    while waiting := [index for index in range(len(rngs)) if index not in tracks][:1024]:
        trace, steps = _steer_through(np.stack([_draw_gates(rngs[index]) for index in waiting]))
        for pen, index in enumerate(waiting):
            if (track := _last_lap(trace[: steps[pen], :, pen])) is not None:
                tracks[index] = track
    return [tracks[index] for index in range(len(rngs))]


def winding_road(rng: np.random.Generator, size: int = 400) -> Track:
    """An open road of straights, sweeps, hairpins and chicanes, which circuits seldom have.

    Unlike a circuit, it often starts in a bend, as a route through a building may.
    """
    turns = [0.0] * rng.choice([1, 2, 4])
    while len(turns) < size:
        rate = rng.choice([-1, 1]) * min(rng.uniform(0.03, 0.36), MAX_TURN)
        bend = [rate] * max(1, round(rng.uniform(0.2, np.pi) / abs(rate)))
        straight = rng.choice([3, 15, 60], p=[0.3, 0.5, 0.2])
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
