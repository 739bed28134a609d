"""The settings of the runs that learn on a target."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from rwojax.core.conditions import SENSOR_SETTINGS, RunSettings
from rwojax.core.errors import InputError
from rwojax.core.settings import choice, number
from rwojax.evaluation.targets import LOOKS, TargetSettings
from rwojax.tasks.custom import is_custom

MAX_BUFFER_BYTES = 16 << 30

_LEAST_LEARNED_STEPS = 400_000  # counting each time that a step is drawn
_RATIO_LIMITS = 12, 60


@dataclasses.dataclass(frozen=True, kw_only=True)
class TargetConfig(RunSettings, TargetSettings):
    target: str = ""
    """The environment to learn on."""
    steps: int = number(30_000, 1, 10**9)
    """The target's steps to learn from."""
    envs: int = number(10, 1, 256)
    """The number of copies of the target that run side by side."""
    window: int = number(20, 2, 1024)
    """The steps that each copy takes in one round."""
    workers: int = number(0, high=256)
    """The number of processes that step the target. 0 takes one for each core."""
    encoder_size: int = number(128, 1, 1024)
    """The units of the layer between the convolutions and the memory."""
    memory_size: int = number(64, 1, 1024)
    """The units of the LSTM."""
    hidden_size: int = number(64, 1, 1024)
    """The units of the layer after the LSTM."""
    learning_rate: float = number(2e-3, 1e-9, 1e6)
    """The peak learning rate."""

    @property
    def target_options(self) -> dict[str, Any]:
        """Only the settings that differ from the usual, so that targets keep their defaults."""
        usual = dataclasses.asdict(TargetSettings())
        changed = [key for key, value in usual.items() if getattr(self, key) != value]
        return {key: getattr(self, key) for key in changed if key not in SENSOR_SETTINGS}

    @property
    def looks(self) -> Mapping[str, Any]:
        return {key: value for key, value in self.target_options.items() if key in LOOKS}

    def check(self, step_bytes: int) -> None:
        """Refuse settings that do not go together, on a target whose observation is so large."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class FittingConfig(TargetConfig):
    """What distilling and estimating share."""

    buffer_steps: int = number(100_000, 1, 10**8)
    """The number of recent steps that are kept to learn from. They may take at most 16 GiB."""
    batch_windows: int = number(8, 1, 1024)
    """The windows in one gradient step."""
    replay_ratio: float = number(12.0, 0.01, 1000)
    """How many times each window is learned from, on average. Unless you set it, distilling takes
    400,000 / `steps`, within 12 to 60."""
    weight_decay: float = number(0.3, high=100)
    """Weight decay, as in AdamW."""
    optimiser: str = choice("soap", "adam")
    """SOAP or Adam."""
    mirror_images: bool = True
    """Whether to learn from mirror images too, where the task and the target are both symmetric."""
    rare_share: float = number(0.0, high=1)
    """The share of draws from the buffer that favour windows with unusual labels."""
    push: float = number(0.0, high=1)
    """The standard deviation of an offset that is added to the actions, and held for many steps."""
    sees_moves: bool = True
    """Whether the last action is an input of the network."""
    change_gain: float = number(0.0, high=1000)
    """Above 0, the loss also fits the change of the labels from step to step, multiplied by
    this."""

    @property
    def buffer_rounds(self) -> int:
        return math.ceil(self.buffer_steps / self.batch_size)

    def check(self, step_bytes: int) -> None:
        size = self.buffer_rounds * self.envs * (self.window + 1) * step_bytes
        if size > MAX_BUFFER_BYTES:
            raise InputError(
                f"The buffer would take {size / 2**30:,.0f} GiB; the limit is "
                f"{MAX_BUFFER_BYTES >> 30} GiB. Lower buffer_steps."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class DistillConfig(FittingConfig):
    hindsight_steps: int = number(0, high=10**10)
    """The source's steps on which a hindsight labeller is trained first. With 0, the teacher's own
    actions are the labels."""
    teacher_share: float = number(0.3, high=1)
    """The opening share of the run, over which the teacher hands control to the student."""
    teacher_final: float = number(0.6, high=1)
    """The chance that the teacher still drives after that."""
    teacher_axes: str = choice("probed", "all")
    """Whether the teacher keeps that chance on all action axes, or only on those that it probes."""
    turn_steps: int = number(0, high=1024)
    """The steps for which one driver and one `push` are kept. With 0, that is a whole window."""
    probe_scale: float = number(1.0, high=10)
    """Multiplies the teacher's probing noise."""
    dither: float = number(0.05, high=10)
    """The standard deviation of further noise on the actions."""
    validation_episodes: int = number(3, high=4096)
    """The whole episodes that are played for each point of the learning curve."""

    def check(self, step_bytes: int) -> None:
        super().check(step_bytes)
        if self.hindsight_steps and is_custom(self.task):
            raise InputError(
                f"hindsight_steps needs a scripted controller to learn from, and {self.task} has "
                "none. Leave it at 0."
            )


