import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import rwojax
from rwojax.envs.spaces import action_bounds
from rwojax.profiling import measuring
from rwojax.rl import Categorical
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.profile import Profile

BANDIT = "gymnax:BernoulliBandit-misc"
SPACES = [
    gym.spaces.Discrete(3, start=-1),
    gym.spaces.MultiDiscrete([2, 3], start=[5, 0]),
    gym.spaces.MultiDiscrete([[2, 1], [3, 4]]),
]


class Locks(gym.Env):
    """It pays the share of its dials that are right. Each has a table, so it needs a key."""

    observation_space = gym.spaces.Box(-9, 9, (1,))

    def __init__(self, space):
        self.action_space = space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.action_space.seed(int(self.np_random.integers(2**31)))
        self._right = self.action_space.sample()
        return np.float32(np.ravel(self._right)[:1]), {}

    def step(self, action):
        assert self.action_space.contains(action) and (np.ndim(action) or hash(action) is not None)
        return (
            np.float32(np.ravel(self._right)[:1]),
            np.mean(action == self._right),
            False,
            False,
            {},
        )


def locks(space):
    return lambda: gym.wrappers.TimeLimit(Locks(space), 12)


@given(st.sampled_from(SPACES), st.integers(0, 999))
def test_an_action_and_its_one_hot_move_give_each_other(space, seed):
    low, high, _, choices = action_bounds("it", space)
    task = CustomTask("a:b", Profile.unmeasured(low, high, choices), None)
    space.seed(seed)
    actions = np.array([space.sample() for _ in range(3)])
    moves = task.to_move(np, np.float32(actions))
    assert set(moves.flat) <= {0, 1} and (moves.sum(axis=-1) == len(choices)).all()
    np.testing.assert_array_equal(task.to_action(np, moves), actions)


def test_samples_are_one_hot_and_as_frequent_as_their_chances():
    logits = np.float32([0, 1, -2, 3, 3])
    distribution, noise = (
        Categorical(logits, (3, 2)),
        np.random.default_rng(0).normal(size=(40_000, 5)),
    )
    chances = np.concatenate([scipy.special.softmax(logits[:3]), [0.5, 0.5]])
    samples = distribution.sample(np, np.float32(noise))
    np.testing.assert_allclose(samples.mean(axis=0), chances, atol=0.008)
    np.testing.assert_allclose(distribution.log_prob(np, samples), samples @ np.log(chances), 1e-5)
    assert distribution.entropy(np) == pytest.approx(-chances @ np.log(chances), rel=1e-5)
    assert distribution.mode(np).tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("space", SPACES[:2], ids=["Discrete", "MultiDiscrete"])
def test_a_gymnasium_task_beats_random_and_its_file_and_graph_act_alike(
    space, tmp_path, monkeypatch
):
    monkeypatch.setattr(measuring, "_SLOW_BUDGET", 500)
    make, unguided = locks(space), {"guidance_weight": 0, "guidance_final": 0, "belief_weight": 0}
    small = {"memory_size": 24, "hidden_size": 24, "envs": 32, "workers": 1, "discount": 0.8}
    given = unguided | small | {"steps": 40_000, "validation_episodes": 0, "learning_rate": 6e-3}
    policy = rwojax.train(make, out=tmp_path / "run", progress=False, **given)
    score, random, idle = (
        rwojax.evaluate(each, make).mean_return for each in (policy, "random", "idle")
    )
    assert score > 1.4 * random and 3 < random < 6.5 and 3 < idle < 6.5

    loaded = rwojax.load_policy(rwojax.export(policy, tmp_path / "a.npz"))
    graph = onnxruntime.InferenceSession(rwojax.export(policy, tmp_path / "a.onnx"))
    feed = {each.name: np.zeros(each.shape, np.float32) for each in graph.get_inputs()}
    agent, twin = loaded.agent(seed=4), loaded.agent(seed=4)
    wanted = agent.reset()
    for reward in (0, 0.5, 0, 0, 1, 0):
        feed["noise"] = twin._rng.standard_normal(loaded.task.move_size, np.float32)
        action, memory = graph.run(["action", "next_memory"], feed)
        assert space.contains(wanted) and np.array_equal(action, wanted)
        feed |= {"reward": np.float32([reward]), "last_action": action, "memory": memory}
        wanted = agent.step(reward)
    with pytest.raises(rwojax.InputError, match="whole numbers from"):
        rwojax.evaluate(policy, lambda: locks(gym.spaces.Discrete(7))())
    with pytest.raises(rwojax.InputError, match="needs continuous actions"):
        rwojax.distill(policy, make)


def test_a_gymnax_bandit_is_learned_with_a_trained_expert(tmp_path):
    small = {"memory_size": 16, "hidden_size": 16, "validation_episodes": 0, "devices": 1}
    policy = rwojax.train(BANDIT, out=tmp_path / "run", steps=2e5, expert_steps=1e5, **small)
    assert rwojax.evaluate(policy).mean_return > 70
    assert 45 < rwojax.evaluate(f"{BANDIT}:random").mean_return < 55
    with pytest.raises(rwojax.InputError, match=r"Unknown .* baseline 'spsa'"):
        rwojax.evaluate(f"{BANDIT}:spsa")
    with pytest.raises(rwojax.InputError, match="discrete, but this policy's are continuous"):
        rwojax.evaluate("pointmass-1d:idle", BANDIT)
