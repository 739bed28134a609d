"""What measuring finds out about a user's task, from which a new run's defaults follow."""

import math
from typing import NamedTuple

FEWEST_SHARED_AXES = 3  # with fewer, there is little for the axes to share


class Gradients(NamedTuple):
    """Whether training can use the gradient of the return with respect to the moves."""

    useful: bool
    reason: str  # a clause, such as "the task's gradients are all zero"
    reach_far: bool = False  # whether they stay useful over much of an episode, with feedback
    exist: bool = True  # whether JAX can compute them at all, as far as that was tested


class Traits(NamedTuple):
    """The defaults are those of a task that has not been measured."""

    short_episode: float = math.inf  # the steps that nine in ten random episodes outlast
    hold: int = 1  # the steps that a move must be held for to change the state much
    moves_add_up: bool = False  # as a motor's steps do: a move's effect stays, and does not grow
    gradients: Gradients = Gradients(False, "the task has not been measured")
