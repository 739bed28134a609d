"""The small pictures laid over a video frame: the head camera's two, and the route on the plan."""

import numpy as np
from PIL import Image, ImageDraw

from rwojax_bridges.building.plan import Cell, Plan, Pose
from rwojax_bridges.building.urdf import MAX_DEPTH

FRAME = 480
ROUTE_COLOUR = (255, 168, 20)

_INSET, _MARGIN = 104, 8
_NEAR_TO_FAR = np.array([(255, 236, 160), (240, 130, 70), (150, 50, 120), (24, 18, 60)])


def add_insets(
    frame: np.ndarray, head: dict[str, np.ndarray], plan: Plan, route: np.ndarray, pose: Pose
) -> np.ndarray:
    """A copy of `frame` [FRAME, FRAME, 3] with the insets along its top."""
    stops = np.linspace(0, 1, len(_NEAR_TO_FAR))
    farness = np.sqrt(head["depth"][..., 0] / MAX_DEPTH)
    depth = np.dstack([np.interp(farness, stops, channel) for channel in _NEAR_TO_FAR.T])
    canvas = Image.fromarray(frame)
    for left, picture in (
        (_MARGIN, Image.fromarray(head["rgb"])),
        (2 * _MARGIN + _INSET, Image.fromarray(depth.astype(np.uint8))),
        (FRAME - _MARGIN - _INSET, _route_map(plan, route, pose)),
    ):
        canvas.paste("white", (left - 1, _MARGIN - 1, left + _INSET + 1, _MARGIN + _INSET + 1))
        canvas.paste(picture.resize((_INSET, _INSET), Image.Resampling.BILINEAR), (left, _MARGIN))
    return np.array(canvas)


def _route_map(plan: Plan, route: np.ndarray, pose: Pose) -> Image.Image:
    """A square of the plan around `route` [N, 2], with y upwards."""
    size, side = 2 * _INSET, np.ptp(route, axis=0).max() + 4.0
    corner = (route.min(axis=0) + route.max(axis=0) - side) / 2
    x, y = (corner[:, None] + side * (np.arange(size) + 0.5) / size) // plan.resolution
    inside = ((y >= 0) & (y < plan.cells.shape[0]))[:, None] & (x >= 0) & (x < plan.cells.shape[1])
    cells = plan.cells.take(y.astype(int), 0, mode="clip").take(x.astype(int), 1, mode="clip")
    colours = np.array([(44, 48, 58), (232, 232, 228)], np.uint8)
    picture = Image.fromarray(colours[(inside & (cells < Cell.WALL)).astype(int)])
    pen = ImageDraw.Draw(picture)
    pen.line(((route - corner) * size / side).ravel().tolist(), ROUTE_COLOUR, 4, joint="curve")
    pen.circle(((pose[:2] - corner) * size / side).tolist(), 7, (220, 40, 40), "white", 2)
    return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
