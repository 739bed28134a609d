"""The reward and the rules of driving: the one copy, for the JAX source and every target."""

from typing import NamedTuple

from envs_jax.arrays import Array, Namespace
from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from envs_jax.car.track import HALF_WIDTH, Track

PACE = 20.0  # units a second
GRACE_SECONDS = 1.0
MAX_STEPS = 1000
MIN_LAP_PACE = 1.0

# At top speed on the inside of the tightest corner, a car passes two waypoints in a step.
_MAX_PASSED = 3


class Standing(NamedTuple):
    """Where a car stands on its track after a step."""

    next_index: Array  # the next waypoint; it keeps counting over laps
    reward: Array
    distance: Array  # progress along the track
    offset: Array  # to the right of the next waypoint
    lead: Array  # progress beyond what the pace demands
    finished: Array  # a whole lap, or an open track to its end

    @property
    def off_road(self) -> Array:
        return abs(self.offset) > HALF_WIDTH

    @property
    def failed(self) -> Array:
        return self.off_road | ~(self.lead >= 0)  # so that a NaN ends the episode too

    @property
    def completed(self) -> Array:
        return self.finished & ~self.failed


def check_pace(lap: bool, pace: float) -> None:
    if not 0 <= pace < float("inf"):
        raise ValueError(f"pace must be a number from 0, not {pace!r}.")
    if lap and not pace >= MIN_LAP_PACE:
        raise ValueError(
            f"Lap mode needs a pace of at least {MIN_LAP_PACE:g}: it has no other time limit."
        )


def leftward(forward: Array, vector: Array) -> Array:
    """How far `vector` [..., 2] points to the left of the unit vector `forward` [..., 2]."""
    return forward[..., 0] * vector[..., 1] - forward[..., 1] * vector[..., 0]


def start(xp: Namespace, track: Track, pace: Array) -> tuple[Car, Standing]:
    """A car at rest on waypoint 0, and its standing."""
    first = track.waypoint(xp, xp.asarray(0))
    car = dynamics.parked(xp, first.position, xp.arctan2(-first.forward[0], first.forward[1]))
    return car, judge(xp, track, xp.asarray(1), car.position, car.angle, 0, pace)


def judge(
    xp: Namespace,
    track: Track,
    next_index: Array,
    position: Array,
    angle: Array,
    steps: Array,
    pace: Array,
) -> Standing:
    """Judge a hull at `position` [2] after `steps` steps, given the last `next_index`."""
    coming = track.waypoint(xp, next_index + xp.arange(_MAX_PASSED))
    passed = xp.sum((position - coming.position) * coming.forward, axis=-1) > 0
    next_index = next_index + xp.sum(xp.cumprod(passed.astype(xp.int32)))

    target = track.waypoint(xp, next_index)
    away = position - target.position
    gap = xp.sqrt(xp.sum(away**2) + 1e-12)
    alignment = xp.sum(dynamics.axes(xp, angle)[0] * target.forward)
    distance = target.distance + xp.sum(away * target.forward)
    return Standing(
        next_index=next_index,
        reward=xp.exp(-gap / HALF_WIDTH) * alignment,
        distance=distance,
        offset=-leftward(target.forward, away),
        lead=xp.maximum(distance, 0) - pace * (steps * dynamics.DT - GRACE_SECONDS),
        finished=next_index >= track.size + track.closed,
    )


def is_over(standing: Standing, track: Track, lap: Array) -> Array:
    """Whether the episode terminates. Outside lap mode, a car drives on round a closed track."""
    return standing.failed | (standing.finished & (lap | ~track.closed))


def wheels_on_road(xp: Namespace, track: Track, next_index: Array, car: Car) -> Array:
    """Which wheels [4] touch the road, judged from the stretch that the hull is on."""
    ends = track.waypoint(xp, next_index - xp.arange(2)).position
    along = (ends[0] - ends[1]) / xp.sqrt(xp.sum((ends[0] - ends[1]) ** 2) + 1e-12)
    aside = leftward(along, dynamics.wheel_positions(xp, car) - ends[0])
    return xp.abs(aside) < HALF_WIDTH + dynamics.WHEEL_HALF_WIDTH


def progress_report(standing: Standing, track: Track) -> dict[str, Array]:
    """What every driving environment puts in `info`."""
    return {
        "distance": standing.distance,
        "laps": standing.distance / track.length,
        "completed": standing.completed,
    }
