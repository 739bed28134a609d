"""Users' own tracks: a CSV file of centre-line points, resampled to our waypoint spacing."""

import csv
import io
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from envs_jax.car.track import MAX_TURN, SPACING, Track, make_track

MAX_BYTES = 20_000_000
MIN_LENGTH = 20.0
MAX_LENGTH = 250_000.0  # float32 still places a car to 0.02 units

_DELIMITERS = "\t;| ,"  # the comma comes last, since it also splits decimal commas
_HEAD_ROWS = 100  # in which the delimiter, the header and the first point are sought
_FAR = 10_000.0  # a track that starts further out is moved to the origin, to suit float32
_SHARP = np.radians(80)  # a bend this large at one point is a corner, not a sampled curve
_LISTED_CORNERS = 5

_NUMBER = r"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{1} ']\d{{3}})+|\d+)(?:[{0}]\d*)?|[{0}]\d+)(?:e[-+]?\d+)?"
_NUMBERS = {".": re.compile(_NUMBER.format(".", ",")), ",": re.compile(_NUMBER.format(",", "."))}
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # but not a spreadsheet's #N/A or #DIV/0!
_TYPOGRAPHY = str.maketrans("−’\u00a0\u202f", "-'  ")
_POSITION_WORDS = {"m", "meters", "metres", "units", "pos", "position", "center", "centre", "coord"}

_Row = tuple[int, list[str]]  # a line number and its cells


def load_track(path: str | Path, scale: float = 1.0) -> Track:
    """The track in a CSV file, one of whose units is `scale` track units.

    Raises `ValueError` for a file that cannot be used, and warns of corners that are too tight.
    """
    if isinstance(scale, bool) or not isinstance(scale, int | float) or not 0 < scale < math.inf:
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
    text = content.decode("utf-8-sig", errors="replace").translate(_TYPOGRAPHY)
    if "\0" in text:
        raise ValueError("not UTF-8 text. Save it as CSV UTF-8.")

    delimiter = _delimiter(text)
    rows = list(_rows(text, delimiter))
    start, columns = _layout(rows[:_HEAD_ROWS])
    # Text that stands alone below the table is a footnote.
    while sum(map(bool, rows[-1][1])) == 1 and "".join(rows[-1][1])[0].isalpha():
        rows.pop()
    rows = [
        (line, [cells[column] if column < len(cells) else "" for column in columns])
        for line, cells in rows[start:]
        if not _COMMENT.match(cells[0])
    ]
    return [line for line, _ in rows], _coordinates(rows, delimiter)


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    # Closing up "# x y" keeps a commented header above its columns when spaces part them.
    source = io.StringIO(re.sub("(?m)^# +", "#", text), newline=None)
    lines = (line.strip(" \n") + "\n" for line in source)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: not CSV ({error}). Check its quotation marks.") from None


def _number(cell: str, mark: str) -> float:
    """`cell` read with `mark` as its decimal mark, or NaN."""
    if not _NUMBERS[mark].fullmatch(cell.lower()):
        return math.nan
    return float(re.sub("[., ']", lambda found: "." * (found[0] == mark), cell))


def _numeric_columns(cells: list[str]) -> list[int]:
    patterns = _NUMBERS.values()
    return [i for i, cell in enumerate(cells) if any(p.fullmatch(cell.lower()) for p in patterns)]


def _delimiter(text: str) -> str:
    """The first delimiter that finds two numbers on a line about as often as any other does."""
    sample = [line[:2000] for line in text.splitlines() if line.strip(_DELIMITERS)][:_HEAD_ROWS]
    counts = {}
    for delimiter in _DELIMITERS:
        rows = (
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in sample
        )
        counts[delimiter] = sum(len(_numeric_columns([*map(str.strip, r)])) > 1 for r in rows)
    return next((d for d in counts if 2 * counts[d] > max(counts.values())), ",")


