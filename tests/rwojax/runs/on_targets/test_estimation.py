import shutil

import numpy as np
import pytest

import rwojax
from rwojax.policies.vision_file import held_out_errors, load_estimator
from rwojax.runs.metrics_log import read_rows
from rwojax.students.teacher import Teacher


@pytest.fixture(scope="module")
def estimated(tmp_path_factory, dots, small):
    out = tmp_path_factory.mktemp("runs") / "estimators"
    folder = rwojax.estimate("pointmass", "dots:Dot-v0", samples=2400, out=out, **small)
    return folder, len(dots.LOG[12:])  # the first try two copies together


def test_both_estimators_learn_from_the_same_samples_and_are_scored_on_others(estimated):
    folder, steps = estimated
    assert steps == 2400 and len(list((folder / "data").iterdir())) == 54  # of 60 rounds
    assert not any("reward_loss" in row for row in read_rows(folder)[54:])
    for errors in held_out_errors(folder).values():
        assert (np.array(errors["rms_error"]) < 0.5 * np.array(errors["spread"])).all()
    reward, state = (load_estimator(folder, name).weights for name in ("reward", "state"))
    differing = {name for name in reward if reward[name].shape != state[name].shape}
    assert differing == {"mean.kernel", "mean.bias"}


@pytest.mark.parametrize("policy", ["pointmass", "pointmass-state"])
def test_a_policy_fed_by_an_estimator_gets_no_true_reward(estimated, dots, policy):
    actions = []
    for target, estimator in [("Dot", estimated[0]), ("DotScrambled", estimated[0]), ("Dot", None)]:
        dots.LOG.clear()
        target = "DotVector" if policy.endswith("state") and not estimator else target
        rwojax.evaluate(policy, f"dots:{target}-v0", episodes=2, estimator=estimator)
        actions.append([action for _, action, _ in dots.LOG])
    np.testing.assert_array_equal(actions[0], actions[1])
    assert not np.allclose(actions[0], actions[2])


def test_the_state_expert_does_its_task_from_estimates(estimated):
    score = rwojax.evaluate("pointmass-state", "dots:Dot-v0", estimator=estimated[0])
    assert score.mean_return > 8  # of 12


def test_drivers_act_on_estimates_and_strays_are_restarted(small, dots, tmp_path, monkeypatch):
    seen, label = [], Teacher.label
    monkeypatch.setattr(
        Teacher, "label", lambda t, s: seen.append((t.feedback.history.reward, s)) or label(t, s)
    )
    dots.LOG.clear()
    given = {"samples": 400, "drivers": ["pointmass"], "cutoff": 0.3, "out": tmp_path, **small}
    rwojax.estimate("pointmass", "dots:Dot-v0", **given)
    paid = np.reshape([reward for *_, reward in dots.LOG[12:]], (50, 8))
    rewards, states = map(np.array, zip(*seen[1:], strict=True))
    strayed = paid[:-1] < np.exp(-0.3)
    assert strayed.any() and not rewards[strayed].any()  # a new episode has no reward yet
    true_reward = np.isclose(rewards, paid[:-1])
    true_state = np.isclose(np.exp(-np.linalg.norm(states, axis=-1)), paid[:-1])
    opening = np.arange(1, 50)[:, None] < 10  # the two rounds before any learning
    for truthful in (true_reward, true_state):
        assert (~strayed & opening).any() and truthful[~strayed & opening].all()
        assert (~strayed & ~opening).any() and not truthful[~strayed & ~opening].any()


def test_with_one_estimator_only_the_driver_that_reads_it_gathers(small, tmp_path, monkeypatch):
    kinds, label = set(), Teacher.label
    spy = lambda teacher, state: kinds.add(teacher._policy.observe) or label(teacher, state)  # noqa: E731
    monkeypatch.setattr(Teacher, "label", spy)
    rwojax.estimate(
        "pointmass", "dots:Dot-v0", samples=160, predict="reward", out=tmp_path, **small
    )
    assert kinds == {"reward"}


def test_own_features_get_only_rewards_that_the_task_can_pay(small, dots, tmp_path, monkeypatch):
    read, record = [], Teacher.record
    spy = lambda teacher, move, got: read.append(got.reward) or record(teacher, move, got)  # noqa: E731
    monkeypatch.setattr(Teacher, "record", spy)
    monkeypatch.setattr("rwojax.runs.estimation.names_function", lambda features: True)
    monkeypatch.setattr(
        "rwojax.students.supervised.SupervisedLearner.predict", lambda *_: np.full((8, 1), 9.0)
    )
    dots.LOG.clear()
    rwojax.estimate(
        "pointmass", "dots:Dot-v0", samples=160, predict="reward", out=tmp_path, **small
    )
    assert 0 < np.max(read) <= np.float32(max(reward for *_, reward in dots.LOG))


def test_a_finished_run_resumes_to_the_same_errors(estimated, rwo):
    before = held_out_errors(estimated[0])
    command = ["estimate", "pointmass", "--target", "dots:Dot-v0", "--out", estimated[0]]
    done = rwo(*command, "--resume")
    assert done.returncode == 0 and "--set reward_noise=" in done.stderr
    assert held_out_errors(estimated[0]) == before
    assert "cannot change" in rwo(*command, "--resume", "--samples", 4800).stderr


def test_estimators_that_have_lost_their_checkpoints_are_not_overwritten(estimated, rwo, tmp_path):
    shutil.copytree(estimated[0], tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))
    done = rwo("estimate", "pointmass", "--target", "dots:Dot-v0", "--out", "run", "--resume")
    assert done.returncode == 2 and "no checkpoint" in done.stderr


def test_the_known_factor_is_all_that_the_push_does_to_the_cartpoles_reward():
    import gymnasium as gym

    task = rwojax.load_policy("cartpole").task
    env = gym.make("rwojax_bridges:Cartpole2D-v0", observe="state")
    rewards = []
    for push in np.float32([[0.0], [0.9]]):
        env.reset(seed=0)
        rewards.append(env.step(push)[1] / task.known_factor(push))
    assert rewards[1] == pytest.approx(rewards[0], abs=2e-3)


def test_misfits_are_refused(estimated, rwo, tmp_path):
    for arguments, message in [
        (["eval", "cartpole", "--estimator", estimated[0]], "is for pointmass"),
        (["eval", "pointmass", "--estimator", "."], "no reward estimator"),
        (["eval", "pointmass", "--estimator", estimated[0], "--target=source"], "no pictures"),
        (["estimate", "pointmass-3d", "--target=pixels"], "--driver"),
        (["estimate", "pointmass", "--target=dots:Dot-v0", "--samples=10"], "at least"),
        (["estimate", "pointmass", "--target=dots:DotSecret-v0"], 'info["state"]'),
    ]:
        done = rwo(*arguments)
        assert done.returncode == 2 and message in done.stderr
    assert not list(tmp_path.iterdir())
