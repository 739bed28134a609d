import json
import signal

import numpy as np
import pytest

import rwojax
from rwojax.runs import checkpoint
from rwojax.runs.metrics_log import MetricsLog, read_rows

TINY = {"envs": 8, "window": 8, "minibatches": 2, "epochs": 1, "episode_steps": 11, "devices": 2}
TINY |= {"memory_size": 8, "hidden_size": 8, "encoder_size": 0, "validation_episodes": 2}
TINY |= {"recipe": "ppo", "features": "raw", "steps": 64 * 6}
TRAIN = ["train", "pointmass-1d", *(f"--set={key}={value}" for key, value in TINY.items())]


def test_a_stopped_and_resumed_sweep_gives_what_a_member_gives_alone(rwo, tmp_path, monkeypatch):
    flags = ["--seed", 3, "--seeds", 2, "--sweep", "belief_weight=0,1", "--out", "sweep"]
    append = MetricsLog.append

    def stop_at_the_second_row(log, step, row):
        append(log, step, row)
        if step == 128 and not stopped:
            stopped.append(signal.raise_signal(signal.SIGINT))

    stopped = []
    monkeypatch.setattr(MetricsLog, "append", stop_at_the_second_row)
    assert rwo(*TRAIN, *flags).returncode == 130
    assert checkpoint.saved_steps(tmp_path / "sweep/checkpoints") == [128]
    refused = rwo(*TRAIN, *flags, "--resume", "--seeds", 3)
    assert refused.returncode == 2 and "began with --seeds 2" in refused.stderr

    sweep = {"seed": 3, "seeds": 2, "sweep": {"belief_weight": [0, 1]}}
    policies = rwojax.train("pointmass-1d", out="sweep", resume=True, **sweep, **TINY)
    folders = [policy.path.parent for policy in policies]
    assert [folder.name for folder in folders] == [
        f"belief_weight={weight},seed={seed}" for weight in (0.0, 1.0) for seed in (3, 4)
    ]
    assert len({policy.weights["gates.kernel"].tobytes() for policy in policies}) == 4
    for folder in folders:
        assert [row["step"] for row in read_rows(folder)] == list(range(64, 385, 64))
        assert (folder / "curve.png").exists()

    alone = rwojax.train("pointmass-1d", out="alone", seed=4, belief_weight=0, **TINY)
    assert json.loads((folders[1] / "run.json").read_text())["config"] == alone.provenance["config"]
    for name, weights in alone.weights.items():
        np.testing.assert_allclose(policies[1].weights[name], weights, atol=1e-4)
    for name in ("reward", "value_loss", "validation_return"):
        expected = read_rows(tmp_path / "alone")[-1][name]
        assert read_rows(folders[1])[-1][name] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seeds", "0"], "seeds must be a whole number from 1 to 64"),
        (["--seeds", "2", "--seed", 2**32 - 1], "seed must be"),
        (["--seeds", "33", "--sweep", "dither=0.1,0.2"], "66 runs; the limit is 64"),
        (["--sweep", "memory_size=8,16"], "'memory_size' cannot be swept"),
        (["--sweep", "dither"], "KEY=A,B,C"),
        (["--sweep", "dither=0.1,"], "dither must be a number"),
        (["--sweep", "dither=0.1,1e-1"], "all differ"),
        (["--sweep", "dither=0.1", "--sweep", "dither=0.2"], "twice"),
        (["--sweep", "ppo_weight=0,1"], "Nothing would train"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(rwo, tmp_path, flags, message):
    done = rwo(*TRAIN, *flags)
    assert done.returncode == 2 and message in done.stderr
    assert not list(tmp_path.iterdir())
