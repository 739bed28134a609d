"""Finding a track file's first point, and its x and y columns. An unclear file is refused."""

import re
from typing import NamedTuple

import numpy as np

from envs_jax.car.track_cells import COMMENT, HEAD_ROWS, Row, number, numeric_columns

_SAMPLE = 1000  # rows by which the columns are judged
_POSITION_WORDS = {"m", "meters", "metres", "units", "pos", "position", "center", "centre", "coord"}
_LABEL_WORDS = {"id", "index", "i", "n", "no", "name", "label"}
_INDEX_NAME = re.compile(r"#?|Unnamed: \d+|index")  # what R and pandas put above row labels
_AUTOMATIC_NAME = re.compile(r"(V|X|Var|Column ?)?\d+")
_UNIT = re.compile(r"\(.*?\)|\[.*?\]")
_QUOTED_LABEL = re.compile(r'\s*"[\d.]+"[^"]{2}')  # R quotes a row's label, and not its numbers
_ANGLE = re.compile(r"\d *[°º]|\d *[NS]\b.*\d *[EW]\b")
_DEGREES = (
    "latitudes and longitudes are no lengths, and this looks like latitude and longitude. "
    "Project them to x and y in metres."
)
_DIRECTIONS = {"y", "z", "up", "down", "height", "elevation", "altitude", "vertical"}
_DIRECTIONS |= {"forward", "back", "backward", "depth", "north", "south"}


