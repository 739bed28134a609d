"""No GPU is needed: these check which ones JAX is told to take."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax._src.clusters import ClusterEnv

from rwojax.runtime import distributed, gpus
from rwojax.runtime.gpus import View


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def set_up(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    for name in (*gpus._LISTS, "JAX_LOCAL_DEVICE_IDS", "SLURM_GPUS_PER_TASK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(gpus, "_DEVICE_FILES", tmp_path)
    return set_up


@pytest.mark.parametrize(
    ("variables", "taken"),
    [
        ({"SLURM_GPUS_PER_TASK": "1", "CUDA_VISIBLE_DEVICES": "3"}, [0]),
        ({"SLURM_GPUS_PER_TASK": "1", "CUDA_VISIBLE_DEVICES": "0"}, [0]),  # confined by a cgroup
        ({"SLURM_GPUS_PER_TASK": "h100:2", "CUDA_VISIBLE_DEVICES": "6,7"}, [0, 1]),
        ({"ROCR_VISIBLE_DEVICES": "3"}, [0]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, [3]),  # --gpus-per-node
        ({"SLURM_GPUS_PER_TASK": "1", "CUDA_VISIBLE_DEVICES": "0,1,2,3"}, [3]),  # --gpu-bind=none
    ],
)
def test_the_fourth_slurm_task_takes_gpus_that_it_can_see(machine, variables, taken):
    job = {
        "JOB_ID": "1",
        "STEP_NODELIST": "127.0.0.1",
        "NTASKS": "4",
        "PROCID": "3",
        "LOCALID": "3",
    }
    machine(**variables, **{f"SLURM_{name}": value for name, value in job.items()})
    given = distributed.launch_settings("slurm")
    by_jax = ClusterEnv.auto_detect_unset_distributed_params(
        None, None, None, given["local_device_ids"], given["cluster_detection_method"], 1
    )
    assert by_jax[1:] == (4, 3, taken)


def test_jax_s_own_variable_wins(machine):
    machine(CUDA_VISIBLE_DEVICES="3", JAX_LOCAL_DEVICE_IDS="0")
    assert gpus.slurm_share() is None


def test_with_no_list_a_process_sees_every_gpu_of_the_machine(machine, tmp_path):
    for name in ("nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    assert View.here().gpus == ["nvidia0", "nvidia1"]
    machine(CUDA_VISIBLE_DEVICES="")
    assert View.here().gpus == []


@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=9), st.integers(1, 8))
def test_no_two_processes_take_one_gpu(machines, count):
    views = [View(name, [str(gpu) for gpu in range(count)]) for name in machines]
    shares = [gpus.share(views, process) for process in range(len(views))]
    taken = [(name, gpu) for name, share in zip(machines, shares, strict=True) for gpu in share]
    assert len(set(taken)) == len(taken) and all(gpu < count for _, gpu in taken)
    assert bool(gpus.too_few(views)) == (max(map(machines.count, "ab")) > count) != all(shares)


def test_processes_that_were_given_gpus_of_their_own_keep_them_all():
    views = [View("a", ["0", "1"]), View("a", ["2", "3"]), View("b", ["0", "1"])]
    assert [gpus.share(views, process) for process in range(3)] == 3 * [[0, 1]]
