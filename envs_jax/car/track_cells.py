"""From the text of a track file to rows of cells, and from cells to numbers."""

import csv
import io
import math
import re
from collections.abc import Iterator

import numpy as np

HEAD_ROWS = 100  # in which the delimiter, the header and the first point are sought
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # but not a spreadsheet's #N/A or #DIV/0!

_DELIMITERS = "\t;| ,"  # the comma comes last, since it also splits decimal commas
_NUMBER = r"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{1} ']\d{{3}})+|\d+)(?:[{0}]\d*)?|[{0}]\d+)(?:e[-+]?\d+)?"
_NUMBERS = {".": re.compile(_NUMBER.format(".", ",")), ",": re.compile(_NUMBER.format(",", "."))}

Row = tuple[int, list[str]]  # a line number and its cells


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    # Closing up "# x y" keeps a commented header above its columns when spaces are the delimiter.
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


def number(cell: str, mark: str) -> float:
    """`cell` read with `mark` as its decimal mark, or NaN."""
    if not _NUMBERS[mark].fullmatch(cell.lower()):
        return math.nan
    return float(re.sub("[., ']", lambda found: "." * (found[0] == mark), cell))


def numeric_columns(cells: list[str]) -> list[int]:
    patterns = _NUMBERS.values()
    return [i for i, cell in enumerate(cells) if any(p.fullmatch(cell.lower()) for p in patterns)]


def find_delimiter(text: str) -> str:
    """The first delimiter that finds two numbers on a line about as often as any other does."""
    sample = [line[:2000] for line in text.splitlines() if line.strip(_DELIMITERS)][:HEAD_ROWS]
    counts = {}
    for delimiter in _DELIMITERS:
        rows = (
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in sample
        )
        # In `60, 0` the comma is the delimiter, and no decimal mark.
        cells = ([cell.strip() for cell in row if not cell.endswith(",")] for row in rows)
        counts[delimiter] = sum(len(numeric_columns(row)) > 1 for row in cells)
    return next((d for d in counts if 2 * counts[d] > max(counts.values())), ",")


def coordinates(rows: list[Row], delimiter: str) -> np.ndarray:
    """[N, 2] from rows of x and y cells, all read with one decimal mark."""
    marks = ",." if delimiter == ";" else ".,"
    cells = [cell for _, pair in rows for cell in pair]

    def at(index: np.intp) -> str:
        return f"line {rows[index // 2][0]}: {'xy'[index % 2]} is {cells[index][:30]!r}"

    usual = np.array([number(cell, marks[0]) for cell in cells])
    if np.isfinite(usual).all() and not any(marks[1] in cell for cell in cells):
        return usual.reshape(-1, 2)
    other = np.array([number(cell, marks[1]) for cell in cells])
    if np.isfinite(usual).all() and np.isfinite(other).all():
        # Every mark has three digits after it. If every cell has a mark, the digits are decimals.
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
