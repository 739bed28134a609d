import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax import InputError
from rwojax.api.train import training_run
from rwojax.config.resolve import Machine
from rwojax.runs import run_folder
from rwojax.runs.sweep import Sweep
from rwojax.tasks.registry import TASKS, get_task
from rwojax.training.experts import expert_settings
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for, plan

RECIPES = [
    {"task": task, **chosen}
    for task in TASKS
    for chosen in ({"recipe": name} for name in get_task(task).presets)
]


def resolve_for(values, devices, accelerator):
    resolved = plan(values, machine=Machine(devices, accelerator))
    return resolved.config, resolved.fitted


@pytest.fixture
def plan_on(monkeypatch):
    def plan(platform, count, values, sweep=None, out=None):
        facts = {"platform": platform, "device_kind": platform, "process_index": 0}
        devices = [type("Device", (), facts | {"memory_stats": dict})] * count
        monkeypatch.setattr("jax.devices", lambda: devices)
        run = training_run(values, Parts(), sweep)
        run.plan(out and run_folder.stored_record(out, True, run.kind), out, None)
        return run

    return plan


@pytest.mark.parametrize("values", RECIPES)
def test_thousands_of_environments_take_few_large_gradient_steps(values):
    large, larger = (config_for({**values, "envs": envs}) for envs in (4096, 16_384))
    assert large.epochs * large.minibatches <= 16 and large.updates >= 50
    assert (larger.minibatches, larger.updates) == (large.minibatches, large.updates)
    assert config_for({**values, "envs": 4096, "window": 128}).updates == large.updates
    assert resolve_for(values, devices=1, accelerator=True) == (large, {"envs": 4096})
    shortest = config_for({**values, "envs": 4096, "window": 64, "steps": 1})
    assert shortest.steps == 4096 * 64 * shortest.action_repeat


@given(st.sampled_from(RECIPES), st.integers(1, 300), st.booleans())
def test_the_defaults_fit_any_devices_and_the_recorded_sizes_repeat_them(values, devices, gpu):
    config, fitted = resolve_for(values, devices, gpu)
    assert config.envs % (config.minibatches * devices) == 0
    assert config_for({**values, **fitted}) == config


@pytest.mark.parametrize(
    ("platform", "count", "values", "envs"),
    [
        ("cpu", 2, {"task": "pointmass-3d"}, 32),
        ("cpu", 3, {"task": "pointmass-3d"}, 33),
        ("gpu", 1, {"task": "pointmass-3d"}, 4096),
        ("gpu", 6, {"task": "car"}, 4128),
        ("gpu", 4, {"task": "car", "devices": 3}, 4104),
        ("gpu", 1, {"task": "car", "steps": 1e8}, 4096),
        ("gpu", 1, {"task": "pointmass-3d", "steps": 1e5}, 32),
        ("gpu", 1, {"task": "pointmass-3d", "window": 20}, 32),
    ],
)
def test_a_machine_gets_sizes_that_suit_it(plan_on, platform, count, values, envs):
    plan = plan_on(platform, count, values)
    assert plan.config.envs == envs and plan.config.updates >= 13
    assert (f"envs={envs}" in plan.command) == (envs != 32)


def test_a_sweep_on_an_accelerator_gets_thousands_of_environments_too(plan_on):
    run = plan_on("gpu", 1, {"task": "car"}, Sweep.of(3, None))
    assert run.config.envs == 4096
    assert ["envs=4096" in command for command in run.metadata["sweep"]["commands"]] == [True] * 3


def test_only_what_the_user_set_is_refused(plan_on):
    assert plan_on("gpu", 3, {"task": "car", "minibatches": 5}).config.envs % 15 == 0
    assert plan_on("gpu", 6, {"task": "car", "envs": 4104}).config.minibatches == 4
    with pytest.raises(InputError, match=r"envs \(4096\).*\(8 × 6\). Try envs=4128"):
        plan_on("gpu", 6, {"task": "car", "envs": 4096})


def test_a_stored_run_resumes_on_as_many_devices_as_fit_it(plan_on, tmp_path):
    from rwojax.runs.run_folder import write_record

    write_record(
        tmp_path, {"config": dataclasses.asdict(config_for({"task": "car", "envs": 4096}))}
    )
    resumed = plan_on("gpu", 6, {"task": "car"}, out=tmp_path)
    assert resumed.config.envs == 4096 and len(resumed.devices) == 4


@given(st.sampled_from(["car", "fibre"]), st.sampled_from([6, 128, 1024, 4096]), st.booleans())
def test_an_expert_is_as_wide_as_its_parent_on_any_machine(task, envs, gpu):
    given = {"task": task, "expert": "fresh", "guidance_weight": 1, "minibatches": 1}
    parent = config_for(given | {"envs": envs, "devices": 2})
    expert = resolve_for(expert_settings(parent, parent.make_task()), 4, gpu)[0]
    assert (expert.envs, expert.devices) == (envs, 2) and envs % (2 * expert.minibatches) == 0


def test_an_expert_that_must_be_short_keeps_an_accelerator_s_run_small():
    given = {"task": "car", "expert": "fresh"}
    widths = [resolve_for(given | {"expert_steps": n}, 1, True)[0].envs for n in (1e6, 1e8)]
    assert widths == [128, 4096]
