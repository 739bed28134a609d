"""The benchmark's instruments. Each opens a batch of N episodes, which their seeds decide.

Quality is the true power of a peak. For an error, it is 0 at the start and gains a third each time
that the error falls to a tenth, up to 1.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax import fibre
from rwojax.examples import adaptive_optics, ares

NOISE = 0.01  # of a noisy BBOB function's first error, and of the mirror's best reading
MIRROR_MODES = 12


class Bench(Protocol):
    def read(self, settings: np.ndarray) -> np.ndarray:
        """The readings [N] once the knobs have gone to `settings` [N, A]. Higher is better."""

    def quality(self, settings: np.ndarray) -> np.ndarray:
        """What [N] those `settings` would be worth now. No method sees it."""


class Instrument(NamedTuple):
    open: Callable[[np.ndarray], Bench]
    start: np.ndarray  # [A]
    limit: float  # each setting lies within ± this
    max_step: float | None = None
    noisy: bool = True


def _on_a_log_scale(share: np.ndarray) -> np.ndarray:
    return np.clip(-np.log10(np.maximum(share, 1e-9)) / 3, 0, 1)


class _Noise:
    """Each episode has its own stream, whichever others share its batch."""

    def __init__(self, seeds: np.ndarray, size: float) -> None:
        self._streams, self._size = [np.random.default_rng([seed, 1]) for seed in seeds], size

    def __call__(self) -> Any:
        return self._size and self._size * np.array([each.normal() for each in self._streams])


class _Bbob:
    """A seed is the number of COCO's instance. Readings are in units of the first error."""

    def __init__(self, function: int, axes: int, noise: float, seeds: np.ndarray) -> None:
        import cocoex

        self._problems = [
            cocoex.BareProblem("bbob", function, axes, seed) for seed in seeds.tolist()
        ]
        self._least = np.array([each.best_value() for each in self._problems])
        self._noise, self._first = _Noise(seeds, noise), np.ones(len(seeds))
        self._first = self._errors(np.zeros((len(seeds), axes)))

    def _errors(self, settings: np.ndarray) -> np.ndarray:
        values = [each(x) for each, x in zip(self._problems, settings.astype(float), strict=True)]
        return (np.array(values) - self._least) / self._first

    def read(self, settings: np.ndarray) -> np.ndarray:
        return self._noise() - self._errors(settings)

    def quality(self, settings: np.ndarray) -> np.ndarray:
        return _on_a_log_scale(self._errors(settings))


@functools.cache
def _optics() -> tuple:
    """A pupil, its mirror, a layer of turbulence for each seed, and the way to a fibre's face."""
    import hcipy

    pupil, wavelength = hcipy.make_pupil_grid(32, 1.0), 1e-6
    aperture = hcipy.make_circular_aperture(1.0)(pupil)
    # Four by four actuators, less the corners, which lie outside the pupil.
    pokes = hcipy.make_gaussian_influence_functions(pupil, 4, 0.28)
    kept = [pokes[index] for index in range(16) if index not in (0, 3, 12, 15)]
    mirror = hcipy.DeformableMirror(hcipy.ModeBasis(kept, pupil))
    focus = hcipy.make_focal_grid(3, 2, spatial_resolution=wavelength)
    propagator = hcipy.FraunhoferPropagator(pupil, focus)
    pinhole = hcipy.make_circular_aperture(wavelength)(focus)

    def power(phase: np.ndarray, strokes: np.ndarray) -> float:
        """Behind the pinhole. A stroke of 1 moves the surface by half a wavelength."""
        mirror.actuators = strokes * wavelength / 2
        light = hcipy.Wavefront(aperture * np.exp(1j * phase), wavelength)
        return float(np.sum(propagator(mirror(light)).power * pinhole))

    @functools.cache
    def aberration(seed: int) -> np.ndarray:
        """Kolmogorov turbulence, where the pupil is twice as wide as Fried's parameter."""
        strength = hcipy.Cn_squared_from_fried_parameter(0.5, wavelength)
        return hcipy.FiniteAtmosphericLayer(pupil, strength, 10, seed=seed).phase_for(wavelength)

    return power, aberration, power(np.zeros(pupil.size), np.zeros(MIRROR_MODES))


class _Mirror:
    """HCIPy's deformable mirror corrects frozen turbulence, for the light behind a pinhole."""

    def __init__(self, seeds: np.ndarray) -> None:
        self._power, aberration, self._perfect = _optics()
        self._phases, self._noise = list(map(aberration, seeds.tolist())), _Noise(seeds, NOISE)
        self._last: tuple = None, None

    def read(self, settings: np.ndarray) -> np.ndarray:
        return self.quality(settings) + self._noise()

    def quality(self, settings: np.ndarray) -> np.ndarray:
        if not np.array_equal(settings, self._last[0]):  # a reading's quality is asked for again
            powers = np.array(list(map(self._power, self._phases, settings)))
            self._last = settings.copy(), powers / self._perfect
        return self._last[1]


