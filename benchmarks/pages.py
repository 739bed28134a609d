"""The marked blocks of a page, which hold generated tables.

A block runs from a line `<!-- table: NAME -->` to the next line `<!-- end -->`.
"""

import re
from collections.abc import Mapping

_OPENING = re.compile(r"^<!-- table: (\S+) -->$", re.MULTILINE)
_BLOCK = re.compile(
    r"^<!-- table: (?P<name>\S+) -->\n(?P<body>(?:(?!<!-- table: ).*\n)*?)<!-- end -->$",
    re.MULTILINE,
)


def blocks(page_text: str) -> dict[str, str]:
    """What each marked block holds, by name."""
    found = {block["name"]: block["body"].strip() for block in _BLOCK.finditer(page_text)}
    opened = _OPENING.findall(page_text)
    for name in opened:
        if opened.count(name) > 1:
            raise ValueError(f"The page marks the table {name!r} more than once.")
        if name not in found:
            raise ValueError(f"The table {name!r} has no '<!-- end -->' line.")
    return found


def filled(page_text: str, tables: Mapping[str, str]) -> str:
    """The page with `tables` in the blocks of their names. Other blocks stay as they are."""
    if unmarked := sorted(tables.keys() - blocks(page_text).keys()):
        raise ValueError(f"The page has no '<!-- table: {unmarked[0]} -->' line.")

    def refill(block: re.Match[str]) -> str:
        name = block["name"]
        if name not in tables:
            return block[0]
        # Without blank lines, some renderers take the markers for part of the table.
        return f"<!-- table: {name} -->\n\n{tables[name].strip()}\n\n<!-- end -->"

    return _BLOCK.sub(refill, page_text)
