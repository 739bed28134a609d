"""What a user's JAX task needs of us on a GPU or TPU. None of this needs one."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import environment

import rwojax
from rwojax.core import random_keys
from rwojax.core.user_code import with_names
from rwojax.evaluation.seekers import Seeker
from rwojax.profiling import reconstruction
from rwojax.rl import rollout
from rwojax.rl.types import Layout
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for
from rwojax.training.program import Program

TINY = {"envs": 8, "window": 4, "minibatches": 2, "epochs": 1, "steps": 64, "devices": 1}
TINY |= {"memory_size": 4, "hidden_size": 4, "encoder_size": 0, "validation_episodes": 2}


def homing(steps, **methods):
    from user_tasks import Homing

    params = environment.EnvParams(max_steps_in_episode=steps)
    return type("Variant", (Homing,), methods | {"default_params": params})()


def test_every_command_runs_the_physics_in_full_precision_and_lowers_for_accelerators(
    tmp_path, monkeypatch, lowered_elsewhere
):
    from user_tasks import Homing

    seen = set()

    def noting(method):
        def noted(*arguments):
            seen.add((method.__name__, jax.config.jax_default_matmul_precision))
            return method(*arguments)

        return noted

    def make():
        seen.add(("make", jax.config.jax_default_matmul_precision))
        methods = Homing.reset_env, Homing.step_env
        return homing(12, **{method.__name__: noting(method) for method in methods})

    monkeypatch.setattr(Seeker, "rounds", 3)
    monkeypatch.setattr(reconstruction, "UPDATES", 2)
    name, run = with_names({"task": make})["task"], tmp_path / "run"
    commands = [
        lambda: rwojax.train(make, out=run, form="accelerator", expert_steps=64, **TINY),
        lambda: rwojax.check(make),
        lambda: rwojax.evaluate(run, make, episodes=2, trace=tmp_path / "trace.npz"),
        lambda: rwojax.evaluate("pointmass", make, episodes=2),
        lambda: rwojax.evaluate(f"{name}:spsa", episodes=2),
        lambda: rwojax.compare([run, "idle"], make, episodes=2),
    ]
    for command in commands:
        seen.clear()
        with lowered_elsewhere() as programs:
            command()
        assert seen == {(where, "highest") for where in ("make", "reset_env", "step_env")}
        assert programs

    expert = json.loads((run / "expert/run.json").read_text())["config"]
    assert (expert["envs"], expert["devices"], expert["form"]) == (8, 1, "accelerator")

    unguided = TINY | {"guidance_weight": 0, "guidance_final": 0}
    pure = rwojax.make_trainer(make, matmul_precision="high", **unguided)
    seen.clear()
    jax.eval_shape(lambda: pure.update(pure.init(jax.random.key(0))))
    assert seen == {("reset_env", "high"), ("step_env", "high")}


@pytest.mark.parametrize(("steps", "starts"), [(1000, 2), (8, 4)])
def test_a_window_draws_few_starts_and_no_two_time_outs_share_one(steps, starts):
    from user_tasks import Homing

    resets, made = [], homing(steps)

    def reset_env(self, key, params):
        jax.debug.callback(resets.append, jax.random.key_data(key))
        return Homing.reset_env(self, key, params)

    given = TINY | {"window": 32, "guidance_weight": 0, "guidance_final": 0}
    config = config_for(with_names({"task": lambda: made, **given}))
    program = Program(config, Parts(), None, Layout(accelerated=True))
    state = jax.jit(program.init)(program.env_params, random_keys.from_seed(0))
    type(made).reset_env = reset_env

    @jax.jit
    def window(state):
        env, draws = (
            program.env(program.env_params),
            rollout.draw(random_keys.typed(state.keys), 32, 2),
        )
        fixed = program.agent, program.algorithm.window, program.layout
        return rollout.rollout(env, *fixed, state.learner.params, 0.1, state.rollout, draws)[1]

    trajectory = jax.block_until_ready(window(state))
    jax.effects_barrier()
    assert len(resets) == starts * config.envs
    firsts = np.asarray(trajectory.state[1:])[trajectory.done[:-1]]
    assert len(np.unique(firsts, axis=0)) == len(firsts) >= (steps == 8) * 3 * config.envs


def test_episodes_that_end_at_once_get_a_start_each():
    def step_env(self, key, state, action, params):
        return state.offset, state, -jnp.sum((state.offset - action) ** 2), True, {}

    config = config_for(with_names({"task": lambda: homing(9, step_env=step_env)}))
    assert config.reset_interval == 1


@pytest.mark.parametrize("generator", ["rbg", "unsafe_rbg"])
def test_jax_s_default_generator_changes_no_result(generator, tmp_path):
    def results(name):
        settings = TINY | {"recipe": "ppo", "features": "generic", "reward_noise": "0..0.1"}
        policy = rwojax.train("pointmass", out=tmp_path / name, seed=3, **settings)
        pure = rwojax.make_trainer("pointmass", **settings)
        first = pure.policy(pure.init(jax.random.key(3))).weights
        targets = "source", "pixels", lambda: homing(5)
        scores = [rwojax.evaluate(policy, target, episodes=1).mean_return for target in targets]
        return dict(policy.weights), dict(first), scores

    usual = results("usual")
    with jax.default_prng_impl(generator):
        np.testing.assert_equal(results(generator), usual)


def test_an_environment_may_keep_a_key_of_the_default_generator():
    def reset_env(self, key, params):
        return jnp.zeros(2), (jax.random.key(0), key)

    def step_env(self, key, state, action, params):
        own, noise_key = jax.random.split(state[0])
        return action, (own, key), jax.random.uniform(noise_key), False, {}

    def make():
        return homing(5, reset_env=reset_env, step_env=step_env)

    with jax.default_prng_impl("rbg"):
        assert 0 < rwojax.evaluate("pointmass", make, episodes=2).mean_return < 5
