"""The setting `env`: values and ranges for the parameters of a user's environment."""

import json
import shlex

import numpy as np
import pytest

import rwojax
from rwojax.config.schema import Config, command_for
from rwojax.core import settings
from rwojax.core.ranges import Range

STEPS = 30


def idle_returns(task="knobs:make", **env):
    return rwojax.evaluate(f"{task}:idle", episodes=64, env=env).returns


def test_each_episode_draws_a_field_a_keyword_and_a_whole_number_and_keeps_them():
    plain = idle_returns()
    np.testing.assert_allclose(idle_returns(gain=2, bonus="1"), 2 * plain + STEPS, rtol=1e-4)
    gains = idle_returns(gain=(1, 3)) / plain
    # Drawn at each step, they would all lie near 2.
    assert 1 <= gains.min() < 1.2 and 2.8 < gains.max() <= 3 and len(set(gains.round(2))) > 30
    added = (idle_returns(teeth=(1, 3), bonus=(0, 1)) - plain) / STEPS
    assert len(set((idle_returns(teeth=(1.0, 2.0)) - plain).round())) > 30
    assert set(added // 100) == {0, 1, 2} and 0.2 < np.std(added % 100) < 0.4


def test_a_gymnasium_environment_is_made_again_for_each_episode():
    assert set(idle_returns("knobs:bench", height=3)) == {6}
    drawn = idle_returns("knobs:bench", height=(1, 2))
    assert 2 <= drawn.min() < 2.2 and 3.8 < drawn.max() <= 4
    np.testing.assert_array_equal(drawn, idle_returns("knobs:bench", height="1..2"))
    assert set(idle_returns("knobs:bench")) == {2}
    weightless, usual = (
        rwojax.evaluate("gymnasium:Pendulum-v1:idle", episodes=1, **given).mean_return
        for given in ({"env": {"g": 0}}, {})
    )
    assert weightless != usual


@pytest.mark.parametrize("task", ["knobs:needy", "knobs:any_keywords"])
def test_an_environment_is_never_opened_without_its_values(task):
    import knobs

    knobs.OPENED.clear()
    rwojax.evaluate(f"{task}:idle", episodes=1, env={"height": 4})
    rwojax.compare(["idle", "random"], task, episodes=1, env={"height": 4})
    assert set(knobs.OPENED) == {4}


@pytest.mark.parametrize(
    ("task", "env", "message"),
    [
        ("knobs:make", {"widht": (0, 1)}, "Unknown parameter of knobs:make 'widht'. Did you mean"),
        ("knobs:bench", {"hieght": 1}, "'hieght'. Did you mean 'height'"),
        ("knobs:narrow", {"gain": 1}, "Unknown parameter of knobs:narrow 'gain'"),
        ("gymnasium:Pendulum-v1", {"gravity": 1}, "'gravity'"),
        ("gymnax:Pendulum-v1", {"gravity": 1}, "'gravity'"),
        ("knobs:make", {"width": (2, 1)}, "env.width is reversed"),
        ("knobs:make", {"width": (1, 2, 3)}, "env.width must be a number, or a range"),
        ("knobs:make", {"width": "0,5"}, "env.width must be a number"),
        ("knobs:make", {"width": float("nan")}, "env.width must be a number"),
        ("knobs:make", {"max_steps_in_episode": (5, 9)}, "must be one number"),
        ("knobs:branching", {"gain": (1, 2)}, "with gain drawn for each episode"),
        ("knobs:make", "width=1", "must be parameters by name"),
        ("car", {"mass": 2}, "'env' does not apply to car"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(task, env, message, tmp_path):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.train(task, env=env, out=tmp_path / "run", steps=1)
    assert not (tmp_path / "run").exists()


def test_a_file_the_command_line_and_a_run_s_own_command_spell_the_same(tmp_path):
    (file := tmp_path / "run.toml").write_text('[env]\nwidth = [0.5, 2]\nmode = "a"\nteeth = 1\n')
    given = settings.checked(Config, settings.layered(file, {"env.teeth": "2", "env.on": "true"}))
    given["env"] |= {"address": "ASRL1::INSTR", "port": "bench1:5025", "serial": "123"}
    assert {"mode": "a", "on": True, "teeth": 2, "width": Range(0.5, 2.0)}.items() < given[
        "env"
    ].items()
    words = shlex.split(command_for({"task": "knobs:make", **given}))[4::2]
    assert settings.checked(Config, dict(word.split("=") for word in words)) == given
    assert settings.checked(Config, json.loads(json.dumps(given))) == given


def test_a_run_and_its_expert_train_with_them_and_resume_only_with_the_same(rwo, tmp_path):
    small = "envs=8 window=4 minibatches=1 devices=1 validation_episodes=0 expert_steps=400"
    small += " network=dense features=raw memory_size=8"
    command = "train", "knobs:make", "--out=run", *(f"--set={each}" for each in small.split())
    done = rwo(*command, "--steps=64", "--set=env.bonus=9..11")
    assert done.returncode == 0 and "This run has algorithm=ppo, since" in done.stderr
    assert "Expert: 400/400 " in done.stderr and "\n64/64 " in done.stderr
    assert "\nDone, after 64 steps, or 464 with the expert's." in done.stderr
    for folder in ("run", "run/expert"):
        row = json.loads((tmp_path / folder / "metrics.jsonl").read_text().splitlines()[-1])
        assert 9 < row["reward"] < 12
    assert "cannot resume" in rwo(*command, "--resume", "--set=env.bonus=9..12").stderr
    assert rwo(*command, "--resume", "--steps=96").returncode == 0
    shown = rwo("eval", "run", "--target=knobs:make", "--episodes=1")
    assert "env.bonus=9" in shown.stdout and "Range" not in shown.stdout
    scored = rwo(
        "eval", "run", "--target=knobs:make", "--set=env.bonus=5", "--json", "--episodes=2"
    )
    assert 5 * STEPS <= json.loads(scored.stdout)["mean_return"] < 6 * STEPS
    compared = rwojax.compare(["run", "idle"], "knobs:make", episodes=2)
    assert all(9 * STEPS < row.mean_return < 12 * STEPS for row in compared.rows)
    assert rwojax.evaluate("run", "knobs:make", episodes=2, env={}).mean_return < STEPS
    tuned = rwo("config", "knobs:make", "--init=run", "--json")
    assert json.loads(tuned.stdout)["env"]["value"] == {"bonus": [9, 11]}
