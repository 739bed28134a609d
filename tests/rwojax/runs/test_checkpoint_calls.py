"""How the checkpoints use Orbax."""

import gc
import resource

import jax
import numpy as np
import pytest

from rwojax import InputError
from rwojax.runs import checkpoint

ARRAYS = list(np.random.default_rng(0).random((40, 5000)))


def test_saving_and_reading_use_nothing_that_orbax_has_deprecated(tmp_path, monkeypatch):
    """Orbax reports a deprecated call as an event, and not as a warning that would fail a test."""
    events = []
    monkeypatch.setattr(jax.monitoring, "record_event", lambda name, **_: events.append(name))
    checkpoint.save(tmp_path, 1, {"weights": np.arange(3.0)})
    assert checkpoint.read(tmp_path, 1)["weights"].tolist() == [0, 1, 2]
    assert events and not [name for name in events if "deprecation" in name]


@pytest.fixture
def stray_errors(monkeypatch, caplog):
    """What Python has reported outside any call, as it does for an abandoned read or write."""
    ignored = []
    monkeypatch.setattr("sys.unraisablehook", lambda report: ignored.append(report.exc_type))

    def collected():
        gc.collect()
        return [*ignored, *caplog.messages]

    return collected


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: bytes(len(data))])
def test_a_damaged_checkpoint_prints_no_traceback_then_or_later(tmp_path, stray_errors, damage):
    checkpoint.save(tmp_path, 1, ARRAYS)
    for path in tmp_path.glob("1/**/d/*"):
        path.write_bytes(damage(path.read_bytes()))
    for _ in range(5):
        with pytest.raises(InputError, match="is damaged"):
            checkpoint.read(tmp_path, 1)
    assert not stray_errors()


def test_nor_does_a_full_disk(tmp_path, stray_errors):
    """A limit on the size of a file stands in for the full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (600, 3000, 20_000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                checkpoint.save(tmp_path, 1, ARRAYS)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not stray_errors()
