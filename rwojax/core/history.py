"""All that a reward-only actor is given."""

from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace


class History(NamedTuple):
    """The last two rewards and moves, which are 0 until the episode has had them.

    A move is an action in the policy's own terms: each axis runs from -1 to 1.
    """

    steps: Array  # [...], since the episode began
    reward: Array  # [...]
    move: Array  # [..., A], which earned `reward`
    earlier_reward: Array
    earlier_move: Array

    @staticmethod
    def initial(xp: Namespace, move_size: int, batch: tuple[int, ...] = ()) -> "History":
        reward, move = xp.zeros(batch, xp.float32), xp.zeros((*batch, move_size), xp.float32)
        return History(xp.zeros(batch, xp.int32), reward, move, reward, move)

    def extended(self, reward: Array, move: Array) -> "History":
        """Return the history after `move` was executed and earned `reward`."""
        return History(self.steps + 1, reward, move, self.reward, self.move)
