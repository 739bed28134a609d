"""Random instruments, their coach, and a run that takes several sizes in turn."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rwojax
from envs_jax import landscape_shape as shapes
from envs_jax.landscapes import Landscapes
from rwojax.networks.actor_critic import RUN_ONCE
from rwojax.rl.types import Layout
from rwojax.tasks.landscapes import task
from rwojax.training.assembly import hyperparams
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for
from rwojax.training.turns import make_program


@pytest.mark.parametrize("axes", [1, 32])
def test_quality_runs_from_0_at_the_start_to_1_at_the_peak_as_the_coach_foresees(axes):
    env, keys = Landscapes(axes), jax.random.split(jax.random.key(0), 500)

    @jax.jit
    @jax.vmap
    def stepped(key):
        seen, state = env.reset_env(key, env.default_params)
        move = jnp.clip(-shapes.offset_in(seen, axes) / 2, -1, 1)
        _, _, reading, _, info = env.step_env(key, state, move, None)
        return seen, move, reading, info["quality"], state.instrument

    seen, move, readings, reached, instrument = jax.device_get(stepped(keys))
    assert np.isfinite(seen).all() and np.isfinite(readings).all()
    np.testing.assert_allclose(shapes.quality_after(np, seen, 0 * move), 0, atol=1e-3)
    at_peak = shapes.quality_after(np, seen, -shapes.offset_in(seen, axes))
    np.testing.assert_allclose(at_peak, 1, atol=2e-3)
    still = (instrument.faults.drift == 0) & (instrument.faults.backlash == 0)
    assert 0.3 < still.mean() < 0.7
    foreseen = shapes.quality_after(np, seen, move)
    np.testing.assert_allclose(foreseen[still], reached[still], atol=1e-3)
    assert len(set(instrument.meter.kind.tolist())) == 4


def test_a_run_takes_its_sizes_in_turn_and_its_policy_tunes_another_size(monkeypatch):
    monkeypatch.setattr(task, "_TURNS", (2, 1, 2))
    config = config_for({"task": "landscapes", "envs": 8, "window": 6, "steps": 3 * 8 * 6})
    program = make_program(config, Parts(), None, Layout())
    quick = functools.partial(jax.jit, compiler_options=RUN_ONCE)
    first = state = quick(program.init)(program.env_params, jax.random.key(0))
    update = quick(functools.partial(program.update, program.env_params, hyperparams(config)))
    moved = []
    for _ in range(3):
        before, (state, metrics) = state, update(state)
        pairs = zip(before.rollout, state.rollout, strict=True)
        moved.append(
            [bool((a.env.inner.steps_left != b.env.inner.steps_left).any()) for a, b in pairs]
        )
        assert np.isfinite(list(metrics.values())).all() and metrics["approx_kl"] < 1e-2
    assert moved == [[False, True], [True, False], [False, True]]
    for name in ("common_trust", "common_heads", "axis_gates", "critic_out"):
        assert (first.learner.params[name]["bias"] != state.learner.params[name]["bias"]).any()
    policy = program.policy(state.learner)
    result = rwojax.tune(lambda x: -np.sum((x - 0.5) ** 2), [(-1, 1)] * 3, policy=policy)
    assert result.reading > -0.1


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("landscapes", {"axis_embedding": 4}, "several numbers of axes"),
        ("landscapes", {"observe": "state"}, "such as landscapes-5d"),
        ("landscapes", {"expert": "trained"}, "own coach"),
        ("landscapes-33d", {}, "1 to 32 axes"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, settings, cause):
    with pytest.raises(rwojax.InputError, match=cause):
        rwojax.make_trainer(name, **settings)
