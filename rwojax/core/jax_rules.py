"""JAX's usual rules, for our own code in a program that has chosen stricter ones."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def usual_rules() -> Iterator[None]:
    """Also a decorator. Our formulas are written once for NumPy and JAX, and broadcast as NumPy."""
    import jax  # inference must not import it

    with (
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.legacy_prng_key("allow"),  # a user's older environment may make its own
    ):
        yield
