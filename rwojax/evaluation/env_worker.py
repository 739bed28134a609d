"""Some copies of a target in one process. Run as a module, it serves them to an `EnvPool`."""

import contextlib
import json
import sys
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rwojax.evaluation.targets import told_state
from rwojax.policies.observation_spec import ObservationSpec

STEP, WAIT = -1, -2  # in place of a reset's seed


def order_type(env: gym.Env) -> np.dtype:
    return np.dtype([("seed", np.int64), ("action", np.float32, env.action_space.shape)])


def report_type(env: gym.Env, state_size: int) -> np.dtype:
    """Orders and reports are flat records, so that they cross between processes as plain bytes."""
    picture, vector = ObservationSpec.of(env.observation_space).initial()
    return np.dtype(
        [
            ("picture", np.uint8, picture.shape),
            ("vector", np.float32, vector.shape),
            ("state", np.float32, (state_size,)),  # NaN if the target does not tell
            ("reward", np.float32),
            ("terminated", bool),
            ("truncated", bool),
        ]
    )


class EnvWorker:
    def __init__(self, envs: list[gym.Env], state_size: int) -> None:
        self._envs, self._spec = envs, ObservationSpec.of(envs[0].observation_space)
        self._reports = np.zeros(len(envs), report_type(envs[0], state_size))
        self._unknown = np.full(state_size, np.nan)

    def execute(self, orders: np.ndarray) -> np.ndarray:
        """Step, reset or leave each copy, and return the latest report of each."""
        for index, (env, (seed, action)) in enumerate(zip(self._envs, orders, strict=True)):
            if seed == WAIT:
                continue
            outcome: Any = 0.0, False, False
            if seed == STEP:
                observation, *outcome, info = env.step(action.astype(env.action_space.dtype))
            else:
                observation, info = env.reset(seed=int(seed))
            told = told_state(info, self._unknown.size)
            state = self._unknown if told is None else told
            self._reports[index] = (*self._spec.read(observation), state, *outcome)
        return self._reports

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _serve(connection: Connection) -> None:
    spec, count, state_size = json.loads(connection.recv_bytes())
    envs = [gym.make(EnvSpec.from_json(spec)) for _ in range(count)]
    orders = order_type(envs[0])
    with contextlib.closing(EnvWorker(envs, state_size)) as worker:
        while True:
            reports = worker.execute(np.frombuffer(connection.recv_bytes(), orders))
            connection.send_bytes(reports.tobytes())


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):  # the pool has closed, or was killed
        _serve(Connection(int(sys.argv[1])))
