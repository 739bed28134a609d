import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import envs_jax
from envs_jax.car import dynamics, rules
from envs_jax.car.generator import circuits, training_bank, winding_road
from envs_jax.car.track import HALF_WIDTH, MAX_TURN, SPACING, Track, make_bank, make_track, mirrored

_waypoint = jax.jit(lambda track, index: track.waypoint(jnp, index))


def straight(size=20):
    return make_track(np.column_stack([np.zeros(size), SPACING * np.arange(size)]), closed=False)


def judged(position, angle=0.0, next_index=1, steps=1, track=None):
    track = track or straight()
    return rules.judge(np, track, np.asarray(next_index), np.array(position), angle, steps, 20.0)


@pytest.fixture(scope="module")
def circuit():
    return circuits([np.random.default_rng(3)])[0]


def test_the_reward_is_measured_to_the_first_waypoint_not_yet_passed():
    standing = judged([4.0, 7.5], angle=0.3)
    assert standing.next_index == 3
    assert standing.reward == pytest.approx(np.exp(-5 / HALF_WIDTH) * np.cos(0.3))
    assert (standing.distance, standing.offset) == pytest.approx((7.5, 4.0))
    assert judged([0.0, 1.0], next_index=3).next_index == 3


def test_leaving_the_road_or_falling_behind_the_pace_fails():
    assert not judged([-6.6, 1.0]).failed and judged([-6.7, 1.0]).failed
    assert not judged([0.0, 10.1], steps=75).failed and judged([0.0, 9.9], steps=75).failed


@given(size=st.integers(3, 100_000), laps=st.integers(0, 19), step=st.integers(-1, 1))
def test_waypoints_wrap_exactly_at_the_end_of_each_lap_in_float32(size, laps, step):
    table = np.zeros((100_000, 5), np.float32)
    table[:, 0] = np.arange(len(table))
    track = Track(table, np.int32(0), np.int32(size), np.float32(1), np.bool_(True))
    index = max(laps * size + step, 0)
    found = _waypoint(track, index)
    assert (found.distance, found.position[0]) == divmod(index, size)


def test_an_open_track_ends_at_its_last_waypoint():
    before, after = (judged([0.0, 19 * SPACING + past], next_index=19) for past in (-0.1, 0.1))
    assert not before.finished and after.completed
    assert rules.is_over(after, straight(), False)


def test_a_lap_ends_back_at_the_start_and_only_in_lap_mode(circuit):
    start, size = circuit.waypoint(np, np.asarray(0)), int(circuit.size)
    before, after = (
        judged(start.position + past * start.forward, next_index=size, track=circuit)
        for past in (-0.1, 0.1)
    )
    assert not before.finished and after.completed
    assert after.distance == pytest.approx(circuit.length, abs=0.3)
    assert rules.is_over(after, circuit, True) and not rules.is_over(after, circuit, False)


@given(st.lists(st.tuples(st.floats(-1, 1), st.floats(0, 1), st.floats(0, 1)), max_size=8))
def test_a_mirrored_drive_on_a_mirrored_track_earns_the_same(circuit, actions):
    def rewards(track, side):
        car, standing = rules.start(np, track, 20.0)
        for steer, gas, brake in np.repeat(np.reshape(actions, (-1, 3)), 4, axis=0):
            on_road = rules.wheels_on_road(np, track, standing.next_index, car)
            car = dynamics.advance(np, car, np.array([side * steer, gas, brake]), on_road)
            standing = rules.judge(np, track, standing.next_index, car.position, car.angle, 1, 20)
            yield standing.reward

    ours, reflected = list(rewards(circuit, 1)), list(rewards(mirrored(circuit), -1))
    np.testing.assert_allclose(ours, reflected, atol=1e-6)
    assert np.all(np.abs(ours) <= 1)


def test_zero_slip_and_zero_distance_have_finite_gradients():
    track = jax.tree.map(jnp.asarray, straight())

    def reward(action):
        car = dynamics.parked(jnp, jnp.array([0.0, SPACING]), jnp.zeros(()))
        car = dynamics.advance(jnp, car, action, jnp.ones(4, bool))
        return rules.judge(jnp, track, jnp.asarray(1), car.position, car.angle, 1, 20.0).reward

    value, slope = jax.jit(jax.value_and_grad(reward))(jnp.zeros(3))
    assert value == pytest.approx(1) and np.isfinite(slope).all()


def test_a_step_makes_no_array_that_grows_with_the_track():
    def sizes(track):
        env, params = envs_jax.make("rwo/CarRacing-v0", tracks=make_bank([track]))
        key = jax.random.key(0)
        state = jax.eval_shape(env.reset, key, params)[1]
        program = jax.make_jaxpr(env.step_env)(key, state, jnp.zeros(3), params)
        return [out.aval.size for equation in program.eqns for out in equation.outvars]

    assert sizes(straight(20)) == sizes(straight(30_000))


def test_half_of_the_training_circuits_run_clockwise():
    bank = training_bank()
    turns = [np.diff(np.unwrap(bank.pick(i).angles)).sum() for i in range(len(bank.first))]
    assert np.mean(np.array(turns) < 0) == 0.5


@given(st.integers(0, 2**32))
def test_winding_roads_keep_the_spacing_and_the_tightest_turn(seed):
    road = winding_road(np.random.default_rng(seed))
    np.testing.assert_allclose(np.linalg.norm(np.diff(road.points, axis=0), axis=1), SPACING)
    assert np.abs(np.diff(np.unwrap(road.angles))).max() <= MAX_TURN + 1e-9
