"""Car racing: its tracks, pedal axis, pure-pursuit driver and recipes."""

import functools
import inspect
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

import envs_jax
from envs_jax.car import dynamics
from envs_jax.car.generator import circuits, training_bank
from envs_jax.car.observation import FIELDS, LOOK_AHEAD
from envs_jax.car.rules import PACE, check_pace
from envs_jax.car.track import SPACING, Track, make_bank, mirrored
from envs_jax.car.track_file import load_track
from rwojax.core import array_cache
from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.tasks.car import robust, settings
from rwojax.tasks.car.features import FEATURE_MAPS
from rwojax.tasks.car.presets import PRESETS
from rwojax.tasks.task import Task

_ALONG, _OFFSET, _HEADING, _SPEED = map(FIELDS.index, ("along", "offset", "heading", "speed"))
_AHEAD, _RIGHT = len(FIELDS), len(FIELDS) + len(LOOK_AHEAD)
_WHEELBASE = float(np.ptp(dynamics.WHEEL_AHEAD))
_CRUISE_OVER_PACE = 1.35
_SIDED = ("offset", "heading", "side_speed", "yaw_rate", "steer")
_MIRRORED_STATE = tuple(-1 if name in _SIDED else 1 for name in FIELDS)
_MIRRORED_STATE += (1,) * len(LOOK_AHEAD) + (-1,) * len(LOOK_AHEAD)


def _training_tracks(winding_share: float) -> Track:
    """Return the training tracks. Making them is slow, so they are cached on their source code."""
    code = [inspect.getsource(sys.modules[each.__module__]) for each in (training_bank, Track)]
    make = functools.partial(training_bank, winding_share=winding_share)
    return Track._make(array_cache.kept(make, code, winding_share))


