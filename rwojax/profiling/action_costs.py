"""Finding the action cost: the part of a reward that depends on the action alone.

The action cost tells the policy nothing about the state, and can swamp the part of the reward that
does. The cost shows as curvature: the reward of the middle move, less the mean reward of two
opposite moves. An additive cost gives the reward the same curvature in every state. A
multiplicative cost does the same to the reward's logarithm.
"""

import warnings

import numpy as np

from rwojax.profiling.pool_exploring import AnyExplorer
from rwojax.tasks.profile import FACTOR_POWERS

_SIZES = np.array([0.25, 0.5, 0.75, 1.0])  # of the moves that are tried
_LARGEST_MISFIT = 0.1
_NOTABLE_COST = 0.05  # as a share of the reward


def trial_count(move_size: int) -> int:
    """The most moves that `action_costs` tries."""
    return 1 + 2 * len(_SIZES) * move_size


def action_costs(
    explorer: AnyExplorer, rng: np.random.Generator, middle: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `Profile`'s `action_cost` [A] and `action_factor` [A, 3], 0 on an axis with no cost.

    The action of a move is `middle` [A] + move · `reach` [A].
    """
    rewards = explorer.trials(rng)
    cost, factor = np.zeros(len(reach)), np.zeros((len(reach), len(FACTOR_POWERS)))
    still, still_later = rewards(np.zeros(len(reach)))
    for axis in np.flatnonzero(reach > 0):
        moves = np.outer(_SIZES, np.arange(len(reach)) == axis)
        (ahead, ahead_later), (back, back_later) = (
            np.stack([rewards(sign * move) for move in moves], axis=1) for sign in (1, -1)
        )
        curvature, later = still - (ahead + back) / 2, still_later - (ahead_later + back_later) / 2
        if np.median(later[-1]) > np.median(curvature[-1]) / 2:
            continue  # an action cost is paid once, so lasting curvature comes from the state
        added = _fit(curvature, middle[axis], reach[axis], (2,))
        with np.errstate(all="ignore"):  # a reward that is 0, or changes its sign, has no factor
            ratios = -(np.log(ahead / still) + np.log(back / still)) / 2
            sign = np.sign(np.median(still))  # a cost makes a negative reward larger
            multiplied = _fit(sign * ratios, middle[axis], reach[axis], FACTOR_POWERS)
            later = -(np.log(ahead_later / still_later) + np.log(back_later / still_later)) / 2
        if np.median(sign * later[-1]) > np.median(sign * ratios[-1]) / 2:
            multiplied = multiplied[0], np.inf  # this curvature lasts, so the state lies on a peak
        # if both fit, prefer additive
        if added[1] < min(_LARGEST_MISFIT, 2 * multiplied[1] + 1e-3):
            cost[axis] = added[0][0]
        elif multiplied[1] < _LARGEST_MISFIT:
            factor[axis] = sign * multiplied[0]
        elif np.quantile(curvature[-1], 0.25) > _NOTABLE_COST * np.abs(still).mean():
            warnings.warn(
                f"{explorer.name}'s reward has an action cost of a form that the generic "
                "features cannot undo. Your own features may do much better.",
                stacklevel=1,
            )
    return cost, factor


def _fit(
    curvature: np.ndarray, middle: float, reach: float, powers: tuple[int, ...]
) -> tuple[np.ndarray, float]:
    """Fit a polynomial of the action to `curvature` [sizes, N].

    Returns the coefficient of each of the `powers`, and the relative error of the fit.
    """
    ahead, back, still = (np.power.outer(middle + s * reach * _SIZES, powers) for s in (1, -1, 0))
    typical = np.median(curvature, axis=-1)
    if not (np.isfinite(typical).all() and typical[-1] > 0):
        return np.zeros(len(powers)), np.inf
    design = (ahead + back) / 2 - still
    units = np.abs(design).max(axis=0)
    coefficients = np.linalg.lstsq(design / units, typical, rcond=None)[0] / units
    errors = np.abs(curvature - (design @ coefficients)[:, None]) / _SIZES[:, None] ** 2
    return coefficients, 2 * np.quantile(errors.mean(axis=0), 0.75) / typical[-1]
