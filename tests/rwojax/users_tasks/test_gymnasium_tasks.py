"""Gymnasium environments as tasks: spaces and limits, the collected window, and whole runs."""

import contextlib
import json
import operator
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import psutil
import pytest

import rwojax
from rwojax.core.user_code import with_names
from rwojax.envs import simulator
from rwojax.profiling import measuring
from rwojax.training.experts import expert_settings
from rwojax.training.planning import config_for
from rwojax.training.pool_trainer import PoolTrainer

TASK = "gymnasium:benches:Plain-v0"
TINY = {"envs": 4, "window": 8, "minibatches": 1, "epochs": 1, "memory_size": 8, "hidden_size": 8}
TINY |= {"optimiser": "adam", "guidance_weight": 0, "guidance_final": 0}
RUN = TINY | {"steps": 192, "validation_episodes": 2, "checkpoint_seconds": 0, "progress": False}


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(autouse=True)
def short_measurement(monkeypatch):
    monkeypatch.setattr(measuring, "_SLOW_BUDGET", 200)


@pytest.fixture
def benches():
    import benches

    return benches


def config_of(task, **settings):
    return config_for(with_names({"task": task, "workers": 1, **settings}))


def test_a_dict_is_flattened_in_sorted_order_and_its_picture_left_out(benches):
    config = config_of("gymnasium:benches:Bead-v0")
    task = config.make_task()
    state = simulator.simulator_of(task).state
    assert state.variables == ["observation['clock'][0]", "observation['place'][0]"]
    assert state.flat({"place": [0.5], "clock": (3,)}).tolist() == [3, 0.5]
    assert task.profile.action_cost == pytest.approx([5], rel=0.01)
    assert not config.guided  # an expert would be blind to the picture
    assert config_of(TASK).needs_trained_expert
    with pytest.raises(rwojax.InputError, match=r"\['place'\] must be 1 numbers"):
        state.flat({"place": [1, 2], "clock": (3,)})


def test_a_task_with_no_state_trains_without_one(benches):
    config = config_of(lambda: benches.Blind(own_limit=5))
    assert not (config.guided or config.belief_weight or config.privileged_critic)
    with pytest.raises(rwojax.InputError, match="no state"):
        config_of(lambda: benches.Blind(own_limit=5), observe="state")


def test_one_copy_is_enough_for_an_instrument(benches):
    config = config_of(TASK, envs=1)
    expert = config_for(expert_settings(config, config.make_task()))
    assert (config.minibatches, config.decisions, expert.envs, expert.workers) == (1, 1024, 1, 1)


def test_an_episode_lasts_as_long_as_the_environment_says(benches):
    def steps(make):
        opened = simulator.opened("task", make)
        if not opened.declared_limit:
            opened.find_limits(opened.pool(1, 1), 2000)
        return opened.limits.usual

    assert steps(lambda: gym.make("Bead-v0", max_episode_steps=7)) == 7
    assert steps(lambda: benches.Bead(own_limit=1500)) == 1500
    with pytest.warns(UserWarning, match="no time limit"):
        assert steps(benches.Bead) == 1000


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("gymnasium:Pendulm-v1", "Did you mean 'Pendulum-v1'"),
        ("gymnasium:nowhere:Bead-v0", "Importing nowhere"),
    ],
)
def test_an_unusable_id_is_refused_by_name(rwo, tmp_path, task, message):
    done = rwo("train", task)
    assert done.returncode == 2 and message in done.stderr and not list(tmp_path.iterdir())


def test_a_factory_must_make_a_new_environment_and_need_not_reach_a_worker(benches):
    shared, lock = benches.Bead(5), threading.Lock()
    with pytest.raises(rwojax.InputError, match="a new environment each time"):
        simulator.opened("task", lambda: shared).pool(2, 1)
    local = simulator.opened("task", lambda: lock and benches.Bead(5))
    with pytest.warns(UserWarning, match="runs in this process"):
        assert not local.pool(2, 0).workers


