"""Compiling for an H100 on a machine that has none, with JAX's CUDA plugin in a folder apart."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

NAME = "h100"  # for `--setup`

_LIBRARY = "jax_plugins/xla_cuda13/xla_cuda_plugin.so"
_DESCRIPTION = """
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 device_memory_size: 84978434048
}
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
"""


def install(folder: Path) -> None:
    """Put the plugin of this JAX's version, and NVIDIA's compiler, in `folder`."""
    packages = [f"jax-cuda13-pjrt=={metadata.version('jax')}", "nvidia-cuda-nvcc"]
    pip = [sys.executable, "-m", "pip", "install", "--upgrade", "--target", str(folder)]
    subprocess.run([*pip, *packages], check=True)


def is_installed(folder: Path) -> bool:
    """Whether `folder` holds the plugin of this JAX's version."""
    return any(folder.glob(f"jax_cuda13_pjrt-{metadata.version('jax')}.dist-info"))


def device(folder: Path) -> Any:
    """A device that can be compiled for, and not run on. Call it before JAX starts."""
    from jax._src import xla_bridge
    from jax.experimental import topologies

    toolkit = f"--xla_gpu_cuda_data_dir={folder / 'nvidia/cu13'}"
    os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {toolkit}"
    xla_bridge.register_plugin("cuda", priority=-1, library_path=str(folder / _LIBRARY))
    topology = topologies.get_topology_desc(
        NAME, "cuda", target_config=_DESCRIPTION, topology="1x1x1"
    )
    return topology.devices[0]
