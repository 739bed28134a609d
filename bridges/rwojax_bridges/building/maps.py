"""ROS occupancy maps: a YAML file and its image, read as ROS 2's map_server reads them."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from scipy import ndimage

from rwojax_bridges.building.occupancy import read_free
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.building.regions import edge_share, without_surroundings

MAX_YAML_BYTES = 65_536
MAX_SIDE = 250.0  # metres of free space

_KEYS = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
_MODES = ("trinary", "scale", "raw")
_SWITCH = {"0": False, "false": False, "no": False, "off": False}
_SWITCH |= {"1": True, "true": True, "yes": True, "on": True}
_FINEST, _COARSEST = 0.05, 0.1  # metres a cell, once loaded
_NARROWEST_GAP = 0.25


class _Header(NamedTuple):
    image: Path
    resolution: float
    origin: Pose
    negate: bool
    free_thresh: float
    occupied_thresh: float
    mode: str


def load_map(path: str | Path) -> Plan:
    """The map as a building: cropped, walled in, and with cells of 5 to 10 cm."""
    plan = read_map(path)
    free, resolution = plan.free, plan.resolution
    rows, columns = np.flatnonzero(free.any(axis=1)), np.flatnonzero(free.any(axis=0))
    if not len(rows):
        raise ValueError(f"{path} has no free space. Check negate, free_thresh and mode.")
    free = free[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    if (side := max(free.shape) * resolution) > MAX_SIDE:
        raise ValueError(
            f"The free space of {path} is {side:.0f} m across, and the limit is {MAX_SIDE:.0f} m. "
            "Check the resolution (metres a pixel), or crop the image."
        )
    origin = plan.origin.moved(columns[0] * resolution, rows[0] * resolution)
    free, resolution = _resample(free, resolution)
    free = without_surroundings(free, resolution, framed=edge_share(plan.free) == 0)
    # Stray laser beams leave slits in walls. No robot fits them, and they cost many triangles.
    gap = np.ones((round(_NARROWEST_GAP / resolution + 0.01),) * 2, bool)
    free = np.pad(ndimage.binary_opening(free, gap), 2)
    return Plan.from_free(free, resolution, origin.moved(-2 * resolution, -2 * resolution))


def read_map(path: str | Path) -> Plan:
    """The map cell for cell. Occupied and unknown cells are both walls."""
    try:
        header = _read_header(Path(os.path.expanduser(path)))  # noqa: PTH111 (it never raises)
        free = read_free(
            header.image, header.mode, header.negate, header.free_thresh, header.occupied_thresh
        )
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return Plan.from_free(free[::-1], header.resolution, header.origin)


def _resample(free: np.ndarray, resolution: float) -> tuple[np.ndarray, float]:
    if resolution > _COARSEST * 1.001:
        factor = math.ceil(resolution / _COARSEST - 1e-3)
        return free.repeat(factor, axis=0).repeat(factor, axis=1), resolution / factor
    factor = math.ceil(_FINEST / resolution - 1e-3)
    for axis in (0, 1):
        free = np.logical_and.reduceat(free, np.arange(0, free.shape[axis], factor), axis)
    return free, resolution * factor


def _read_fields(path: Path) -> dict[str, Any]:
    """The YAML's nodes by key. Scalars stay text, since YAML 1.1 takes 5e-2 for no number."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the map ({error.strerror}). Give its YAML file.") from None
    if len(content) > MAX_YAML_BYTES:
        raise ValueError(
            f"a map's YAML is at most {MAX_YAML_BYTES // 1024} KiB. Give the YAML, not its image."
        )
    try:
        root = next(yaml.compose_all(content, yaml.BaseLoader), None)
    except yaml.MarkedYAMLError as error:
        line = mark.line + 1 if (mark := error.problem_mark) else 1
        raise ValueError(f"malformed YAML on line {line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("this is not YAML in UTF-8. Give the map's YAML, not its image.") from None
    if not isinstance(root, yaml.MappingNode):
        raise ValueError(f"a map's YAML has a `key: value` line for each of {', '.join(_KEYS)}.")
    fields: dict[str, Any] = {}
    for key, node in root.value:
        if (name := _text(key)) in fields:
            raise ValueError(f"{name} is set again on line {key.start_mark.line + 1}. Keep one.")
        fields[name] = node
    if missing := [key for key in _KEYS if key not in fields]:
        raise ValueError(f"the map lacks {', '.join(missing)}. Add a `key: value` line for each.")
    return fields


def _text(node: Any) -> str:
    return node.value.strip() if isinstance(node, yaml.ScalarNode) else ""


def _wrong(node: Any, rule: str) -> ValueError:
    found = f", not {_text(node)[:40]!r}" if _text(node) else ""
    return ValueError(f"line {node.start_mark.line + 1}: {rule}{found}.")


def _number(node: Any, rule: str, low: float, high: float) -> float:
    try:
        value = float(_text(node))
    except ValueError:
        raise _wrong(node, rule) from None
    if not low <= value <= high:
        raise _wrong(node, rule)
    return value


def _read_header(path: Path) -> _Header:
    fields = _read_fields(path)
    if not _text(fields["image"]):
        raise _wrong(fields["image"], "image must name a PGM or PNG file")
    rule = "resolution must be 0.001 to 10 metres a pixel, with a decimal point"
    resolution = _number(fields["resolution"], rule, 0.001, 10)
    origin, rule = fields["origin"], "origin must be three numbers, as in [-10.0, -10.0, 0.0]"
    if not isinstance(origin, yaml.SequenceNode) or len(origin.value) != 3:
        raise _wrong(origin, rule)
    free, occupied = (
        _number(fields[key], f"{key} must be 0 to 1, with a decimal point", 0, 1)
        for key in ("free_thresh", "occupied_thresh")
    )
    if free > occupied:
        raise _wrong(fields["free_thresh"], "free_thresh must be at most occupied_thresh")
    if (negate := _SWITCH.get(_text(fields["negate"]).lower())) is None:
        raise _wrong(fields["negate"], "negate must be 0, 1, false or true")
    if (mode := _text(fields["mode"]).lower() if "mode" in fields else "trinary") not in _MODES:
        raise _wrong(fields["mode"], "mode must be trinary, scale or raw")
    pose = Pose(*(_number(node, rule, -1e8, 1e8) for node in origin.value))
    image = path.parent / _text(fields["image"])
    return _Header(image, resolution, pose, negate, free, occupied, mode)
