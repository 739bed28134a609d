"""What measuring finds out about a user's task, from which a new run's defaults follow."""

import math
from typing import NamedTuple

FEWEST_SHARED_AXES = 3  # with fewer, there is little for the axes to share


class Gradients(NamedTuple):
    """Whether the return's gradient in the moves can be learned from."""

    useful: bool
    reason: str  # a clause about the task, such as "its gradients are all zero"
    reach_far: bool = False  # whether they still tell over much of an episode, with feedback
    exist: bool = True  # whether JAX can take them at all, as far as that was tried


class Traits(NamedTuple):
    """The defaults are those of a task that has not been measured."""

    short_episode: float = math.inf  # the steps that nine in ten random episodes outlast
    hold: int = 1  # the steps that a move must be held for to change the state much
    moves_add_up: bool = False  # as a motor's steps do: a move's effect stays, and does not grow
    gradients: Gradients = Gradients(False, "it has not been measured")
