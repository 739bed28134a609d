"""A CNN-LSTM that follows the episodes as they run, and learns one column of the buffer."""

import dataclasses
import functools
import math
from typing import Any, Generic

import jax
import numpy as np

from rwojax.algorithms import regression
from rwojax.algorithms.replay import Replay
from rwojax.algorithms.target_config import FittingConfig
from rwojax.algorithms.vision_params import first_params, make_network, viewer_weights
from rwojax.evaluation.vector_env import Episodes, cleared
from rwojax.networks.memories.lstm import Memory
from rwojax.networks.vision import Sight
from rwojax.policies.vision_file import AnyViewer

_SEEN = ("picture", "vector", "move", "first")
_WARM_UP_SHARE = 0.03
_LEAST_SPREAD = 1e-3


class Pupil(Generic[AnyViewer]):
    """`blank` is the viewer that it becomes, and `label` its column, which is `outputs` wide."""

    def __init__(
        self,
        config: FittingConfig,
        blank: AnyViewer,
        label: str,
        outputs: int,
        replay: Replay,
        sight: Sight,
    ) -> None:
        self._config, self._label, self._replay = config, label, replay
        network = make_network(config, outputs)
        descend = functools.partial(regression.descend, network, config.weight_decay)
        self._descend = jax.jit(descend, donate_argnums=0)
        self._memory = Memory.blank(np, config.memory_size, (config.envs,))
        self.viewer = blank
        self.load(
            {
                "fit": jax.jit(regression.Fit.of)(
                    first_params(network, config.seed, sight, sight.move)
                ),
                # The memory before each window, so that a short one can begin in mid-episode.
                "starts": Memory.blank(np, config.memory_size, (replay.slots,)),
                "centre": np.zeros(outputs, np.float32),
                "spread": np.ones(outputs, np.float32),
            }
        )

    def load(self, state: dict[str, Any]) -> None:
        self.state = state
        weights = viewer_weights(state["fit"].params)
        weights["mean.kernel"] *= state["spread"]
        weights["mean.bias"] = state["centre"] + state["spread"] * weights["mean.bias"]
        self.viewer = dataclasses.replace(self.viewer, weights=weights)

    def begin_window(self) -> None:
        slots = self._replay.slots_of(self._replay.rounds)
        for stored, now in zip(self.state["starts"], self._memory, strict=True):
            stored[slots] = now

    def look(self, episodes: Episodes) -> np.ndarray:
        """Its outputs [N, K] for where the episodes are. Call it once a step."""
        memory = cleared(self._memory, episodes.first)
        self._memory, outputs = self.viewer.view(memory, episodes.sight)
        return outputs

    def standardise(self) -> None:
        """From now on, learn the labels in units of 3 standard deviations of those so far."""
        labels = self._replay.column(self._label)
        centre, spread = np.nanmean(labels, axis=(0, 1)), 3 * np.nanstd(labels, axis=(0, 1))
        self.load(self.state | {"centre": centre, "spread": np.maximum(spread, _LEAST_SPREAD)})

    def study(self, rng: np.random.Generator, progress: float) -> float:
        """A round's gradient steps, at `progress` (0 to 1) through the run. Returns the loss."""
        config, state, losses = self._config, self.state, []
        schedule = min(progress / _WARM_UP_SHARE, (1.02 + math.cos(math.pi * progress)) / 2)
        rate = np.float32(config.learning_rate * schedule)
        for _ in range(math.ceil(config.replay_ratio * config.envs / config.batch_windows)):
            slots, following = self._replay.draw(rng, config.batch_windows)
            windows = self._replay.take(slots)
            labels = (windows[self._label] - state["centre"]) / state["spread"]
            memory = Memory(*(stored[slots] for stored in state["starts"]))
            seen = {name: windows[name] for name in _SEEN}
            state["fit"], after, loss = self._descend(state["fit"], rate, memory, seen, labels)
            # Passing the memory on keeps the stored ones in step with the weights.
            for stored, fresh in zip(state["starts"], jax.device_get(after), strict=True):
                stored[following[following >= 0]] = fresh[following >= 0]
            losses.append(float(loss))
        self.load(state)
        return float(np.mean(losses))
