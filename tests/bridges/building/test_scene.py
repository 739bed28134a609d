import json
import struct

import numpy as np
import pytest
import trimesh

from rwojax_bridges.building import scenery
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.building.scene import export_scene


def test_a_scene_is_z_up_unlit_and_in_the_maps_frame(corridor, in_corridor, tmp_path):
    export_scene(corridor, tmp_path / "map.glb")
    content = (tmp_path / "map.glb").read_bytes()
    tree = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    assert all("KHR_materials_unlit" in material["extensions"] for material in tree["materials"])

    parts = list(trimesh.load_scene(tmp_path / "map.glb").geometry.values())
    centres, normals, areas = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("triangles_center", "face_normals", "area_faces")
    )
    floor, walls = normals[:, 2] > 0.9, np.abs(normals[:, 2]) < 0.1
    assert (
        areas[floor].sum() == pytest.approx(1.2 * (5 + 3.8), rel=0.05)
        and not centres[floor, 2].any()
    )
    assert areas[walls].sum() == pytest.approx(20 * 2.5)
    # Textures are the right way up: the walls' dark skirting board is at the floor.
    wall = next(part for part in parts if np.ptp(part.vertices[:, 2]) > 0)
    inside = wall.visual.uv * [1, 0.98] + [0, 0.01]
    colours = trimesh.visual.uv_to_color(inside, wall.visual.material.baseColorTexture)[:, :3]
    low = wall.vertices[:, 2] == 0
    assert colours[low].max() < 100 < 150 < colours[~low].min()
    assert all(in_corridor(x, y) for x, y, _ in (centres + 0.05 * normals)[floor | walls])


def test_the_floor_has_no_seam_for_a_pinhole_to_show_in():
    """Wherever floor cells meet, one rectangle covers the meeting and a centimetre round it."""
    free = np.pad(np.random.default_rng(0).random((12, 12)) < 0.8, 1)
    cells = Plan.from_free(free, 0.1, Pose()).cells
    low, _, high, _ = scenery.floor(cells, 0.1, under_walls=False).corners[..., :2].swapaxes(0, 1)
    for offset in ((0, 0), (0, 0.5), (0.5, 0), (1, 1), (1, 0.5), (0.5, 1)):
        points = 0.1 * (np.argwhere(free)[:, None, ::-1] + offset)
        assert ((low < points - 0.01) & (points + 0.01 < high)).all(axis=-1).any(axis=1).all()


def test_nothing_is_overwritten_or_left_behind(corridor, tmp_path):
    (tmp_path / "mine.glb").write_text("mine")
    for source, name, cause in (
        (corridor, "mine.glb", "exists"),
        (corridor, "map.obj", "must end in .glb"),
        (corridor, "nowhere/map.glb", "Cannot write"),
        (tmp_path / "none.yaml", "new.glb", "cannot read the map"),
    ):
        with pytest.raises(ValueError, match=cause):
            export_scene(source, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
