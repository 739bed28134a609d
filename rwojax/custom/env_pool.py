"""Many copies of a target, shared between this process and spawned workers."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from multiprocessing import Pipe

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rwojax.core.errors import InputError
from rwojax.custom.env_worker import REFUSAL, STEP, WAIT, EnvWorker, order_type, report_type
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.reporting.machine import core_count

PATIENCE_SECONDS = 300.0
_GRACE_SECONDS = 5.0  # for a worker to close its targets


class _Process:
    """A fresh interpreter: a fork would copy JAX's threads, and `spawn` rerun the user's script."""

    def __init__(self, spec: str, count: int, senses: ObservationSpec, state_size: int) -> None:
        self._connection, theirs = Pipe()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "rwojax.custom.env_worker", str(theirs.fileno())],
            pass_fds=[theirs.fileno()],
            stdout=sys.__stderr__,
            env=os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the run, which must finish its round first
        )
        theirs.close()
        self.send(json.dumps([spec, count, senses.to_json(), state_size]).encode())

    @contextlib.contextmanager
    def _alive(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError) as error:
            raise ChildProcessError(
                "A worker that steps the target has died; its own message, if any, is above. "
                "With workers=1 the target runs in this process."
            ) from error

    def send(self, message: bytes) -> None:
        with self._alive():
            self._connection.send_bytes(message)

    def receive(self) -> bytes:
        with self._alive():
            if not self._connection.poll(PATIENCE_SECONDS):
                raise ChildProcessError(f"The target gave no answer for {PATIENCE_SECONDS:.0f} s.")
            answer = self._connection.recv_bytes()
        if answer.startswith(REFUSAL):
            raise InputError(answer[1:].decode())
        return answer[1:]

    def close(self) -> None:
        self._connection.close()
        try:
            self.process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _recipe(env: gym.Env) -> EnvSpec:
    """`env`'s spec, less the wrappers that its entry point adds, which JSON need not describe."""
    assert env.spec is not None
    registered = gym.registry.get(env.spec.id, env.spec)
    return dataclasses.replace(env.spec, additional_wrappers=registered.additional_wrappers)


def _portable_spec(env: gym.Env) -> str | None:
    """What another process needs to make `env`, unless only this one can."""
    if env.spec is None or str(env.spec.entry_point).startswith("__main__"):
        return None
    try:
        return _recipe(env).to_json()
    except (ValueError, TypeError):
        return None


def process_count(env: gym.Env, count: int, workers: int) -> int:
    """`workers`, or for 0 one a core if the target draws: other steps cost less than a message."""
    if _portable_spec(env) is None:
        if workers > 1:
            raise InputError("Workers need a target that is registered as module:Class.")
        return 1
    draws = ObservationSpec.of(env.observation_space).initial()[0].size > 0
    return min(workers or (core_count() if draws else 1), count)


class EnvPool:
    """`count` copies of `env`. The results do not depend on the number of `processes`."""

    def __init__(
        self, env: gym.Env, senses: ObservationSpec, count: int, processes: int, state_size: int
    ) -> None:
        self._shares = np.array_split(np.arange(count), processes)
        self._orders, self._type = np.zeros(count, order_type(env)), report_type(senses, state_size)
        spec = _portable_spec(env) or ""
        self.workers = [_Process(spec, len(each), senses, state_size) for each in self._shares[1:]]
        envs = [gym.make(_recipe(env)) for _ in self._shares[0]]
        self._worker = EnvWorker(envs, senses, state_size)

    def step(self, actions: np.ndarray) -> np.ndarray:
        """The reports [N] after `actions` [N, ...]. No episode restarts by itself."""
        self._orders["seed"], self._orders["action"] = STEP, actions
        return self._carry_out()

    def reset(self, chosen: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The reports [N] after the `chosen` [N] copies have restarted from their `seeds` [N]."""
        self._orders["seed"] = np.where(chosen, seeds, WAIT)
        return self._carry_out()

    def _carry_out(self) -> np.ndarray:
        for worker, share in zip(self.workers, self._shares[1:], strict=True):
            worker.send(self._orders[share].tobytes())
        own = self._worker.execute(self._orders[self._shares[0]]).tobytes()
        return np.frombuffer(b"".join([own, *map(_Process.receive, self.workers)]), self._type)

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
        self._worker.close()
