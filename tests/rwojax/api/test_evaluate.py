import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import rwojax
from envs_jax.car.generator import circuits, training_bank
from rwojax.core.history import History
from rwojax.core.seeds import episode_seeds, validation_seeds
from rwojax.evaluation.baselines import Idle
from rwojax.reporting.statistics import mean_interval, share_interval
from rwojax.tasks.registry import get_task


@pytest.mark.parametrize(
    ("baseline", "low", "high"),
    [
        ("car:idle", 20, 100),
        ("car:random", 20, 100),
        ("car:scripted", 755, 785),
        ("cartpole:idle", 700, 800),
        ("cartpole:random", 310, 390),
        ("cartpole:scripted", 998, 1000),
        ("cartpole-swingup:scripted", 750, 900),
        ("pointmass:scripted", 99.6, 99.8),
        ("pointmass:trilateration", 97.1, 97.8),
        ("pointmass-12d:trilateration", 86.5, 88.3),
    ],
)
def test_baselines_score_what_the_task_definitions_imply(baseline, low, high):
    assert low < rwojax.evaluate(baseline, episodes=64).mean_return < high


def test_the_numpy_agent_and_the_jax_source_drive_the_same_tracks_alike():
    source, host = (rwojax.evaluate("car:scripted", t, episodes=2) for t in ("source", "pixels"))
    np.testing.assert_allclose(source.returns, host.returns, atol=2)
    np.testing.assert_allclose(source.per_episode["laps"], host.per_episode["laps"], atol=1e-3)


@pytest.mark.parametrize("target", ["source", "pixels"])
def test_scores_use_the_true_reward_while_the_policy_gets_the_corrupted_one(target):
    def returns(policy, **settings):
        return rwojax.evaluate(policy, target, episodes=3, **settings).returns

    np.testing.assert_allclose(
        returns("pointmass:idle", reward_noise=0.5, reward_delay=3), returns("pointmass:idle")
    )
    assert returns("pointmass:trilateration", reward_noise=0.5).mean() < 60


def test_physics_settings_reach_the_source():
    assert rwojax.evaluate("pointmass:scripted", episodes=3, motor_scale=0.1).mean_return < 95


def test_no_evaluation_or_validation_track_is_in_the_training_bank():
    seeds = [*episode_seeds(0, 200), *validation_seeds(32)]
    assert len(set(seeds)) == 232
    bank = training_bank()
    trained = {abs(bank.pick(index).points[50]).tobytes() for index in range(len(bank.first))}
    unseen = circuits([np.random.default_rng(seed) for seed in seeds])
    assert len(trained) == len(bank.first)
    assert not trained & {np.float32(abs(track.points[50])).tobytes() for track in unseen}


class FallsOver(gym.Env):
    """A stand-in for a user's own environment, which pays 1 a step for three steps."""

    action_space = observation_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 1.0, self.steps == 3, False, {}


def test_any_gymnasium_id_with_matching_actions_is_a_target():
    gym.register("FallsOver-v0", FallsOver)
    assert rwojax.evaluate("cartpole", "FallsOver-v0", episodes=2).returns.tolist() == [3, 3]
    with pytest.raises(rwojax.InputError, match="reads a state of shape"):
        rwojax.evaluate("cartpole:scripted", "FallsOver-v0")


@pytest.mark.parametrize("target", ["source", "pixels"])
def test_evaluation_shows_a_reward_policy_nothing_of_the_state(target):
    """It is handed a `History` alone, and with every reading dropped that holds no reward."""
    seen_kinds = set()

    class Spy(Idle):
        def act(self, xp, memory, seen, noise):
            seen_kinds.add(type(seen))
            return memory, xp.zeros_like(noise) + seen.reward

    spy, idle = Spy(get_task("pointmass")), "pointmass:idle"
    blind, still = (rwojax.evaluate(p, target, episodes=2, reward_dropout=1) for p in (spy, idle))
    np.testing.assert_allclose(blind.returns, still.returns)
    assert seen_kinds == {History}


def test_a_video_of_the_source_follows_the_palette_and_changes_no_score(tmp_path):
    import imageio.v2 as imageio

    results, frames = [], []
    for palette in ("original", "swapped"):
        video = tmp_path / f"{palette}.mp4"
        results.append(rwojax.evaluate("pointmass", episodes=2, video=video, palette=palette))
        with imageio.get_reader(video) as reader:
            assert reader.count_frames() == 100
            frames.append(reader.get_data(0).astype(int))
    np.testing.assert_array_equal(results[0].returns, results[1].returns)
    assert np.abs(frames[0] - frames[1]).mean() > 20


def test_a_users_track_is_driven_to_its_end(tmp_path):
    path = tmp_path / "bend.csv"
    path.write_text("x,y\n" + "".join(f"{x},{10 * np.sin(x / 30)}\n" for x in range(0, 100, 2)))
    result = rwojax.evaluate("car:scripted", episodes=1, lap=True, track=path, track_scale=2)
    assert result.completed == 1 and 196 < result.per_episode["distance"][0] < 210


def test_intervals_agree_with_scipys():
    values = np.random.default_rng(0).normal(size=7)
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    wilson = stats.binomtest(7, 7).proportion_ci(method="wilson")
    assert share_interval(np.ones(7, bool)) == pytest.approx(wilson)
    assert mean_interval(values[:1]) is None
