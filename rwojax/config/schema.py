"""Every setting of a training run, with its type, its limits and its default."""

import dataclasses
import math
import shlex
from collections.abc import Mapping
from typing import Any

from rwojax.config import sizes
from rwojax.core import settings, user_code
from rwojax.core.conditions import OwnParameters, RunSettings
from rwojax.core.settings import choice, number
from rwojax.networks.memories.registry import MEMORIES
from rwojax.policies.action_repeat import MAX_REPEAT
from rwojax.tasks.custom import stored_task
from rwojax.tasks.registry import TrainingSettings
from rwojax.tasks.task import Task

PARTS = ("memory", "network", "optimiser", "extra_loss")  # which may name an object of the user's
# Schedules, whose end is never above the start that a user sets.
FALLING = {"guidance_weight": "guidance_final", "dither": "dither_final"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunSettings, TrainingSettings, OwnParameters):
    """Recipes override these defaults. `docs/settings.md` is written from the docstrings."""

    profile: str = ""
    """The measured scales of the task, as JSON. The run records this, and you never set it."""
    recipe: str = "ppo"
    """The named table of settings that the run starts from."""
    algorithm: str = choice("ppo", "analytic", "imitation")
    """`ppo` is PPO. `analytic` takes the gradient of the return through the physics. `imitation`
    only copies the expert."""
    observe: str = choice("reward", "state")
    """What the policy sees: its rewards and actions, or the true state."""
    steps: int = number(2_000_000, 1, 10**11)
    """The environment steps to learn from, rounded up to whole updates. With `envs=1` on a
    Gymnasium task, it limits all the steps of the run."""
    other_steps: int = number(0, high=10**11)
    """With `envs=1`, the steps that are not for learning. The run records this, and you never set
    it."""
    judging_steps: int = number(0, high=10**11)
    """The part of `other_steps` that scores one policy beside another. The run records this too."""
    measuring_steps: int = number(0, high=10**11)
    """The most steps in which a Gymnasium task is measured before training. With 0, the run
    chooses."""
    init: str = ""
    """A policy to fine-tune: a shipped name, a run folder or a file."""
    critic_warmup: int = number(0)
    """The first updates, in which only the critic learns. Fine-tuning chooses up to 20."""

    epochs: int = number(2, 1, 100)
    """How many times PPO goes through the data of an update."""
    minibatches: int = number(8, 1, 4096)
    """The gradient steps in each epoch. `envs` must be a multiple of `minibatches` × `devices`."""
    episode_steps: int = number(0)
    """Training episodes are cut off after this many steps. With 0, they run in full."""
    cutoff: float = number(0.0)
    """Training episodes end past this distance (Pointmass), angle (Cartpole) or offset (the car). 0
    turns that off."""
    action_repeat: int = number(1, 1, MAX_REPEAT)
    """The policy holds each move for this many steps, and reads their mean. `window` and `discount`
    then count decisions. Still call an agent at every step."""
    reset_interval: int = number(1, 1, 4096)
    """Each environment draws a new start only once in this many decisions, because a reset can be
    slow. Episodes that begin within one interval start alike."""

    features: str = "raw"
    """How rewards and moves become the network's input. Any task takes `raw`, `standardised`,
    `generic`, `generic-inertial`, `generic-delayed`, `differences` or your `module:function`.
    Built-in tasks also have hand-made ones: `pointmass`, `pointmass-kalman`, `cartpole`,
    `cartpole-lock-in`, `cartpole-robust`, `car`, `car-robust` and `fibre`."""
    encoder_size: int = number(32, high=4096)
    """The units of the layer before the memory. 0 leaves that layer out."""
    memory: str = choice(*MEMORIES, or_own=True)
    """The recurrent part of the dense network. `window` is an MLP on the last 16 steps. Your own is
    any Flax RNN cell."""
    network: str = choice("dense", "shared", or_own=True)
    """`dense` is an MLP on each side of the memory. `shared` gives all action axes the same
    weights. Your own is a `rwojax.rl.Network`."""
    axis_embedding: int = number(0, high=64)
    """How many learned numbers tell each axis of the shared network from the others."""
    memory_size: int = number(64, high=4096)
    """The units of the memory, or 0 for none. In the shared network, these are the units for each
    axis."""
    hidden_size: int = number(64, 1, 4096)
    """The units of the layer after the memory. In the shared network, these are the units that all
    axes share."""
    privileged_critic: bool = False
    """Whether the critic sees the true state."""
    squashed_state: bool = False
    """Whether the critic and the belief loss get the state through an inverse hyperbolic sine,
    which tames large values."""
    learned_noise: float = number(0.5, high=10)
    """The standard deviation with which the learned action noise starts. In the shared network, it
    is the first step size."""
    dither: float = number(0.01, high=10)
    """The standard deviation of the fixed action noise at the start of the run."""
    dither_final: float = number(0.01, high=10)
    """The fixed action noise at the end, which the trained policy keeps. Setting only `dither`
    never leaves this above it."""
    sway: float = number(0.0, high=1)
    """The amplitude of a cosine that is added to the first action. Its period is 40 steps."""

    optimiser: str = choice("soap", "adam", or_own=True)
    """SOAP or Adam. Your own is any Optax transformation."""
    learning_rate: float = number(3e-3, 1e-9, 1e6)
    """The peak learning rate. The rate warms up to it, and then decays along a cosine."""
    max_grad_norm: float = number(0.5, 1e-9)
    """Each gradient is clipped to this norm."""
    discount: float = number(0.99, high=0.9999)
    """The discount factor γ."""
    gae_lambda: float = number(0.95, high=1)
    """The λ of generalised advantage estimation."""
    clip_range: float = number(0.2, 1e-9, 10)
    """The ε by which PPO clips its probability ratio."""
    ppo_weight: float = number(1.0)
    """The weight of PPO's policy loss."""
    imitation_share: float = number(0.0, high=1)
    """The opening share of the run in which PPO's policy loss is off."""
    value_weight: float = number(1.0)
    """The weight of the critic's loss."""
    entropy_weight: float = number(0.0)
    """The weight of the entropy bonus."""
    expert: str = "scripted"
    """The state-based controller that guides the policy. `scripted` is the task's own. `trained` is
    a shipped one, or a new one if none fits. `fresh` always trains a new one. You may also name a
    state-based policy, or your `module:function`."""
    expert_steps: int = number(0, high=10**11)
    """The steps for which a new expert is trained. With 0, the run chooses."""
    guidance_weight: float = number(0.0)
    """The weight of guidance at the start. Guidance is the squared error to the expert's move."""
    guidance_final: float = number(0.0)
    """The weight of guidance at the end. Setting only `guidance_weight` never leaves this above
    it."""
    guidance_ends: bool = False
    """Whether guidance stops once the policy scores above its expert."""
    belief_weight: float = number(0.0)
    """The weight of the belief loss, which trains the memory to predict the true state."""
    extra_loss: str = choice("", or_own=True)
    """One more loss term of your own."""
    shaping_weight: float = number(0.0)
    """In `analytic`, the weight of an added cost on the distance or angle from the goal."""
    max_move_gradient: float = number(3.0, 1e-9)
    """In `analytic`, the gradient of each move is clipped to this size."""
    anneal_share: float = number(0.8, 1e-9, 1)
    """The share of the run over which dither and guidance go from their first values to their
    last."""

    devices: int = number(0, high=1 << 16)
    """The number of JAX devices to train on. 0 takes all."""
    workers: int = number(0, high=256)
    """The number of processes that step a Gymnasium task. 0 takes one for each core."""
    form: str = choice("auto", "cpu", "accelerator")
    """Whether an update is laid out to spare arithmetic, as suits a CPU, or to spare kernel
    launches, as suits an accelerator."""
    matmul_precision: str = choice("highest", "high", "default")
    """The precision of matrix products in training. `highest` keeps a GPU from using TF32."""
    validation_episodes: int = number(32, high=4096)
    """The whole episodes that are played for each point of the learning curve. 0 turns that off."""

    def make_task(self) -> Task:
        task = stored_task(self.task, self.profile).configured(self)
        return task.replace(
            custom_features=user_code.admitted("features", self.features),
            custom_expert=user_code.admitted("expert", self.expert),
        )

    def is_accelerated(self, platform: str) -> bool:
        """Whether an update on that `platform` takes the form that spares kernel launches."""
        return platform != "cpu" if self.form == "auto" else self.form == "accelerator"

    @property
    def own_network(self) -> bool:
        return user_code.names_function(self.network)

    @property
    def large_batch(self) -> bool:
        return self.envs >= sizes.LARGE_BATCH_ENVS

    @property
    def decisions(self) -> int:
        """The moves that the policy chooses in one update."""
        return self.envs * self.window

    @property
    def batch_size(self) -> int:
        return self.decisions * self.action_repeat

    @property
    def updates(self) -> int:
        return math.ceil(self.steps / self.batch_size)

    @property
    def guided(self) -> bool:
        return self.guidance_weight > 0 or self.guidance_final > 0

    @property
    def learns_unguided(self) -> bool:
        """Whether the reward itself trains the actions, from the first update on."""
        by_ppo = self.algorithm == "ppo" and self.ppo_weight > 0 and not self.imitation_share
        return by_ppo or self.algorithm == "analytic"

    @property
    def needs_trained_expert(self) -> bool:
        by_function = self.expert == "scripted" or user_code.names_function(self.expert)
        return self.guided and not by_function


def command_for(values: Mapping[str, Any]) -> str:
    """The `rwo train` command that gives `values`."""
    given = settings.checked(Config, values)
    flags = {key: f"--{key}" for key in ("recipe", "observe", "seed", "steps", "init")}
    return shlex.join(["rwo", "train", given.pop("task"), *settings.as_flags(given, flags)])
