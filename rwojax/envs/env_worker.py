"""Copies of a Gymnasium environment in one process. Run as a module, this is a `Pool`'s worker."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
import gymnasium as gym
import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.envs import stepping
from rwojax.reporting.streams import forgiving_output

STEP, WAIT = -1, -2  # an order's `seed` is one of these codes, or else the seed of a reset
REPORTS, REFUSAL = b"+", b"-"  # an answer starts with one of these

PATIENCE_SECONDS = 300.0  # for one step of one copy, and for closing it
_ORPHAN_SECONDS = 1.0  # a worker must start closing this soon after its run is killed
_closing = threading.Event()
_PR_SET_PDEATHSIG = 1


class Job(NamedTuple):
    """What a worker needs. Orders and reports are flat records, which travel as plain bytes."""

    name: str  # for messages
    make: Callable[[], gym.Env]
    action_shape: tuple[int, ...]
    # Like an `ObservationSpec`: its `read` and `initial` each return a picture and a vector.
    senses: Any
    state_size: int = 0  # of `info["state"]`
    counted: bool = True  # whether steps are counted: true for a user's environment

    @property
    def order_type(self) -> np.dtype:
        return np.dtype([("seed", np.int64), ("action", np.float32, self.action_shape)])

    @property
    def report_type(self) -> np.dtype:
        picture, vector = self.senses.initial()
        return np.dtype(
            [
                ("picture", np.uint8, picture.shape),
                ("vector", np.float32, vector.shape),
                ("state", np.float32, (self.state_size,)),  # NaN if the target does not tell
                ("reward", np.float32),
                ("terminated", bool),
                ("truncated", bool),
            ]
        )


class EnvWorker:
    def __init__(self, job: Job, count: int) -> None:
        self._job, self._reports = job, np.zeros(count, job.report_type)
        self._unknown = np.full(job.state_size, np.nan)
        self._envs: list[gym.Env] = []
        # The run has made a copy already, and so has shown any warnings.
        with contextlib.ExitStack() as failed, warnings.catch_warnings(action="ignore"):
            failed.callback(self.close)
            with blamed(f"Making a copy of {job.name}"):
                self._envs.extend(job.make() for _ in range(count))
            if len({id(env.unwrapped) for env in self._envs}) < count:
                raise InputError(f"{job.name} must make a new environment each time it is called.")
            failed.pop_all()
        self._action_type = self._envs[0].action_space.dtype

    def execute(self, orders: np.ndarray) -> np.ndarray:
        """Step, reset or leave each copy, and return the latest report of each."""
        actions = orders["action"].astype(self._action_type)
        with blamed(f"Stepping {self._job.name}"):
            for index, seed in enumerate(orders["seed"].tolist()):
                if seed == STEP:
                    # A single discrete action is passed as a scalar, so that it can be a key.
                    action = actions[index] if actions.dtype.kind in "iu" else actions[index, ...]
                    self._report(index, stepping.step(self._envs[index], action))
                elif seed != WAIT:
                    self._report(index, stepping.reset(self._envs[index], seed))
        return self._reports.copy()

    def _report(self, index: int, now: stepping.Step) -> None:
        senses, size = self._job.senses, self._job.state_size
        told = stepping.told_state(now.info, size) if size else None
        # A NaN reward often comes with a NaN observation. Skip the observation, so that the caller
        # reports the reward.
        seen = senses.read(now.observation) if abs(now.reward) < np.inf else senses.initial()
        outcome = now.reward, now.terminated, now.truncated
        self._reports[index] = (*seen, self._unknown if told is None else told, *outcome)

    def close(self) -> None:
        while self._envs:
            stepping.close(self._envs.pop())


def _die_with(parent: int) -> None:
    """Make sure that this worker ends when the process `parent` dies.

    An idle worker sees its pipe close, and exits. A worker that is stuck in a step must be killed.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_ORPHAN_SECONDS / 2)
        if _closing.wait(_ORPHAN_SECONDS):
            time.sleep(PATIENCE_SECONDS)
        os.killpg(0, signal.SIGKILL)  # with any process that the simulator has started

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        # Native code may hold the interpreter's lock, which stops that thread. So the parent's
        # death also sends signal 3, whose handler is `alarm(3)`: a fatal SIGALRM in 3 seconds.
        libc = ctypes.CDLL(None)
        libc.signal(signal.SIGQUIT, libc.alarm)
        libc.prctl(_PR_SET_PDEATHSIG, signal.SIGQUIT)


def _allow_time_to_close() -> None:
    _closing.set()
    signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    if signal.alarm(0):  # the run is dead, so nothing else would end a `close` that hangs
        signal.alarm(int(PATIENCE_SECONDS))


def _serve(connection: Connection) -> None:
    message = connection.recv_bytes()
    try:
        with blamed("Loading the environment's maker in a worker"):
            job, count = cloudpickle.loads(message)  # from our own parent, and never from a file
        worker, orders = EnvWorker(job, count), job.order_type
    except InputError as error:
        connection.send_bytes(REFUSAL + str(error).encode(errors="replace"))
        return
    with contextlib.ExitStack() as stack:
        stack.callback(worker.close)
        stack.callback(_allow_time_to_close)
        answer = REPORTS
        while True:
            connection.send_bytes(answer)
            try:
                reports = worker.execute(np.frombuffer(connection.recv_bytes(), orders))
                answer = REPORTS + reports.tobytes()
            except InputError as error:
                answer = REFUSAL + str(error).encode(errors="replace")


if __name__ == "__main__":
    descriptor, parent = map(int, sys.argv[1:3])
    sys.argv = sys.argv[3:]  # the run's own, for a simulator that parses them
    _die_with(parent)
    # A scheduler signals every process, and the run needs its workers until it has saved.
    signal.signal(signal.SIGTERM, lambda *_: None)
    # The pool may close or be killed, and the terminal may close while the run saves.
    with contextlib.suppress(EOFError, ConnectionError), forgiving_output():
        _serve(Connection(descriptor))
