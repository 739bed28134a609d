"""Simulators that share state, exit, parse flags or move: each works, or is refused by name."""

import contextlib
import os
import re
import sys
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest

import rwojax
from rwojax.api.check import _shared_out
from rwojax.envs import simulator
from rwojax.envs.registries import make_adapter
from rwojax.profiling.reconstruction import FEWEST_BATCHES


def played(make, workers):
    with contextlib.closing(simulator.opened("task", make).pool(3, workers)) as pool:
        pool.reset(np.ones(3, bool), np.arange(3))
        return pool.processes, [pool.step(np.ones((3, 2)))["reward"].tolist() for _ in range(3)]


@pytest.mark.parametrize("name", ["shared_world", "global_noise"])
def test_copies_that_disturb_each_other_get_a_process_each_or_a_refusal(rigs, monkeypatch, name):
    monkeypatch.setattr(simulator, "core_count", lambda: 1)
    make = getattr(rigs, name)
    with pytest.raises(rwojax.InputError, match="disturb each other within a process"):
        played(make, 1)
    processes, rewards = played(make, 0)
    alone = make()
    alone.reset(seed=1)
    expected = [alone.step(np.ones(2))[1] for _ in range(3)]
    assert processes == 3 and np.array(rewards)[:, 1] == pytest.approx(expected)
    report = rwojax.check(make, budget=300, workers=1)
    assert [each.topic for each in report.findings if not each.ok] == ["copies"]


def test_a_second_copy_that_cannot_be_made_is_only_a_warning(rigs):
    def on_one_port():
        if rigs.calls().count("open") > rigs.calls().count("close"):
            raise OSError("the port is busy")
        return rigs.make()

    report = rwojax.check(on_one_port, budget=300, workers=1)
    (warning,) = (each for each in report.findings if not each.ok)
    assert warning.topic == "copies" and "envs=1" in warning.text and "busy" in warning.text


def test_a_check_that_skips_a_test_says_so_and_names_the_budget_that_it_needs(rigs):
    shown = str(rwojax.check(rigs.make, budget=300, envs=1))
    needed = re.search(r"skipped +state .* at least ([\d,]+) steps", shown)[1].replace(",", "")
    assert "but a test was skipped" in shown
    env = simulator.opened("task", rigs.make)
    batches = [_shared_out(env, int(needed) + more, 1)[1] for more in (-1, 0)]
    assert batches == [0, FEWEST_BATCHES]


def test_independent_copies_share_a_process(rigs):
    rng = np.random.default_rng(0)  # which no reset seeds

    def flickering():
        env, flags = rigs.puck(), gym.spaces.Box(0, 1, (10,))
        return gym.wrappers.TransformObservation(env, lambda _: rng.random(10) < 0.05, flags)

    assert {played(make, 1)[0] for make in [rigs.puck, *[flickering] * 30]} == {1}


@pytest.mark.parametrize(
    "policy", [["pointmass", "--target", "rigs:gives_up"], ["rigs:gives_up:idle"]]
)
def test_an_exit_is_a_failure_that_names_the_line(rigs, rwo, policy):
    done = rwo("eval", *policy, "--episodes", 1, "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "rigs.py, line" in done.stderr and "sys.exit()" in done.stderr


def test_a_module_may_parse_flags_and_change_its_folder(rigs, rwo, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("model").mkdir()
    Path("model/gain.txt").write_text("2")
    Path("wanderer.py").write_text(
        "import argparse, os, gymnasium, rigs\n"
        "argparse.ArgumentParser().parse_args()\n"
        "os.chdir('model')\n"
        "def scaled(reward): return reward * int(open('gain.txt').read())\n"
        "def make(): return gymnasium.wrappers.TransformReward(rigs.puck(), scaled)\n"
    )
    done = rwo("eval", "wanderer:make:idle", "--episodes", 1, "--trace", "first.csv")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "first.csv").exists() and Path.cwd() == tmp_path
    assert os.listdir("model") == ["gain.txt"]  # noqa: PTH208


def test_an_action_is_in_its_own_space_and_dtype(rigs):
    def make():
        return gym.wrappers.TimeLimit(rigs.Pinned(), 5)

    assert rwojax.evaluate("random", make, episodes=1).per_episode["length"] == 5
    assert rwojax.check(make, budget=300, workers=1).findings


def test_an_episode_lasts_until_the_environment_ends_it(rigs):
    assert rwojax.evaluate("random", rigs.OwnEnd, episodes=1).per_episode["length"] == 5000


def test_an_overload_is_named(rigs):
    with pytest.raises(rwojax.InputError, match=r"9\.9e\+37.*overload"):
        rwojax.check(lambda: rigs.bench(unit=lambda _: 9.9e37), envs=1, workers=1)


def test_brax_s_fall_is_a_termination_and_its_batch_is_refused():
    envs = pytest.importorskip("brax.envs")
    with pytest.raises(rwojax.InputError, match="Make one environment"):
        make_adapter("b", lambda: envs.create("inverted_pendulum", backend="spring", batch_size=4))
    env = make_adapter("b", lambda: envs.get_environment("inverted_pendulum", backend="spring"))
    key = jax.random.key(0)

    def push(state, _):
        _, state, _, terminated, _ = env.step_env(key, state, np.ones(1), env.params)
        return state, terminated

    falls = jax.jit(lambda: jax.lax.scan(push, env.reset_env(key, env.params)[1], length=30)[1])()
    assert falls.any() and not falls[0]


def test_playground_on_warp_is_told_what_to_pass():
    registry = pytest.importorskip("mujoco_playground").registry

    def make():
        env = registry.load("CartpoleBalance", config_overrides={"impl": "jax"})
        env._config.impl = "warp"  # a stand-in, since Warp needs a GPU
        return env

    with pytest.raises(rwojax.InputError, match='"impl": "jax"'):
        make_adapter("p", make)