def _named_columns(line: int, cells: list[str]) -> list[int] | None:
    """The x and y columns, if `cells` is a header that names them."""
    names = [{*map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", cell))} for cell in cells]
    columns = []
    for axis in ({"x", "east", "easting"}, {"y", "north", "northing"}):
        found = [i for i, words in enumerate(names) if words & axis]
        found = [i for i in found if names[i] <= axis | _POSITION_WORDS] or found
        columns.append([i for i in found if cells[i].lower() in axis] or found)
    if not all(columns) or columns[0] == columns[1]:
        if any(words & {"lat", "latitude"} for words in names):
            raise ValueError(f"line {line}: latitudes are no lengths. Project them to x and y.")
        return None
    if max(map(len, columns)) > 1:
        raise ValueError(f"line {line}: several columns could be x or y. Name just two x and y.")
    return columns[0] + columns[1]


def _layout(rows: list[_Row]) -> tuple[int, list[int]]:
    """The index of the first row of points, and the x and y columns."""
    numeric = [[] if _COMMENT.match(cells[0]) else _numeric_columns(cells) for _, cells in rows]
    headers = [i for i, columns in enumerate(numeric) if len(columns) < 2]
    body = [i for i, columns in enumerate(numeric) if len(columns) > 1]
    if not body:
        place = f"line {rows[-1][0]}: " if rows else "it is empty: "
        raise ValueError(f"{place}found no points. Write one a line, as x and y: 12.5,-3")
    for index in reversed([i for i in headers if i < body[len(body) // 2]]):
        if named := _named_columns(*rows[index]):
            # A second header row may hold the units.
            start = next(i for i in range(index + 1, len(rows)) if numeric[i])
            if len(numeric[start]) >= 2 * len(rows[index][1]) and all(
                re.fullmatch(r"-?\d+", cell) for cell in rows[start][1]
            ):
                raise ValueError(
                    f"line {rows[start][0]}: more numbers than the header has names, as if commas "
                    "also marked decimals. Part the columns with semicolons, or name them all."
                )
            return start, named

    # A damaged first point is kept, so that it is reported instead of passing for a title.
    start, columns = body[0], numeric[body[0]]
    while start and re.match(r"[-+.]?\d|(nan|inf|)$", rows[start - 1][1][0].lower()):
        if sum(map(bool, rows[start - 1][1])) < 2 and not numeric[start - 1]:
            break
        start -= 1
    if len(columns) > 2:
        first = [_number(rows[i][1][columns[0]], ".") for i in body if columns[0] in numeric[i]]
        titled = start > 0 and sum(map(bool, rows[start - 1][1])) >= len(columns)
        if titled or (len(first) > 2 and (np.diff(first) == 1).all()):
            raise ValueError(
                f"line {rows[start][0]}: cannot tell which of {len(columns)} columns of numbers "
                "are the coordinates. Name them x and y in a header."
            )
    # Columns are taken from all the rows, so that a gap in the first cannot shift them.
    usual = np.bincount([column for i in body for column in numeric[i]])
    return start, sorted(np.argsort(2 * usual <= len(body), kind="stable")[:2].tolist())


def _coordinates(rows: list[_Row], delimiter: str) -> np.ndarray:
    """[N, 2] from rows of x and y cells, all read with one decimal mark."""
    marks = ",." if delimiter == ";" else ".,"
    cells = [cell for _, pair in rows for cell in pair]

    def at(index: np.intp) -> str:
        return f"line {rows[index // 2][0]}: {'xy'[index % 2]} is {cells[index][:30]!r}"

    usual = np.array([_number(cell, marks[0]) for cell in cells])
    if np.isfinite(usual).all() and not any(marks[1] in cell for cell in cells):
        return usual.reshape(-1, 2)
    other = np.array([_number(cell, marks[1]) for cell in cells])
    if np.isfinite(usual).all() and np.isfinite(other).all():
        # Every mark has three digits after it. In every cell, that is a fixed number of decimals.
        if delimiter != "," and all(marks[1] in cell for cell in cells):
            return other.reshape(-1, 2)
        raise ValueError(
            f"{at((usual != other).argmax())}, where {marks[1]!r} could mark decimals or "
            f"thousands. Save with {marks[0]!r} for decimals and no thousands separator."
        )
    values = max(usual, other, key=lambda reading: np.isfinite(reading).sum())
    if not np.isfinite(values).all():
        raise ValueError(
            f"{at(np.isfinite(values).argmin())}, not a number like those on the other lines. "
            "Correct or delete the line."
        )
    return values.reshape(-1, 2)


def _resample(points: np.ndarray) -> tuple[np.ndarray, bool]:
    """Waypoints [M, 2] along `points` [N, 2], and whether they form a loop."""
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
    # A waypoint between two that coincide would face nowhere.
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
    """A dense line [M, 2] through `points` [N, 2], in cubic Bézier pieces.

    Short neighbours limit a piece's handles, so a long straight does not bulge as a spline would.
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
