import numpy as np
import pytest

from envs_jax.car import dynamics
from rwojax_bridges.building import drive, physics
from rwojax_bridges.building.plan import Plan, Pose

ROOM = Plan.from_free(np.pad(np.ones((40, 40), bool), 1), 0.1, Pose())


def test_no_actions_take_the_wheels_past_their_limits():
    rng, robot = np.random.default_rng(0), drive.Drive()
    actions = rng.uniform([-1, 0, -2], [1, 2, 1], (60, 3)).repeat(12, axis=0)
    wheels = np.concatenate([robot.command(action, 10) for action in actions])
    assert np.abs(wheels).max() == pytest.approx(0.3)
    assert np.abs(np.diff(wheels, axis=0)).max() / 0.01 == pytest.approx(0.3)


def test_the_simulated_robot_goes_where_the_car_would():
    car = dynamics.parked(np, np.array([40.0, 20.0]), np.float64(0.3))
    robot, start = drive.Drive(), drive.start_pose(car.position, car.angle)
    world = physics.Simulation(ROOM, np.array([[2.0, 2.0]]), start)
    assert robot.as_car(start, 0, 0).position == pytest.approx(car.position)
    for step in range(80):
        action = np.array([0.15 * np.sin(step / 12), 0.3 * (step < 24), 0])
        car = dynamics.advance(np, car, action, np.ones(4, bool))
        assert not world.roll(robot.command(action, physics.SUBSTEPS))
    copy = robot.as_car(*world.motion())
    assert np.linalg.norm(car.position - [40, 20]) > 25
    assert copy.position == pytest.approx(car.position, abs=1.0)
    assert copy.velocity == pytest.approx(car.velocity, abs=0.7)
    assert copy.angle == pytest.approx(car.angle, abs=0.02)


def test_a_wall_stops_the_robot():
    robot = drive.Drive()
    world = physics.Simulation(ROOM, np.array([[3.5, 2.0]]), Pose(3.5, 2.0, 0))
    touches = [world.roll(robot.command(np.array([0, 1, 0]), physics.SUBSTEPS)) for _ in range(50)]
    assert not any(touches[:15]) and any(touches)
    assert world.motion()[0].x == pytest.approx(4.1 - 0.06, abs=0.03)
