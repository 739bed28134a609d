"""A matrix product whose gradients are laid out as XLA's fast kernels need them."""

import jax

_NARROW = 16  # outputs; fewer than this leave most of a vector register idle


def kernel_gradient(inputs: jax.Array, gradient: jax.Array) -> jax.Array:
    """`inputs` [B, I] transposed, times `gradient` [B, O]."""
    # The barriers keep XLA from folding a transpose into the product, which makes it slower.
    if gradient.shape[1] < _NARROW:
        return jax.lax.optimization_barrier(jax.lax.optimization_barrier(gradient.T) @ inputs).T
    return jax.lax.dot_general(inputs, gradient, (((0,), (0,)), ((), ())))


@jax.custom_vjp
def _product(inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    return inputs @ kernel


def _product_gradients(saved: tuple, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
    inputs, kernel = saved
    return gradient @ kernel.T, kernel_gradient(inputs, gradient)


_product.defvjp(lambda inputs, kernel: (inputs @ kernel, (inputs, kernel)), _product_gradients)


def product(inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    """`inputs` [..., I] times `kernel` [I, O], as a product of two matrices."""
    return _product(inputs.reshape(-1, len(kernel)), kernel).reshape(*inputs.shape[:-1], -1)
