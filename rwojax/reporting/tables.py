"""Tables, in Markdown and for a terminal."""

from collections.abc import Iterable, Sequence


def figure(value: float, decimals: int = 2) -> str:
    """Format a return with `decimals` decimals, or to 4 significant figures if tiny or huge."""
    return f"{value:.{decimals}f}" if value == 0 or 1 <= abs(value) < 1e7 else f"{value:.4g}"


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """The table, with no final newline."""
    lines = [_line(header), "|" + "---|" * len(header)]
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"The row {row!r} has {len(row)} cells, not {len(header)}.")
        lines.append(_line(row))
    return "\n".join(lines)


def aligned(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Columns of plain text. The first is flush left, and the others flush right."""
    table = [header, *rows]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    )


def _line(cells: Sequence[object]) -> str:
    escaped = (" ".join(str(cell).split()).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"
