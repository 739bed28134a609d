"""Finding any task by name: a built-in one, or the user's."""

from rwojax.core import user_code
from rwojax.tasks.custom import OwnTask
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task


def is_own(name: str) -> bool:
    return ":" in name


def named_task(name: str) -> Task:
    """The task that the user has named. One of their own is imported and measured."""
    if not is_own(name):
        return get_task(name)
    if not user_code.is_registered(name):
        user_code.admit("task", name)  # a wrong name should not have to wait for JAX
    from rwojax.custom.measuring import measured

    return measured(name)[0]


def stored_task(name: str, profile: str) -> Task:
    """The task that a file names. Nothing is imported."""
    if not is_own(name):
        return get_task(name)
    maker = name if user_code.is_registered(name) else user_code.admitted("task", name)
    return OwnTask(name, Profile.from_json(profile), maker)