@functools.cache
def _compiled(kind: type, action_size: float, quality: Callable) -> tuple[Callable, ...]:
    env = kind()

    def reset(seed: jax.Array) -> Any:
        return env.reset_env(jax.random.key(seed), env.default_params)[1]

    def step(seed: jax.Array, state: Any, turn: jax.Array) -> tuple:
        key = jax.random.fold_in(jax.random.key(seed), 1000 + state.time)
        return env.step_env(key, state, turn / action_size, env.default_params)[1:3]

    return tuple(jax.jit(jax.vmap(each)) for each in (reset, step, functools.partial(quality, env)))


class _Ours:
    """One of our environments, whose action of 1 turns a knob by `action_size`."""

    def __init__(
        self, kind: type, action_size: float, quality: Callable, start: Any, seeds: np.ndarray
    ) -> None:
        reset, self._step, self._quality = _compiled(kind, action_size, quality)
        self._seeds, self._settings = seeds.astype(np.uint32), start
        self._state = reset(self._seeds)

    def read(self, settings: np.ndarray) -> np.ndarray:
        turn, self._settings = np.float32(settings - self._settings), settings.copy()
        self._state, readings = self._step(self._seeds, self._state, turn)
        return np.asarray(readings, float)

    def quality(self, settings: np.ndarray) -> np.ndarray:
        return np.asarray(self._quality(self._state, np.float32(settings - self._settings)), float)


def _fibre_power(env: Any, state: Any, turn: jax.Array) -> jax.Array:
    return fibre.power_at(state.tilts + env.transmitted(state, turn)[0])


def _strehl_ratio(env: Any, state: Any, turn: jax.Array) -> jax.Array:
    return jnp.exp(
        -jnp.sum(adaptive_optics.phase(state.replace(command=state.command + turn)) ** 2)
    )


def _beam_quality(env: Any, state: Any, turn: jax.Array) -> jax.Array:
    now, first = (ares.reward(jnp, each, state.drawn) for each in (state.knobs + turn, ares.START))
    return jnp.clip((now - first) / np.log(1000), 0, 1)


def _ours(kind: type, action_size: float, quality: Callable, start: Any, *rest: Any) -> Instrument:
    start = np.array(start, float)
    return Instrument(functools.partial(_Ours, kind, action_size, quality, start), start, *rest)


def _bbob(function: int, axes: int, noisy: bool = False) -> Instrument:
    opener = functools.partial(_Bbob, function, axes, NOISE * noisy)
    return Instrument(opener, np.zeros(axes), 5, None, noisy)


_TILT = fibre.TILT_A_STEP
_OPTICS = [0] * adaptive_optics.MODES, adaptive_optics.STROKE, adaptive_optics.MAX_STEP
INSTRUMENTS = {
    "Fibre": _ours(fibre.Fibre, _TILT, _fibre_power, [0] * 4, 2, _TILT),
    "Fibre's bench": _ours(fibre.FibreBench, _TILT, _fibre_power, [0] * 4, 2, _TILT),
    "Adaptive optics": _ours(adaptive_optics.AdaptiveOptics, 1, _strehl_ratio, *_OPTICS),
    "ARES": _ours(ares.Ares, 1, _beam_quality, ares.START, 1, ares.MAX_STEP, False),
    "HCIPy's mirror": Instrument(_Mirror, np.zeros(MIRROR_MODES), 1),
    "Sphere (f1), noisy": _bbob(1, 5, True),
    "Sphere (f1), 20 axes, noisy": _bbob(1, 20, True),
    "Rosenbrock (f8), noisy": _bbob(8, 5, True),
    "Rotated ellipsoid (f10), noisy": _bbob(10, 5, True),
    "Different powers (f14), noisy": _bbob(14, 5, True),
    "Rastrigin (f15), noisy": _bbob(15, 5, True),
    "Sphere (f1)": _bbob(1, 5),
    "Sphere (f1), 20 axes": _bbob(1, 20),
    "Ellipsoid (f2)": _bbob(2, 5),
    "Attractive sector (f6)": _bbob(6, 5),
    "Rosenbrock (f8)": _bbob(8, 5),
    "Rotated ellipsoid (f10)": _bbob(10, 5),
    "Sharp ridge (f13)": _bbob(13, 5),
    "Different powers (f14)": _bbob(14, 5),
    "Rastrigin (f15)": _bbob(15, 5),
    "Gallagher's peaks (f21)": _bbob(21, 5),
}
