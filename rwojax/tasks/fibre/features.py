"""What a power meter's readings tell of the mirrors."""

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, joined, squash


def inputs(xp: Namespace, history: History) -> Array:
    """The loss, which is quadratic in the tilts, and its change times the move, as in SPSA."""
    # The floor is where the sensor's noise hides the power.
    loss, earlier = (
        -xp.log(xp.clip(power, 0.02, 2.0)) for power in (history.reward, history.earlier_reward)
    )
    change = squash(xp, 10 * (loss - earlier)) * (history.steps > 1)
    scalars = [2 * history.reward - 1, loss, squash(xp, 20 * loss) / 2, change]
    return joined(xp, history, scalars, [history.move, change[..., None] * history.move])


FEATURE_MAPS = {"fibre": FeatureMap(inputs)}
