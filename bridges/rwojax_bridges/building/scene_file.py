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
from rwojax_bridges.building.scene import FARTHEST_ORIGIN, is_export
from rwojax_bridges.building.survey import SceneError

MAX_BYTES = 2 << 30
ONLY_BARE = (
    "Only a bare scene can be scaled, turned or moved. To make this one bare, leave out "
    "scene_dataset, and move away any .stage_config.json that lies beside it"
)

_STAGE_CONFIG = ".stage_config.json"
_GLB_HEAD = struct.Struct("<4sIII4s")  # magic, version, size, and the JSON chunk's size and kind


def has_config(scene: Path) -> bool:
    """Whether a config of Habitat's says how the scene stands."""
    return scene.suffix == ".json" or scene.with_suffix(_STAGE_CONFIG).exists()


def read_triangles(path: Path) -> np.ndarray:
    """All of the file's triangles [N, 3, 3], in its own frame."""
    return _triangles(_read(path))


def _read(path: Path, materials: bool = False) -> trimesh.Scene:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 30} GiB")
        return trimesh.load_scene(path, skip_materials=not materials, process=False)
    except Exception as error:  # each format's parser has errors of its own
        cause = "It may be damaged or cut short. GLB, glTF, OBJ and PLY files can be read"
        raise SceneError(f"it cannot be read as a mesh ({error}). {cause}") from None


def _meshes(scene: trimesh.Scene) -> list[trimesh.Trimesh]:
    """With their nodes' transforms applied. A mirrored one has its faces turned back outwards."""
    return [each for each in scene.dump() if isinstance(each, trimesh.Trimesh)]


def _triangles(scene: trimesh.Scene) -> np.ndarray:
    triangles = np.concatenate([np.zeros((0, 3, 3)), *(mesh.triangles for mesh in _meshes(scene))])
    if not np.isfinite(triangles).all():
        raise SceneError("some of its vertices are not finite")
    if not triangles.any():
        raise SceneError("it has no triangles. Point clouds and Draco compression cannot be read")
    return triangles


def stand_up(path: Path, up: str, scale: float, folder: Path) -> tuple[Path, np.ndarray]:
    """A bare scene as a z-up GLB in metres, and its triangles. Any copy is written in `folder`."""
    triangles = scale * _triangles(scene := _read(path))
    survey.check_size(triangles, scale)
    if up == "auto" and is_export(triangles):  # a bare corridor would not tell
        up = "z"
    elif up == "auto":
        up, *others = survey.likely_ups(triangles)
        if others:
            choices = " or ".join(f"up={name}" for name in survey.AXES if name in (up, *others))
            raise SceneError(f"its shape does not tell which way is up. Set {choices}")
    placement = np.eye(4)
    placement[:3, :3] = scale * survey.upright(up)
    triangles = triangles @ survey.upright(up).T
    if is_far := _is_far(triangles):
        placement[:3, 3] = -triangles.min(axis=(0, 1))
    # Habitat's navmesh would take a mirrored floor for a ceiling.
    is_mirrored = any(np.linalg.det(scene.graph[n][0]) < 0 for n in scene.graph.nodes_geometry)
    if is_far or is_mirrored or path.suffix.lower() != ".glb":
        meshes = [mesh.apply_transform(placement) for mesh in _meshes(_read(path, materials=True))]
        content = trimesh.exchange.gltf.export_glb(trimesh.Scene(meshes))
    elif (path.suffix, up, scale) != (".glb", "z", 1):
        content = _placed(path, placement, folder)
    else:
        return path, triangles
    (copy := folder / "scene.glb").write_bytes(content)
    return copy, triangles + placement[:3, 3]


def _is_far(triangles: np.ndarray) -> bool:
    return bool(np.abs(triangles).max() > FARTHEST_ORIGIN + survey.MAX_SIDE)


def _parts(path: Path) -> tuple[dict, bytes]:
    """A GLB file's JSON, and the bytes after that."""
    content = path.read_bytes()
    end = _GLB_HEAD.size + _GLB_HEAD.unpack_from(content)[3]
    return json.loads(content[_GLB_HEAD.size : end]), content[end:]


def needs_light(path: Path) -> bool:
    """Whether the GLB file has a mesh with no material. Habitat lights those, and no others."""
    meshes = _parts(path)[0]["meshes"]
    return any("material" not in part for mesh in meshes for part in mesh["primitives"])


def _placed(path: Path, placement: np.ndarray, folder: Path) -> bytes:
    """The GLB file for `folder`, under one more node, whose matrix is `placement` [4, 4]."""
    # trimesh would drop the compressed textures of most scans, so only the JSON is edited.
    tree, rest = _parts(path)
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


def read_configured(path: Path) -> np.ndarray:
    """The triangles of a stage that a config describes. No copy can scale it or move it."""
    triangles = read_triangles(path)
    try:
        survey.check_size(triangles)
        if _is_far(triangles):
            raise SceneError(f"it lies over {FARTHEST_ORIGIN:g} m from its origin")
    except SceneError as error:
        raise SceneError(f"{error}. {ONLY_BARE}") from None
    return triangles


def as_configured(
    triangles: np.ndarray, up: list[float], front: list[float], trust: bool
) -> np.ndarray:
    """A stage's `triangles` turned z-up, by the `up` [3] and `front` [3] of its config."""
    likely = [] if trust else survey.likely_ups(triangles)
    if likely and max(np.dot(survey.AXES[name], up) for name in likely) < 0.5:
        raise SceneError(
            f"its config has {up} as up, but it seems to stand along {likely[0]}. Set `up` and "
            "`front` in its stage config. If the config is right, set up=config"
        )
    return triangles @ survey.rotation(np.array(up), np.array(front)).T
