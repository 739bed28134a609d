"""Resolving is pure, says where each value is from, and changes no physics unasked."""

import dataclasses
import json

import gymnasium as gym
import pytest

from envs_jax.variation import Variation
from rwojax.config.resolve import Machine, recipe_physics, resolve
from rwojax.config.schema import Config
from rwojax.core.user_code import with_names
from rwojax.tasks.registry import TASKS, get_task

PHYSICS = {*Variation._fields, "pace"}


def resolved(task, machine=None, **given):
    return resolve(given, get_task(task), machine or Machine(), None)


@pytest.mark.parametrize("task", ["pointmass", "cartpole", "car"])
@pytest.mark.parametrize("accelerator", [False, True])
def test_the_paper_s_tasks_train_by_ppo(task, accelerator):
    config = resolved(task, Machine(1, accelerator)).config
    assert (config.algorithm, config.ppo_weight, config.imitation_share) == ("ppo", 1, 0)


@pytest.mark.parametrize("task", [name for name, task in TASKS.items() if task.physics])
@pytest.mark.parametrize(
    "given",
    [
        {"reward_noise": 1e-9},
        {"reward_delay": 2},
        {"action_repeat": 2},
        {"envs": 4096},
        {"features": "generic"},
    ],
)
def test_no_setting_but_a_recipe_s_name_changes_the_physics(task, given):
    config = resolved(task, **given).config
    assert {key: getattr(config, key) for key in PHYSICS} == {
        k: getattr(Config, k) for k in PHYSICS
    }


def test_a_run_is_told_the_physics_that_its_recipe_chose():
    found = recipe_physics(resolved("car", recipe="robust", mass_spread=0.2))
    assert found == {"pace": 21.6, "grip_spread": 0.1}


def test_the_algorithm_is_a_setting_apart_from_the_recipe():
    assert resolved("pointmass", algorithm="analytic").config.recipe == "analytic"
    assert resolved("fibre", algorithm="ppo").config.recipe == "ppo"
    paper = resolved("pointmass", recipe="paper").config
    assert resolved(
        "pointmass", recipe="paper", algorithm="imitation"
    ).config == dataclasses.replace(paper, algorithm="imitation")


def test_each_value_has_the_last_layer_that_set_it():
    origins = resolved("car", Machine(1, True), reward_noise=0.01, discount=0.9).origins
    assert {
        key: origins[key] for key in ("discount", "envs", "features", "window", "clip_range")
    } == {
        "discount": "you",
        "envs": "this machine",
        "features": "the ppo recipe, for a faulty sensor",
        "window": "the ppo recipe, for 4,096 environments",
        "clip_range": "default",
    }


def test_the_command_shows_every_setting_and_steps_and_writes_nothing(rwo, tmp_path):
    class Untouchable(gym.Env):
        action_space = observation_space = gym.spaces.Box(-1, 1, (1,))

        def reset(self, **options):
            pytest.fail("It was reset.")

    for task in ("car", with_names({"task": Untouchable})["task"]):
        shown = json.loads(rwo("config", task, "--set", "gamma=0.5", "--json").stdout)
        assert shown.keys() == {field.name for field in dataclasses.fields(Config)} - {"profile"}
        assert shown["discount"] == {"value": 0.5, "origin": "you"}
    assert "the paper recipe" in rwo("config", "car", "--recipe", "paper").stdout
    refused = rwo("train", task, "--set", "envs=6", "--set", "minibatches=4")
    assert refused.returncode == 2 and not list(tmp_path.iterdir())