class _Table(NamedTuple):
    """A sample of the rows that hold numbers, from the first to the last."""

    line: int  # of the first
    values: np.ndarray  # [rows, columns], NaN where a cell is no number
    width: int  # the usual number of cells, without empty ones at the end
    quoted_labels: bool

    @property
    def columns(self) -> list[int]:
        """The columns that are mostly numbers. A gap in one row therefore cannot shift them."""
        return np.flatnonzero(np.isfinite(self.values).mean(axis=0) > 0.5).tolist()

    def whole_rows(self, columns: list[int]) -> np.ndarray:
        values = self.values[:, columns]
        return values[np.isfinite(values).all(axis=1)]

    def counts(self, column: int) -> bool:
        head = self.whole_rows([column])[: HEAD_ROWS // 2, 0]
        return len(head) > 2 and bool((np.diff(head) == 1).all())

    def could_label(self, column: int) -> bool:
        values = self.whole_rows([column])
        return bool((values % 1 == 0).all()) and len(np.unique(values)) == len(values)


def find_points(rows: list[Row], text: str) -> tuple[int, list[int]]:
    """Return the index in `rows` of the first point, and the x and y columns."""
    head = rows[:HEAD_ROWS]
    numeric = [_numbers(row) for row in head]
    body = [i for i, columns in enumerate(numeric) if len(columns) > 1]
    if not body:
        place = f"line {head[-1][0]}: " if rows else "it is empty: "
        if rows and _ANGLE.search(" ".join(head[-1][1])):
            raise ValueError(place + _DEGREES)
        raise ValueError(f"{place}found no points. Write one a line, as x and y: 12.5,-3")
    lines = re.split("\r\n|\r|\n", text)
    middle = body[len(body) // 2]
    for index in reversed([i for i in range(middle) if len(numeric[i]) < 2]):
        line, cells = head[index]
        names = _names(cells, _width(head[middle][1]))
        if named := _named_columns(line, names):
            # A second header row may hold the units.
            start = next(i for i in range(index + 1, len(head)) if numeric[i])
            _refuse_decimal_commas(head[start], len(names))
            table = _table(rows[start:], lines)
            if _is_short_of_labels(names, table):
                names, named = ["", *names], [column + 1 for column in named]
            _refuse_height_in_y(line, names, named, table)
            return start, named

    start, header = _unnamed_start(rows, numeric, body[0], lines)
    return start, _unnamed_columns(header, _table(rows[start:], lines))


def refuse_degrees(line: int, points: np.ndarray) -> None:
    """Refuse `points` [N, 2] that cover under a degree, far from zero and within the globe."""
    if not len(points) or abs(points).max() > 360:
        return
    reach, span = abs(points).max(axis=0), np.ptp(points, axis=0).max()
    if reach.min() <= 90 and 0 < span < min(1, reach.max() / 10):
        raise ValueError(f"line {line}: {_DEGREES} If they are lengths, subtract the first point.")


def _numbers(row: Row) -> list[int]:
    return [] if COMMENT.match(row[1][0]) else numeric_columns(row[1])


def _width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def _table(rows: list[Row], lines: list[str]) -> _Table:
    rest = rows[HEAD_ROWS:-1][:: 1 + len(rows) // _SAMPLE] + rows[HEAD_ROWS:][-1:]
    sample = [row for row in rows[:HEAD_ROWS] + rest if len(_numbers(row)) > 1] or rows[:1]
    width = int(np.median([_width(cells) for _, cells in sample]))
    grid = [(cells + [""] * width)[: max(width, 2)] for _, cells in sample]
    readings = (np.array([[number(cell, mark) for cell in row] for row in grid]) for mark in ".,")
    values = max(readings, key=lambda reading: np.isfinite(reading).sum())
    quoted = width > 2 and all(_QUOTED_LABEL.match(lines[line - 1]) for line, _ in sample)
    return _Table(rows[0][0], np.clip(values, -1e100, 1e100), width, quoted)


def _names(cells: list[str], width: int) -> list[str]:
    """Return a header's names. NumPy writes a header as typed, whatever the delimiter is."""
    if _width(cells) == 1:
        words = re.findall(r"[^\s,;#]+", _UNIT.sub("", cells[0]))
        return words if len(words) == width else cells
    # A space delimiter also splits "x (m)" in two.
    named = [cell for cell in cells if not _UNIT.fullmatch(cell)]
    return named if len(cells) > width >= len(named) else cells


def _words(name: str) -> set[str]:
    return {*map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))}


def _matching(names: list[str], axis: set[str]) -> list[int]:
    """The columns whose names say `axis` most plainly."""
    found = [i for i, name in enumerate(names) if _words(name) & axis]
    found = [i for i in found if _words(names[i]) <= axis | _POSITION_WORDS] or found
    return [i for i in found if names[i].lower() in axis] or found


def _named_columns(line: int, names: list[str]) -> list[int] | None:
    """The x and y columns, if `names` is a header that has them."""
    x, y = _matching(names, {"x", "east", "easting"}), _matching(names, {"y", "north", "northing"})
    if not (x and y) or x == y:
        if _matching(names, {"lat", "latitude"}):
            raise ValueError(f"line {line}: {_DEGREES}")
        return None
    if len(x + y) > 2:
        raise ValueError(f"line {line}: several columns could be x or y. Name just two x and y.")
    return x + y


def _refuse_decimal_commas(row: Row, names: int) -> None:
    line, cells = row
    if len(cells) >= 2 * names and all(re.fullmatch(r"-?\d+", cell) for cell in cells):
        raise ValueError(
            f"line {line}: more numbers than the header has names, as if commas "
            "also marked decimals. Part the columns with semicolons, or name them all."
        )


def _is_short_of_labels(names: list[str], table: _Table) -> bool:
    """Whether each row starts with a label that the header leaves out, as R's does."""
    if table.width != _width(names) + 1:
        return False
    if _words(names[0]) & _LABEL_WORDS and 1 in table.columns and not table.could_label(1):
        return False  # the header does name the labels, so it is the last column that has no name
    if table.quoted_labels or 0 not in table.columns or table.counts(0):
        return True
    if len(names) < table.width and len(table.columns) > 2 and table.could_label(0):
        raise ValueError(
            f"line {table.line}: one more column than the header has names, and the first "
            "could be row labels. Name every column."
        )
    return False


def _refuse_height_in_y(line: int, names: list[str], named: list[int], table: _Table) -> None:
    """Refuse a file whose y is the height. A road is flat, so the flatter of y and z is height."""
    for z in set(_matching(names, {"z"})) & set(table.columns):
        plain = _words(names[z]) - _DIRECTIONS == _words(names[named[1]]) - _DIRECTIONS
        if plain and named[1] in table.columns and len(pair := table.whole_rows([named[1], z])):
            y_span, z_span = np.ptp(pair, axis=0)
            if z_span > y_span:
                raise ValueError(
                    f"line {line}: y spans {y_span:.3g} and z spans {z_span:.3g}, as if y were the "
                    "height. Which columns are the ground? Name those two x and y, and none z."
                )


def _unnamed_start(
    rows: list[Row], numeric: list[list[int]], start: int, lines: list[str]
) -> tuple[int, list[str]]:
    """Return the first row of points, and any header above it. `start` is the first numeric row."""
    above = rows[start - 1][1] if start else []
    titled = sum(map(bool, above)) >= len(numeric[start]) and not COMMENT.match(above[0])
    if not titled and _is_numbered_header(rows[start:], lines):
        return start + 1, rows[start][1]
    # A damaged first point is kept, so that it is reported instead of passing for a title.
    while start and re.match(r"[-+.]?\d|(nan|inf|)$", (cells := rows[start - 1][1])[0].lower()):
        if not numeric[start - 1] and (sum(map(bool, cells)) < 2 or not cells[0]):
            break
        start -= 1
    return start, rows[start - 1][1] if start else []


def _is_numbered_header(rows: list[Row], lines: list[str]) -> bool:
    """Whether the first of `rows` numbers the columns, as pandas does, instead of being a point."""
    (line, cells), columns = rows[0], _numbers(rows[0])
    written = [cells[column] for column in columns]
    values = np.array([number(cell.replace(",", "."), ".") for cell in written])
    if values[0] not in (0, 1) or (np.diff(values) != 1).any() or len(rows) < 3:
        return False
    bare = all(map(str.isdecimal, written))  # a spreadsheet may have made them 0.00 and 1.00
    table = _table(rows[1:], lines)
    if len(table.columns) > len(columns):  # the rows have labels, and this has none
        return True
    if table.columns != columns or len(points := table.whole_rows(columns)) < 2:
        return False
    below = [row[1][i] for row in rows[1:HEAD_ROWS] for i in _numbers(row) if i in columns]
    if bare and not any(re.fullmatch(r"[-+]?\d+", cell) for cell in below):  # another format
        return True
    gaps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    jump = np.linalg.norm(points[0] - values)
    if _closes(points) and jump > 2 * gaps.max():
        return True
    if jump <= 2 * gaps.max() and (values[0] or not bare or 0.5 * gaps[0] <= jump <= 2 * gaps[0]):
        return False
    raise ValueError(
        f"line {line}: {', '.join(written[:3])} could be a point or the columns' numbers. "
        "Name the columns x and y in a header, above this line or in its place."
    )


def _closes(points: np.ndarray) -> bool:
    gaps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return len(gaps) > 3 and bool(np.linalg.norm(points[0] - points[-1]) <= 2 * np.median(gaps))


def _unnamed_columns(header: list[str], table: _Table) -> list[int]:
    """The first two columns of numbers after any row labels, unless others are as likely."""
    columns = table.columns
    if len(columns) < 3:
        return sorted([*columns, *(i for i in range(2) if i not in columns)][:2])
    if len(table.values) < 5 and len(columns) > max(4, len(table.values)):
        raise ValueError(
            f"line {table.line}: the points seem to run along the rows. Write one a line, or "
            "name two columns x and y in a header."
        )
    names = ["", *header] if _width(header) > 1 and _is_short_of_labels(header, table) else header
    names = names if _width(names) >= len(columns) else []  # a title, and no header
    if table.quoted_labels or (
        columns[0] < len(names)
        and _INDEX_NAME.fullmatch(names[columns[0]])
        and table.could_label(columns[0])
    ):
        columns = columns[1:]
    if len(columns) > 2:
        values = table.whole_rows(columns)
        refuse_degrees(table.line, values[:, :2])
        titles = [name for name in names[columns[0] :] if not _AUTOMATIC_NAME.fullmatch(name)]
        if any(titles) or table.counts(columns[0]) or _has_a_rival(values):
            raise ValueError(
                f"line {table.line}: cannot tell which of {len(columns)} columns of numbers "
                "are the coordinates. Name them x and y in a header."
            )
    return columns[:2]


def _has_a_rival(values: np.ndarray) -> bool:
    """Whether one of the first two columns of `values` [N, 3 or more] may be a time or a height."""
    if len(values) < 3:
        return False
    spans, steps = np.ptp(values, axis=0), np.diff(values, axis=0)
    rising = steps.min(axis=0) >= 0
    if rising[0] and spans[2] > (0 if np.allclose(steps[:50, 0], steps[0, 0]) else spans[1] / 4):
        return True
    # A column that only rises round a loop is a time or a distance.
    rivals = spans[2:] * ~(rising[2:] & _closes(values[:, :2]))
    return bool(rivals.max() > 2 * spans[:2].min())
