"""Cartpole's reward features, for a clean sensor and for a noisy one."""

from envs_jax.cartpole_rules import action_penalty
from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, joined, squash, sway_phase


def differences(xp: Namespace, history: History) -> Array:
    """The reward with its known action penalty divided out, and its change, on several scales."""
    push = history.move[..., 0]
    shortfall = 1 - history.reward / action_penalty(push)
    earlier = 1 - history.earlier_reward / action_penalty(history.earlier_move[..., 0])
    change = (shortfall - earlier) * (history.steps > 1)
    fine, coarse = squash(xp, 3e4 * change) / 2, squash(xp, 100 * change)
    scalars = [
        push,
        squash(xp, 10 * push),
        shortfall,
        squash(xp, 50 * shortfall),
        squash(xp, 3000 * shortfall) / 3,
        fine,
        coarse,
        fine * squash(xp, 10 * push),
        coarse * push,
    ]
    return joined(xp, history, scalars, [])


def lock_in(xp: Namespace, history: History) -> Array:
    """Lock-in features, for rewards too noisy to difference: the reward times the sway's phases."""
    push = history.move[..., 0]
    shortfall = 1 - history.reward / action_penalty(push)
    squashed = squash(xp, 40 * shortfall)
    phase = sway_phase(xp, history)
    carriers = [xp.cos(phase), xp.sin(phase), push]
    products = [squashed * carrier for carrier in carriers]
    return joined(xp, history, [squashed, 3 * shortfall, *carriers, *products], [])


FEATURE_MAPS = {"cartpole": FeatureMap(differences), "cartpole-lock-in": FeatureMap(lock_in)}
