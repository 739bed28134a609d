"""Steps a second of every target, with and without pictures, and its memory over many resets.

Run `python benchmarks/targets.py` on an idle machine. Each row is measured in a new process.
"""

import argparse
import gc
import multiprocessing
import os
import platform
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from envs_jax.car import observation

REFERENCE = "CarRacing-v3"
TARGETS = (
    REFERENCE,
    "Box2DCar-v0",
    "Car2D-v0",
    "Car3D-v0",
    "Pointmass2D-v0",
    "Cartpole2D-v0",
    "DMCartpole-v0",
    "Stretch-v0",
    "Habitat-v0",
)
WARM_UP_STEPS = 60  # past compilation, and CarRacing's opening zoom
WARM_UP_RESETS = 10


def act(env: gym.Env, info: dict) -> np.ndarray:
    """Follow the road where the state allows it, so that the scenery changes as it does in use."""
    if env.action_space.shape != (3,):
        return env.action_space.sample()
    if "state" not in info:
        return np.array([0, 0.02, 0], np.float32)
    ahead, right = info["state"][len(observation.FIELDS) :].reshape(2, -1)[:, 1]
    slow = info["state"][observation.FIELDS.index("speed")] < 25
    return np.array([np.clip(np.arctan2(right, ahead), -1, 1), 0.3 * slow, 0], np.float32)


def steps_per_second(env: gym.Env, seed: int, steps: int) -> float:
    """Only `step` is timed."""
    env.action_space.seed(seed)
    _, info = env.reset(seed=seed)
    seconds = 0.0
    for count in range(WARM_UP_STEPS + steps):
        action = act(env, info)
        start = time.perf_counter()
        _, _, terminated, truncated, info = env.step(action)
        seconds += (time.perf_counter() - start) * (count >= WARM_UP_STEPS)
        if terminated or truncated:
            _, info = env.reset()
    return steps / seconds


def resident_megabytes() -> float:
    gc.collect()
    statm = Path("/proc/self/statm")
    if statm.exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024 / 1e6


def measure(target: str, settings: dict[str, Any], options: argparse.Namespace) -> tuple:
    """The rate in each repeat, and with pictures, the milliseconds a reset and megabytes gained."""
    with gym.make(target if target == REFERENCE else f"rwojax_bridges:{target}", **settings) as env:
        rates = [steps_per_second(env, seed, options.steps) for seed in range(options.repeats)]
        if settings.get("observe") == "state":
            return rates, None, None
        for _ in range(WARM_UP_RESETS):
            env.reset()
        before, start = resident_megabytes(), time.perf_counter()
        for _ in range(options.resets):
            env.reset()
        milliseconds = 1000 * (time.perf_counter() - start) / options.resets
        return rates, milliseconds, resident_megabytes() - before


def in_new_process(*args: Any) -> tuple:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *args).result()


def spread(rates: list[float]) -> str:
    return f"{statistics.median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"


def describe_machine() -> None:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    print(f"Hardware: {names[0] if names else platform.machine()}, {cores} cores")
    try:
        from rwojax_bridges.opengl import check_opengl

        print(f"OpenGL: {check_opengl()}")
    except (ImportError, gym.error.DependencyNotInstalled) as error:
        print(f"OpenGL: {error}")
    versions = [
        f"{name} {found.version}"
        for name in ("numpy", "jax", "gymnasium", "mujoco", "dm_control", "Box2D")
        for found in list(metadata.distributions(name=name))[:1]
    ]
    print(
        f"Versions: {platform.system()}, Python {platform.python_version()},", ", ".join(versions)
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--steps", type=int, default=500, help="timed in each repeat")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--resets", type=int, default=200)
    parser.add_argument("--scene", help="for Habitat-v0, which also needs RWO_HABITAT_PYTHON")
    options = parser.parse_args()
    if min(options.steps, options.repeats, options.resets) < 1:
        parser.error("--steps, --repeats and --resets must be at least 1.")
    return options


def main() -> None:
    options = parse_options()
    describe_machine()
    print(f"Steps a second: median (range) of {options.repeats} runs of {options.steps} steps.\n")
    memory = f"MB gained in {options.resets} resets"
    print(f"| Target | With pictures | Without | ms a reset | {memory} |\n|---|---|---|---|---|")
    medians, skipped = {}, []
    for target in options.targets:
        settings = {"scene": options.scene} if target == "Habitat-v0" else {}
        if settings and not (options.scene and os.environ.get("RWO_HABITAT_PYTHON")):
            skipped.append(f"{target}: it needs RWO_HABITAT_PYTHON and --scene.")
            continue
        try:
            rates, milliseconds, gained = in_new_process(target, settings, options)
            blind = "always draws"
            if target != REFERENCE:
                blind = spread(in_new_process(target, settings | {"observe": "state"}, options)[0])
        except (ImportError, gym.error.DependencyNotInstalled) as error:
            skipped.append(f"{target}: {error}")
            continue
        medians[target] = statistics.median(rates)
        row = f"{target} | {spread(rates)} | {blind} | {milliseconds:.1f} | {gained:+.1f}"
        print(f"| {row} |", flush=True)

    print()
    if {REFERENCE, "Car3D-v0"} <= medians.keys():
        ratio = medians["Car3D-v0"] / medians[REFERENCE]
        print(f"With pictures, Car3D-v0 is {ratio:.1f} times as fast as {REFERENCE}.")
    for reason in skipped:
        print(f"Skipped {reason}")


if __name__ == "__main__":
    main()
