"""Two real processes on loopback, each with one device."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import rwojax
from rwojax.runs import checkpoint
from rwojax.runs.metrics_log import read_rows

TINY = {"envs": 8, "window": 8, "minibatches": 2, "epochs": 1, "episode_steps": 11}
TINY |= {"memory_size": 8, "hidden_size": 8, "encoder_size": 0, "validation_episodes": 0}
TINY |= {"recipe": "ppo", "features": "raw", "belief_weight": 0, "steps": 64 * 20}
TRAIN = ["train", "pointmass-1d", *(f"--set={key}={value}" for key, value in TINY.items())]
MAIN = "from rwojax.cli.app import main; main()"
PATIENCE = 600


@pytest.fixture
def start_pair(tmp_path):
    started = []

    def start(*more, slurm=False, each=({}, {}), preamble=""):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        for index in range(2):
            variables = {
                key: value for key, value in os.environ.items() if "proxy" not in key.lower()
            }
            variables |= {"JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu"} | each[index]
            if slurm:
                variables |= {
                    "SLURM_JOB_ID": "1",
                    "SLURM_STEP_NODELIST": "127.0.0.1",
                    "SLURM_NTASKS": "2",
                    "SLURM_PROCID": str(index),
                    "SLURM_LOCALID": str(index),
                    "JAX_COORDINATOR_PORT": str(port),
                    "JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}",
                }
            hosts = "slurm" if slurm else f"127.0.0.1:{port},2,{index}"
            command = [sys.executable, "-c", preamble + MAIN, *TRAIN, "--hosts", hosts, *more]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            started.append(subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes))
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_two_processes_survive_a_kill_and_agree_with_one(start_pair, tmp_path):
    folder = tmp_path / "pair"
    first, second = start_pair("--out", "pair", "--set=checkpoint_seconds=0")
    deadline = time.monotonic() + PATIENCE
    while len(read_rows(folder)) < 3:
        for process in (first, second):
            assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)
    second.kill()
    stderr = first.communicate(timeout=PATIENCE)[1]
    assert first.returncode in (1, -signal.SIGABRT), stderr  # JAX aborts if it notices first
    saved = checkpoint.saved_steps(folder / "checkpoints")[-1]
    assert saved < TINY["steps"]

    first, second = start_pair(
        "--out", "pair", "--resume", "--set=checkpoint_seconds=99", slurm=True
    )
    outputs = [process.communicate(timeout=PATIENCE) for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert f"Resuming from step {saved}\n" in outputs[0][1] and "2 × cpu" in outputs[0][1]
    assert outputs[0][0].endswith("pair\n") and "pair" not in "".join(outputs[1])
    assert [row["step"] for row in read_rows(folder)] == list(range(64, 64 * 20 + 1, 64))
    assert len(json.loads((folder / "run.json").read_text())["resumes"]) == 1

    alone = rwojax.train("pointmass-1d", out=tmp_path / "alone", devices=2, **TINY)
    (folder / "policy.npz").unlink()  # so that one process must open the checkpoint of two
    pair = rwojax.train("pointmass-1d", out=folder, resume=True, devices=1)
    for name, weights in alone.weights.items():
        np.testing.assert_allclose(pair.weights[name], weights, atol=1e-4)


def test_a_cache_that_only_one_process_can_read_makes_both_compile(start_pair, tmp_path):
    """On GPUs, the one that compiled alone would wait for ever for the other's autotuning."""
    folders = [tmp_path / "full", tmp_path / "empty"]
    each = [{"JAX_COMPILATION_CACHE_DIR": str(path), "JAX_LOG_COMPILES": "1"} for path in folders]
    # The first run fills process 0's folder, as JAX alone does.
    unguarded = "import rwojax.runtime.devices as d; d.keep_compiled_programs = lambda: None; "
    for run, preamble in {"first": unguarded, "second": ""}.items():
        pair = start_pair("--out", run, "--steps=64", each=each, preamble=preamble)
        logs = [process.communicate(timeout=PATIENCE)[1] for process in pair]
        assert [process.returncode for process in pair] == [0, 0], logs
        assert list(folders[0].glob("*run_chunk*")) and not list(folders[1].glob("*run_chunk*"))
    for log in logs:
        assert "XLA compilation of jit(run_chunk)" in log and "cache hit" not in log


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ("slurm", "needs SLURM_JOB_ID"),
        ("127.0.0.1", "HOST:PORT,COUNT,ID"),
        ("127.0.0.1:0,2,0", "The port"),
        ("127.0.0.1:7777,2,2", "The id in --hosts must be a whole number from 0 to 1"),
    ],
)
def test_bad_hosts_are_refused_before_any_connection(rwo, monkeypatch, hosts, message):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    done = rwo(*TRAIN, "--hosts", hosts)
    assert done.returncode == 2 and message in done.stderr
