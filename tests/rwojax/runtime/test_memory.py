from unittest import mock

import jax
import pytest

import rwojax
from rwojax.runs import footprint
from rwojax.runtime import memory
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for

GIB = 1 << 30


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path):
    """A stand-in, with 16 GiB free, of which this process holds 1."""
    monkeypatch.setattr("psutil.virtual_memory", lambda: mock.Mock(available=16 * GIB))
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: mock.Mock(rss=GIB, vms=GIB))
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)


@pytest.mark.parametrize(
    ("groups", "limits", "free"),
    [
        ("0::/job/step", {"job/memory.max": 4 * GIB, "job/step/memory.max": "max"}, 3),
        ("0::/", {"memory.max": 64 * GIB}, 16),
        ("3:cpu:/a\n4:memory:/host/a:b", {"memory/memory.limit_in_bytes": 2 * GIB}, 1),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, limits, free):
    for name, text in {"cgroup": groups, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.free_on_host() == free * GIB


def test_an_accelerator_is_held_to_its_own_memory():
    """The device is a stand-in."""
    stats = {"bytes_limit": 60 * GIB, "bytes_in_use": 30 * GIB}
    gpu = mock.Mock(platform="gpu", device_kind="H100", process_index=0, memory_stats=stats.copy)
    config = config_for({"task": "pointmass", "recipe": "analytic", "envs": 1 << 20})
    footprint.require_for_training(config, Parts(), [gpu, gpu])
    with pytest.raises(rwojax.InputError, match=r"the H100 has 30\.0 GiB free"):
        footprint.require_for_training(config, Parts(), [gpu])


@pytest.mark.parametrize("function", ["train", "make_trainer"])
@pytest.mark.parametrize("sizes", [{}, {"memory_size": 4096}, {"task": "car"}])
def test_a_million_environments_are_refused_with_the_memory_needed(
    monkeypatch, tmp_path, function, sizes
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rwojax.InputError, match=r"need at least [\d,.]+ GiB .* 16.0 GiB free"):
        getattr(rwojax, function)(**{"task": "pointmass", "envs": 1 << 20, **sizes})
    assert not list(tmp_path.iterdir())


def test_an_allocation_that_fails_all_the_same_is_bad_input():
    with pytest.raises(rwojax.InputError, match="too little memory"), memory.shortage_reported():
        jax.numpy.zeros(1 << 50).block_until_ready()
