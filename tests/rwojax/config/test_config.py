import dataclasses
import shlex
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax import InputError
from rwojax.config.schema import Config, command_for
from rwojax.core.settings import checked, layered, read_toml
from rwojax.experiments.bench import REFERENCE
from rwojax.tasks.registry import TASKS, get_task
from rwojax.training.planning import config_for

ROOT = Path(__file__).parents[3]
KEYS = [field.name for field in dataclasses.fields(Config)]


@pytest.mark.parametrize("task", [*TASKS, "pointmass-1d", "pointmass-16d", "pointmass-64d"])
@pytest.mark.filterwarnings("ignore:The setting")
@pytest.mark.parametrize("noise", [0, 0.01])
def test_every_recipe_is_within_the_limits_and_fits_eight_devices(task, noise):
    for chosen in ({"recipe": name} for name in get_task(task).presets):
        config = config_for({"task": task, "reward_noise": noise, **chosen})
        assert Config(**checked(Config, dataclasses.asdict(config))) == config
        assert config.envs % (8 * config.minibatches) == 0


@pytest.mark.parametrize("task", sorted(TASKS.keys() - {"landscapes"}))
def test_the_paper_recipe_has_none_of_our_additions(task):
    config = config_for({"task": task, "recipe": "paper"})
    assert (config.features, config.expert) == ("standardised", "trained")
    assert config.guidance_weight == config.guidance_final > 0
    assert not (config.belief_weight or config.privileged_critic or config.imitation_share)
    assert not config.sway


def test_a_setting_that_the_recipe_never_reads_gets_a_warning():
    with pytest.warns(UserWarning, match="'discount' has no effect with analytic gradients"):
        config_for({"task": "fibre", "discount": 0.5})


@pytest.mark.filterwarnings("ignore:The setting")
@given(st.sampled_from(KEYS), st.text(max_size=8) | st.floats() | st.integers() | st.booleans())
def test_any_value_gives_a_config_or_a_clear_error(key, value):
    try:
        config = config_for({"task": "car", key: value})
    except InputError as error:
        assert key in str(error)
    else:
        assert config.steps % config.batch_size == 0


@given(st.integers(1, 10**9))
def test_steps_round_up_to_whole_updates_however_they_are_written(steps):
    for spelling in (steps, float(steps), f"{steps:_}", f"{steps:.10e}"):
        config = config_for({"task": "car", "steps": spelling})
        assert 0 <= config.steps - steps < config.batch_size


def test_a_config_file_from_windows_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "run.toml"
    path.write_bytes(b"\xef\xbb\xbfsteps = 1e6\r\n\r\nenvs = 1_024\r\nlearning_rate = 3e-4\r\n")
    assert checked(Config, read_toml(path)) == {"steps": 10**6, "envs": 1024, "learning_rate": 3e-4}


@pytest.mark.parametrize("after", ["", "\r\n", "\r\nenvs = 8\r\n"])
@pytest.mark.parametrize(
    "line",
    [
        "steps = 1,000,000",
        "steps = 1 000 000",
        "steps = 1M",
        "steps: 1e6",
        "steps = 1.5",
        "steps =",
        "Steps = 1e6",
        "learning_rate = .001",
        "learning_rate = 0,001",
        "recipe = ppo",
        "recipe = “ppo”",
        "privileged_critic = True",
        "seed = 1",
    ],
)
def test_a_line_that_cannot_be_read_gets_a_message_with_its_key(tmp_path, line, after):
    path = tmp_path / "run.toml"
    path.write_bytes(f"\ufeff# mine\r\nseed = 0\r\n{line}{after}".encode())
    key = line.split()[0].rstrip(":")
    with pytest.raises(InputError, match=f"'{key}|^{key} must"):
        checked(Config, read_toml(path))


def test_the_recorded_command_quotes_what_users_typed():
    command = command_for({"task": "car", "steps": "1e6", "expert": "my runs/$(x); y"})
    assert shlex.split(command)[2:] == [
        "car",
        "--steps",
        "1000000",
        "--set",
        "expert=my runs/$(x); y",
    ]


def test_the_reference_workload_is_the_one_in_benchmarks():
    assert tomllib.loads((ROOT / "benchmarks/reference.toml").read_text()) == REFERENCE


def test_the_usual_spellings_of_settings_are_ours(tmp_path):
    usual = {"num_envs": 64, "rollout_length": 8, "num_epochs": 3, "num_minibatches": 2}
    ours = {"envs": 64, "window": 8, "epochs": 3, "minibatches": 2, "discount": 0.5}
    assert config_for({"task": "car", "gamma": 0.5, **usual}) == config_for({"task": "car", **ours})
    (tmp_path / "run.toml").write_text("num_envs = 32")
    assert layered(tmp_path / "run.toml", {"envs": 64}) == {"envs": 64}
    with pytest.raises(InputError, match="gamma and discount are one setting"):
        config_for({"task": "car", "gamma": 0.5, "discount": 0.6})
