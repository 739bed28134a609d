"""Orbax reports a deprecated call as an event, and not as a warning that would fail a test."""

import jax
import numpy as np

from rwojax.runs import checkpoint


def test_saving_and_reading_use_nothing_that_orbax_has_deprecated(tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(jax.monitoring, "record_event", lambda name, **_: events.append(name))
    checkpoint.save(tmp_path, 1, {"weights": np.arange(3.0)})
    assert checkpoint.read(tmp_path, 1)["weights"].tolist() == [0, 1, 2]
    assert events and not [name for name in events if "deprecation" in name]
