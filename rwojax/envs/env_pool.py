"""Many copies of a Gymnasium environment, in spawned workers and perhaps in this process."""

import contextlib
import dataclasses
import functools
import os
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from multiprocessing import Pipe

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rwojax.core import stops
from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.envs import step_count, stepping
from rwojax.envs.env_worker import PATIENCE_SECONDS, REFUSAL, STEP, WAIT, EnvWorker, Job
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.reporting.machine import core_count
from rwojax.reporting.progress import say

_QUIET_SECONDS = 5.0  # if closing takes longer than this, the user is told
_WATCH_SECONDS = 0.5  # between checks that a silent worker is still alive


class _Process:
    """A worker process, started as a fresh interpreter.

    A fork would copy JAX's threads, and multiprocessing's `spawn` would rerun the user's script.
    """

    def __init__(self, job: Job, count: int) -> None:
        with blamed(f"Sending {job.name} to a worker"):
            self.first_message = cloudpickle.dumps((job, count))
        self._name, (self._connection, theirs) = job.name, Pipe()
        # -P stops a file in the current folder from shadowing a library, as in the main process.
        module = "-P", "-m", "rwojax.envs.env_worker"
        paths = [each for each in sys.path if isinstance(each, str)]  # imports skip non-strings too
        self.process = subprocess.Popen(
            [sys.executable, *module, str(theirs.fileno()), str(os.getpid()), *sys.argv],
            pass_fds=[theirs.fileno()],
            stdout=sys.__stderr__,
            env=os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(paths)},
            start_new_session=True,  # Ctrl-C is for the run, which must finish its round first
        )
        theirs.close()
        self._count, self._stuck, self._closed = count, False, False

    @contextlib.contextmanager
    def _alive(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError) as error:
            self.close()
            code = self.process.returncode
            how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise ChildProcessError(
                f"A worker that steps {self._name} has died ({how}); its own message, if any, is "
                "above."
            ) from error

    def send(self, message: bytes) -> None:
        with self._alive():
            self._connection.send_bytes(message)

    def receive(self) -> bytes:
        with self._alive():
            self._await_answer()
            answer = self._connection.recv_bytes()
        if answer.startswith(REFUSAL):
            raise InputError(answer[1:].decode())
        return answer[1:]

    def _await_answer(self) -> None:
        patience = PATIENCE_SECONDS * self._count
        deadline = time.monotonic() + patience
        while not self._connection.poll(_WATCH_SECONDS):
            # A process that the simulator has started may hold a dead worker's pipe open.
            if self.process.poll() is not None and not self._connection.poll():
                raise EOFError
            if time.monotonic() > deadline:
                self._stuck = True
                raise ChildProcessError(
                    f"A worker that steps {self._name} gave no answer for {patience:.0f} s."
                )

    def hang_up(self) -> None:
        self._connection.close()

    def close(self) -> None:
        self.hang_up()
        if self._closed:
            return
        self._closed = True
        try:
            if not self._ends_within(_QUIET_SECONDS) and not self._stuck:
                say(f"Waiting for {self._name} to close. Ctrl-C, twice, kills it.")
                if not self._ends_within(PATIENCE_SECONDS * self._count):
                    warnings.warn(f"{self._name} did not close, and was killed.", stacklevel=1)
        finally:
            if self.process.returncode != 0:  # the worker may have left child processes running
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, signal.SIGKILL)
                self.process.wait()

    def _ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None


