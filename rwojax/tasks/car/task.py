"""Car racing: its tracks, pedal axis, pure-pursuit driver and recipes."""

import functools
import inspect
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

import envs_jax
from envs_jax.arrays import Array, Namespace
from envs_jax.car import dynamics
from envs_jax.car.generator import circuits, training_bank
from envs_jax.car.observation import FIELDS, LOOK_AHEAD
from envs_jax.car.rules import PACE, check_pace
from envs_jax.car.track import SPACING, Track, make_bank, mirrored
from envs_jax.car.track_file import load_track
from rwojax.core import array_cache
from rwojax.core.errors import InputError
from rwojax.tasks.car import robust, settings
from rwojax.tasks.car.features import FEATURE_MAPS
from rwojax.tasks.task import Recipe, Task

_ALONG, _OFFSET, _HEADING, _SPEED = map(FIELDS.index, ("along", "offset", "heading", "speed"))
_AHEAD, _RIGHT = len(FIELDS), len(FIELDS) + len(LOOK_AHEAD)
_WHEELBASE = float(np.ptp(dynamics.WHEEL_AHEAD))
_CRUISE_OVER_PACE = 1.35
_SIDED = ("offset", "heading", "side_speed", "yaw_rate", "steer")
_MIRRORED_STATE = tuple(-1 if name in _SIDED else 1 for name in FIELDS)
_MIRRORED_STATE += (1,) * len(LOOK_AHEAD) + (-1,) * len(LOOK_AHEAD)

# What the reward policies' recipes share.
_PPO = {
    "window": 32,
    "epochs": 1,
    "minibatches": 4,
    "encoder_size": 48,
    # Short episodes give more starts, which are the hard part of a winding road.
    "winding_share": 0.6,
    "episode_steps": 600,
    # Strong dither at first shows the memory which side the road is on.
    "learned_noise": 0.1,
    "dither": 0.3,
    "dither_final": 0.02,
    # Noise in the advantages is what limits the score, so they lean on the critic.
    "discount": 0.98,
    "gae_lambda": 0.8,
    "value_weight": 30.0,
}


def _training_tracks(winding_share: float) -> Track:
    """They take over a second to make, so they are kept until the code that makes them changes."""
    code = [inspect.getsource(sys.modules[each.__module__]) for each in (training_bank, Track)]
    make = functools.partial(training_bank, winding_share=winding_share)
    return Track._make(array_cache.kept(make, code, winding_share))


class CarTask(Task):
    """Policies have two axes: steering, and one pedal that is gas above 0 and brake below."""

    name = "car"
    env_id = "rwo/CarRacing-v0"
    move_size = 2
    state_scale = np.concatenate(
        [[0.5, 1, 5, 0.1, 0.3, 0.5, 5, 2, 0.2, 0.1], 0.25 / (1 + LOOK_AHEAD), 0.7 / LOOK_AHEAD],
        dtype=np.float32,
    )
    belief_fields = np.array([*range(7), _RIGHT])
    unmirrored_axes = (1,)
    mirror_signs = (-1, 1), _MIRRORED_STATE
    # Shown its last move, a student leans on that instead of judging its speed, and runs away.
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
        """Pure pursuit of the point two waypoints' length ahead, slowing when out of line.

        A reward tells how far out of line the car is well before it tells to which side, so a
        policy that copies this braking gains the time to find out.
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
        """A student sees the road, so it steers more firmly than `scripted` and need not slow.

        Its brake is light: a student's sense of speed is rough, and a hard brake by mistake stalls
        it. A robot cannot run away, and sees a plain floor, so it gets light, steady gas.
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

    def _state_recipe(self) -> Recipe:
        # On its own, PPO creeps along the pace limit and too often falls behind it. Light
        # guidance holds the speed steady, and a higher pace in training leaves time in hand.
        return {
            "steps": 4e6,
            "pace": 1.08 * PACE,
            "learned_noise": 0.3,
            "dither": 0.2,
            "dither_final": 0.04,
            "learning_rate": 2e-3,
            "discount": 0.985,
            "value_weight": 10.0,
            "guidance_weight": 0.1,
            "guidance_final": 0.04,
            "expert_haste": 0.9,
        }

    def _paper_recipe(self) -> Recipe:
        guidance = {"guidance_weight": 7.0, "guidance_final": 7.0, "dither_final": 0.05}
        # PPO creeps along the pace limit, so training's is higher. Its expert is trained for that.
        roads = {"pace": 1.1 * PACE, "winding_share": 0.4}
        return _PPO | guidance | roads | {"steps": 1.6e7, "learning_rate": 4e-3}

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        recipe = _PPO | {"guidance_weight": 3.0, "belief_weight": 2.0}
        if not noisy:
            # With less guidance at the end, some seeds slow down until they fall behind the pace.
            return recipe | {"steps": 3.5e6, "learning_rate": 5e-3, "guidance_final": 0.3}
        return recipe | {
            "features": "car-robust",
            "steps": 2.6e7,
            "learning_rate": 3e-3,
            "winding_share": 0.4,
            # PPO creeps along the pace limit, and under faults the car needs time in hand.
            "pace": 1.08 * PACE,
            "episode_steps": 0,
            "dither": 0.2,
            "dither_final": 0.05,
            "guidance_final": 0.5,
            "discount": 0.99,
            "gae_lambda": 0.85,
            "grip_spread": 0.1,
            "mass_spread": 0.1,
        }

    def large_batch_recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        recipe = super().large_batch_recipe(name, observe, noisy)
        if (name, observe, noisy) == ("ppo", "reward", False):
            sizes = {"minibatches": 8, "updates": 320, "learning_rate": 8e-3}
            return recipe | sizes | {"learned_noise": 0.2, "dither": 0.2}
        if observe == "state":
            return recipe | {"learning_rate": 5e-3}
        return recipe | {"updates": 400 if name == "paper" else 640}


TASKS = [CarTask]
