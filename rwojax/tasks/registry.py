"""The built-in tasks, by name."""

import re

from rwojax.core.errors import InputError, unknown
from rwojax.tasks.car.task import CarTask
from rwojax.tasks.cartpole.task import CartpoleTask, SwingupTask
from rwojax.tasks.pointmass.task import PointmassTask
from rwojax.tasks.task import Task

MAX_DIMENSIONS = 64
TASK_NAMES = ("pointmass", "pointmass-6d", "cartpole", "cartpole-swingup", "car")


def get_task(name: str) -> Task:
    """A task named in `TASK_NAMES`, or `pointmass-<D>d`."""
    if match := re.fullmatch(r"pointmass(?:-([0-9]{1,9})d)?", name):
        dimensions = int(match[1] or 2)
        if not 1 <= dimensions <= MAX_DIMENSIONS:
            raise InputError(f"Pointmass has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}.")
        return PointmassTask(dimensions)
    for task in (CartpoleTask, SwingupTask, CarTask):
        if name == task.name:
            return task()
    own = "Your own task is gymnax:ID, brax:NAME or module:function."
    raise InputError(f"{unknown('task', name, TASK_NAMES)} {own}")
