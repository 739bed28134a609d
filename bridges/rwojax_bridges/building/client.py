"""Starting the Habitat worker, talking to it, and making sure that it ends."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import weakref
from pathlib import Path
from typing import IO, Any

from gymnasium.error import DependencyNotInstalled

from rwojax_bridges.building import worker
from rwojax_bridges.building.survey import SceneError

VARIABLE = "RWO_HABITAT_PYTHON"
INSTALL = (
    "Install Habitat-Sim with `conda create -n habitat python=3.12 habitat-sim withbullet headless "
    f"-c conda-forge -c aihabitat`, and set {VARIABLE} to that environment's bin/python."
)

_EXIT_SECONDS = 2.0
_LOG_BYTES, _LOG_LINES, _STACK_LINES = 20_000, 5, 4
_NO_CONTEXT = (
    "Habitat could not start OpenGL. Install the headless build and an EGL driver, and set gpu to "
    "a CUDA device's number, or to -1 for Mesa, which needs Habitat-Sim 0.3.2 or later."
)


def _find_python() -> str:
    if not (named := os.environ.get(VARIABLE)):
        raise DependencyNotInstalled(f"{VARIABLE} is not set. {INSTALL}")
    if (python := shutil.which(Path(named).expanduser())) is None:
        raise DependencyNotInstalled(f"{VARIABLE}={named} is not a program. {INSTALL}")
    return python


def _end(process: subprocess.Popen, grace: float) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(grace)
    # The whole group, since the named Python may be a script that starts the real one.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _release(process: subprocess.Popen, channel: socket.socket, log: IO[bytes]) -> None:
    channel.close()  # which tells the worker to finish
    if process.returncode is None:
        _end(process, _EXIT_SECONDS)
    log.close()


class Worker:
    """A running worker, which must start within `seconds`. `about` holds its versions."""

    def __init__(self, seconds: float) -> None:
        python = _find_python()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (`_release` closes it)
        self._channel, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [python, worker.__file__, str(theirs.fileno())],
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    env={"MAGNUM_LOG": "quiet", "HABITAT_SIM_LOG": "quiet", **os.environ},
                    start_new_session=True,
                )
            except OSError as error:
                self._channel.close()
                self._log.close()
                raise DependencyNotInstalled(
                    f"{VARIABLE}={python} does not run ({error.strerror}). {INSTALL}"
                ) from None
        # Runs once: on request, when this object is collected, or as Python exits.
        self.close = weakref.finalize(self, _release, self._process, self._channel, self._log)
        try:
            self.about = self.call("hello", seconds)
        except ChildProcessError as error:
            if "No module named" not in str(error):
                raise
            cause = str(error).splitlines()[-1].strip()
            raise DependencyNotInstalled(f"{VARIABLE}={python}: {cause}. {INSTALL}") from None

    def call(self, name: str, seconds: float, **arguments: Any) -> dict[str, Any]:
        """The answer of `worker.Service.<name>`. Any fault but a scene's ends the worker."""
        if not self.close.alive:
            raise ChildProcessError("The Habitat worker has ended. Make the environment again.")
        try:
            self._channel.settimeout(seconds)
            worker.send(self._channel, {"call": name, "seconds": seconds, **arguments})
            reply = worker.receive(self._channel)
        except TimeoutError:
            _end(self._process, 0)
            what = f"gave no answer to `{name}` in {seconds:g} s, and was stopped"
            raise self._failure(what, "If it is only slow, raise timeout.") from None
        except (EOFError, OSError, ValueError):
            _end(self._process, _EXIT_SECONDS)
            code = self._process.returncode
            how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise self._failure(f"died during `{name}` ({how})") from None
        except BaseException:  # after Ctrl-C, the next answer would belong to this request
            _end(self._process, 0)
            self.close()
            raise
        if "error" not in reply:
            return reply
        if reply["error"] == "scene":
            raise SceneError(reply["message"])
        self.close()
        if reply["error"] == "missing":
            python = os.environ.get(VARIABLE)
            raise DependencyNotInstalled(f"{VARIABLE}={python}, but {reply['message']}. {INSTALL}")
        raise ChildProcessError(f"The Habitat worker failed during `{name}`:\n{reply['message']}")

    def _failure(self, what: str, advice: str = "") -> ChildProcessError:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
        log, _, crash = self._log.read().decode(errors="replace").partition("Fatal Python error")
        self.close()
        # `skip_lighting` makes Habitat complain of a light map, which is never the cause.
        lines = [line for line in log.strip().splitlines() if "IBL" not in line][-_LOG_LINES:]
        stack = [line.strip() for line in crash.splitlines() if line.startswith("  File ")]
        if any("EGL" in line or "windowless context" in line for line in lines):
            advice = _NO_CONTEXT
        message = f"The Habitat worker {what}. {advice}".strip()
        if lines:
            message += "\n  ".join([" Its last output:", *(line[:400] for line in lines)])
        if stack:
            message += "\n  ".join(["\nIts stack, most recent call first:", *stack[:_STACK_LINES]])
        return ChildProcessError(message)
