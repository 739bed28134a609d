"""Finding any task by name, whether it is built in or the user's."""

from collections.abc import Mapping
from typing import Any

from rwojax.core import user_code
from rwojax.tasks.custom import is_custom
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task


def named_task(name: str, parameters: Mapping[str, Any] = {}) -> Task:
    """Return the task called `name`. A user's own task is imported, but not stepped."""
    if not is_custom(name):
        return get_task(name)
    if not user_code.is_registered(name):
        user_code.admit("task", name)
    from rwojax.profiling.measuring import opened  # inference must not import JAX

    return opened(name, parameters)[0]
