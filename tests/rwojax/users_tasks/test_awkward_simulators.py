"""Simulators that start processes, print, take settings as actions, or change between runs."""

import contextlib
import functools
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import rwojax
from rwojax.core.user_code import with_names
from rwojax.envs import env_pool, simulator
from rwojax.profiling import measuring
from rwojax.training.planning import config_for
from rwojax.training.pool_trainer import PoolTrainer


@pytest.fixture
def benches(monkeypatch):
    import benches

    monkeypatch.setattr(measuring, "_SLOW_BUDGET", 200)
    return benches


def config_of(task):
    return config_for(with_names({"task": task, "workers": 1, "guidance_weight": 0}))


def test_a_dead_worker_is_noticed_and_its_simulators_process_ended(benches, monkeypatch):
    class Served(benches.Plain):
        def reset(self, **options):
            server = subprocess.Popen(["sleep", "60"], close_fds=False)  # as os.system starts it
            return [server.pid], {}

        def step(self, action):
            os._exit(7)

    monkeypatch.setattr(env_pool, "PATIENCE_SECONDS", 30)
    sys.path.append(Path("lab"))  # which imports pass over, and workers must too
    with contextlib.closing(simulator.opened("task", Served).pool(1, 2)) as pool:
        server = psutil.Process(int(pool.reset(np.ones(1, bool), np.zeros(1))["vector"][0, 0]))
        with pytest.raises(ChildProcessError, match=r"has died \(exit code 7\)"):
            pool.step(np.zeros((1, 1)))
    with contextlib.suppress(psutil.TimeoutExpired):  # a zombie need never be reaped
        server.wait(0.5)
    with contextlib.suppress(psutil.NoSuchProcess):
        assert server.status() == psutil.STATUS_ZOMBIE


def test_bounds_that_float32_cannot_tell_apart_are_refused(benches):
    laser = benches.Plain()
    laser.action_space = gym.spaces.Box(193.4e12, 193.4e12 + 1e6, (1,), np.float64)
    with pytest.raises(rwojax.InputError, match="offset from their middle"):
        simulator.opened("laser", lambda: laser)


def test_a_run_does_not_go_on_with_another_observation(benches, monkeypatch):
    make = functools.partial(benches.Plain, 12)
    config = config_of(make)
    monkeypatch.setattr(simulator, "_KNOWN", {})
    monkeypatch.setattr(benches.Plain, "observation_space", benches.Bead.observation_space)
    monkeypatch.setattr(benches.Plain, "look", benches.Bead.look)
    with pytest.raises(rwojax.InputError, match="has 2 numbers, but it had 1"):
        PoolTrainer(config)


@pytest.mark.filterwarnings("ignore:.*(sparse|action cost)")
@pytest.mark.parametrize(
    ("reward", "sparse"),
    [
        (lambda best, action: np.exp(-((best - 10 * action) ** 2) / 9), False),
        (lambda best, action: (best > 1.8) - abs(action), True),
        (lambda best, action: best - abs(action), True),
    ],
)
def test_a_reward_that_follows_a_setting_is_dense_unless_it_is_a_cost(benches, reward, sparse):
    class Knob(benches.Plain):
        def step(self, action):
            self.clock += 1
            return self.look(), reward(self.place, action[0]), False, self.clock == 12, {}

    assert config_of(Knob).make_task().profile.sparse == sparse
