import contextlib

import gymnasium as gym
import numpy as np
import pytest

from rwojax.envs import env_pool
from rwojax.evaluation.vector_env import VectorEnv
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.students.replay import ReplayBuffer
from rwojax.tasks.registry import get_task


def pool_of(env, count, processes):
    return env_pool.EnvPool(env, ObservationSpec.of(env.observation_space), count, processes, 2)


def play(processes):
    with contextlib.closing(pool_of(gym.make("dots:DotDict-v0"), 3, processes)) as targets:
        episodes = VectorEnv(targets, get_task("pointmass"), 3, np.random.default_rng(0))
        moves = np.float32(np.random.default_rng(1).uniform(-1, 1, (14, 3, 2)))
        steps = [(episodes.step(move), episodes.vision_input, episodes.first) for move in moves]
    assert [worker.process.returncode for worker in targets.workers] == [0] * (processes - 1)
    return steps


def test_workers_change_nothing():
    np.testing.assert_equal(play(2), play(1))


def test_an_episode_starts_with_nothing_of_the_one_before():
    steps = play(1)
    outcome, vision_input, first = steps[11]
    assert first.all() and outcome.timed_out.all() and (outcome.reward > 0).all()
    assert not vision_input.move.any() and not np.array_equal(
        vision_input.vector, outcome.vision_input.vector
    )
    np.testing.assert_array_equal(vision_input.earlier_picture, vision_input.picture)
    np.testing.assert_array_equal(steps[12][1].earlier_picture, vision_input.picture)


def test_a_worker_leaves_sigterm_to_its_run():
    with contextlib.closing(pool_of(gym.make("dots:Dot-v0"), 2, 2)) as targets:
        targets.reset(np.ones(2, bool), np.arange(2))
        targets.workers[0].process.terminate()
        assert (targets.step(np.zeros((2, 2)))["reward"] > 0).all()
    assert targets.workers[0].process.returncode == 0


@pytest.mark.parametrize(("fault", "message"), [("abort", "has died"), ("hang", "no answer")])
def test_a_failed_worker_is_reported_and_leaves_no_process(fault, message, monkeypatch):
    targets = pool_of(gym.make("dots:Dot-v0", fault=fault), 2, 2)
    targets._worker._envs[0].unwrapped._fault = None  # only the worker's copy fails
    targets.reset(np.ones(2, bool), np.arange(2))
    monkeypatch.setattr(env_pool, "PATIENCE_SECONDS", 0.2 if fault == "hang" else 60)
    monkeypatch.setattr(env_pool, "_QUIET_SECONDS", 0.2)
    with contextlib.closing(targets), pytest.raises(ChildProcessError, match=message):
        targets.step(np.zeros((2, 2)))
    assert targets.workers[0].process.poll() is not None


def test_only_targets_that_draw_get_workers_unasked(monkeypatch):
    monkeypatch.setattr(env_pool, "core_count", lambda: 4)
    counts = [env_pool.process_count(gym.make(f"dots:{n}-v0"), 3, 0) for n in ("Dot", "DotVector")]
    assert counts == [3, 1]


def test_the_buffer_is_bounded_in_memory_and_on_disk_and_either_kept_save_restores(tmp_path):
    replay = ReplayBuffer(3, 2, tmp_path)
    for round_ in range(12):
        replay.add({"label": np.full((2, 4), round_, np.uint8)})
        if round_ % 2:
            with replay.saving():
                pass
    assert len(list(tmp_path.iterdir())) == 5
    for rounds in (10, 12):
        restored = ReplayBuffer(3, 2, tmp_path)
        restored.restore(rounds)
        assert sorted(set(restored.column("label").flat)) == list(range(rounds - 3, rounds))
    slots, following = replay.draw(np.random.default_rng(0), 50)
    now, later = (replay.take(each)["label"][:, 0] for each in (slots, following))
    assert ((following == -1) == (now == 11)).all() and (later == now + 1)[now < 11].all()
