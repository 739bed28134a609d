"""Translating a small JAX function into an ONNX graph, one primitive at a time.

It covers what networks and feature maps are made of: arithmetic, comparisons, sums, products with
a matrix, and reshaping. Control flow is not covered.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import Literal
from onnx import helper, numpy_helper

from rwojax.core.errors import InputError
from rwojax.core.jax_rules import usual_rules

OPSET = 18

Value = str | np.ndarray  # the name of a tensor in the graph, or a constant

_SAME_NAME = "add sub mul div neg abs sign exp log sqrt pow max min floor ceil erf"
_SAME_NAME += " sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh and or not xor"
_DIRECT = {name: name.capitalize() for name in _SAME_NAME.split()} | {
    "logistic": "Sigmoid",
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
    "copy": "Identity",
    "stop_gradient": "Identity",
}
_REDUCTIONS = {f"reduce_{name}": f"Reduce{name.title()}" for name in ("sum", "prod", "max", "min")}
_REDUCTIONS |= {"reduce_or": "ReduceMax", "reduce_and": "ReduceMin"}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
# ONNX allows these operations only on numbers, while JAX also allows booleans.
_ON_NUMBERS_ONLY = (*_COMPARISONS, "max", "min", *_REDUCTIONS)
_BOOL = onnx.TensorProto.BOOL
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}


def _ints(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


def _element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._names = (f"t{count}" for count in itertools.count())

    def name_of(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self.constants[-1].name

    def add(self, operator: str, *inputs: Value, output: str = "", **attributes: Any) -> str:
        output = output or next(self._names)
        names = [self.name_of(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def call(self, closed: Any, inputs: Sequence[Value]) -> list[Value]:
        """Add the equations of a closed jaxpr, and return its results."""
        jaxpr = closed.jaxpr
        values: dict[Any, Value] = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, constant in zip(jaxpr.constvars, closed.consts, strict=True):
            values[variable] = np.asarray(constant, variable.aval.dtype)

        def read(atom: Any) -> Value:
            literal = isinstance(atom, Literal)
            return np.asarray(atom.val, atom.aval.dtype) if literal else values[atom]

        for equation in jaxpr.eqns:
            results = self._results(equation, [read(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def _results(self, equation: Any, inputs: list[Value]) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            return self.call(params[_CALLS[name]], inputs)
        if name in ("split", "unstack"):
            axis, outputs = params["axis"], equation.outvars
            edges = np.cumsum([0, *params.get("sizes", [1] * len(outputs))])
            parts = (
                self.add("Slice", inputs[0], _ints([start]), _ints([end]), _ints([axis]))
                for start, end in itertools.pairwise(edges)
            )
            shapes = (_ints(output.aval.shape) for output in outputs)
            return [
                self.add("Reshape", *both, allowzero=1) for both in zip(parts, shapes, strict=True)
            ]
        if not equation.outvars[0].aval.size:  # in ONNX, a 0 in a shape has another meaning
            return [np.zeros(equation.outvars[0].aval.shape, equation.outvars[0].aval.dtype)]
        result = self._result(equation, inputs)
        if result is None:
            raise InputError(
                f"The policy's features or network use the JAX operation {name!r} in a way that "
                "cannot be exported to ONNX. docs/export.md lists what can. A .npz file has no "
                "such limit."
            )
        return [result]

    def _result(self, equation: Any, inputs: list[Value]) -> Value | None:
        name, params, aval = equation.primitive.name, equation.params, equation.outvars[0].aval
        shape, one = _ints(aval.shape), np.ones((), aval.dtype)
        two = np.full((), 2, aval.dtype)
        given = np.dtype(equation.invars[-1].aval.dtype) if inputs else aval.dtype
        if given.kind == "b" and name in _ON_NUMBERS_ONLY:
            numbers = [self.add("Cast", each, to=onnx.TensorProto.INT32) for each in inputs]
            result = self._plain(name, params, numbers)
            return result if name in _COMPARISONS else self.add("Cast", result, to=_BOOL)
        if name in ("reduce_or", "reduce_and"):
            return None  # a bitwise reduction of integers is not supported
        if given.kind in "iu" and name in ("and", "or", "xor", "not"):
            return self.add(f"Bitwise{_DIRECT[name]}", *inputs)
        if name in (*_DIRECT, *_REDUCTIONS, "ne") and (name != "div" or given.kind == "f"):
            return self._plain(name, params, inputs)
        match name:
            case "round" if params["rounding_method"] == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
                return self.add("Round", *inputs)
            case "round":  # halves go away from 0
                size = self.add("Floor", self.add("Add", self.add("Abs", *inputs), one / two))
                return self.add("Mul", size, self.add("Sign", *inputs))
            case "rem" if given.kind == "f":
                return self.add("Mod", *inputs, fmod=1)
            case "rem":
                return self._whole_remainder(*inputs)
            case "div":  # runtimes round a negative quotient of whole numbers in different ways
                exact = self.add("Sub", inputs[0], self._whole_remainder(*inputs))
                return self.add("Div", exact, inputs[1])
            case "log1p":  # 2·atanh(x / (2 + x)) keeps the precision of a small x
                ratio = self.add("Div", *inputs, self.add("Add", *inputs, two))
                near = self.add("Mul", self.add("Atanh", ratio), two)
                small = self.add("Less", self.add("Abs", *inputs), one / two)
                return self.add(
                    "Where", small, near, self.add("Log", self.add("Add", *inputs, one))
                )
            case "expm1":  # tanh(x / 2)·(exp(x) + 1) keeps the precision of a small x
                half = self.add("Tanh", self.add("Div", *inputs, two))
                return self.add("Mul", half, self.add("Add", self.add("Exp", *inputs), one))
            case "rsqrt":
                return self.add("Div", one, self.add("Sqrt", *inputs))
            case "square" | "integer_pow":
                return self._power(inputs[0], params.get("y", 2), one)
            case "convert_element_type":
                return self.add("Cast", *inputs, to=_element_type(aval.dtype))
            case "select_n" if equation.invars[0].aval.dtype == bool and aval.dtype != bool:
                return self.add("Where", inputs[0], inputs[2], inputs[1])
            case "iota":
                return np.indices(aval.shape, aval.dtype)[params["dimension"]]
            case "squeeze" | "reshape" if name == "squeeze" or params["dimensions"] is None:
                return self.add("Reshape", *inputs, shape)
            case "transpose":
                return self.add("Transpose", *inputs, perm=params["permutation"])
            case "broadcast_in_dim":
                padded = np.ones_like(shape)
                padded[list(params["broadcast_dimensions"])] = equation.invars[0].aval.shape
                return self.add("Expand", self.add("Reshape", inputs[0], padded), shape)
            case "concatenate":
                return self.add("Concat", *inputs, axis=params["dimension"])
            case "stack":
                parts = (self.add("Unsqueeze", part, _ints([params["axis"]])) for part in inputs)
                return self.add("Concat", *parts, axis=params["axis"])
            case "slice":
                steps, axes = params["strides"] or [1] * len(shape), np.arange(len(shape))
                ranges = (params["start_indices"], params["limit_indices"], axes, steps)
                return self.add("Slice", *inputs, *map(_ints, ranges))
            case "rev":
                count = len(params["dimensions"])
                ranges = ([-1] * count, [-(2**62)] * count, params["dimensions"], [-1] * count)
                return self.add("Slice", *inputs, *map(_ints, ranges))
            case "dot_general":
                left, right = (atom.aval.ndim for atom in equation.invars)
                plain = right <= 2 and params["dimension_numbers"] == (
                    ((left - 1,), (0,)),
                    ((), ()),
                )
                return self.add("MatMul", *inputs) if plain else None
        return None

    def _plain(self, name: str, params: Mapping[str, Any], inputs: Sequence[Value]) -> str:
        if name in _REDUCTIONS:
            axes = _ints(params["axes"])
            return self.add(_REDUCTIONS[name], *inputs, axes, keepdims=0, noop_with_empty_axes=1)
        if name == "ne":
            return self.add("Not", self.add("Equal", *inputs))
        return self.add(_DIRECT[name], *inputs)

    def _whole_remainder(self, dividend: Value, divisor: Value) -> str:
        """Add an integer remainder with the dividend's sign, as in JAX and unlike ONNX's `Mod`."""
        size = self.add("Mod", self.add("Abs", dividend), self.add("Abs", divisor), fmod=0)
        return self.add("Mul", size, self.add("Sign", dividend))

    def _power(self, base: Value, exponent: int, one: np.ndarray) -> Value:
        """Add an integer power as repeated products, which round as NumPy does. `Pow` may not."""
        product: Value = base if exponent else self.add("Pow", base, 0 * one)
        for _ in range(abs(exponent) - 1):
            product = self.add("Mul", product, base)
        return product if exponent >= 0 else self.add("Div", one, product)


@usual_rules()
def to_onnx(function: Callable, example: Mapping[str, np.ndarray], name: str) -> onnx.ModelProto:
    """Return the ONNX model of `function`, which maps a dict like `example` to a dict of arrays."""

    def described(arrays: Mapping[str, Any]) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(key, _element_type(array.dtype), array.shape)
            for key, array in arrays.items()
        ]

    closed, outputs = jax.make_jaxpr(function, return_shape=True)(example)
    graph = _Graph()
    # JAX orders the values of a dict by their keys.
    for key, value in zip(sorted(outputs), graph.call(closed, sorted(example)), strict=True):
        graph.add("Identity", value, output=key)
    model = helper.make_model_gen_version(
        helper.make_graph(
            graph.nodes, name, described(example), described(outputs), graph.constants
        ),
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="rwojax",
    )
    onnx.checker.check_model(model, full_check=True)
    return model