def replay_ratio_for(steps: int) -> float:
    """A student needs its gradient steps however few the target's, so a short run reuses more."""
    least, most = _RATIO_LIMITS
    return float(min(max(round(_LEAST_LEARNED_STEPS / steps), least), most))


@dataclasses.dataclass(frozen=True, kw_only=True)
class EstimateConfig(FittingConfig):
    steps: int = number(100_000, 1, 10**9)
    """The target's steps to gather, including those that are held out. Its flag is `--samples`."""
    predict: str = choice("both", "reward", "state")
    """Which estimators to train."""
    change_gain: float = number(10.0, high=1000)
    weight_decay: float = number(0.0, high=100)
    dither: float = number(0.2, high=10)
    """The standard deviation of noise on the drivers' actions."""
    held_out_share: float = number(0.1, 0.01, 0.5)
    """The last share of the steps, which only measure the error."""
    cutoff: float = number(0.0)
    """Episodes restart past this distance, angle or offset. On Cartpole balance it is 0.5 unless
    you set it."""

    @property
    def rounds(self) -> tuple[int, int, int]:
        """The rounds at which learning starts, at which it stops, and at which the run ends."""
        total = self.steps // self.batch_size
        return math.ceil(total / 20), total - math.ceil(total * self.held_out_share), total

    def check(self, step_bytes: int) -> None:
        super().check(step_bytes)
        if self.rounds[2] < 4:
            raise InputError(f"An estimator needs at least {4 * self.batch_size} samples.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BaselineConfig(TargetConfig):
    steps: int = number(300_000, 1, 10**9)
    envs: int = number(16, 1, 256)
    window: int = number(50, 2, 1024)
    epochs: int = number(3, 1, 100)
    """How many times PPO goes through the data of an update."""
    minibatches: int = number(4, 1, 256)
    """The gradient steps in each epoch. `envs` must be a multiple of it."""
    learning_rate: float = number(5e-4, 1e-9, 1e6)
    privileged_critic: bool = True
    """Whether the critic sees the true state, from `info["state"]`."""
    learned_noise: float = number(0.0, high=10)
    """The standard deviation with which the learned action noise starts."""
    dither: float = number(0.3, 1e-4, 10)
    """The standard deviation of the fixed action noise at the start of the run."""
    dither_final: float = number(0.1, 1e-4, 10)
    """The fixed action noise at the end."""
    discount: float = number(0.99, high=0.9999)
    """The discount factor γ."""
    gae_lambda: float = number(0.95, high=1)
    """The λ of generalised advantage estimation."""
    clip_range: float = number(0.2, 1e-9, 10)
    """The ε by which PPO clips its probability ratio."""
    value_weight: float = number(3.0)
    """The weight of the critic's loss."""
    entropy_weight: float = number(0.0)
    """The weight of the entropy bonus."""
    validation_episodes: int = number(3, high=4096)
    """The whole episodes that are played for each point of the learning curve."""

    def check(self, step_bytes: int) -> None:
        if self.envs % self.minibatches:
            raise InputError(
                f"envs ({self.envs}) must be a multiple of minibatches ({self.minibatches})."
            )
        if faults := list(self.faults):
            raise InputError(f"The setting {faults[0]!r} does not apply: no pixel policy reads it.")
