"""Strict JSON. Python's `json` writes NaN and Infinity, which other parsers refuse."""

import json
from typing import Any


def json_text(value: Any, **layout: Any) -> str:
    """`json.dumps`, with null for each number that is not finite."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), **layout)
