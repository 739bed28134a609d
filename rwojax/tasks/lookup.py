"""Finding any task by name: a built-in one, or the user's."""

from rwojax import own_code
from rwojax.tasks import get_task
from rwojax.tasks.own import OwnTask
from rwojax.tasks.profile import Profile
from rwojax.tasks.task import Task


def is_own(name: str) -> bool:
    return ":" in name


def named_task(name: str) -> Task:
    """The task that the user has named. One of their own is imported and measured."""
    if not is_own(name):
        return get_task(name)
    if not own_code.is_registered(name):
        own_code.admit("task", name)  # a wrong name should not have to wait for JAX
    from rwojax.own.measuring import measured

    return measured(name)[0]


def stored_task(name: str, profile: str) -> Task:
    """The task that a file names. Nothing is imported."""
    if not is_own(name):
        return get_task(name)
    maker = name if own_code.is_registered(name) else own_code.admitted("task", name)
    return OwnTask(name, Profile.from_json(profile), maker)
