"""Mirror images of what a pixel policy sees, where the task and the target are both symmetric."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array
from rwojax.networks.vision import TILE, VisionInput
from rwojax.policies import pictures
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.tasks.task import Task


class Mirror(NamedTuple):
    tiles: tuple[int, int]  # down and across the picture
    signs: Mapping[str, np.ndarray]  # by which each column of the buffer is multiplied

    @staticmethod
    def of(task: Task, target: str, spec: ObservationSpec) -> "Mirror | None":
        """Return the mirror, or None unless both `task` and `target` declare the symmetry.

        It is also None if the observation has a vector, since nothing says how to mirror one.
        """
        declared = task.mirror_signs and target in task.targets and task.targets[target].symmetric
        if not declared or not all(part.bounds for part in spec.parts):
            return None
        shape = spec.parts[0].shape
        down, across = (
            side // (pictures.shrinking(shape) * TILE) for side in pictures.sides(shape)
        )
        move, state = (np.array(signs, np.float32) for signs in task.mirror_signs)
        signs = {"move": move, "label": move, "state": state, "reward": np.ones(1, np.float32)}
        return Mirror((down, across), signs)

    def picture(self, tiled: Array) -> Array:
        """A `tiled` picture [..., P, 16·C], flipped left to right."""
        nested = tiled.reshape(-1, *self.tiles, 2, 2, 2, 2, 4, 4, tiled.shape[-1] // 16)
        return nested[:, :, ::-1, :, ::-1, :, ::-1, :, ::-1].reshape(tiled.shape)

    def seen(self, seen: VisionInput) -> VisionInput:
        now, earlier = map(self.picture, seen[:2])
        move = seen.move * self.signs["move"]
        return seen._replace(picture=now, earlier_picture=earlier, move=move)
