"""Some copies of a target in one process. Run as a module, it serves them to an `EnvPool`."""

import contextlib
import json
import sys
from multiprocessing.connection import Connection

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rwojax.core.errors import InputError
from rwojax.custom import stepping
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.reporting.streams import forgiving_output

STEP, WAIT = -1, -2  # in place of a reset's seed
REPORTS, REFUSAL = b"+", b"-"  # an answer starts with one of these


def order_type(env: gym.Env) -> np.dtype:
    return np.dtype([("seed", np.int64), ("action", np.float32, env.action_space.shape)])


def report_type(senses: ObservationSpec, state_size: int) -> np.dtype:
    """Orders and reports are flat records, so that they cross between processes as plain bytes."""
    picture, vector = senses.initial()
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
    def __init__(self, envs: list[gym.Env], senses: ObservationSpec, state_size: int) -> None:
        self._envs, self._spec = envs, senses
        self._reports = np.zeros(len(envs), report_type(senses, state_size))
        self._unknown = np.full(state_size, np.nan)

    def execute(self, orders: np.ndarray) -> np.ndarray:
        """Step, reset or leave each copy, and return the latest report of each."""
        for index, (env, (seed, action)) in enumerate(zip(self._envs, orders, strict=True)):
            if seed == WAIT:
                continue
            if seed == STEP:
                now = stepping.step(env, action.astype(env.action_space.dtype))
            else:
                now = stepping.reset(env, int(seed))
            told = stepping.told_state(now.info, self._unknown.size)
            state = self._unknown if told is None else told
            outcome = now.reward, now.terminated, now.truncated
            self._reports[index] = (*self._read(now), state, *outcome)
        return self._reports

    def _read(self, now: stepping.Step) -> tuple[np.ndarray, np.ndarray]:
        """A NaN reward often comes with a NaN observation. `VectorEnv` reports the reward."""
        return self._spec.read(now.observation) if np.isfinite(now.reward) else self._spec.initial()

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _serve(connection: Connection) -> None:
    spec, count, parts, state_size = json.loads(connection.recv_bytes())
    envs = [gym.make(EnvSpec.from_json(spec)) for _ in range(count)]
    orders = order_type(envs[0])
    worker = EnvWorker(envs, ObservationSpec.from_json(parts), state_size)
    with contextlib.closing(worker):
        while True:
            try:
                reports = worker.execute(np.frombuffer(connection.recv_bytes(), orders))
            except InputError as error:
                connection.send_bytes(REFUSAL + str(error).encode())
            else:
                connection.send_bytes(REPORTS + reports.tobytes())


if __name__ == "__main__":
    # The pool may close or be killed, and the terminal may close while the run saves.
    with contextlib.suppress(EOFError, ConnectionError), forgiving_output():
        _serve(Connection(int(sys.argv[1])))
