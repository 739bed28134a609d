"""Each operator that we write, in the specification's own evaluator and in ONNX Runtime."""

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

from rwojax.policies import onnx_graph

lax = jax.lax
FLOATS = (
    np.float32([[-0.7, 0.5, 1e-9], [0.9, -1e-7, 0.25]]),
    np.float32([[0.3, -0.2, 2], [0.9, 3, -1]]),
)
WHOLE = np.int32([[-7, 7, -7], [7, 0, 6]]), np.int32([[2, -2, -2], [2, 5, 6]])
FLAGS = np.array([[0, 0, 1], [1, 0, 1]], bool), np.array([[0, 1, 0], [1, 0, 1]], bool)

ANY = {name: getattr(lax, name) for name in (*onnx_graph._COMPARISONS, "max", "min")}
ANY |= {
    "reductions": lambda a, b: jnp.stack([a.max(0), a.min(0), a.all(0), b.any(0)]),
    "shapes": lambda a, b: jnp.concatenate([a.T[::-1], b.reshape(3, 2), a[:, ::2]])[1:, None],
    "casts": lambda a, b: a.astype(bool).astype("f") + (3 * b).astype("i"),
}
NUMBERS = {name: getattr(lax, name) for name in ("add", "sub", "mul", "div", "rem")}
NUMBERS |= {
    "floored": lambda a, b: a % b + a // b,
    "signs": lambda a, b: -abs(a) + jnp.sign(b),
    "powers": lambda a, b: a**0 + a**3 + jnp.square(b),
    "sums": lambda a, b: jnp.where(a > b, a, b).sum(0) + b.prod(0) + jnp.arange(3),
    "products": lambda a, b: a @ b.T,
}
BITS = {name: getattr(lax, f"bitwise_{name}") for name in ("and", "or", "xor")}
BITS["not"] = lambda a, b: ~a
_ONE = (
    "exp floor ceil erf sin cos tan asin acos atan sinh cosh tanh asinh atanh logistic log1p expm1"
)
REAL = {name: lambda a, b, name=name: getattr(lax, name)(a) for name in _ONE.split()}
REAL |= {
    name: lambda a, b, name=name: getattr(lax, name)(1 + abs(b))
    for name in ("log", "sqrt", "rsqrt", "acosh")
}
REAL |= {"pow": lambda a, b: abs(b) ** a + b**-2, "round": lambda a, b: jnp.round(5 * a)}


@pytest.mark.parametrize(
    ("arrays", "functions"),
    [(FLOATS, ANY | NUMBERS | REAL), (WHOLE, ANY | NUMBERS | BITS), (FLAGS, ANY | BITS)],
    ids=["floats", "whole numbers", "flags"],
)
def test_each_operator_gives_what_jax_gives(arrays, functions):
    def every(given):
        return {name: function(given["a"], given["b"]) for name, function in functions.items()}

    given = dict(zip("ab", arrays, strict=True))
    model, expected = onnx_graph.to_onnx(every, given, "operators"), jax.jit(every)(given)
    runtimes = ReferenceEvaluator(model), onnxruntime.InferenceSession(model.SerializeToString())
    for runtime in runtimes:
        for name, found in zip(expected, runtime.run(list(expected), given), strict=True):
            assert found.dtype == expected[name].dtype, name
            np.testing.assert_allclose(found, expected[name], rtol=2e-6, err_msg=name)