def test_the_update_learns_from_what_was_really_played(benches):
    """With two runs of a sweep, held moves and a faulty sensor, against each copy's own record."""
    log = {}

    class Logged(gym.Wrapper):
        def reset(self, **options):
            log.setdefault(id(self), []).append([])
            return self.env.reset(**options)

        def step(self, action):
            result = self.env.step(action)
            log[id(self)][-1].append((action[0], *result[1:3]))
            return result

    faults = {"reward_noise": 0.1, "reward_delay": "0..1", "action_repeat": 2, "learned_noise": 1}
    make = lambda: Logged(gym.wrappers.Autoreset(gym.make("Bead-v0", end=1.9)))  # noqa: E731
    config = config_of(make, **TINY | faults | {"window": 24, "validation_episodes": 0})
    members = [config, type(config)(**vars(config) | {"seed": 1})]
    with contextlib.closing(PoolTrainer(config, None, members)) as trainer:
        trainer.compile()
        log.clear()
        *others, learn = trainer._collector._compiled
        windows = []
        trainer._collector._compiled = (
            *others,
            lambda *given: windows.append(given[3]) or learn(*given),
        )
        trainer.advance(trainer.init())
    (window,) = windows
    found = {"sample": window.sample[..., 0]}
    found |= {name: getattr(window, name) for name in ("episode_return", "done", "timed_out")}
    ends = set()
    for copy, episodes in enumerate(log.values()):
        wanted = []
        for steps in filter(None, episodes):
            actions, rewards, terminated = np.transpose(steps)
            for first in range(0, len(steps), 2):
                done = first + 2 >= len(steps) and steps is not episodes[-1]
                total = rewards[: first + 2].sum()
                wanted.append((actions[first], total, done, done and not terminated[-1]))
        own = jax.tree.map(operator.itemgetter((..., copy // 4, copy % 4)), found)
        actions = trainer.program.task.to_action(np, np.clip(own["sample"], -1, 1)[:, None])[:, 0]
        got = np.transpose([actions, own["episode_return"], own["done"], own["timed_out"]])
        np.testing.assert_allclose(got, wanted, atol=1e-4)
        ends |= {(done, timed_out) for *_, done, timed_out in wanted}
    assert len(ends) == 3 and len(log) == 8


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Six updates in this process, with a copy of the folder as it was after three."""
    folder = tmp_path_factory.mktemp("gymnasium")

    def keep(row):
        if row["step"] == 128:
            shutil.copytree(folder / "whole", folder / "half")

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setattr(measuring, "_SLOW_BUDGET", 200)
        rwojax.train(TASK, out=folder / "whole", workers=1, callback=keep, **RUN)
    return folder


def test_a_run_resumes_in_workers_bit_for_bit(run, tmp_path):
    shutil.copytree(run / "half", tmp_path / "run")
    resumed = rwojax.train(TASK, out=tmp_path / "run", resume=True, workers=2, progress=False)
    assert resumed.provenance["resumes"][0]["step"] == 96 and not psutil.Process().children()
    np.testing.assert_equal(resumed.weights, rwojax.load_policy(run / "whole").weights)


def test_a_dead_worker_is_named_and_the_checkpoint_kept(run, tmp_path, monkeypatch):
    shutil.copytree(run / "half", tmp_path / "run")
    monkeypatch.setenv("BENCH_FAULT", str(tmp_path / "fault"))
    fail = lambda _: (tmp_path / "fault").write_text("exit")  # noqa: E731
    with pytest.raises(ChildProcessError, match=r"Plain-v0 has died \(exit code 7\)") as caught:
        rwojax.train(TASK, out=tmp_path / "run", resume=True, workers=2, callback=fail)
    assert "checkpoint of step 128 is kept" in caught.value.__notes__[0]
    assert rwojax.load_policy(tmp_path / "run").provenance["step"] == 128
    assert not psutil.Process().children()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise", "benches.py, line .*TimeoutError: no power meter"), ("nan", "reward is NaN")],
)
def test_a_failing_step_is_named(tmp_path, monkeypatch, fault, message):
    monkeypatch.setenv("BENCH_FAULT", str(tmp_path / "fault"))
    (tmp_path / "fault").write_text(fault)
    with pytest.raises(rwojax.InputError, match=message):
        config_of(TASK)


def test_a_policy_imports_its_module_only_when_the_user_names_it(run, rwo, monkeypatch):
    monkeypatch.delitem(sys.modules, "benches")
    monkeypatch.setattr(simulator, "_KNOWN", {})
    refused = rwo("eval", run / "whole")
    assert refused.returncode == 2 and f"--target {TASK}" in refused.stderr
    for entries in ((run / "whole", "idle"), ("spsa", run / "whole")):
        assert f"name it yourself with --target {TASK}" in rwo("compare", *entries).stderr
    assert rwo("export", run / "whole", "--out", "p.npz").returncode == 0
    assert "benches" not in sys.modules
    done = rwo("eval", "p.npz", "--target", TASK, "--episodes", 3, "--json")
    assert "benches" in sys.modules
    assert json.loads(done.stdout)["mean_length"] <= 12


def test_make_trainer_refuses_what_it_cannot_jit():
    with pytest.raises(rwojax.InputError, match=r"Use rwojax\.train"):
        rwojax.make_trainer(TASK, workers=1)


@pytest.mark.skipif(sys.platform != "linux", reason="a held lock needs Linux's prctl")
def test_no_worker_outlives_a_killed_run_even_in_a_step_that_hangs(tmp_path):
    script = """
import os, sys, threading, benches, numpy as np
from rwojax.envs.simulator import opened
pools = []
for fault in ("sleep", "native", "none"):
    os.environ["BENCH_FAULT"] = fault
    pools.append(opened("task", benches.Plain).pool(1, 2))
    pools[-1].reset(np.ones(1, bool), np.zeros(1))
    threading.Thread(target=pools[-1].step, args=[np.zeros((1, 1))]).start()
print(flush=True)
sys.stdin.read()
"""
    for fault in ("sleep", "native"):
        (tmp_path / fault).write_text(fault)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as parent:
        parent.stdout.readline()
        _wait_until(lambda: all(path.read_text() == "stuck" for path in tmp_path.iterdir()))
        workers = psutil.Process(parent.pid).children()
        parent.kill()
    _wait_until(lambda: not any(map(_lives, workers)))
    assert len(workers) == 3


def _lives(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")
