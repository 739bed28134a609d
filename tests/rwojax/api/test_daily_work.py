"""Callbacks, fine-tuning, comparisons and beliefs, on one tiny sweep and one run begun from it."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import rwojax
from rwojax.config import fine_tuning
from rwojax.core.history import History
from rwojax.evaluation.places import unmeasured_task
from rwojax.runs.belief_head import kept_belief_head
from rwojax.runs.metrics_log import read_rows
from rwojax.training.planning import config_for

SIZES = {"envs": 4, "window": 8, "minibatches": 1, "epochs": 1, "devices": 1}
SIZES |= {"validation_episodes": 0, "steps": 32 * 6, "episode_steps": 8, "optimiser": "adam"}
NETWORK = {"memory_size": 8, "hidden_size": 8, "encoder_size": 0, "dither": 0.07}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("daily") / "sweep", []
    grid = {"seeds": 2, "sweep": {"dither_final": [0.02, 0.04]}, "callback": rows.append}
    policies = rwojax.train("fibre", out=folder, recipe="ppo", **grid, **SIZES, **NETWORK)
    assert rows == read_rows(folder) and len(rows) == 6
    return policies


def same_weights(first, second):
    return all(np.array_equal(first.weights[name], second.weights[name]) for name in first.weights)


def test_fine_tuning_starts_as_the_earlier_policy_and_resumes_without_it(sweep, tmp_path):
    earlier = shutil.copy(sweep[0].path, tmp_path / "earlier.npz")
    given = {"init": earlier, "critic_warmup": 2, **SIZES}

    def stop(row):
        if row["step"] == 64:
            raise KeyError("enough")

    with pytest.raises(KeyError, match="enough"):
        rwojax.train("fibre-bench", out=tmp_path / "broken", callback=stop, **given)
    warmed = rwojax.load_policy(tmp_path / "broken")
    assert warmed.provenance["step"] == 64 and same_weights(sweep[0], warmed)

    whole = rwojax.train("fibre-bench", out=tmp_path / "whole", **given)
    earlier.unlink()
    resumed = rwojax.train("fibre-bench", out=tmp_path / "broken", resume=True)
    assert same_weights(whole, resumed) and not same_weights(warmed, whole)
    assert f"--init {earlier}" in whole.provenance["command"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("fibre --init pointmass", "from pointmass: it has 2 actions, but fibre has 4"),
        ("pointmass --init pointmass --set memory_size=8", "memory_size=64, but this run has"),
        ("pointmass --init pointmass --set memory=gru", "memory=lstm"),
        ("pointmass --init pointmass --observe state", "observe=reward"),
        ("pointmass --init car", "features=car, but those do not apply"),
        ("pointmass --init car-state", "a state of"),
        ("fibre --init fibre:spsa", "trained policy"),
        ("car --init car-3d --target pixels", "not for a --target"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused_by_name(rwo, tmp_path, flags, message):
    refused = rwo("train", *flags.split())
    assert refused.returncode == 2 and message in refused.stderr and not list(tmp_path.iterdir())


def test_fine_tuning_takes_the_earlier_form_and_ends_of_schedules():
    earlier = rwojax.load_policy("cartpole-robust")
    config = config_for({"task": "cartpole", "init": "cartpole-robust"})
    made = earlier.provenance["config"]
    assert (config.features, config.sway) == ("cartpole-robust", made["sway"])
    assert config.dither == made["dither_final"] and config.critic_warmup > 0
    assert config.guidance_weight == config.guidance_final
    assert (
        config_for({"task": "cartpole", "init": "cartpole-robust", "steps": 1}).critic_warmup == 0
    )


def test_features_keep_the_earlier_scales_and_a_users_task_may_borrow_ours():
    earlier = rwojax.load_policy("pointmass-robust")
    own = unmeasured_task("lab:make", earlier.task)
    own.profile = dataclasses.replace(earlier.task.profile, signal_centre=np.float32(0.9))
    history = History.initial(np, 2).extended(np.float32(0.5), np.ones(2, np.float32))

    def inputs(task, name="generic"):
        return task.feature_map(name).inputs(np, history)

    frozen = own.replace(profile=fine_tuning.frozen_profile(earlier, own))
    assert not np.array_equal(inputs(own), inputs(earlier.task))
    np.testing.assert_array_equal(inputs(frozen), inputs(earlier.task))
    np.testing.assert_array_equal(inputs(own, "pointmass"), inputs(earlier.task, "pointmass"))


def test_a_comparison_groups_seeds_and_shows_what_differs(sweep, rwo, tmp_path):
    folder = sweep[0].path.parents[1]
    done = rwo("compare", folder, "idle", "--episodes", 3, "--json")
    found = json.loads(done.stdout)
    names = [f"{folder} dither_final=0.02", f"{folder} dither_final=0.04"]
    assert [row["name"] for row in found["rows"]] == [*names, "idle"]
    assert found["differences"] == {"dither_final": dict(zip(names, [0.02, 0.04], strict=True))}
    first, second = found["rows"][1]["seed_returns"]
    assert second == rwojax.evaluate(sweep[3], episodes=3).mean_return
    half = 12.706 * abs(first - second) / 2  # Student's t, with one degree of freedom
    assert np.diff(found["rows"][1]["return_ci95"]) / 2 == pytest.approx(half, rel=1e-3)
    assert (tmp_path / found["figure"]).exists()
    assert "already exists" in rwo("compare", "fibre", "--out", found["figure"]).stderr

    named = rwojax.compare({"pair": sweep[:2], "one": sweep[3]}, episodes=3)
    assert "2 seeds" in str(named) and list(named.differences()) == ["dither_final"]
    assert [len(row.curves) for row in named.rows] == [2, 1]


def test_a_trace_has_the_belief_that_the_run_kept(sweep, tmp_path):
    policy = sweep[2]
    result = rwojax.evaluate(policy, episodes=3, trace=tmp_path / "trace.npz")
    trace = np.load(tmp_path / "trace.npz")
    assert trace["reward"].sum() == pytest.approx(result.returns[0], rel=1e-4)
    kernel, bias = kept_belief_head(policy)
    assert not np.array_equal(kernel, kept_belief_head(sweep[3])[0])
    agent = policy.agent()
    agent.reset()
    for reading, action in zip(trace["reading"][:9], trace["action"], strict=False):
        agent.step(reading, executed=action)
    expected = (agent._memory.output @ kernel + bias) / policy.task.state_scale
    np.testing.assert_allclose(trace["belief"][9], expected, atol=1e-6)
    assert kept_belief_head(rwojax.load_policy(rwojax.export(policy, tmp_path / "a.npz"))) is None


def test_a_task_s_own_baseline_needs_no_task_in_its_name(rwo):
    done = rwo("compare", "pointmass", "trilateration", "--episodes", 3, "--json")
    assert [row["name"] for row in json.loads(done.stdout)["rows"]][1] == "trilateration"
