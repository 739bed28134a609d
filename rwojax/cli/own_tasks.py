"""The commands for bringing a task and taking a policy away."""

from collections.abc import Callable

COMMANDS: dict[str, Callable] = {}
