"""The tuner as a `method=` of `scipy.optimize.minimize`."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rwojax.api.tune import MAX_BUDGET
from rwojax.core import stops
from rwojax.core.errors import InputError, unknown
from rwojax.core.settings import checked_number
from rwojax.tuner.session import Session
from rwojax.tuner.tuner import Tuner, as_reading

_OPTIONS = ("maxfev", "maxiter", "max_step", "seed", "policy")
# Accepted and ignored: the tuner uses no gradient, and always spends its whole budget.
_UNUSED = ("jac", "hess", "hessp", "tol", "disp")


@stops.raising()
def scipy_method(
    fun: Callable,
    x0: Any,
    args: tuple = (),
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable | None = None,
    **options: Any,
) -> Any:
    """Run the tuner as a custom `method` of `scipy.optimize.minimize`.

    Call it as `minimize(f, x0, method=rwojax.scipy_method, bounds=bounds)`. SciPy then passes the
    arguments below. If `fun` raises an error, the error's `result` attribute holds the history so
    far, as for `tune`.

    Args:
        fun: The function to minimise, called as `fun(x, *args)` with a setting `x` [A].
        x0: The first setting [A].
        args: Further arguments for `fun`.
        bounds: A finite pair `(low, high)` for each variable, or a `scipy.optimize.Bounds`. Bounds
            are required.
        constraints: Must be empty, because the tuner supports only bounds.
        callback: A function that is called after each reading with the setting that was measured.
            If its only parameter is named `intermediate_result`, it receives an `OptimizeResult`
            with `x` and `fun`. It may raise `StopIteration` to stop early.
        **options: `maxfev` or `maxiter` is the number of readings, 100 by default. If both are
            given, the smaller applies. `max_step`, `seed` and `policy` are as for `Tuner`. `jac`,
            `hess`, `hessp`, `tol` and `disp` are ignored.

    Returns:
        A `scipy.optimize.OptimizeResult`. Besides SciPy's usual fields, it has the history of all N
        readings, as `settings` [N, A] and `readings` [N].

    Raises:
        InputError: If an argument or an option is invalid, or there are constraints.
    """
    from scipy.optimize import Bounds, OptimizeResult

    for name in options.keys() - {*_OPTIONS, *_UNUSED}:
        raise unknown("option", name, _OPTIONS)
    if constraints:
        raise InputError("The tuner takes bounds, and no other constraints.")
    if isinstance(bounds, Bounds):
        bounds = np.stack(np.broadcast_arrays(bounds.lb, bounds.ub, x0)[:2], axis=1)
    limits = {key: options[key] for key in _OPTIONS[:2] if options.get(key) is not None}
    budgets = [checked_number(*each, int, 1, MAX_BUDGET) for each in limits.items()]
    given = {key: options[key] for key in _OPTIONS[2:] if key in options}
    session = Session(Tuner(bounds, x0, minimise=True, **given), min(budgets, default=100))
    by_name = callback and set(inspect.signature(callback).parameters) == {"intermediate_result"}

    message = "The budget of readings is spent."
    try:
        while session.left:
            setting = session.ask()
            value = as_reading(fun(setting.copy(), *args))
            with stops.undisturbed():  # a reading that was taken is never lost
                session.tell(setting, value)
            if callback is None:
                continue
            try:
                if by_name:
                    callback(intermediate_result=OptimizeResult(x=setting.copy(), fun=value))
                else:
                    callback(setting.copy())
            except StopIteration:
                message = "The callback raised StopIteration."
                break
    except BaseException as error:
        vars(error)["result"] = session.result()
        raise
    result = session.result()
    count, success = len(result.readings), math.isfinite(result.reading)
    if not (success or session.left):
        message = "No reading was a finite number."
    history = {"settings": result.settings, "readings": result.readings}
    status = {"success": success, "status": int(not success), "message": message}
    return OptimizeResult(
        x=result.x, fun=result.reading, nfev=count, nit=count, **status, **history
    )
