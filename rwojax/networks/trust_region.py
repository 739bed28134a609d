"""The trust-region step up a quadratic, by Steihaug's conjugate gradients."""

from rwojax.core.arrays import Array, Namespace

# With more axes, a fit of their coupling would be slow, and would need hundreds of readings.
MOST_COUPLED_AXES = 10

_MOST_ITERATIONS = 5
_TINY = 1e-12


def times(xp: Namespace, matrix: Array, vector: Array) -> Array:
    """Multiply `matrix` [..., A, A], or a diagonal given as [..., A, 1], by `vector` [..., A]."""
    if matrix.shape[-1] == 1:
        return matrix[..., 0] * vector
    return (matrix * vector[..., None, :]).sum(axis=-1)


def best_step(xp: Namespace, slope: Array, hessian: Array, radius: Array) -> Array:
    """Return the step [..., A] towards the peak. It ends at the peak or at `radius` [..., 1].

    `slope` is [..., A], and of about unit size. `hessian` has a shape that `times` accepts.
    """

    def dot(one: Array, other: Array) -> Array:
        return (one * other).sum(axis=-1, keepdims=True)

    if hessian.shape[-1] == 1:  # each axis goes to its own peak, if that is not too far
        return slope / xp.maximum(-hessian[..., 0], xp.sqrt(dot(slope, slope) + _TINY) / radius)

    step, way, steepness = xp.zeros_like(slope), slope, dot(slope, slope) + _TINY
    for _ in range(min(slope.shape[-1], _MOST_ITERATIONS)):
        bend = times(xp, hessian, way)
        to_peak = steepness / xp.maximum(-dot(way, bend), 1e-6 * steepness)
        along, length = dot(step, way), dot(way, way) + _TINY
        room = xp.maximum(radius**2 - dot(step, step), 0.0)
        to_edge = (xp.sqrt(along**2 + length * room + _TINY**2) - along) / length
        share = xp.minimum(to_peak, to_edge)
        step, slope = step + share * way, slope + share * bend
        steepness, earlier = dot(slope, slope) + _TINY, steepness
        way = xp.where(to_peak < to_edge, slope + xp.minimum(steepness / earlier, 1e4) * way, 0.0)
    return step
