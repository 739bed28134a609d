"""Restoring JAX's default rules for rwojax's code, in a program that has chosen stricter rules."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def usual_rules() -> Iterator[None]:
    """Allow implicit broadcasting, dtype promotion and legacy keys. This also works as a decorator.

    Our formulas are written once for NumPy and JAX, and rely on NumPy's broadcasting.
    """
    import jax  # inference must not import it

    with (
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.legacy_prng_key("allow"),  # a user's older environment may make legacy keys
    ):
        yield
