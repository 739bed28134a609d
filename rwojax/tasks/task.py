"""What the method needs to know about an environment. Nothing here imports JAX."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.tasks.features import FEATURE_MAPS, FeatureMap

Recipe = dict[str, Any]

_DRIVING_SETTINGS = {
    "grip_scale",
    "grip_spread",
    "pace",
    "winding_share",
    "expert_haste",
    "mirror",
    "lap",
    "track",
}


class Task:
    """An environment, its scripted controller, and the recipes that train on it."""

    name: str
    family: str  # tasks of one family share a feature map and their targets
    env_id: str
    move_size: int
    state_scale: np.ndarray  # [O]: brings each observed variable to about unit size
    belief_fields: np.ndarray  # the observed variables that the belief head regresses
    steps_per_second: int  # of simulated time, for videos
    default_recipe = "ppo"
    unmirrored_axes: tuple[int, ...] = ()  # of a move, whose sign the reward shows without probing
    differentiable = False
    foreign_settings = frozenset(_DRIVING_SETTINGS)
    largest_reward = 1e6  # an agent takes a larger one for a fault
    own_features: Callable | None = None  # the user's: (xp, history) to inputs [..., F]
    own_expert: Callable | None = None  # the user's: one observation [O] to an action

    def replace(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    @property
    def env_kwargs(self) -> dict[str, Any]:
        """For the gymnax environment."""
        return {}

    @property
    def target_kwargs(self) -> dict[str, Any]:
        """For the Gymnasium targets, each of which serves a whole family of tasks."""
        return self.env_kwargs

    def at_pace(self, pace: float, haste: float = 1.0) -> "Task":
        """This task with a scripted controller that keeps up with `pace`, times `haste`."""
        return self

    def recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        """The settings by which a recipe differs from `Config`'s defaults. They suit a CPU."""
        return {"optimiser": "soap", **self._recipe(name, observe, noisy)}

    def _recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        if observe == "state":
            network = {"encoder_size": 64, "memory_size": 0, "privileged_critic": True}
            return {**network, **self._state_recipe()}
        if name == "paper":
            guidance = {"expert": "trained", "guidance_weight": 1.0, "guidance_final": 1.0}
            return {**guidance, **self._paper_recipe()}
        additions = {"features": self.family, "belief_weight": 1.0}
        if name == "analytic":
            one_step = {"epochs": 1, "minibatches": 1, "learned_noise": 0.0}
            return {**additions, **one_step, **self._analytic_recipe(noisy)}
        return {**additions, "privileged_critic": True, **self._ppo_recipe(noisy)}

    def large_batch_recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        """What changes in a recipe with thousands of environments. `updates` stands for `steps`.

        A GPU's time goes by the number of gradient steps, so they are few, large and bold.
        """
        bold = {"optimiser": "soap", "learning_rate": 1e-2}
        if name == "analytic":
            return {**bold, "updates": 300}
        window = min(self.recipe(name, observe, noisy).get("window", 32), 32)
        return {**bold, "updates": 150, "window": window, "epochs": 1, "minibatches": 8}

    def _state_recipe(self) -> Recipe:
        raise NotImplementedError

    def _paper_recipe(self) -> Recipe:
        raise NotImplementedError

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        raise NotImplementedError

    def _analytic_recipe(self, noisy: bool) -> Recipe:
        raise NotImplementedError

    def feature_map(self, name: str) -> FeatureMap:
        if (own := self.own_features) is None:
            return FEATURE_MAPS[name]
        return FeatureMap(lambda xp, history: xp.asarray(own(xp, history), xp.float32))

    def centred(self, observation: Array) -> Array:
        """`observation` [..., O] with each variable's usual value at about 0."""
        return observation

    def scaled(self, observation: Array) -> Array:
        """`observation` [..., O] with each variable at about unit size."""
        return self.centred(observation) * self.state_scale

    def training_reward(self, reward: Array) -> Array:
        """`reward` [...] at about unit size, for the critic. The actor's input is not touched."""
        return reward

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        """A hand-designed controller's move [..., A] for `observation` [..., O]."""
        raise NotImplementedError

    def advice(self, xp: Namespace, observation: Array) -> Array:
        """The move [..., A] of the user's expert function, or else of the scripted controller."""
        if (expert := self.own_expert) is None:
            return self.scripted(xp, observation)
        shape = self.action_bounds[0].shape

        def advise(seen: Array) -> Array:
            return self.to_move(xp, xp.reshape(xp.asarray(expert(seen), xp.float32), shape))

        return xp.vectorize(advise, signature="(o)->(a)")(observation)

    def straying(self, xp: Namespace, observation: Array) -> Array:
        """How far [...] the state is from where it should be, for `cutoff` and `shaping_weight`."""
        raise NotImplementedError

    def held(self, xp: Namespace, observation: Array) -> dict[str, Array]:
        """Conditions, by name, for which evaluation reports whether they held at every step."""
        return {}

    def to_action(self, xp: Namespace, move: Array) -> Array:
        """The environment's action for a `move` [..., A] in [-1, 1]."""
        return move

    def to_move(self, xp: Namespace, action: Array) -> Array:
        """The move [..., A] that the environment executes when it is given `action`."""
        return xp.clip(action, -1.0, 1.0)

    @property
    def action_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        high = np.ones(self.move_size, np.float32)
        return -high, high

    def refuse_foreign(self, settings: Iterable[str]) -> None:
        """Refuse settings that would silently do nothing on this task."""
        if foreign := sorted(self.foreign_settings.intersection(settings)):
            raise InputError(f"The setting {foreign[0]!r} does not apply to {self.name}.")