class Pool:
    """`count` copies of an environment, divided among `workers` processes.

    If `here` is true, this process also takes a share. The results do not depend on which process
    steps a copy. No episode restarts automatically.
    """

    def __init__(self, job: Job, count: int, workers: int, here: bool) -> None:
        shares = [np.s_[first :: workers + here] for first in range(workers + here)]
        self._own_share, self._shares = shares[0], shares[here:]
        self._orders, self.report_type = np.zeros(count, job.order_type), job.report_type
        self.processes, self._counted = workers + here, job.counted
        self.workers: list[_Process] = []
        self._worker: EnvWorker | None = None
        with contextlib.ExitStack() as failed:
            failed.callback(self.close)
            self.workers.extend(_Process(job, len(self._orders[each])) for each in self._shares)
            for worker in self.workers:
                worker.send(worker.first_message)
            if here:
                self._worker = EnvWorker(job, len(self._orders[self._own_share]))
            for worker in self.workers:
                worker.receive()  # once it has made its copies
            failed.pop_all()

    def step(self, actions: np.ndarray, chosen: np.ndarray | bool = True) -> np.ndarray:
        """Step the `chosen` [N] copies with `actions` [N, ...], and return all reports [N]."""
        self._orders["seed"], self._orders["action"] = np.where(chosen, STEP, WAIT), actions
        return self._carry_out()

    def reset(self, chosen: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Reset the `chosen` [N] copies from `seeds` [N], and return all reports [N]."""
        self._orders["seed"] = np.where(chosen, np.asarray(seeds, np.int64), WAIT)
        return self._carry_out()

    def episode(self, seed: int, actions: np.ndarray) -> np.ndarray:
        """Play one episode in a pool of one copy, until the episode or `actions` ends.

        Returns the report of the reset, followed by the report of each step.
        """
        reports = [self.reset(np.ones(1, bool), np.array([seed]))]
        for action in actions:
            reports.append(now := self.step(action[None]))
            if now["terminated"][0] or now["truncated"][0]:
                break
        return np.frombuffer(b"".join(each.tobytes() for each in reports), self.report_type)

    def _carry_out(self) -> np.ndarray:
        if self._counted:
            step_count.spend(self._orders["seed"].tolist().count(STEP))
        reports = np.empty(len(self._orders), self.report_type)
        for worker, share in zip(self.workers, self._shares, strict=True):
            worker.send(self._orders[share].tobytes())
        if self._worker:
            reports[self._own_share] = self._worker.execute(self._orders[self._own_share])
        for worker, share in zip(self.workers, self._shares, strict=True):
            reports[share] = np.frombuffer(worker.receive(), self.report_type)
        return reports

    def close(self) -> None:
        with stops.undisturbed(), contextlib.ExitStack() as each:
            for worker in self.workers:
                worker.hang_up()  # so that they all close at once
                each.callback(worker.close)
            if self._worker:
                self._worker.close()


def _recipe(env: gym.Env) -> EnvSpec:
    """Return `env`'s spec without the wrappers that its entry point adds.

    The entry point adds those wrappers again, so the spec's JSON need not describe them.
    """
    assert env.spec is not None
    registered = gym.registry.get(env.spec.id, env.spec)
    return dataclasses.replace(env.spec, additional_wrappers=registered.additional_wrappers)


def _portable_spec(env: gym.Env) -> str | None:
    """Return the JSON from which another process can make `env`, or None if it cannot."""
    if env.spec is None or str(env.spec.entry_point).startswith("__main__"):
        return None
    try:
        return _recipe(env).to_json()
    except (ValueError, TypeError):
        return None


def process_count(env: gym.Env, count: int, workers: int) -> int:
    """Return the number of processes that should step `count` copies of `env`.

    With `workers=0`, a target that renders pictures gets a process for each core. Any other target
    gets one process, because its step costs less than a message between processes.
    """
    if _portable_spec(env) is None:
        if workers > 1:
            raise InputError("Workers need a target that is registered as module:Class.")
        return 1
    draws = ObservationSpec.of(env.observation_space).initial()[0].size > 0
    return min(workers or (core_count() if draws else 1), count)


class EnvPool(Pool):
    """`count` copies of the target `env`, in `processes` processes, including this process."""

    def __init__(
        self, env: gym.Env, senses: ObservationSpec, count: int, processes: int, state_size: int
    ) -> None:
        make, shape = functools.partial(gym.make, _recipe(env)), env.action_space.shape or ()
        job = Job("the target", make, shape, senses, state_size, not stepping.is_ours(env))
        super().__init__(job, count, processes - 1, here=True)
