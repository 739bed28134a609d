"""A name with keyword arguments, written as in Python: `Pendulum-v1(g=9.0)`. Nothing is run."""

import ast
import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from rwojax.core.errors import InputError

_NO_LITERAL = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
_FLAGS = {"true": True, "false": False}


def literal(text: str) -> Any:
    """Parse `text` as a Python literal or as `true` or `false`. Return other text unchanged."""
    with contextlib.suppress(*_NO_LITERAL):
        return ast.literal_eval(text)
    return _FLAGS.get(text, text)


class Call(NamedTuple):
    name: str
    kwargs: Mapping[str, Any]

    @staticmethod
    def of(text: str) -> "Call":
        name, bracket, rest = text.partition("(")
        if not bracket:
            return Call(text, {})
        with contextlib.suppress(*_NO_LITERAL):
            call = ast.parse(f"name({rest}", mode="eval").body
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
                kwargs = {each.arg: _value(each.value) for each in call.keywords if each.arg}
                if len(kwargs) == len(call.keywords):
                    return Call(name.strip(), kwargs)
        raise InputError(
            f"Write a target's arguments as {name}(key=1.5, other='text'), with a plain value for "
            f"each, and not as {text!r}."
        )


def _value(node: ast.expr) -> Any:
    return literal(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
