"""Putting scenes, plans and tape into a Habitat worker, and reading back the navmesh."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rwojax_bridges.building import drive, scene_file, urdf
from rwojax_bridges.building.client import Worker
from rwojax_bridges.building.indoors import Level
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.building.scene import tape_glb, to_glb
from rwojax_bridges.building.survey import SceneError

_LOADING = 10  # starting and loading a scene may take this many times `timeout`


@contextlib.contextmanager
def _naming(scene: str | Path) -> Iterator[None]:
    try:
        yield
    except SceneError as error:
        raise ValueError(f"{scene}: {error}.") from None


class Loader:
    """A worker, whose `cameras` are each a size and a field. A second camera shows the robot."""

    def __init__(self, cameras: list[tuple[int, float]], gpu: int | None, timeout: float) -> None:
        self._cameras, self._gpu, self.timeout = cameras, gpu, timeout
        self.worker = Worker(_LOADING * timeout)
        self._temporary = tempfile.TemporaryDirectory(prefix="rwojax-")
        self._folder, self._numbers = Path(self._temporary.name), itertools.count()
        self._lit = True

    @property
    def version(self) -> str:
        about = self.worker.about
        bullet = "with Bullet" if about["bullet"] else "without Bullet, which videos need"
        return f"habitat-sim {about['version']} on Python {about['python']}, {bullet}"

    def call(self, name: str, **arguments: Any) -> dict[str, Any]:
        return self.worker.call(name, self.timeout, **arguments)

    def _slow_call(self, name: str, **arguments: Any) -> dict[str, Any]:
        return self.worker.call(name, _LOADING * self.timeout, **arguments)

    def scene(
        self, scene: str | Path, dataset: str | Path | None, up: str, scale: float
    ) -> tuple[list[Level], np.ndarray]:
        """Load a user's scene. Returns its levels, and its stage's z-up triangles [N, 3, 3]."""
        with _naming(scene):
            if dataset is None and not scene_file.has_config(Path(scene)):
                if up == "config":
                    raise SceneError("up=config needs a stage config, and it has none")
                path, triangles = scene_file.stand_up(Path(scene), up, scale, self._folder)
                self._open_bare(path)
                return self._levels(), triangles
            if up not in ("auto", "config") or scale != 1:
                cause = "a config of Habitat's describes it, so up and scene_scale do not apply"
                raise SceneError(f"{cause}. {scene_file.ONLY_BARE}")
            if Path(scene).is_file() and Path(scene).suffix != ".json":
                scene_file.read_configured(Path(scene))  # to refuse it before the slow opening
            opened = self._open(str(scene), None if dataset is None else str(dataset))
            triangles = scene_file.read_configured(Path(opened["stage"]))
            frame = opened["up"], opened["front"]
            triangles = scene_file.as_configured(triangles, *frame, trust=up == "config")
            return self._levels(), triangles

    def plan(self, name: str, plan: Plan) -> list[Level]:
        """Load a plan as a scene. Returns its floor, which leaves out the tops of its furniture."""
        with _naming(name), self._written(to_glb(plan)) as path:
            self._open_bare(path)
            return [min(self._levels(), key=lambda level: level.height)]

    def lay_tape(self, route: np.ndarray) -> None:
        """Along `route` [N, 3], in place of any earlier tape."""
        with self._written(tape_glb(route)) as path:
            self.call("lay_tape", path=str(path))

    @contextlib.contextmanager
    def _written(self, content: bytes) -> Iterator[Path]:
        """A GLB file of a new name, since Habitat would take an earlier one from its cache."""
        path = self._folder / f"{next(self._numbers)}.glb"
        path.write_bytes(content)
        yield path
        path.unlink()

    def _open_bare(self, path: Path) -> None:
        if self._lit and not scene_file.needs_light(path):
            self.call("skip_lighting", folder=str(self._folder))
            self._lit = False
        self._open(str(path.absolute()), None)

    def _open(self, scene: str, dataset: str | None) -> dict[str, Any]:
        # Only Bullet loads a URDF: the robot's, or that of a dataset's cupboard or door.
        physics = len(self._cameras) > 1 or dataset is not None
        settings = {"gpu": self._gpu, "cameras": self._cameras, "physics": physics}
        return self._slow_call("open", scene=scene, dataset=dataset, **settings)

    def _levels(self) -> list[Level]:
        """Build the navmesh of the scene that is open, and then add the robot."""
        heights = self._slow_call("navigate", radius=drive.RADIUS, height=drive.HEIGHT)["heights"]
        levels = []
        for height in heights:
            grid = self._slow_call("floor", height=height)
            plan = Plan.from_free(grid["free"], grid["resolution"], Pose(*grid["corner"]))
            levels.append(Level(height, plan))
        if len(self._cameras) > 1:
            self._slow_call("add_robot", urdf=urdf.for_habitat())
        return levels

    def close(self) -> None:
        self.worker.close()
        self._temporary.cleanup()
