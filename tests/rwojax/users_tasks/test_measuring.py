import dataclasses
import json
from pathlib import Path

import gymnasium
import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from gymnax.wrappers.purerl import GymnaxWrapper
from hypothesis import given
from hypothesis import strategies as st

import rwojax
from rwojax.core.history import History
from rwojax.core.user_code import with_names
from rwojax.envs.spaces import action_bounds
from rwojax.policies.readings import Readings
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.features import sample_history
from rwojax.tasks.profile import Profile
from rwojax.training.planning import config_for


def task_of(env, **settings):
    return config_for(with_names({"task": lambda: env, **settings})).make_task()


def test_features_and_training_rewards_do_not_depend_on_the_rewards_unit_or_offset(rails):
    def seen(scale, offset):
        task = task_of(rails.Rail(reward=lambda place, _: offset - scale * jnp.abs(place)))
        history = sample_history(1)
        reward, earlier = (offset - scale * np.abs(each) for each in history[1::2])
        history = history._replace(reward=reward, earlier_reward=earlier)
        assert not Readings.of(task, {}).is_far(np.abs(reward).max() * np.sign(reward.mean()))
        return task.feature_map("generic").inputs(np, history), task.training_reward(reward)

    expected = seen(1, 0)
    for scale, offset in [(1e-6, 0), (1e6, 0), (1e6, 5e7)]:
        for other, plain in zip(seen(scale, offset), expected, strict=True):
            np.testing.assert_allclose(other, plain, atol=0.05)


def test_a_quadratic_action_cost_is_found_and_kept_out_of_the_features(rails):
    cost = jnp.array([0.5, 3.0])
    space = spaces.Box(jnp.array([-1.0, 0.0]), jnp.array([3.0, 2.0]), (2,))
    task = task_of(rails.Rail(space, lambda place, action: -jnp.abs(place) - cost @ action**2))
    np.testing.assert_allclose(task.profile.action_cost, cost, rtol=1e-3)
    assert task.profile.change_spread < 0.2  # the bead moves no farther in a step
    steep = rails.Rail(reward=lambda place, _: jnp.exp(-3 * jnp.abs(place)))
    assert not task_of(steep).profile.action_cost.any()


def test_a_wrapper_is_not_bypassed():
    class Tenfold(GymnaxWrapper):
        def step(self, *arguments):
            observation, state, reward, *rest = self._env.step(*arguments)
            return observation, state, 10 * reward, *rest

    env, params = gymnax.make("Pendulum-v1")
    assert -80 < task_of((Tenfold(env), params)).profile.reward_centre < -40


def test_a_brax_environment_is_measured():
    task = config_for({"task": "brax:fast"}).make_task()
    assert (task.move_size, len(task.state_scale)) == (1, 2)


def test_unbounded_actions_get_a_range_and_a_warning(rails):
    space = spaces.Box(jnp.array([-jnp.inf, 5.0]), jnp.inf, (2,))
    with pytest.warns(UserWarning, match="unbounded"):
        bounds = task_of(rails.Rail(space)).action_bounds
    np.testing.assert_array_equal(bounds, [[-1, 5], [1, 7]])


def _drifting(rails):
    class Drifting(rails.Rail):
        def reset_env(self, key, params):
            observation, state = super().reset_env(key, params)
            return observation, {**state, "place": 0}

    return Drifting()


