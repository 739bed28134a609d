"""Users' own tracks: a CSV file of centre-line points, resampled to our waypoint spacing."""

import math
import numbers
import warnings
from pathlib import Path

import numpy as np

from envs_jax.car.track import MAX_TURN, SPACING, Track, make_track
from envs_jax.car.track_cells import COMMENT, coordinates, find_delimiter, split_rows
from envs_jax.car.track_columns import find_points, refuse_degrees

MAX_BYTES = 20_000_000
MIN_LENGTH = 20.0
MAX_LENGTH = 250_000.0  # float32 still places a car to 0.02 units

_FAR = 10_000.0  # a track that starts further out is moved to the origin, to suit float32
_SHARP = np.radians(80)  # a bend this large at one point is a corner, not a sampled curve
_LISTED_CORNERS = 5


def load_track(path: str | Path, scale: float = 1.0) -> Track:
    """Read a track's centre line from a CSV file, and resample it to evenly spaced waypoints.

    The track is a closed loop if its last point is near its first, within twice the median gap
    between points.

    Args:
        path: A UTF-8 file of up to 20 MB, with the x and y of one point in each row.
        scale: The number of track units in one unit of the file.

    Returns:
        The track, with waypoints about 3.5 track units apart. A track that starts more than
            10,000 units from the origin along x or y is moved to the origin.

    Raises:
        ValueError: If the file cannot be used, if `scale` is not a number above 0, or if the
            scaled track is not 20 to 250,000 units long.

    Warns:
        UserWarning: If a corner is too tight for the car. The warning names its line in the file.
    """
    if (
        isinstance(scale, bool)
        or not isinstance(scale, numbers.Real)
        or not 0 < float(scale) < math.inf
    ):
        raise ValueError(f"The track's scale must be a number above 0, not {scale!r}.")
    try:
        lines, points = _read_points(Path(path))
        with np.errstate(all="ignore"):  # an overflow is reported as a track that is too long
            scaled = scale * points
            waypoints, closed = _resample(scaled)
    except ValueError as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise ValueError(f"{path}{joint}{error}") from None

    if corners := _tight_corners(waypoints, closed):
        places = []
        for index, radius in corners[:_LISTED_CORNERS]:
            nearest = np.linalg.norm(scaled - waypoints[index], axis=1).argmin()
            x, y = points[nearest]
            places.append(f"line {lines[nearest]} (x={x:.8g}, y={y:.8g}, radius {radius:.1f})")
        rest = len(corners) - len(places)
        warnings.warn(
            f"{path}: too tight for the car, whose tightest corner has a radius of "
            f"{SPACING / MAX_TURN:.1f} units, near {', '.join(places)}"
            f"{f' and {rest} more' if rest else ''}. Round the corners off or raise track_scale.",
            stacklevel=2,
        )
    return make_track(waypoints - waypoints[0] * (abs(waypoints[0]).max() > _FAR), closed)


