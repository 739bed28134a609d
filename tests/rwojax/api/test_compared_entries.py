"""What `compare` makes of its entries, and `init` of a policy in memory."""

import dataclasses
import types

import numpy as np
import pytest

import rwojax
from rwojax.training.parts import separated
from rwojax.training.planning import earlier_policy

STILL = types.SimpleNamespace(reset=lambda: np.zeros(2), step=lambda _: np.zeros(2))


def test_an_own_controller_plays_on_the_others_task():
    own, idle = rwojax.compare([STILL, "pointmass:idle"], episodes=1).rows
    assert own.name == "SimpleNamespace"
    assert own.mean_return == pytest.approx(idle.mean_return, rel=1e-5)


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        ([["pointmass:idle", "pointmass"]], {}, "its own entry"),
        (["pointmass", "idle"], {"trace": "trace.csv"}, "to evaluate"),
    ],
)
def test_what_would_mislead_is_refused(policies, options, message):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.compare(policies, **options)


def test_seeds_share_a_row_however_they_were_run():
    first = rwojax.load_policy("pointmass")
    config = first.provenance["config"] | {"seed": 1, "checkpoint_seconds": 1.5}
    second = dataclasses.replace(first, provenance=first.provenance | {"config": config})
    (row,) = rwojax.compare([[first, second]], "pixels", episodes=1).rows
    assert len(row.evaluations) == 2


def test_init_is_the_policy_that_was_given_whatever_became_of_its_file(tmp_path):
    loaded = rwojax.load_policy(rwojax.export("pointmass", tmp_path / "policy.npz"))
    assert separated({"init": loaded})[0]["init"] == str(loaded.path)
    edited = dataclasses.replace(loaded, weights=loaded.weights | {"dither": np.float32(0.9)})
    loaded.path.unlink()
    for policy in (edited, loaded):
        values, parts = separated({"init": policy})
        assert values["init"] == "<an unsaved policy>"
        assert earlier_policy(values["init"], "", parts) is policy