FAULTS = {
    "action space is a Box of integers": lambda r: r.Rail(spaces.Box(0, 3, (1,), jnp.int32)),
    "action space is a Dict": lambda r: r.Rail(spaces.Dict({"a": spaces.Box(0.0, 1.0, ())})),
    "no range": lambda r: r.Rail(spaces.Box(1.0, -1.0, (1,))),
    "65 actions": lambda r: r.Rail(spaces.Box(0.0, 1.0, (65,))),
    "not a vector": lambda _: gymnasium.make_vec("Pendulum-v1", 2),
    "must return a gymnax": lambda r: r.Rail,
    "max_steps_in_episode": lambda r: r.Rail(steps=1),
    "12,288 numbers": lambda r: r.Rail(observe=lambda place: jnp.zeros((64, 64, 3))),
    "reward must be one value": lambda r: r.Rail(reward=lambda place, _: jnp.ones(2)),
    r"state\['place'\] is int32": _drifting,
    "test_measuring.py, line .*Tracer": lambda r: r.Rail(reward=lambda x, _: 1 if x > 0 else 0),
    "reward is NaN": lambda r: r.Rail(reward=lambda place, _: jnp.log(place)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_environment_is_refused_by_name(rails, message):
    with pytest.raises(rwojax.InputError, match=message):
        task_of(FAULTS[message](rails))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "gymnax:Pendulum-v0"}, "Did you mean 'Pendulum-v1'"),
        ({"task": "nowhere:make"}, "module 'nowhere'"),
        ({"task": "rails:nothing"}, "no function 'nothing'"),
        ({"task": "tests/rails.py:make"}, "module:function"),
        ({"task": "pointmass", "features": "car"}, "another task"),
        ({"task": "pointmass", "profile": "{}"}, "measured"),
        ({"task": "pointmass", "features": lambda xp, seen: seen.reward}, r"\[..., F\]"),
        ({"task": "pointmass", "features": lambda xp, seen: 1 / seen.move}, "not finite"),
        ({"task": "car", "expert": lambda seen: seen[:2]}, "The expert"),
        ({"task": "rails:make", "expert": "scripted"}, "no scripted expert"),
    ],
)
def test_a_wrong_name_or_function_is_refused(settings, message):
    with pytest.raises(rwojax.InputError, match=message):
        config_for(with_names(settings))


PROFILE = (
    {field: 1.0 for field in Profile.__annotations__}
    | {"action_factor": [[0.0] * 3]}
    | {field: [1.0] for field in ("action_cost", "state_centre", "state_spread")}
)


@given(
    shape=st.sampled_from([(), (1,), (3,), (2, 2)]),
    low=st.floats(-1e3, 1e3),
    width=st.just(0.0) | st.floats(1, 1e6),
    move=st.floats(-1, 1),
)
def test_moves_span_any_bounds_and_come_back(shape, low, width, move):
    low, high, *_ = action_bounds("task", spaces.Box(low, low + width, shape))
    task = CustomTask("a:b", Profile.unmeasured(low, high), None)
    moves = np.full((5, task.move_size), move, np.float32)
    actions = task.to_action(np, moves)
    assert actions.shape == (5, *shape) and np.all((low <= actions) & (actions <= high))
    np.testing.assert_allclose(task.to_move(np, actions), moves * bool(width), atol=1e-3)
    np.testing.assert_allclose(task.to_action(np, 0 * moves + 1)[0], high, 1e-6, 1e-3)


@given(
    st.sampled_from(sorted(PROFILE)),
    st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=2), st.lists),
)
def test_any_stored_profile_is_usable_or_refused(field, value):
    try:
        profile = Profile.from_json(json.dumps(PROFILE | {field: value}))
    except rwojax.InputError as error:
        assert "profile" in str(error)
    else:
        assert Profile.from_json(profile.to_json()).to_json() == profile.to_json()
        assert all(np.isfinite(each).all() for each in jax.tree.leaves(vars(profile)))


@pytest.mark.parametrize(
    ("state_reward", "factor"),
    [
        (lambda place: 1 / (1 + place**2 / 9), lambda action: 1 - action**2 / 5),
        (lambda place: 1 / (1 + place**2 / 9), lambda action: jnp.exp(-(action**2))),
        (lambda place: -0.1 - place**2, lambda action: 1 + 0.3 * action**2),
        (lambda place: 5 - jnp.abs(place), lambda action: 1 / (1 + action**2 / 2)),
    ],
)
def test_an_action_cost_that_is_multiplied_is_undone_too(rails, state_reward, factor):
    def reward(place, action):
        return state_reward(place / 4) * factor(action[0])

    profile = task_of(rails.Rail(spaces.Box(-1.0, 1.0, (1,)), reward)).profile
    assert not profile.action_cost.any()
    move = np.linspace(-1, 1, 9, dtype=np.float32)[:, None]
    earned = np.asarray(0.7 * factor(move[:, 0]))
    np.testing.assert_allclose(earned + profile.cost(np, earned, move), 0.7, atol=2e-3)


