"""Reading a user's scene, and writing the copy of it that Habitat-Sim will take the right way up.

Habitat takes a bare GLB as z-up and in metres. It has a scale for stages, but its navmesh ignores
that, so the copy holds the turn and the scale itself.
"""

import json
import os
import struct
import urllib.parse
from pathlib import Path

import numpy as np
import trimesh

from rwojax_bridges.building import survey
from rwojax_bridges.building.scene import is_export
from rwojax_bridges.building.survey import SceneError

MAX_BYTES = 2 << 30

_STAGE_CONFIG = ".stage_config.json"
_GLB_HEAD = struct.Struct("<4sIII4s")  # magic, version, size, and the JSON chunk's size and kind


def has_config(scene: Path) -> bool:
    """Whether a config of Habitat's says how the scene stands."""
    return scene.suffix == ".json" or scene.with_suffix(_STAGE_CONFIG).exists()


def read_triangles(path: Path) -> np.ndarray:
    """All of the file's triangles [N, 3, 3], in its own frame."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 30} GiB")
        triangles = trimesh.load_scene(path, skip_materials=True, process=False).triangles
    except Exception as error:  # each format's parser has errors of its own
        raise SceneError(f"it cannot be read as a mesh ({error}). Give a GLB file") from None
    if not np.isfinite(triangles).all():
        raise SceneError("some of its vertices are not finite")
    return triangles


def stand_up(path: Path, up: str, scale: float, folder: Path) -> tuple[Path, np.ndarray]:
    """A bare scene as a z-up GLB in metres, and its triangles. Any copy is written in `folder`."""
    triangles = scale * read_triangles(path)
    survey.check_size(triangles, "scene_scale" if scale == 1 else f"scene_scale (now {scale:g})")
    if up == "auto" and is_export(triangles):  # a bare corridor would not tell
        up = "z"
    elif up == "auto":
        up, *others = survey.likely_ups(triangles)
        if others:
            choices = " or ".join(f"up={name}" for name in (up, *others))
            raise SceneError(f"its shape does not tell which way is up. Set {choices}")
    turn = survey.upright(up)
    if (path.suffix, up, scale) != (".glb", "z", 1):
        placement = np.eye(4)
        placement[:3, :3] = scale * turn
        content = _placed(path, placement, folder)
        (path := folder / "scene.glb").write_bytes(content)
    return path, triangles @ turn.T


def _placed(path: Path, placement: np.ndarray, folder: Path) -> bytes:
    """The scene as a GLB for `folder`, under one more node, whose matrix is `placement` [4, 4]."""
    if path.suffix.lower() != ".glb":
        return trimesh.load_scene(path).apply_transform(placement).export(file_type="glb")
    # trimesh would drop the compressed textures of most scans, so only the JSON is edited.
    content = path.read_bytes()
    end = _GLB_HEAD.size + _GLB_HEAD.unpack_from(content)[3]
    tree, rest = json.loads(content[_GLB_HEAD.size : end]), content[end:]
    scene = tree["scenes"][tree.setdefault("scene", 0)]
    tree["nodes"].append({"matrix": placement.T.ravel().tolist(), "children": scene["nodes"]})
    scene["nodes"] = [len(tree["nodes"]) - 1]
    way_back = urllib.parse.quote(os.path.relpath(path.parent.resolve(), folder.resolve()))
    for part in (*tree.get("buffers", ()), *tree.get("images", ())):
        if not part.get("uri", "data:").startswith("data:"):
            part["uri"] = f"{way_back}/{part['uri']}"
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    size = _GLB_HEAD.size + len(text) + len(rest)
    return _GLB_HEAD.pack(b"glTF", 2, size, len(text), b"JSON") + text + rest


def check_configured(path: Path, up: list[float], front: list[float], trust: bool) -> np.ndarray:
    """The z-up triangles of a stage whose config gives its `up` [3] and `front` [3]."""
    triangles = read_triangles(path)
    survey.check_size(triangles, "scene_scale, with the bare file as the scene")
    likely = [] if trust else survey.likely_ups(triangles)
    if likely and max(np.dot(survey.AXES[name], up) for name in likely) < 0.5:
        raise SceneError(
            f"its config has {up} as up, but it seems to stand along {likely[0]}. Set `up` and "
            "`front` in its stage config. If the config is right, set up=config"
        )
    return triangles @ survey.rotation(np.array(up), np.array(front)).T
