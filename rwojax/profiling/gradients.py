"""Whether a JAX task can be differentiated, and whether its gradients are accurate.

A gradient may be NaN, zero, or wrong: a jump in the reward or a `stop_gradient` hides part of a
move's effect. So the test is a finite difference. The gradient must predict what slightly different
moves earn in the same episodes.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.networks.actor_critic import LIGHT_USE
from rwojax.profiling.exploring import Episodes, Explorer
from rwojax.tasks.traits import Gradients

# A step with more operations is like a rigid-body engine's: its gradient takes minutes to compile.
MOST_OPERATIONS = 2500

_STEPS, _EPISODES = 24, 64
_MOVE, _NUDGE = 0.5, 0.02  # in units of the task's move scale
_MOST_ENDED = 0.1  # of the episodes
_MOST_NAN = 0.05
_LARGEST_MISFIT = 0.15
# The most that a nudge's effect may grow when its age doubles. A push on a free mass grows by 2.
_MOST_GROWTH = 3
_LONGEST_EPISODE = 150  # steps; three of the windows through which a gradient is taken


def operations(program: Any) -> int:
    """Count the operations of a jaxpr, including those in its loops and calls."""
    equations = getattr(program, "jaxpr", program).eqns
    values = jax.tree.leaves([list(equation.params.values()) for equation in equations])
    inner = [value for value in values if hasattr(getattr(value, "jaxpr", value), "eqns")]
    return len(equations) + sum(map(operations, inner))


def is_heavy(explorer: Explorer) -> bool:
    env, key = explorer.env, explorer.keys(np.random.default_rng(0))[0]
    state = jax.eval_shape(env.reset_env, key, env.params)[1]
    step = jax.make_jaxpr(functools.partial(env.step_env, params=env.params))
    return operations(step(key, state, env.bounds.low)) > MOST_OPERATIONS


def judged(explorer: Explorer, played: Episodes, heavy: bool) -> Gradients:
    """Return the verdict on the task's gradients. `played` are random episodes of the task."""
    if explorer.task.choices:
        return Gradients(False, "the task's actions are discrete", exist=False)
    if heavy:
        return Gradients(
            False, "the task's step is so large that its gradient would be slow to compile"
        )
    if played.terminated.any(axis=0).mean() > _MOST_ENDED:
        return Gradients(False, "the task's episodes can end early, which no gradient foresees")
    try:
        predicted, found, gradient, growth = _nudged(explorer)
    except Exception as error:  # JAX refuses a loop or a callback in many ways
        cause = str(error).strip().partition("\n")[0][:100]
        return Gradients(False, f"JAX cannot differentiate the task's step ({cause})", exist=False)
    finite = np.isfinite(gradient).all(axis=(1, 2)) & np.isfinite(found)
    if finite.mean() < 1 - _MOST_NAN:
        return Gradients(
            False, f"the task's gradients are NaN in {1 - finite.mean():.0%} of episodes"
        )
    if not gradient[finite].any():
        return Gradients(False, "the task's gradients are all zero")
    misfit = np.abs(predicted - found)[finite].sum() / max(np.abs(found[finite]).sum(), 1e-30)
    if misfit > _LARGEST_MISFIT:
        how = f"by {misfit:.0%}" if misfit < 10 else "entirely"
        return Gradients(False, f"the task's gradients are wrong: they miss a move's effect {how}")
    reach_far = growth < _MOST_GROWTH and explorer.env.usual_steps <= _LONGEST_EPISODE
    return Gradients(True, "the task's gradients predict what moves earn", reach_far)


def _nudged(explorer: Explorer) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Nudge random moves, and compare the change in the return with the gradient's prediction.

    Returns:
        The predicted change [N], the measured change [N], the gradient [N, T, A], and the factor
        by which the first move's effect on the state grows from halfway to the last step.
    """
    env, task, rng = explorer.env, explorer.task, np.random.default_rng(0)
    steps = min(_STEPS, env.params.max_steps_in_episode)

    def play(moves: jax.Array, key: jax.Array) -> tuple[jax.Array, tuple]:
        def step(carried: tuple, row: tuple) -> tuple[tuple, tuple]:
            state, live = carried
            action = task.to_action(jnp, row[1])
            seen, state, reward, terminated, _ = env.step_env(row[0], state, action, env.params)
            goes_on = live & ~terminated & ~env.is_truncated(state, env.params)
            return (state, goes_on), (jnp.where(live, reward, 0.0), seen)

        keys = jax.random.split(key, steps + 1)
        start = env.reset_env(keys[0], env.params)[1], jnp.bool_(True)
        rewards, seen = jax.lax.scan(step, start, (keys[1:], moves))[1]
        return rewards.sum(), (rewards, seen)

    compiled = jax.jit(jax.vmap(jax.grad(play, has_aux=True)), compiler_options=LIGHT_USE)
    keys, shape = explorer.keys(rng)[:_EPISODES], (_EPISODES, steps, task.move_size)
    moves = explorer.move_scale * _MOVE * rng.uniform(-1, 1, shape)
    nudge = explorer.move_scale * _NUDGE * rng.uniform(-1, 1, shape)
    first_alone = (np.arange(steps) == 0)[:, None]
    (gradient, (_, seen)), (_, (ahead, _)), (_, (back, _)), (_, (_, disturbed)) = (
        jax.device_get(compiled(np.float32(moves + share * nudge), keys))
        for share in (0, 1, -1, first_alone)
    )
    with np.errstate(all="ignore"):
        found = (ahead.astype(float) - back).sum(axis=1) / 2
        gaps = np.median(np.linalg.norm(disturbed - seen, axis=-1), axis=0)
        growth = gaps[-1] / max(gaps[(steps - 1) // 2], 1e-30)
        return (gradient * nudge).sum(axis=(1, 2)), found, gradient, float(growth)
