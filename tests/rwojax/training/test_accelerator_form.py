"""The form that a GPU or TPU runs, held to the CPU's. Both run on the CPU here."""

import dataclasses
import functools

import gymnasium as gym
import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from rwojax.core.user_code import with_names
from rwojax.rl import rollout
from rwojax.training.planning import config_for
from rwojax.training.pool_trainer import PoolTrainer
from rwojax.training.trainer import Trainer
from rwojax.training.validation import make_validation

SMALL = {"envs": 8, "window": 12, "episode_steps": 5, "memory_size": 8, "hidden_size": 8}
SMALL |= {"encoder_size": 4, "epochs": 1, "minibatches": 2, "devices": 1, "validation_episodes": 0}
PPO = {"task": "pointmass", "recipe": "ppo", "features": "raw"}
QUICKLY = {"xla_backend_optimization_level": 0}
UPDATES = 3


class Slider(gym.Env):
    action_space = observation_space = gym.spaces.Box(-1.0, 1.0, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place = np.float32(self.np_random.uniform(-1, 1, 1))
        return self._place, {}

    def step(self, action):
        self._place = np.clip(self._place + 0.2 * action, -1, 1)
        return self._place, -abs(self._place[0]), bool(self._place[0] == 1), False, {}


def slider():
    return gym.wrappers.TimeLimit(Slider(), 7)


CASES = {
    "the car": {"task": "car", "reward_delay": 1, "validation_episodes": 3},
    "analytic": {"task": "pointmass", "recipe": "analytic", "minibatches": 1},
    "a sweep of the GRU on two devices": PPO | {"memory": "gru", "devices": 2, "seeds": 2},
    "repeated actions": PPO | {"action_repeat": 3, "episode_steps": 14, "cutoff": 3.0},
    "1,024 environments on four devices": PPO | {"envs": 1024, "devices": 4},
    "a Gymnasium task": {"task": slider, "workers": 1, "guidance_weight": 0, "guidance_final": 0},
}


@pytest.fixture(autouse=True)
def quick_compilation(monkeypatch):
    """These programs make three updates, so compiling them is nearly all of the cost."""
    for module in ("trainer", "collector"):
        monkeypatch.setattr(f"rwojax.training.{module}.compiler_options", lambda: QUICKLY)


def outcome(config, seeds):
    """The weights' change, and all else that a few updates give."""
    members = [dataclasses.replace(config, seed=seed) for seed in range(seeds)]
    trainer = (PoolTrainer if ":" in config.task else Trainer)(config, None, members)
    try:
        assert trainer.layout.accelerated == (config.form == "accelerator")
        state = trainer.init()
        first, policy = jax.device_get(state.learner.params), trainer.policies(state)[0]
        trainer.compile()
        while trainer.steps_done(state) < config.steps:
            state, metrics = trainer.advance(state)
    finally:
        trainer.close()
    if config.validation_episodes:
        validate = jax.jit(
            make_validation(config, policy, trainer.layout.accelerated), compiler_options=QUICKLY
        )
        metrics["validation"] = validate(policy.weights)
    last = jax.device_get(state.learner.params)
    return ravel_pytree(last)[0] - ravel_pytree(first)[0], state.rollout, metrics


@pytest.mark.parametrize("case", CASES)
def test_the_accelerator_s_form_gives_what_the_cpu_s_does(case, monkeypatch, lowered_elsewhere):
    if case == "analytic":  # where a window's starts are too large to draw ahead
        monkeypatch.setattr(rollout, "_MAX_STARTS_BYTES", 0)
    settings = with_names(SMALL | CASES[case])
    seeds, config = settings.pop("seeds", 0), config_for(settings)
    form = functools.partial(dataclasses.replace, config, steps=UPDATES * config.batch_size)
    on_cpu = outcome(form(form="cpu"), seeds)
    with lowered_elsewhere() as programs:
        accelerated = outcome(form(form="accelerator"), seeds)
    assert any("run_chunk" in name or "_learn" in name for name in programs)
    assert np.abs(on_cpu[0]).max() > 1e-3
    for one, other in zip(jax.tree.leaves(on_cpu), jax.tree.leaves(accelerated), strict=True):
        np.testing.assert_allclose(np.float64(one), np.float64(other), atol=5e-4, rtol=2e-3)