class CarTask(Task):
    """Policies have two axes: steering, and one pedal that is gas above 0 and brake below."""

    name = "car"
    reward_range = -1.0, 1.0
    env_id = "rwo/CarRacing-v0"
    move_size = 2
    state_scale = np.concatenate(
        [[0.5, 1, 5, 0.1, 0.3, 0.5, 5, 2, 0.2, 0.1], 0.25 / (1 + LOOK_AHEAD), 0.7 / LOOK_AHEAD],
        dtype=np.float32,
    )
    belief_fields = np.array([*range(7), _RIGHT])
    unmirrored_axes = (1,)
    mirror_signs = (-1, 1), _MIRRORED_STATE
    # A student that sees its last move copies that move in place of judging its speed, and then
    # accelerates without limit.
    distill_defaults: ClassVar = {"hindsight_steps": 2_500_000, "push": 0.12, "sees_moves": False}
    # The waypoints are hardest to see from far off the line, where a policy most needs them.
    estimate_defaults: ClassVar = {
        "push": 0.3,
        "rare_share": 0.7,
        "replay_ratio": 20.0,
        "weight_decay": 0.1,
        "learning_rate": 3e-3,
    }
    estimates_blur = True
    speed_limited = False  # whether its `demonstration` is for a robot
    steps_per_second = 50
    physics = ("mass", "grip", "motor")
    feature_maps = FEATURE_MAPS | robust.FEATURE_MAPS
    presets = PRESETS
    targets = settings.TARGETS
    source_options = settings.TARGETS["pixels"].options
    training_settings, evaluation_settings = settings.Training, settings.Evaluation

    def check_evaluation(self, target: str, given: Mapping[str, Any]) -> None:
        if target.partition("-")[0] == "CarRacing":
            raise InputError(
                f"{target} pays Gymnasium's own reward, which tells our policies nothing. "
                "Use --target box2d: the same simulator under the car task's reward."
            )
        if "track_scale" in given and not given.get("track"):
            raise InputError("track_scale scales a track file, so it needs --track.")

    def make_env(self, seeds: np.ndarray | None = None) -> tuple[Any, Any]:
        """An episode drives the setting `track`, or else the circuit of its seed."""
        lap, pace, path = (self.settings[key] for key in ("lap", "pace", "track"))
        try:
            check_pace(lap, pace)
            tracks = [load_track(path, self.settings["track_scale"])] if path else []
        except ValueError as error:
            raise InputError(str(error)) from error
        if seeds is None:
            bank = _training_tracks(self.settings["winding_share"])
        else:
            bank = make_bank(tracks or circuits([np.random.default_rng(seed) for seed in seeds]))
            bank = mirrored(bank) if self.settings["mirror"] else bank
        env, params = envs_jax.simulation_of(self.env_id, tracks=bank)
        return env, params.replace(pace=pace, lap=lap)

    def episode_params(self, xp: Namespace, params: Any, index: Array) -> Any:
        bank = params.tracks
        return params.replace(tracks=bank.pick(xp.reshape(index % len(bank.first), 1)))

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        """Pure pursuit of the point two waypoint spacings ahead, slowing when out of line.

        A reward tells how far out of line the car is well before it tells to which side. So a
        policy that copies this braking gains the time to find the side.
        """
        blend = xp.clip(-observation[..., _ALONG] / SPACING, 0.0, 1.0)
        ahead, right = (
            blend * observation[..., first] + (1 - blend) * observation[..., first + 1]
            for first in (_AHEAD, _RIGHT)
        )
        ahead = ahead - float(dynamics.WHEEL_AHEAD[-1])  # the arc starts at the rear axle
        steer = xp.arctan(2 * _WHEELBASE * right / (ahead**2 + right**2 + 1e-6))
        astray = 1.2 * xp.abs(observation[..., _HEADING]) + 0.06 * xp.abs(observation[..., _OFFSET])
        cruise = (
            self.settings["expert_haste"] * _CRUISE_OVER_PACE * max(self.settings["pace"], PACE)
        )
        speed = cruise * xp.maximum(1 - astray, 0.3)
        pedal = xp.clip(0.1 * (speed - observation[..., _SPEED]), -0.5, 0.6)
        return xp.stack([xp.clip(steer, -1.0, 1.0), pedal], axis=-1)

    def for_practice(self, config: Any) -> Task:
        own = {**self.configured(config).settings, "winding_share": 0.6, "lap": False, "track": ""}
        return self.replace(settings=own, speed_limited=config.target in settings.ROBOTS)

    def demonstration(self, xp: Namespace, observation: Array) -> Array:
        """Return the move for a student, which sees the road, so steers firmly and need not slow.

        The brake is light, since a student judges speed roughly and a hard brake by mistake stalls
        the car. A robot has a speed limit, and sees only a plain floor, so it gets light, steady
        gas.
        """
        steer = 1.3 * self.scripted(xp, observation)[..., 0]
        haste, most_gas = (1.65, 0.15) if self.speed_limited else (1.25, 0.6)
        shortfall = haste * max(self.settings["pace"], PACE) - observation[..., _SPEED]
        pedal = xp.clip(0.1 * shortfall, -0.5, most_gas)
        if not self.speed_limited:
            pedal = xp.maximum(pedal, xp.clip(0.02 * shortfall, -0.08, 0.0))
        return xp.stack([xp.clip(steer, -1, 1), pedal], axis=-1)

    def tracking_error(self, xp: Namespace, observation: Array) -> Array:
        return xp.abs(observation[..., _OFFSET])

    def to_action(self, xp: Namespace, move: Array) -> Array:
        steer, pedal = move[..., 0], move[..., 1]
        return xp.stack([steer, xp.maximum(pedal, 0.0), xp.maximum(-pedal, 0.0)], axis=-1)

    def to_move(self, xp: Namespace, action: Array) -> Array:
        action = xp.clip(action, *self.action_bounds)
        return xp.stack([action[..., 0], action[..., 1] - action[..., 2]], axis=-1)

    @property
    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return dynamics.ACTION_LOW, dynamics.ACTION_HIGH


TASKS = [CarTask]
