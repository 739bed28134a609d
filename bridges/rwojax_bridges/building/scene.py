"""Plans as GLB scenes that Habitat-Sim can load: z up, with unlit materials."""

import math
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from rwojax_bridges.building import insets, scenery
from rwojax_bridges.building.maps import load_map
from rwojax_bridges.building.plan import HEIGHTS, Cell, Plan, Pose

_UNLIT = "KHR_materials_unlit"
FARTHEST_ORIGIN = 1000.0  # metres; a GLB's float32 cannot hold surveyors' coordinates


def export_scene(map_path: str | Path, out_path: str | Path) -> None:
    """Write the ROS map at `map_path` as a new GLB file, in the map's own coordinates."""
    out_path = Path(out_path)
    if out_path.suffix != ".glb":
        raise ValueError(f"Habitat knows a scene by its suffix, so {out_path} must end in .glb.")
    content = to_glb(load_map(map_path))
    try:
        with out_path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise ValueError(f"{out_path} exists. Remove it, or choose another name.") from None
    except OSError as error:
        raise ValueError(f"Cannot write {out_path}: {error.strerror}.") from None


def to_glb(plan: Plan) -> bytes:
    cells, resolution, origin = plan
    if math.hypot(origin.x, origin.y) > FARTHEST_ORIGIN:
        origin = Pose(yaw=origin.yaw)
    placement = trimesh.transformations.rotation_matrix(origin.yaw, [0, 0, 1])
    placement[:2, 3] = origin.x, origin.y
    surfaces = [
        scenery.floor(cells, resolution, under_walls=False),
        scenery.ceiling(cells, resolution),
        *scenery.uprights(cells, resolution),
    ]
    return _glb(surfaces, placement)


def is_export(triangles: np.ndarray) -> bool:
    """Whether `to_glb` made `triangles` [N, 3, 3]: its ceiling is one quad that overhangs."""
    heights, top = triangles[..., 2], HEIGHTS[Cell.WALL]
    is_ceiling = (heights == top).all(axis=1)
    if (heights.min(), heights.max(), is_ceiling.sum()) != (0, top, 2):
        return False
    spans = [np.ptp(triangles[part, :, :2], axis=(0, 1)) for part in (is_ceiling, ~is_ceiling)]
    return bool((spans[0] > spans[1]).all())


def tape_glb(route: np.ndarray) -> bytes:
    """Tape along the z-up `route` [N, 3]. It is y-up, since Habitat takes an object's file so."""
    tape = scenery.tape(route[:, :2], scenery.TAPE_WIDTH, insets.ROUTE_COLOUR)
    tape.corners[..., 2] += np.column_stack([route[:-1, 2], route[1:, 2]])[:, [0, 1, 1, 0]]
    return _glb([tape], trimesh.transformations.rotation_matrix(-math.pi / 2, [1, 0, 0]))


def _glb(surfaces: list[scenery.Surface], placement: np.ndarray) -> bytes:
    meshes = [_mesh(surface, placement) for surface in surfaces]
    return trimesh.exchange.gltf.export_glb(trimesh.Scene(meshes), tree_postprocessor=_unlight)


def _mesh(surface: scenery.Surface, placement: np.ndarray) -> trimesh.Trimesh:
    material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=Image.fromarray(surface.texture), metallicFactor=0.0
    )
    uv = surface.uv.reshape(-1, 2) * [1, -1] + np.array([0, 1])  # trimesh counts rows upwards
    return trimesh.Trimesh(
        trimesh.transform_points(surface.corners.reshape(-1, 3), placement),
        surface.faces,
        visual=trimesh.visual.TextureVisuals(uv, material),
        process=False,
    )


def _unlight(tree: dict) -> None:
    """Habitat gives a bare scene no lights, and draws lit materials nearly black."""
    tree["extensionsUsed"] = [_UNLIT]
    for material in tree["materials"]:
        material["extensions"] = {_UNLIT: {}}
