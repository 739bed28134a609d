"""A CNN-LSTM that follows the episodes as they run, and learns one column of the buffer."""

import dataclasses
import functools
import math
from typing import Any, Generic

import jax
import numpy as np

from rwojax.algorithms import regression
from rwojax.algorithms.replay import ReplayBuffer
from rwojax.algorithms.target_config import FittingConfig
from rwojax.evaluation.vector_env import VectorEnv
from rwojax.networks.actor import actor_weights
from rwojax.networks.actor_critic import Architecture, cleared
from rwojax.networks.memories import lstm
from rwojax.networks.vision import VisionInput
from rwojax.policies.vision_file import AnyModel

_SEEN = ("picture", "vector", "move", "first")
_WARM_UP_SHARE = 0.03
_LEAST_SPREAD = 1e-3


class SupervisedLearner(Generic[AnyModel]):
    """`model` has no weights yet, and `label` names its column, of width `outputs`."""

    def __init__(
        self,
        config: FittingConfig,
        model: AnyModel,
        label: str,
        outputs: int,
        replay: ReplayBuffer,
        seen: VisionInput,
    ) -> None:
        self._config, self._label, self._replay = config, label, replay
        sizes = {
            key: getattr(config, key) for key in ("encoder_size", "memory_size", "hidden_size")
        }
        params = Architecture(move_size=outputs, **sizes).init_once(config.seed, seen)
        step = functools.partial(regression.apply_gradients, config.weight_decay)
        self._apply_gradients = jax.jit(step, donate_argnums=0)
        self._memory, self.model = lstm.initial(np, config.memory_size, (config.envs,)), model
        # `starts` is the memory before each window, so that a short one can begin in mid-episode.
        starts = lstm.initial(np, config.memory_size, (replay.slots,))
        units = {"centre": np.zeros(outputs, np.float32), "spread": np.ones(outputs, np.float32)}
        self.load({"fit": jax.jit(regression.FitState.of)(params), "starts": starts, **units})

    def load(self, state: dict[str, Any]) -> None:
        self.state = state
        weights = actor_weights(state["fit"].params)
        weights["mean.kernel"] *= state["spread"]
        weights["mean.bias"] = state["centre"] + state["spread"] * weights["mean.bias"]
        self.model = dataclasses.replace(self.model, weights=weights)

    def begin_window(self) -> None:
        slots = self._replay.slots_of(self._replay.rounds)
        for stored, now in zip(self.state["starts"], self._memory, strict=True):
            stored[slots] = now

    def predict(self, envs: VectorEnv) -> np.ndarray:
        """Its outputs [N, K] for where the episodes are. Call it once a step."""
        memory = cleared(np, self._memory, envs.first)
        self._memory, outputs = self.model.step(memory, envs.vision_input)
        return outputs

    def standardise(self) -> None:
        """From now on, learn the labels in units of 3 standard deviations of those so far."""
        labels = self._replay.column(self._label)
        centre, spread = np.nanmean(labels, axis=(0, 1)), 3 * np.nanstd(labels, axis=(0, 1))
        self.load(self.state | {"centre": centre, "spread": np.maximum(spread, _LEAST_SPREAD)})

    def train(self, rng: np.random.Generator, progress: float) -> float:
        """A round's gradient steps, at `progress` (0 to 1) through the run. Returns the loss."""
        config, state, losses = self._config, self.state, []
        schedule = min(progress / _WARM_UP_SHARE, (1.02 + math.cos(math.pi * progress)) / 2)
        rate = np.float32(config.learning_rate * schedule)
        for _ in range(math.ceil(config.replay_ratio * config.envs / config.batch_windows)):
            slots, following = self._replay.draw(rng, config.batch_windows)
            windows = self._replay.take(slots)
            labels = (windows[self._label] - state["centre"]) / state["spread"]
            memory = lstm.State(*(stored[slots] for stored in state["starts"]))
            seen = {name: windows[name] for name in _SEEN}
            state["fit"], after, loss = self._apply_gradients(
                state["fit"], rate, memory, seen, labels
            )
            # Passing the memory on keeps the stored ones in step with the weights.
            for stored, fresh in zip(state["starts"], jax.device_get(after), strict=True):
                stored[following[following >= 0]] = fresh[following >= 0]
            losses.append(float(loss))
        self.load(state)
        return float(np.mean(losses))
