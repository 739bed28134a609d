"""What the method needs to know about an environment. Nothing here imports JAX."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

import envs_jax
from envs_jax.variation import Variation
from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.networks.distributions import one_hot_of_best
from rwojax.tasks.feature_maps import MEASURED, UNMEASURED
from rwojax.tasks.features import FeatureMap
from rwojax.tasks.presets import Preset
from rwojax.tasks.profile import Profile

LOOK_AND_PHYSICS = frozenset({"palette", *Variation._fields})


class Target(NamedTuple):
    """A Gymnasium environment of ours that runs a task's policies."""

    summary: str
    env_id: str  # without the package prefix
    extra: str  # the package extra that the target needs
    options: frozenset[str]  # the settings that the target takes
    distill_defaults: Mapping[str, Any] = {}
    symmetric: bool = False  # whether a mirrored world gives its picture flipped left to right


class Coach(NamedTuple):
    """What the true state [..., O] tells of any move [..., A]. The functions take `xp` first."""

    quality: Callable  # [...]: the quality that the move would reach, from about 0 to 1
    misses: Callable  # [..., A]: how far off each axis would then be, in effect
    summary_size: int  # a critic reads this many leading state numbers, for any number of axes


def pixels_target(env_id: str, options: frozenset[str] = LOOK_AND_PHYSICS) -> dict[str, Target]:
    summary = "the JAX source as a Gymnasium environment with 2D pictures"
    return {"pixels": Target(summary, env_id, "video", options)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoSettings:
    pass


class Task:
    """An environment, with its features, scripted controller, recipes, settings and targets."""

    name: str
    env_id: str
    move_size: int
    state_scale: np.ndarray  # [O]: brings each observed variable to about unit size
    belief_fields: np.ndarray  # the observed variables that the belief head regresses
    steps_per_second: int  # of simulated time, for videos
    feature_maps: Mapping[str, FeatureMap]  # the task's hand-made features
    presets: Mapping[str, Preset]  # the recipes by name, usually including `state`

    note = ""  # for `rwo list`
    default_recipe = "ppo"
    faulty_recipe = ""  # the default recipe behind a faulty sensor, if it differs
    choices: tuple[int, ...] = ()  # the options of each action, if they are discrete
    differentiable = False
    coach: Coach | None = None  # for the shared network, in place of an expert
    turns: tuple[str, ...] = ()  # the tasks that a run's updates take in turn, in place of this one
    takes_parameters = False  # whether `env` sets parameters of its environment
    drawable = True  # by `envs_jax.render`
    unmirrored_axes: tuple[int, ...] = ()  # move axes whose correct sign needs no probing
    # The signs of a move [A] and of the state [O] in a mirrored world, if that world pays the same.
    mirror_signs: tuple[tuple[int, ...], ...] = ()
    distill_defaults: ClassVar[Mapping[str, Any]] = {}
    estimate_defaults: ClassVar[Mapping[str, Any]] = {}
    estimates_blur = False  # whether pictures tell less of the reward's changes where it is low
    reward_range = 0.0, 1.0
    faint_share = 1e-6  # a signal that stays below this share of the range must be in other units
    physics: tuple[str, ...] = ("mass", "motor")  # which of `Variation`'s factors affect the task
    standard_sensor: ClassVar[Mapping[str, Any]] = {}  # the source's faults, unless they are set
    delay_finding_features: tuple[str, ...] = ()  # the task's own features that use `delays`
    features_span_one_step = False  # whether `action_repeat` breaks the task's own features
    # Hand-designed controllers: (xp, memory [A], history) to the next memory and a move [A].
    reward_baselines: ClassVar[Mapping[str, Callable]] = {}
    targets: ClassVar[Mapping[str, Target]] = {}
    source_options = LOOK_AND_PHYSICS  # the settings that an evaluation on the source takes

    # Dataclasses of the settings that only this task has.
    training_settings: type = NoSettings
    evaluation_settings: type = NoSettings
    settings: Mapping[str, Any] = {}  # their values, once `configured`

    profile: Profile | None = None  # a built-in task is measured only for features that need it
    custom_features: Callable | None = None  # the user's: (xp, history) to inputs [..., F]
    custom_expert: Callable | None = None  # the user's: one observation [O] to an action

    @classmethod
    def examples(cls) -> list["Task"]:
        """The tasks of this class that `rwo list` shows."""
        return [cls()]

    @classmethod
    def named(cls, name: str) -> "Task | None":
        return next((task for task in cls.examples() if task.name == name), None)

    def replace(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def configured(self, config: Any = None) -> Self:
        """Return this task with its own settings from `config`, or else at their defaults."""
        usual = vars(self.training_settings()) | vars(self.evaluation_settings())
        return self.replace(settings={key: getattr(config, key, usual[key]) for key in usual})

    def state_preset(self, algorithm: str) -> Preset:
        """The recipe of a state-based policy that learns by `algorithm`."""
        preset = self.presets["state"]
        return preset._replace(settings={**preset.settings, "algorithm": algorithm})

    def for_practice(self, config: Any) -> "Task":
        """Return the version of this task in which a hindsight labeller trains."""
        return self.configured(config)

    def demonstration(self, xp: Namespace, observation: Array) -> Array:
        """The move [..., A] that a hindsight labeller learns to predict, for a student to copy."""
        return self.scripted(xp, observation)

    def check_evaluation(self, target: str, given: Mapping[str, Any]) -> None:
        """Refuse a `target`, or `given` settings that do not go together."""

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """The keyword arguments of the gymnax environment."""
        return {}

    @property
    def target_kwargs(self) -> dict[str, Any]:
        """The keyword arguments of the Gymnasium targets, some of which serve several tasks."""
        return self.env_kwargs

    def make_env(self, seeds: np.ndarray | None = None) -> tuple[Any, Any]:
        """The simulation and its parameters: for training, or for episodes with `seeds`."""
        return envs_jax.simulation_of(self.env_id, **self.env_kwargs)

    def episode_params(self, xp: Namespace, params: Any, index: Array) -> Any:
        """The part of `make_env`'s parameters that is for episode `index` of its `seeds`."""
        return params

    def first_inputs(self, observe: str, features: str) -> np.ndarray:
        """Return an example [F] of the actor's input."""
        if observe == "state":
            return self.state_scale
        feature_map, size = self.feature_map(features), self.move_size
        with np.errstate(all="ignore"):
            summary = feature_map.initial_summary(np, size)
            inputs = feature_map.step(np, summary, History.initial(np, size))[1]
        return np.asarray(inputs, np.float32)

    def feature_map(self, name: str) -> FeatureMap:
        if own := self.custom_features:
            return FeatureMap(lambda xp, history: xp.asarray(own(xp, history), xp.float32))
        if name in MEASURED and self.profile:
            return MEASURED[name](self.profile)
        return UNMEASURED.get(name) or self.feature_maps[name]

    def centred(self, observation: Array) -> Array:
        """`observation` [..., O] with each variable's usual value at about 0."""
        return observation

    def scaled(self, observation: Array) -> Array:
        """`observation` [..., O] with each variable at about unit size."""
        return self.centred(observation) * self.state_scale

    def training_reward(self, reward: Array) -> Array:
        """`reward` [...] at about unit size, for the critic. The actor's input is not touched."""
        return reward

    def known_factor(self, move: Array) -> Array:
        """The factor [...] of the reward that depends on `move` [..., A] alone."""
        return np.ones_like(move[..., 0])

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        """A hand-designed controller's move [..., A] for `observation` [..., O]."""
        raise NotImplementedError

    def expert_move(self, xp: Namespace, observation: Array) -> Array:
        """The move [..., A] of the user's expert function, or else of the scripted controller."""
        if (expert := self.custom_expert) is None:
            return self.scripted(xp, observation)
        shape = self.action_bounds[0].shape

        def for_one(seen: Array) -> Array:
            return self.to_move(xp, xp.reshape(xp.asarray(expert(seen), xp.float32), shape))

        return xp.vectorize(for_one, signature="(o)->(a)")(observation)

    def tracking_error(self, xp: Namespace, observation: Array) -> Array:
        """How far [...] the state is from where it should be, for `cutoff` and `shaping_weight`."""
        return xp.zeros(observation.shape[:-1], xp.float32)

    def held(self, xp: Namespace, observation: Array) -> dict[str, Array]:
        """Conditions, by name, for which evaluation reports whether they held at every step."""
        return {}

    def to_action(self, xp: Namespace, move: Array) -> Array:
        """The environment's action for a `move` [..., A] in [-1, 1]."""
        return move

    def to_move(self, xp: Namespace, action: Array) -> Array:
        """The move [..., A] that the environment executes when it is given `action`."""
        return xp.clip(action, -1.0, 1.0)

    def executed(self, xp: Namespace, move: Array) -> Array:
        """Return the move [..., A] that is really executed. A discrete `move` becomes one-hot."""
        return one_hot_of_best(xp, move, self.choices) if self.choices else move

    @property
    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        high = np.ones(self.move_size, np.float32)
        return -high, high
