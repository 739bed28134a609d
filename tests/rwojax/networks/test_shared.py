"""The shared network and its features, with random weights, on NumPy."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rwojax.core.history import History
from rwojax.networks import shared
from rwojax.policies.policy import Policy
from rwojax.tasks.registry import get_task

STEPS = 12


@functools.cache
def weights(embedding=0, axes=0):
    """Its heads are as large as its other layers, so that every input shows in the moves."""
    rng, arrays = np.random.default_rng(0), {"dither": np.float32(0), "sway": np.float32(0)}
    for name, layer in shared.layers(8, 16, embedding=embedding).items():
        if layer.outputs:
            kernel = rng.normal(0, 0.5 / np.sqrt(layer.inputs), layer[:2])
            arrays[f"{name}.kernel"] = kernel.astype(np.float32)
            arrays[f"{name}.bias"] = np.full(layer.outputs, layer.bias, np.float32)
    if embedding:
        arrays[shared.EMBEDDING] = rng.standard_normal((axes, embedding), np.float32)
    return arrays


def policy_for(axes, embedding=0):
    task = get_task(f"pointmass-{axes}d")
    return Policy(task, "reward", "differences", weights(embedding, axes * bool(embedding)))


def episode(axes, seed, steps=STEPS):
    """Moves [T, A], their readings [T] on a noisy peak, and the policy's noise [T, A]."""
    rng = np.random.default_rng(seed)
    moves, noise = rng.standard_normal((2, steps, axes), np.float32)
    moves = np.clip(0.3 * moves, -1, 1)
    offsets = rng.normal(size=axes) + moves.cumsum(axis=0)
    readings = np.exp(-np.mean(offsets**2, axis=1)) + rng.normal(0, 0.02, steps)
    return moves, readings, noise


def answers(policy, moves, readings, noise, xp=np):
    """What it would do [T, A] at each step of an episode that others have played."""
    act = functools.partial(policy.act, xp)
    act = jax.jit(act) if xp is jnp else act
    memory, history, rows = policy.initial_memory(xp), History.initial(xp, moves.shape[1]), []
    for move, reading, drawn in zip(moves, np.float32(readings), noise, strict=True):
        memory, answer = act(memory, history, drawn)
        history, rows = history.extended(xp.asarray(reading), move), [*rows, answer]
    return np.array(rows)


@settings(max_examples=15)
@given(st.integers(2, 13).flatmap(lambda axes: st.permutations(range(axes))), st.integers(0, 99))
def test_its_actions_permute_with_its_axes(order, seed):
    policy, (moves, readings, noise) = policy_for(len(order)), episode(len(order), seed)
    permuted = answers(policy, moves[:, order], readings, noise[:, order])
    np.testing.assert_allclose(
        permuted, answers(policy, moves, readings, noise)[:, order], atol=1e-3
    )


@settings(max_examples=15)
@given(st.integers(-12, 12), st.floats(-3, 3), st.integers(0, 99))
def test_its_actions_do_not_change_with_the_sensor_s_gain_and_offset(exponent, offset, seed):
    policy, (moves, readings, noise) = policy_for(4), episode(4, seed)
    plain = answers(policy, moves, readings, noise)
    other = answers(policy, moves, 1.7 * 10.0**exponent * (readings + offset), noise)
    np.testing.assert_allclose(other, plain, atol=2e-3)
    assert np.abs(answers(policy, moves, -readings, noise) - plain).max() > 0.05


def test_an_embedding_tells_the_axes_apart():
    policy, (moves, readings, noise) = policy_for(3, embedding=4), episode(3, 0)
    reversed_ = answers(policy, moves[:, ::-1], readings, noise[:, ::-1])
    assert np.abs(reversed_ - answers(policy, moves, readings, noise)[:, ::-1]).max() > 0.05


def test_one_set_of_weights_serves_any_number_of_axes_on_numpy_and_in_jax():
    one = policy_for(1)
    assert answers(one, *episode(1, 0)).dtype == np.float32
    many = dataclasses.replace(one, task=get_task("pointmass-24d"))
    played = episode(24, 0)
    np.testing.assert_allclose(answers(many, *played), answers(many, *played, jnp), atol=1e-3)


@pytest.mark.parametrize("kind", ["constant", "still", "one-way", "glitch", "vanishing"])
def test_its_actions_stay_finite_through_a_long_and_awkward_episode(kind):
    moves, readings, noise = episode(3, 0, steps=700)
    if kind == "constant":
        readings[:] = 5
    elif kind == "still":
        moves[5:650] = 0
    elif kind == "one-way":
        moves[:650] = 1
    elif kind == "glitch":
        readings[10] = -1e15
    else:
        readings *= 0.8 ** np.arange(700)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert np.isfinite(answers(policy_for(3), moves, readings, noise)).all()


def test_its_agent_takes_readings_in_any_units():
    agent = policy_for(3).agent()
    agent.reset()
    assert np.isfinite([agent.step(reading) for reading in (-70, 4e4, 9e4, 1e5)]).all()
