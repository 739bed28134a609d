import json
import sys

import pytest

from rwojax.policies.policy_file import shipped_policies


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train cartpol", "Did you mean 'cartpole'?"),
        ("train pointmass-0d", "1 to 64 dimensions"),
        ("train car --set learning_rat=1", "Did you mean 'learning_rate'?"),
        ("train car --set learning_rate=nan", "learning_rate must be a number"),
        ("train car --set envs", "KEY=VALUE"),
        ("train car --steps -5", "steps must be a whole number"),
        ("train car --seed 1.5", "seed must be a whole number"),
        ("train car --recipe papr", "Did you mean 'paper'?"),
        ("train car --recipe analytic", "differentiable"),
        ("train car --set envs=101", "envs (101) must be a multiple of minibatches"),
        ("train car --set envs=8 --set minibatches=4", "minibatches × devices (4 × 4)"),
        ("train car --set envs=1e6 --set window=4096", "the limit is"),
        ("train car --set expert=car", "must be a trained state-based car policy"),
        (
            "train cartpole --set ppo_weight=0 --set guidance_weight=0 --set guidance_final=0",
            "Nothing would train",
        ),
        ("eval car --target CarRacing-v3", "Use --target box2d"),
        ("eval car --target .x:y", "Unknown target"),
        ("train car --resume", "needs --out"),
        ("train car --config absent.toml", "Cannot read the config file"),
        ("train cartpole --set grip_scale=2", "does not apply to cartpole"),
        ("eval carr", "Did you mean 'car'?"),
        ("eval runs/absent", "no policy file or run folder"),
        ("eval car:trilateration", "Unknown car baseline"),
        ("eval car --episodes 0", "episodes must be"),
        ("eval car --target box2", "Did you mean 'box2d'?"),
        ("eval cartpole --target box2d", "does not fit the target box2d"),
        ("eval car --target Pendulum-v1", "does not fit Pendulum-v1"),
        ("eval cartpole --target CartPole-v1", "Discrete(2)"),
        ("eval cartpole --lap", "does not apply to cartpole"),
        ("eval car --lap --set pace=0", "no other time limit"),
        ("eval car --map office.yaml", "It is for: stretch"),
        ("eval car --track absent.csv", "absent.csv"),
        ("eval car --palette pink", "Unknown palette"),
        ("eval car --set episodes=3", "Unknown setting"),
        ("eval car --video drive.txt", ".mp4 or .gif"),
    ],
)
def test_bad_input_exits_with_2_names_the_cause_and_writes_nothing(rwo, tmp_path, command, message):
    done = rwo(*command.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and len(done.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [
        ("eval car --target box2d", "rwojax_bridges.box2d", "box2d"),
        ("eval car --target car-3d", "rwojax_bridges.car3d.env", "mujoco"),
        ("eval car --video drive.mp4", "imageio_ffmpeg", "video"),
        ("scene map.yaml --out scene.glb", "rwojax_bridges.building.scene", "building"),
    ],
)
def test_a_missing_extra_is_named(rwo, monkeypatch, command, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    done = rwo(*command.split())
    assert done.returncode == 2 and f'pip install ".[{extra}]"' in done.stderr


def test_gymnasiums_own_complaint_about_box2d_names_our_extra(python):
    script = """
import sys, rwojax
sys.modules["Box2D"] = None
try:
    rwojax.evaluate("car", "box2d")
except rwojax.InputError as error:
    print(error)
"""
    assert ".[box2d]" in python(script)


def test_eval_prints_one_json_object_and_repeats_exactly(rwo):
    first, second, other = (
        json.loads(rwo("eval", "pointmass", "--episodes", 5, "--seed", seed, "--json").stdout)
        for seed in (0, 0, 1)
    )
    assert first == second and not set(first["returns"]) & set(other["returns"])
    assert first["episodes"] == len(first["returns"]) == 5
    assert first["return_ci95"][0] < first["mean_return"] < first["return_ci95"][1]


def test_eval_reports_distance_and_laps_and_films_without_overwriting(rwo, tmp_path):
    pytest.importorskip("Box2D", reason="needs the box2d extra")
    import imageio.v2 as imageio

    command = "eval", "car:idle", "--target", "box2d", "--episodes", 2, "--video", "a b/it's.mp4"
    done = rwo(*command)
    assert all(word in done.stdout for word in ("95% CI", "distance", "laps", "finished"))
    with imageio.get_reader(tmp_path / "a b/it's.mp4") as video:
        assert video.count_frames() == 26 and video.get_data(25).std() > 10
    assert "already exists" in rwo(*command).stderr


def test_bench_reports_speed_with_compile_time_and_memory_apart(rwo):
    small = ["steps=512", "envs=16", "window=8", "minibatches=2", "memory_size=8", "devices=1"]
    report = json.loads(rwo("bench", "--json", *(f"--set={each}" for each in small)).stdout)
    assert min(report[key] for key in ("steps_per_second", "compile_seconds", "peak_memory_mb")) > 0
    assert report["config"]["envs"] == 16


def test_list_names_every_shipped_policy_with_its_command(rwo):
    listing = rwo("list").stdout
    assert listing.count("  rwo train ") == len(shipped_policies()) > 0
    assert "box2d" in listing and "trilateration" in listing


def test_doctor_says_how_to_mend_what_is_missing(rwo, monkeypatch):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    monkeypatch.delenv("RWO_HABITAT_PYTHON", raising=False)
    done = rwo("doctor")
    assert done.returncode == 0 and "4 × cpu" in done.stdout
    assert ".[box2d]" in done.stdout and "RWO_HABITAT_PYTHON" in done.stdout


def test_help_imports_no_jax(python):
    script = """
import sys, envs_jax, rwojax_bridges
from rwojax.cli.app import app
app(["train", "--help"], standalone_mode=False)
print("jax" in sys.modules)
"""
    assert python(script).endswith("False")


@pytest.mark.parametrize(
    ("before", "environment", "devices"),
    [
        ("pass", {}, 4),
        ("jax.devices()", {}, 1),
        ("jax.config.update('jax_num_cpu_devices', 3)", {}, 3),
        ("pass", {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}, 3),
    ],
)
def test_the_cpu_is_split_only_if_the_caller_has_set_nothing_up(
    python, before, environment, devices
):
    script = f"""
import jax
from rwojax.runtime import devices
{before}
devices.core_count = lambda: 6
devices.configure_devices()
print(len(jax.devices("cpu")))
"""
    assert python(script, **environment) == str(devices)


def test_no_import_or_measurement_starts_jax_before_the_cpu_is_split(python):
    script = """
import importlib, pkgutil, jax, rwojax
from rwojax.training.planning import config_for
from rwojax.runtime import devices
subclassing_gymnax = (".adapter", ".brax_env", ".registries", ".reward_only_gymnax")
subclassing_gymnax += (".examples.ares", ".examples.adaptive_optics")
for module in pkgutil.walk_packages(rwojax.__path__, "rwojax."):
    if not module.name.endswith((".__main__", *subclassing_gymnax)):
        importlib.import_module(module.name)
devices.core_count = lambda: 2
assert config_for({"task": "pointmass", "recipe": "paper"}).profile
print(len(jax.devices("cpu")))
"""
    assert python(script) == "2"
