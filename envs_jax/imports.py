"""Sparing every run the slow imports that a library makes and seldom uses."""

import contextlib
import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # tools that scan every module ask for these
            raise AttributeError(attribute)
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), attribute)


@contextlib.contextmanager
def deferred(name: str) -> Iterator[None]:
    """Within this, `import name` gives a stand-in that imports the module when it is first used.

    `importlib.util.LazyLoader` will not do: an `import` statement makes it load at once.
    """
    stand_in = _Deferred(name)
    sys.modules.setdefault(name, stand_in)
    try:
        yield
    finally:
        stand_in.withdraw()