def _read_points(path: Path) -> tuple[list[int], np.ndarray]:
    """The points' line numbers [N] and their coordinates [N, 2]."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read it ({error.strerror}). Give a CSV file's path.") from None
    if len(content) > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES // 10**6} MB. Keep fewer points.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text. Save it as CSV UTF-8.") from None

    delimiter = find_delimiter(text)
    rows = list(split_rows(text, delimiter))
    start, columns = find_points(rows, text)
    # Text that stands alone below the table is a footnote.
    while sum(map(bool, rows[-1][1])) == 1 and "".join(rows[-1][1])[0].isalpha():
        rows.pop()
    rows = [
        (line, [cells[column] if column < len(cells) else "" for column in columns])
        for line, cells in rows[start:]
        if not COMMENT.match(cells[0])
    ]
    points = coordinates(rows, delimiter)
    refuse_degrees(rows[0][0], points)
    return [line for line, _ in rows], points


def _resample(points: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return waypoints [M, 2] along `points` [N, 2], and whether they form a loop."""
    gaps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    if not gaps.any():
        raise ValueError("a track needs at least 2 different points. Add some.")
    _check_length(gaps.sum() if np.isfinite(gaps).all() else math.inf)
    ends_meet = math.dist(points[0], points[-1]) <= 2.000001 * np.median(gaps[gaps > 0])
    # The ends of two or three points in a line are close too, but make no loop.
    closed = bool(ends_meet and np.linalg.matrix_rank(points - points[0], rtol=1e-6) == 2)

    # Dropping crowded points removes repeats, and jitter that would count as distance.
    kept, end = [points[0].tolist()], points[0 if closed else -1].tolist()
    for point in points.tolist():
        if math.dist(point, kept[-1]) >= SPACING / 2:
            kept.append(point)
    while kept and math.dist(kept[-1], end) < SPACING / 2:
        kept.pop()
    if not kept:
        _check_length(0.0)

    curve = _curve(np.array([*kept, end]), closed)
    along = np.append(0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum())
    _check_length(along[-1])
    stops = np.linspace(0, along[-1], round(along[-1] / SPACING) + 1)[: -1 if closed else None]
    waypoints = np.column_stack([np.interp(stops, along, axis) for axis in curve.T])
    # A waypoint whose two neighbours coincide would have no forward direction.
    chords = np.linalg.norm(np.roll(waypoints, 1, axis=0) - np.roll(waypoints, -1, axis=0), axis=1)
    if chords[slice(None) if closed else slice(1, -1)].min() < 1e-6:
        raise ValueError("the track turns straight back on itself. Put the points in order.")
    return waypoints, closed


def _check_length(length: float) -> None:
    if not MIN_LENGTH <= length <= MAX_LENGTH:
        raise ValueError(
            f"the track is {length:,.6g} units long, outside the limits of {MIN_LENGTH:,.0f} to "
            f"{MAX_LENGTH:,.0f}. {'Raise' if length < MIN_LENGTH else 'Lower'} track_scale."
        )


def _curve(points: np.ndarray, closed: bool) -> np.ndarray:
    """Return a dense line [M, 2] through `points` [N, 2], made of cubic Bézier pieces.

    A short neighbouring piece limits the length of a piece's handles, so a long straight does not
    bulge as it would in a spline.
    """
    chords = np.diff(points, axis=0)
    sides = np.vstack([chords[-1 if closed else 0], chords, chords[0 if closed else -1]])
    lengths = np.linalg.norm(sides, axis=1, keepdims=True)
    before, after = (sides / lengths)[:-1], (sides / lengths)[1:]
    bend = np.sum(before * after, axis=1, keepdims=True)
    tangents = before * lengths[1:] + after * lengths[:-1]  # of the circle through three points
    tangents *= (bend > np.cos(_SHARP)) / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-12)
    leaving = tangents * np.minimum(lengths[1:], 2 * lengths[:-1]) / 3
    arriving = tangents * np.minimum(lengths[:-1], 2 * lengths[1:]) / 3

    counts = np.ceil(2 * lengths[1:-1, 0]).astype(int)
    where = np.interp(np.arange(counts.sum()), np.append(0, counts.cumsum()), range(len(points)))
    i, t = where.astype(int), where[:, None] % 1
    curve = points[i] + t**2 * (3 - 2 * t) * chords[i]
    curve += 3 * t * (1 - t) * ((1 - t) * leaving[i] - t * arriving[i + 1])
    return np.vstack([curve, points[-1]])


def _tight_corners(waypoints: np.ndarray, closed: bool) -> list[tuple[int, float]]:
    """The waypoint and radius at the apex of each corner that is too tight, tightest first."""
    steps = np.diff(waypoints @ [1, 1j], append=waypoints[0] @ [1, 1j])
    turns = abs(np.angle(steps * np.roll(steps, 1).conj()))
    if not closed:
        turns[[0, -1]] = 0
    tight = np.flatnonzero(turns > 1.02 * MAX_TURN)  # resampling adds a little to a turn
    runs = np.split(tight, np.flatnonzero(np.diff(tight) > 3) + 1) if len(tight) else []
    if closed and len(runs) > 1 and tight[0] + len(turns) - tight[-1] <= 3:
        runs[0] = np.append(runs.pop(), runs[0])
    apexes = sorted((run[turns[run].argmax()] for run in runs), key=lambda apex: -turns[apex])
    return [(apex, SPACING / turns[apex]) for apex in apexes]
