"""The car's reward features."""

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, joined, squash


def inputs(xp: Namespace, history: History) -> Array:
    """The gap to the waypoint that the reward implies, and its change, on two scales."""
    gap, earlier = (
        -xp.log(xp.clip(reward, 0.05, 2.0)) for reward in (history.reward, history.earlier_reward)
    )
    change = (gap - earlier) * (history.steps > 1)
    # At a steady 25 units a second the gap shrinks by 0.075 a step, and jumps at each waypoint.
    closing = xp.clip(change * 15 + 1, -2.0, 2.0)
    scalars = [
        4 * history.reward - 3,
        3 * gap - 1,
        squash(xp, 20 * gap) - 2,
        3 * change,
        closing,
        closing * history.move[..., 0],
        squash(xp, 10 * (gap**2 - earlier**2)) * (history.steps > 1),
    ]
    return joined(xp, history, scalars, [2 * history.move])


FEATURE_MAPS = {"car": FeatureMap(inputs)}
