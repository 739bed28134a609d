"""What a task's moves do: their best size, how long to hold a move, and whether moves add up."""

import numpy as np

from rwojax.profiling.exploring import Episodes
from rwojax.profiling.pool_exploring import AnyExplorer
from rwojax.tasks.profile import Profile

_SCALES = 3.0 ** -np.arange(6)
_STEPS, _SLOW_EPISODES = 24, 4
SCALING_STEPS = 2 * len(_SCALES) * _STEPS * (_SLOW_EPISODES + 1)  # at most, of a Gymnasium task
ADDING_TRIALS = 3

_CLEAR_GAIN = 2  # smaller moves are preferred only if the reward responds this many times more
_ADDING_MISFIT = 0.3
_BRISK_CHANGE = 0.1  # of the state in one decision, as a share of its spread
_FEWEST_DECISIONS, _LONGEST_HOLD = 250, 8


def move_scale(explorer: AnyExplorer) -> float:
    """Return the size of the random moves to which the reward responds most.

    That is usually the full size, 1. But on a narrow peak, full-size moves jump straight to the
    flat outskirts, where the reward barely responds.
    """
    if explorer.task.choices:
        return 1.0
    responses: list[float] = []
    for scale in _SCALES:
        responses.append(_response(explorer, scale))
        if responses[-1] < 0.6 * max(responses):
            break
    best = int(np.argmax(responses))
    return float(_SCALES[best]) if responses[best] > _CLEAR_GAIN * responses[0] else 1.0


def _response(explorer: AnyExplorer, scale: float) -> float:
    """Return the typical gap between the rewards of opposite moves, in the same episodes.

    Whatever would have happened without the moves cancels out. The gap is a quantile, since a mean
    would be dominated by the first fall off a peak.
    """
    ahead, back = (
        explorer.play(np.random.default_rng(0), _STEPS, 1, _STEPS * _SLOW_EPISODES, size)
        for size in (scale, -scale)
    )
    gaps = np.abs(ahead.reward - back.reward)[ahead.live & back.live]
    return float(np.quantile(gaps, 0.6))


def add_up(explorer: AnyExplorer, rng: np.random.Generator) -> bool:
    """Whether moves add up: a move's effect on the reward is unchanged after a zero move.

    The effect of a force would have grown, and the effect of a setting would have gone.
    """
    rewards = explorer.trials(rng)
    moves = explorer.move_scale * rng.uniform(-0.5, 0.5, (ADDING_TRIALS - 1, explorer.move_size))
    still = rewards(0 * moves[0])
    now, later = np.concatenate([rewards(move) - still for move in moves], axis=-1)
    return bool(np.abs(later - now).sum() < _ADDING_MISFIT * np.abs(now).sum())


def hold(episodes: Episodes, profile: Profile, episode_steps: int) -> int:
    """Return the steps to hold a move for: over 1 only in long episodes with a slow state."""
    changes = np.abs(np.diff(episodes.observation, axis=0))[episodes.live[1:]]
    varying = changes.any(axis=0)  # a goal, for one, stays where it is
    if not varying.any():
        return 1
    pace = np.mean(changes[:, varying] / profile.state_spread[varying])
    most = min(episode_steps // _FEWEST_DECISIONS, _LONGEST_HOLD)
    return int(max(min(np.round(_BRISK_CHANGE / pace), most), 1))
