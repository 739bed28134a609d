"""A CNN-LSTM that follows the episodes as they run, and learns one column of the buffer."""

import dataclasses
import functools
import math
from typing import Any, Generic

import jax
import numpy as np

from rwojax.evaluation.vector_env import VectorEnv
from rwojax.networks.actor import actor_weights
from rwojax.networks.actor_critic import Architecture, cleared
from rwojax.networks.memories import lstm
from rwojax.networks.vision import VisionInput
from rwojax.policies.vision_file import AnyModel
from rwojax.students import regression
from rwojax.students.config import FittingConfig
from rwojax.students.mirroring import Mirror
from rwojax.students.replay import ReplayBuffer

_READ = ("picture", "vector", "move", "first", "unsure")
_WARM_UP_SHARE = 0.03
_LEAST_SPREAD = 1e-3
_SCAN_BYTES, _LONGEST_SCAN = 64 << 20, 50  # a larger round is cut into equal scans


def rare_chances(labels: np.ndarray, share: float) -> np.ndarray:
    """Return the probability [W] of drawing each window.

    A `share` of the probability goes by how unusual the window's `labels` [W, T, K] are. The rest
    is uniform.
    """
    usual, spread = np.nanmedian(labels, axis=(0, 1)), np.nanstd(labels, axis=(0, 1))
    apart = np.nan_to_num((labels - usual) / np.maximum(spread, _LEAST_SPREAD)).mean(axis=1)
    distance = np.linalg.norm(apart, axis=-1).astype(np.float64) + 1e-9
    return (1 - share) / len(labels) + share * distance / distance.sum()


class SupervisedLearner(Generic[AnyModel]):
    """Trains `model`, which has no weights yet, on the buffer's column `label` of width `outputs`.

    With a `mirror`, the learner also follows each episode's mirror image, and half of the windows
    that it trains on are mirrored.
    """

    def __init__(
        self,
        config: FittingConfig,
        model: AnyModel,
        label: str,
        outputs: int,
        replay: ReplayBuffer,
        seen: VisionInput,
        mirror: Mirror | None = None,
    ) -> None:
        self._config, self._label, self._replay = config, label, replay
        sizes = {
            key: getattr(config, key) for key in ("encoder_size", "memory_size", "hidden_size")
        }
        params = Architecture(move_size=outputs, **sizes).init_once(config.seed, seen)
        self._learn = jax.jit(functools.partial(regression.learn, config), donate_argnums=0)
        self._mirror, self._sides, self.model = mirror, 2 if mirror else 1, model
        self._memory = lstm.initial(np, config.memory_size, (self._sides * config.envs,))
        # `starts` holds the memory before each window, so a window can begin in mid-episode.
        starts = lstm.initial(np, config.memory_size, (self._sides * replay.slots,))
        fit = jax.jit(functools.partial(regression.FitState.of, config.optimiser))(params)
        units = {"centre": np.zeros(outputs, np.float32), "spread": np.ones(outputs, np.float32)}
        self.load({"fit": fit, "starts": starts, **units})

    def load(self, state: dict[str, Any]) -> None:
        self.state = state
        weights = actor_weights(state["fit"].params)
        if not self._config.sees_moves:  # training had zeros in place of the moves
            weights["gates.kernel"][self._config.encoder_size : -self._config.memory_size] = 0
        weights["mean.kernel"] *= state["spread"]
        weights["mean.bias"] = state["centre"] + state["spread"] * weights["mean.bias"]
        self.model = dataclasses.replace(self.model, weights=weights)

    def begin_window(self) -> None:
        slots = self._replay.slots_of(self._replay.rounds)
        slots = np.concatenate([slots, slots + self._replay.slots][: self._sides])
        for stored, now in zip(self.state["starts"], self._memory, strict=True):
            stored[slots] = now

    def predict(self, envs: VectorEnv) -> np.ndarray:
        """Return the model's outputs [N, K] for the current step. Call it once a step."""
        memory = cleared(np, self._memory, np.tile(envs.first, self._sides))
        seen = envs.vision_input
        if self._mirror:
            both = zip(seen, self._mirror.seen(seen), strict=True)
            seen = VisionInput(*map(np.concatenate, both))
        self._memory, outputs = self.model.step(memory, seen)
        return outputs[: len(envs.first)]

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
        steps = math.ceil(config.replay_ratio * config.envs / config.batch_windows)
        step_bytes = config.batch_windows * self._replay.window_bytes
        scans = math.ceil(steps / min(max(_SCAN_BYTES // step_bytes, 1), _LONGEST_SCAN))
        for _ in range(scans):
            batches = self._drawn(rng, math.ceil(steps / scans))
            state["fit"], state["starts"], loss = self._learn(
                state["fit"], state["starts"], rate, batches
            )
            losses.append(loss)
        self.load(state | {"starts": jax.tree.map(np.array, state["starts"])})
        return float(np.mean(jax.device_get(losses)))

    def _drawn(self, rng: np.random.Generator, steps: int) -> regression.Batch:
        """The batches [steps, B, ...] of one scan."""
        replay, count = self._replay, steps * self._config.batch_windows
        rare = self._config.rare_share
        chances = rare_chances(replay.column(self._label), rare) if rare else None
        slots, following = replay.draw(rng, count, chances)
        windows, side = replay.take(slots), np.zeros(count, int)
        if mirror := self._mirror:
            side = rng.integers(2, size=count)
            flipped = np.flatnonzero(side)
            windows["picture"][flipped] = mirror.picture(windows["picture"][flipped])
            for name in ("move", self._label):
                windows[name][flipped] *= mirror.signs[name]
        labels = (windows[self._label] - self.state["centre"]) / self.state["spread"]
        following = np.where(following < 0, 2 * replay.slots, following + side * replay.slots)
        seen = {name: windows[name] for name in _READ if name in windows}
        seen["move"] *= self._config.sees_moves
        parts = seen, labels, slots + side * replay.slots, following
        shape = steps, self._config.batch_windows
        return regression.Batch(*jax.tree.map(lambda x: x.reshape(shape + x.shape[1:]), parts))
