"""No GPU is needed: these check which ones JAX is told to take."""

import json
import os
import types

import jax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax import InputError
from rwojax.runtime import accelerator_lock, distributed, gpus
from rwojax.runtime.devices import configure_devices
from rwojax.runtime.gpus import View


@pytest.fixture
def view_of(monkeypatch, tmp_path):
    """What a process sees, given its variables and the GPUs whose device files it may open."""

    def view(task=0, files=range(4), **variables):
        for name in (*gpus._DRIVER_LISTS, *gpus._JAX_LISTS, "SLURM_GPUS_PER_TASK"):
            monkeypatch.delenv(name, raising=False)
        for name, value in (variables | {"SLURM_PROCID": str(task)}).items():
            monkeypatch.setenv(name, value)
        allowed = [tmp_path / f"nvidia{number}" for number in files]
        monkeypatch.setattr(gpus, "os", types.SimpleNamespace(**vars(os)))
        monkeypatch.setattr(gpus.os, "access", lambda path, mode: path in allowed)
        return View.here()

    for name in ("nvidia0", "nvidia1", "nvidia2", "nvidia3", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    monkeypatch.setattr(gpus, "_DEVICE_FILES", tmp_path)
    return view


def cuda(listed, **more):
    return {"CUDA_VISIBLE_DEVICES": listed, **more}


@pytest.mark.parametrize(
    ("processes", "taken"),
    [
        ([{}, {}], [[0, 1], [2, 3]]),
        ([cuda("0,1"), cuda("2,3")], [[0, 1], [0, 1]]),
        ([cuda("0,1"), cuda("1,0")], [[0], [0]]),
        ([cuda("0", files=[2]), cuda("0", files=[3])], [[0], [0]]),  # confined by cgroups
        ([cuda("0,1", files=[], SLURM_GPUS_PER_TASK="h100:2")] * 2, [[0, 1], [0, 1]]),
        ([cuda("0,1", SLURM_GPUS_PER_TASK="1")] * 2, [[0], [1]]),  # --gpu-bind=none
        ([{"JAX_CUDA_VISIBLE_DEVICES": "1,3"}] * 2, [[1], [3]]),
        ([{"JAX_LOCAL_DEVICE_IDS": "3"}, {"JAX_LOCAL_DEVICE_IDS": "0,1"}], [[3], [0, 1]]),
        ([{"files": [], "ROCR_VISIBLE_DEVICES": "4,5"}] * 2, [[0], [1]]),
        ([cuda(""), {}], [[], [0, 1, 2, 3]]),
    ],
)
def test_processes_on_one_machine_divide_what_they_both_see(view_of, processes, taken):
    views = [view_of(task, **each) for task, each in enumerate(processes)]
    assert [gpus.share(views, process) for process in range(2)] == taken
    assert not gpus.conflict(views)


@pytest.mark.parametrize(
    ("processes", "message"),
    [
        ([cuda("0")] * 2, "2 processes .* only 1 GPU"),  # --gpus-per-node=1 --ntasks-per-node=2
        ([cuda("0,1")] * 3, "3 processes .* only 2 GPU"),
        ([{"JAX_CUDA_VISIBLE_DEVICES": "2"}] * 2, "only 1 GPU"),
        ([{"JAX_LOCAL_DEVICE_IDS": "0"}, cuda("0")], "only 1 GPU"),
        ([cuda("0,1"), cuda("1,2")], "some of the same GPUs"),
    ],
)
def test_processes_that_would_share_a_gpu_are_refused(view_of, monkeypatch, processes, message):
    views = [view_of(task, **each) for task, each in enumerate(processes)]
    store = {f"rwojax/gpus/{process}": json.dumps(view) for process, view in enumerate(views)}
    client = types.SimpleNamespace(
        key_value_set=store.__setitem__, blocking_key_value_get=lambda key, _: store[key]
    )
    state = types.SimpleNamespace(client=client, num_processes=len(views), process_id=0)
    monkeypatch.setattr(distributed, "global_state", state)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    with pytest.raises(InputError, match=message):
        distributed._share_gpus(views[0])


@pytest.mark.parametrize(("listed", "message"), [("4", "sees only 4"), ("a", "take numbers")])
def test_a_list_that_names_no_gpu_is_refused(view_of, listed, message):
    with pytest.raises(InputError, match=message):
        view_of(JAX_CUDA_VISIBLE_DEVICES=listed)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.permutations("0123"), st.integers(0, 4))))
def test_unless_they_are_refused_no_two_processes_take_one_gpu(processes):
    views = [
        View(machine, {name: number for number, name in enumerate(names[:count])})
        for machine, names, count in processes
    ]
    shares = [gpus.share(views, process) for process in range(len(views))]
    taken = [
        (view.machine, list(view.gpus)[number])
        for view, share in zip(views, shares, strict=True)
        for number in share
    ]
    if not gpus.conflict(views):
        assert len(set(taken)) == len(taken)
        assert [bool(share) for share in shares] == [bool(view.gpus) for view in views]


def test_a_gpu_s_memory_is_taken_as_needed_unless_the_user_chose(monkeypatch):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.setenv(name, "true")
    configure_devices()
    assert os.environ.pop(name) == "true"
    configure_devices()
    assert os.environ[name] == "false"


def test_only_the_first_process_in_a_folder_takes_an_accelerator(view_of, tmp_path, monkeypatch):
    on_cpu = []
    monkeypatch.setattr(accelerator_lock, "keep_to_cpu", lambda: on_cpu.append(True))

    def is_free(listed):
        view_of(**cuda(listed))
        with accelerator_lock.accelerator_if_free(tmp_path) as free:
            return free

    view_of(**cuda("1,2"))
    with accelerator_lock.accelerator_if_free(tmp_path) as first:
        assert first and not on_cpu
        assert [is_free(listed) for listed in ("0,1", "0", "2")] == [False, True, False]
    assert is_free("1,2") and len(on_cpu) == 2
