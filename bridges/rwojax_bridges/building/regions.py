"""Telling a building or a circuit from the free space around it and within it.

Where walls are drawn as lines, the ground on both sides of them is free.
"""

import numpy as np
from scipy import ndimage

_HALF_GAP = 0.35  # metres; a break in a wall of less than twice this is no way out
_LEAST_EDGE = 0.1  # the share of a map's edge along which its surroundings run
# How much wall the enclosed space must have, as a multiple of what its surroundings have. Within
# a frame it takes more, since the space along the frame may itself be a circuit or a hall.
_OPEN_RATIO, _FRAMED_RATIO = 0.5, 1.3
_INFIELD_RATIO = 0.75  # with more wall than this beside its ring's, it is a house in a yard
_BRIDGED = 1.0  # metres; a ring that is blocked for less than twice this is still a ring


def edge_share(free: np.ndarray) -> float:
    """The share of the outermost cells of `free` [rows, columns] that are true."""
    return float(np.concatenate([free[0], free[-1], free[:, 0], free[:, -1]]).mean())


def without_surroundings(free: np.ndarray, resolution: float, framed: bool) -> np.ndarray:
    """`free` [rows, columns], less the space along its edge if that surrounds the real building.

    `framed` says that the space ends at a wall, and does not run off the image.
    """
    if edge_share(free) < _LEAST_EDGE:
        return free
    reach = round(_HALF_GAP / resolution)
    padded = np.pad(free, reach + 2, constant_values=True)
    if padded.all():
        return free
    regions = ndimage.label(ndimage.distance_transform_edt(padded) > reach)[0]  # the padding is 1
    walls = _outlines(regions)
    if walls[2:].max() < (_FRAMED_RATIO if framed else _OPEN_RATIO) * walls[1]:
        return free
    outside = ndimage.binary_dilation(regions == 1, np.ones((3, 3)), reach + 1, mask=padded)
    return free & ~outside[reach + 2 : -reach - 2, reach + 2 : -reach - 2]


def infields(regions: np.ndarray, labels: np.ndarray, resolution: float) -> list[int]:
    """Those `labels` [N] of `regions` [rows, columns] that another of them runs right around."""
    if len(labels) < 2:
        return []
    boxes, walls = ndimage.find_objects(regions), _outlines(regions)
    found = []
    for ring in labels:
        box, lesser = boxes[ring - 1], labels[walls[labels] < _INFIELD_RATIO * walls[ring]]
        within = [label for label in lesser if _holds(box, boxes[label - 1])]
        if not within:
            continue
        part = regions[box]
        grown = ndimage.maximum_filter(part == ring, 2 * round(_BRIDGED / resolution) + 1)
        beyond = np.unique(part[~ndimage.binary_fill_holes(grown)])
        found += [label for label in within if label not in beyond]
    return found


def _outlines(regions: np.ndarray) -> np.ndarray:
    """For each label, how many of its cells lie beside a wall."""
    inner = ndimage.binary_erosion(regions > 0, border_value=1)
    return np.bincount(regions[~inner], minlength=max(3, regions.max() + 1))


def _holds(outer: tuple[slice, ...], inner: tuple[slice, ...]) -> bool:
    return all(a.start < b.start and b.stop < a.stop for a, b in zip(outer, inner, strict=True))
