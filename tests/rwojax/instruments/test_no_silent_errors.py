"""Under default settings, a result is right or is refused."""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import rwojax
from rwojax.config.schema import Config
from rwojax.evaluation.training_sensor import warn_if_untrained_for_estimator
from rwojax.profiling import measuring
from rwojax.runs.sweep import Sweep
from rwojax.training import experts
from rwojax.training.planning import config_for

UNITS = {
    "percent": lambda power: 100 * power,
    "dB": lambda power: 10 * np.log10(power + 1e-6),
    "watts": lambda power: 1e-9 * power,
}
TINY = {"envs": 4, "window": 4, "minibatches": 1, "validation_episodes": 0, "progress": False}


def powers(rigs, agent, seed, steps, dark=()):
    """On a bench with a noisy meter, whose beam is blocked at the `dark` steps."""
    bench, rng, found = rigs.Bench(), np.random.default_rng(seed), []
    bench.reset(seed=seed)
    action = agent.reset()
    for step in range(steps):
        found.append(bench.step(action)[1])
        action = agent.step(found[-1] * (step not in dark) + rng.normal(0, 0.01))
    return np.array(found)


def test_the_shipped_fibre_recovers_from_a_blocked_beam(rigs):
    policy = rwojax.load_policy("fibre")
    runs = [powers(rigs, policy.agent(seed), seed, 400, range(100, 200)) for seed in range(20)]
    assert sum(run[-20:].mean() >= 0.9 for run in runs) >= 19


def test_spsa_keeps_tracking(rigs):
    assert powers(rigs, rwojax.load_policy("fibre:spsa").agent(), 0, 10_000)[-1000:].mean() > 0.9


@pytest.mark.parametrize("unit", UNITS)
def test_readings_in_other_units_are_refused(rigs, unit):
    def make():
        return rigs.bench(unit=UNITS[unit])

    with pytest.raises(rwojax.InputError, match="other units"):
        rwojax.evaluate("fibre", make, episodes=1)
    for envs in (1, 4):
        with pytest.raises(rwojax.InputError, match="other units"):
            rwojax.train(make, init="fibre", envs=envs, workers=1, measuring_steps=400)


def test_fine_tuning_hands_back_no_worse_policy_also_when_resumed(tmp_path):
    given = TINY | {"steps": 64, "learning_rate": 0.3, "critic_warmup": 0, "out": tmp_path}
    first = rwojax.load_policy("pointmass")
    with pytest.warns(UserWarning, match="made the policy worse"):
        policy = rwojax.train("pointmass", init="pointmass", **given)
    verdict = json.loads((tmp_path / "fine_tuning.json").read_text())
    assert verdict["before"] > 95 > 80 > verdict["after"]
    for kept in (policy, rwojax.train("pointmass", resume=True, out=tmp_path, progress=False)):
        np.testing.assert_equal(kept.weights, first.weights)
    tuned = rwojax.load_policy(tmp_path / "tuned.npz")
    assert not np.array_equal(tuned.weights["mean.kernel"], first.weights["mean.kernel"])


def test_fine_tuning_inherits_the_sensor_s_faults():
    config = config_for({"task": "pointmass", "init": "pointmass-robust", "reward_noise": 0})
    assert (config.reward_delay, config.reward_gain, config.reward_noise) == ((0, 3), (0.9, 1.1), 0)


def test_guidance_that_starts_at_0_stays_there():
    assert not config_for({"task": "car", "guidance_weight": 0}).guided
    assert config_for({"task": "car", "guidance_weight": 0, "guidance_final": 1}).guided
    sweep = Sweep.of(1, {"guidance_weight": [0, 3]})
    members = sweep.members({"task": "car"}, config_for({"task": "car"}), falling=True)
    assert [config.guidance_final for _, config, _ in members] == [0, 0.3]


def test_an_expert_that_is_no_better_than_idle_is_not_imitated(monkeypatch):
    config = dataclasses.replace(config_for({"task": "car"}), expert="trained", expert_steps=1)
    monkeypatch.setattr(experts, "is_custom", lambda _: True)
    for score, guided in ((0.0, False), (2.0, True)):
        scores = iter([1.0, score])
        monkeypatch.setattr(experts, "_score", lambda *_, scores=scores: next(scores))
        with pytest.warns(UserWarning, match="not imitated") if not guided else np.errstate():
            expert = experts.trained_expert(
                config, config.make_task(), lambda *_: rwojax.load_policy("car-state"), id
            )
        assert experts.without_useless_guidance(config, expert).guided == guided


def test_policies_of_different_tasks_are_compared_only_on_a_target():
    with pytest.raises(rwojax.InputError, match="different places: fibre-bench, fibre"):
        rwojax.compare(["fibre-bench:idle", "fibre"])


def test_a_run_with_a_shipped_name_is_ambiguous(rwo):
    Path("car").mkdir()
    Path("car/run.json").write_text("{}")
    done = rwo("export", "car", "--out", "a.npz")
    assert done.returncode == 2 and "ambiguous" in done.stderr and rwo("list").returncode == 0


@pytest.mark.parametrize("value", [False, None])
def test_a_keyword_reaches_a_target_whatever_its_value(rigs, value):
    seen = []
    rwojax.evaluate(
        "pointmass:idle",
        lambda mirror=True: seen.append(mirror) or rigs.puck(),
        episodes=1,
        mirror=value,
    )
    assert seen == [value]


def profile_of(make):
    name = rwojax.core.user_code.with_names({"task": make})["task"]
    return measuring.measured(*measuring.opened(name), workers=1).profile


def test_one_glitch_leaves_the_profile_as_it_was(rigs):
    with pytest.warns(UserWarning, match="1 of .* such as -9999"):
        glitched = profile_of(lambda: rigs.bench(glitch_at=3000))
    assert glitched.reward_spread == pytest.approx(profile_of(rigs.bench).reward_spread, rel=1e-3)


def test_a_peak_on_one_axis_is_no_action_cost(rigs):
    assert not profile_of(lambda: rigs.bench(axes=1)).has_action_cost


def test_a_tiny_return_shows_its_figures(rigs, rwo):
    done = rwo("eval", "rigs:watts:idle", "--episodes", 2)
    assert "e-08" in done.stdout and "return 0.0 " not in done.stderr


def test_a_callback_that_exits_leaves_the_run_saved(tmp_path):
    given = TINY | {"steps": 64, "out": tmp_path, "checkpoint_seconds": 0}
    with pytest.raises(SystemExit):
        rwojax.train("pointmass", callback=lambda _: sys.exit(), **given)
    assert rwojax.load_policy(tmp_path).provenance["step"] > 0


def test_a_blur_s_span_alone_is_refused():
    with pytest.raises(rwojax.InputError, match="needs reward_blur_below"):
        config_for({"task": "car", "reward_blur_span": 0.5})
    with pytest.raises(rwojax.InputError, match="needs reward_blur_below"):
        rwojax.evaluate("car", reward_blur_span=0.5)
    assert Config(reward_blur_span=0.5).faults  # which a stored run may have


@pytest.mark.filterwarnings("error")
def test_an_estimator_notices_a_policy_that_was_trained_for_another_sensor():
    errors = {"rms_error": [0.01], "correlation": [0.0]}
    estimator = type("StandIn", (), {"provenance": {"held_out": errors}})
    warn_if_untrained_for_estimator(rwojax.load_policy("car-robust"), estimator)
    with pytest.warns(
        UserWarning, match=r"train one with --recipe robust --set reward_noise=0\.01"
    ):
        warn_if_untrained_for_estimator(rwojax.load_policy("car"), estimator)
