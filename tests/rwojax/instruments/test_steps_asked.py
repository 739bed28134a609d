"""An instrument takes only the steps that were announced, and is always closed."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import rwojax
from rwojax.envs import env_pool, simulator, step_count

SIZES = "--set encoder_size=2 --set memory_size=2 --set hidden_size=2 --set window=16"
TRAIN = f"train rigs:make --steps 400 --set envs=1 --set workers=1 --set features=raw {SIZES}"
# Each command, and the most steps that it has been asked for.
COMMANDS = {
    "eval rigs:make:idle --episodes 2": 100,
    "eval rigs:make:random --episodes 1 --trace first.csv": 50,
    "eval rigs:make:spsa(probe=0.1,gain=0.5,actions_add_up=0) --episodes 1": 50,
    "compare idle random --target rigs:make --episodes 1": 100,
    "check rigs:make --budget 400 --set workers=1": 400,
    "check rigs:make --budget 400 --set envs=1": 400,
    TRAIN: 400,
    f"{TRAIN} --set validation_episodes=1": 400,
}
REFUSED = [
    "eval rigs:make:idle --episodes 0",
    "eval rigs:make:spsa(budget=100)",
    "eval rigs:make:spsa --trace first.txt",
    "check rigs:make --set envs=1 --set features=nosuch",
    "train rigs:make --set envs=1 --init nosuch",
    "train rigs:make --set envs=1 --init fibre",
    "train rigs:make --set envs=1 --set expert=nosuch.npz",
    "train rigs:make --set envs=1 --set devices=2",
    "train rigs:make --set envs=1 --set extra_loss=rigs:log",
    "train rigs:make --set envs=1 --out calls.log/run",
    "train rigs:make --set envs=1 --steps 100",
    "train rigs:make --set envs=1 --steps 1024 --set expert_steps=5000",
    "train rigs:make --set envs=1 --seeds 2",
    "train rigs:make --set envs=1 --set expert_steps=5",
    "train rigs:make --seeds 2 --sweep ppo_weight=0,1 --set guidance_weight=0",
]


def announced(stderr):
    return sum(int(n.replace(",", "")) for n in re.findall(r"up to ([\d,]+) steps, on", stderr))


@pytest.mark.parametrize("command", REFUSED)
def test_a_refusal_comes_before_any_step(rigs, rwo, command):
    assert rwo(*command.split()).returncode == 2
    calls = rigs.calls()
    assert "step" not in calls and calls.count("open") == calls.count("close")


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    command=st.sampled_from(list(COMMANDS)),
    when=st.integers(0, 400),
    number=st.sampled_from([signal.SIGINT, signal.SIGTERM, 0]),
)
@example(command=TRAIN, when=0, number=0)
@example(command=TRAIN, when=300, number=signal.SIGTERM)
@example(command="check rigs:make --budget 400 --set envs=1", when=7, number=signal.SIGINT)
@example(command="check rigs:make --budget 400 --set workers=1", when=1, number=0)
def test_steps_never_pass_those_announced_and_each_copy_is_closed(
    rigs, rwo, monkeypatch, command, when, number
):
    for path in (Path("first.csv"), Path("first.png")):
        path.unlink(missing_ok=True)
    Path("calls.log").write_text("")
    monkeypatch.setenv("RIG_EVENT", f"{when} {int(number)} {os.getpid()}")
    done, calls = rwo(*command.split()), rigs.calls()
    assert calls.count("step") <= announced(done.stderr) <= COMMANDS[command]
    assert calls.count("open") == calls.count("close") > 0
    if "envs=1" in command or "eval" in command:
        assert "open open" not in " ".join(each for each in calls if each in ("open", "close"))
    if "event" in calls:
        assert calls[calls.index("event") :].count("step") <= 1
        assert done.returncode == (128 + number if number else 2) and not done.stdout
    else:
        assert done.returncode == 0 and done.stdout
    if "--trace" in command and when != 1:
        assert Path("first.csv").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, 0], ids=["Ctrl-C", "an error"])
def test_a_run_that_is_broken_off_is_saved_and_resumes_within_its_steps(
    rigs, rwo, monkeypatch, number
):
    command = *TRAIN.split(), "--out", "run"
    monkeypatch.setenv("RIG_EVENT", f"300 {int(number)} {os.getpid()}")
    assert "--out run --resume" in rwo(*command).stderr
    assert rwojax.load_policy("run").provenance["step"] > 0
    assert rwo(*command, "--resume").returncode == 0
    assert rigs.calls().count("step") <= 400 + 16  # and the update that was broken off


def test_make_trainer_refuses_an_instrument_before_any_step(rigs):
    with pytest.raises(rwojax.InputError, match="no pure function"):
        rwojax.make_trainer(rigs.make)
    assert "step" not in rigs.calls()


def test_an_expert_and_fine_tuning_fit_into_the_steps_also_when_extended(rigs, rwo):
    first = rwo(*TRAIN.split(), "--steps", 900, "--set", "expert_steps=64", "--out", "first")
    assert first.returncode == 0 and (before := rigs.calls().count("step")) <= 900
    for steps in (500, 1000, 1000):
        done = rwo(*TRAIN.split(), "--steps", steps, "--init", "first", "--out", "a", "--resume")
        assert done.returncode == 0 and steps - 20 < rigs.calls().count("step") - before <= steps


def test_tuning_takes_its_budget_on_one_copy(rigs, rwo):
    done = rwo("eval", "rigs:make:spsa(budget=6000)", "--episodes", 1)
    calls = rigs.calls()
    assert done.returncode == 0 and calls.count("step") <= announced(done.stderr) <= 6050
    assert "open open" not in " ".join(each for each in calls if each in ("open", "close"))


def test_work_cannot_pass_what_it_announced(rigs):
    pool = simulator.opened("rig", rigs.make).pool(1, 1)
    with step_count.announced("Trying", 3, 1), pytest.raises(RuntimeError, match="Trying"):
        pool.episode(0, [pool._orders["action"][0]] * 4)
    assert rigs.calls().count("step") == 3


def test_a_worker_is_given_time_to_close(rigs, monkeypatch, capsys):
    monkeypatch.setattr(env_pool, "_QUIET_SECONDS", 0.05)
    with contextlib.closing(simulator.opened("rig", rigs.parks_slowly).pool(1, 2)):
        pass
    assert rigs.calls() == ["open", "close"] * 2
    assert "Waiting for rig to close" in capsys.readouterr().err