def test_curvature_that_comes_through_the_state_is_no_action_cost(rails):
    for reward in (lambda place, _: -(place**2), lambda place, _: jnp.exp(-(place**2))):
        profile = task_of(rails.Rail(spaces.Box(0.0, 2.0, (1,)), reward)).profile
        assert not profile.action_cost.any() and not profile.action_factor.any()


def test_the_papers_inputs_are_standardised_by_what_training_meets_and_the_file_keeps_that(
    tmp_path, python
):
    config = config_for({"task": "cartpole", "recipe": "paper", "memory_size": 4})
    task = config.make_task()
    assert 0.9 < task.profile.reward_centre < 0.98 and 0.03 < task.profile.reward_deviation < 0.1
    history = sample_history(1)
    inputs = task.feature_map(config.features).inputs(np, history)
    assert inputs.shape == (5, 2) and not inputs[0].any()
    np.testing.assert_allclose(
        inputs[1:, 0] * task.profile.reward_deviation + task.profile.reward_centre,
        history.reward[1:],
        atol=1e-6,
    )

    raw = rwojax.load_policy(Path(__file__).parents[2] / "fixtures/policies-v1/raw.npz")
    pointmass = config_for({"task": raw.task.name, "features": "standardised"}).make_task()
    policy = dataclasses.replace(raw, task=pointmass, features="standardised", action_repeat=2)
    agent = policy.agent()
    expected = [agent.reset().tolist(), *(agent.step(0.3).tolist() for _ in range(3))]
    assert expected[0] == expected[1] != expected[2] == expected[3]
    script = f"""
import sys, rwojax
agent = rwojax.load_policy({str(rwojax.export(policy, tmp_path / "p.npz"))!r}).agent()
print([agent.reset().tolist(), *(agent.step(0.3).tolist() for _ in range(3))], "jax" in sys.modules)
"""
    assert python(script) == f"{expected} False"


def test_an_action_cost_that_cannot_be_undone_gets_a_warning(rails):
    def reward(place, action):
        return (1 - action[0] ** 2) / (1 + place**2 / 99)

    with pytest.warns(UserWarning, match="cannot undo"):
        task_of(rails.Rail(spaces.Box(-1.0, 1.0, (1,)), reward))


@pytest.mark.parametrize("delay", [0, 2, 7])
def test_under_a_delay_the_cost_is_undone_with_the_move_that_earned_the_reading(rails, delay):
    env = rails.Rail(spaces.Box(-1.0, 1.0, (1,)), lambda place, a: -jnp.abs(place) - 5 * a[0] ** 2)
    config = config_for(with_names({"task": lambda: env, "reward_delay": "0..7"}))
    task, moves = config.make_task(), np.random.default_rng(0).uniform(-1, 1, (40, 1))
    late, prompt = task.feature_map(config.features), task.feature_map("generic")
    summary, history = late.initial_summary(np, 1), History.initial(np, 1)
    for step, move in enumerate(moves):
        earning = moves[step - delay]
        history = history.extended(np.float32((step >= delay) * (-1 - 5 * earning[0] ** 2)), move)
        summary, inputs = late.step(np, summary, history)
    expected = prompt.inputs(np, history._replace(move=earning, earlier_move=moves[-2 - delay]))
    np.testing.assert_allclose(inputs, [*move, *expected, delay / 2], atol=0.01)


def test_a_sensor_beyond_the_features_gets_a_warning():
    with pytest.warns(UserWarning, match="Divide your readings"):
        config_for({"task": "car", "reward_gain": "90..110"})
    with pytest.warns(UserWarning, match="delays of up to 7"):
        config_for({"task": "cartpole", "reward_delay": "0..8"})
    assert config_for({"task": "pointmass", "action_repeat": 2}).features == "generic"
