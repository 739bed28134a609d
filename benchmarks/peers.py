"""The peers that live in environments of their own, and the extras that live in ours."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

REQUIREMENTS = Path(__file__).with_name("requirements")
NAMES = ("sb3", "rejax", "memorax", "xopt")

_EXTRA_OF = {"box2d": "box2d", "dm-control": "dm-control", "mujoco-mjx": "brax"}


def python_of(environment: Path) -> Path:
    # Not resolved: the link's own place is what selects the environment.
    return environment.absolute() / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(name: str, environment: Path) -> None:
    """Make a virtual environment that holds the peer's pinned requirements."""
    if not python_of(environment).exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    requirements = REQUIREMENTS / f"{name}.txt"
    subprocess.run([python_of(environment), "-m", "pip", "install", "-r", requirements], check=True)


def missing_extras(*packages: str) -> str:
    """How to install those of `packages` that are missing, or nothing if none is."""
    extras = [_EXTRA_OF[name] for name in packages if not list(metadata.distributions(name=name))]
    return f"run `pip install -e '.[{','.join(extras)}]'`" if extras else ""
