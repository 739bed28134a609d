"""The examples of a researcher's own parts, at small sizes."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
SHORT = {"steps": 2e5, "devices": 1, "validation_episodes": 0, "progress": False}
IDLE = 24  # Pointmass's return for doing nothing


def main_of(name):
    assert len((EXAMPLES / name).read_text().splitlines()) < 60
    return runpy.run_path(str(EXAMPLES / name))["main"]


def test_the_min_gru_learns(tmp_path):
    assert main_of("min_gru.py")(out=tmp_path, **SHORT) > 2 * IDLE


def test_the_extra_loss_is_logged_while_the_policy_learns(tmp_path):
    first, *_, last = main_of("extra_loss.py")(out=tmp_path, **SHORT)
    assert last["extra_loss"] > 0 and last["reward"] > 1.5 * first["reward"]


def test_a_peer_s_trainer_learns_from_rewards_alone():
    pytest.importorskip("brax")
    assert main_of("peer_trainer.py")() > 1.5 * IDLE
