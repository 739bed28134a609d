"""The shipped policies, on seeds of their own and in the real simulators."""

import os
import shlex
from pathlib import Path

import pytest

import rwojax
from rwojax.experiments.sensors import drawn_sensor
from rwojax.policies.policy_file import shipped_policies

SEED = 7


def outside_data(name):
    if "RWO_TEST_DATA" not in os.environ:
        pytest.skip("RWO_TEST_DATA does not name the folder of outside data")
    return Path(os.environ["RWO_TEST_DATA"], name)


@pytest.mark.parametrize("name", shipped_policies())
def test_each_records_the_finished_run_that_made_it(name):
    policy = rwojax.load_policy(name)
    assert shlex.split(policy.provenance["command"])[:3] == ["rwo", "train", policy.task.name]
    assert policy.provenance["step"] == policy.provenance["config"]["steps"]
    assert (policy.observe == "state") == name.endswith("-state")


@pytest.mark.parametrize(
    ("name", "settings", "least"),
    [
        ("pointmass", {}, 97.2),
        ("pointmass-6d", {}, 91),
        ("pointmass-12d", {}, 83),
        ("cartpole", {}, 985),
        ("fibre", {}, 96),
        ("pointmass-robust", drawn_sensor("pointmass"), 90),
        ("cartpole-robust", drawn_sensor("cartpole"), 950),
        ("car-robust", drawn_sensor("car"), 680),
        ("pointmass-state", {}, 99),
        ("cartpole-state", {}, 985),
        ("car-state", {}, 770),
    ],
)
def test_scores_on_the_source(name, settings, least):
    assert rwojax.evaluate(name, episodes=100, seed=SEED, **settings).mean_return > least


def test_the_robust_car_finishes_its_laps_under_noise():
    result = rwojax.evaluate("car-robust", episodes=100, seed=SEED, lap=True, reward_noise=0.01)
    assert result.completed >= 0.9


def test_the_car_drives_the_real_box2d_both_ways():
    pytest.importorskip("Box2D", reason="needs the box2d extra")
    assert rwojax.evaluate("car", "box2d", episodes=3, seed=SEED).mean_return > 700
    clockwise = rwojax.evaluate("car", "box2d", episodes=2, seed=SEED, lap=True, mirror=True)
    assert clockwise.completed == 1


def test_the_cartpole_balances_the_real_dm_control():
    pytest.importorskip("labmaze", reason="needs the dm-control extra")
    result = rwojax.evaluate("cartpole", "dm-control", episodes=3, seed=SEED)
    assert result.mean_return > 985 and result.per_episode["upright"].all()


def test_the_car_drives_in_3d_and_a_stretch_without_opengl(python):
    script = f"""
import rwojax
print(rwojax.evaluate("car", "car-3d", episodes=2, seed={SEED}).mean_return > 700)
print(rwojax.evaluate("car", "stretch", episodes=2, seed={SEED}).completed)
"""
    assert python(script, MUJOCO_GL="off").split() == ["True", "1.0"]


def test_the_student_drives_in_3d_from_pictures():
    """This also pins the student's file format and the layout of its pictures."""
    assert rwojax.load_student("car-3d").path.stat().st_size < 2_000_000
    try:
        result = rwojax.evaluate("car-3d", episodes=1, seed=SEED)
    except rwojax.InputError as error:
        if "OpenGL" not in str(error):
            raise
        pytest.skip(str(error))
    assert result.target == "car-3d" and result.mean_return > 700


@pytest.mark.filterwarnings("ignore:.*tight")
def test_the_car_laps_the_norisring():
    track = outside_data("tracks/Norisring.csv")
    assert rwojax.evaluate("car", episodes=20, seed=SEED, lap=True, track=track).completed >= 0.75


def test_the_car_drives_a_stretch_through_the_willow_office():
    office = outside_data("maps/willow-2010-02-18-0.10.yaml")
    assert rwojax.evaluate("car", "stretch", episodes=2, seed=SEED, map=office).completed == 1
