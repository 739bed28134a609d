import jax
import numpy as np
import pytest

import rwojax
from rwojax.rl import rollout, scanning
from rwojax.runs import checkpoint
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

SMALL = {"envs": 16, "window": 8, "minibatches": 2, "steps": 128 * 41, "memory_size": 16}


def started(state=None, **settings):
    trainer = Trainer(config_for({"task": "pointmass", "recipe": "ppo", **SMALL, **settings}))
    state = trainer.init() if state is None else trainer.place(state(trainer))
    trainer.compile()
    return trainer, state


def restored(folder, trainer):
    return checkpoint.as_state(checkpoint.read(folder, 1), trainer.state_shapes())


def assert_close(first, second):
    for one, other in zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True):
        np.testing.assert_allclose(np.float64(one), np.float64(other), atol=1e-3)


@pytest.fixture(scope="module")
def on_four(tmp_path_factory):
    """A trainer on 4 simulated devices, its checkpoint after one chunk and its state after two."""
    trainer, state = started()
    folder = tmp_path_factory.mktemp("checkpoints")
    state, _ = trainer.advance(state)
    checkpoint.save(folder, 1, state)
    return trainer, folder, trainer.advance(state)[0]


def test_environments_are_sharded_and_every_device_holds_the_same_weights(on_four):
    _, _, state = on_four
    assert [
        shard.data.shape for shard in state.rollout.carry.memory.cell.addressable_shards
    ] == 4 * [(4, 16)]
    copies = [shard.data for shard in state.learner.params["gates"]["kernel"].addressable_shards]
    assert len(copies) == 4 and all(np.array_equal(copies[0], copy) for copy in copies)


@pytest.mark.parametrize("devices", [1, 2])
def test_a_run_saved_on_four_devices_goes_on_alike_on_fewer(on_four, devices):
    _, folder, expected = on_four
    trainer, state = started(lambda trainer: restored(folder, trainer), devices=devices)
    assert len(state.keys.addressable_shards) == devices
    assert_close(trainer.advance(state)[0], expected)


def test_a_minibatch_in_pieces_learns_as_a_whole_one_does(on_four, monkeypatch):
    _, folder, expected = on_four
    monkeypatch.setattr(scanning, "_WHOLE_STEPS", 0)
    monkeypatch.setattr(scanning, "_PIECE_STEPS", 16)
    assert scanning._piece_count(envs=8, steps=8) == 4
    trainer, state = started(lambda trainer: restored(folder, trainer), devices=1)
    assert_close(trainer.advance(state)[0], expected)


@pytest.mark.parametrize(
    ("envs", "window", "pieces"), [(256, 16, 1), (4096, 16, 64), (4099, 16, 1), (8, 4096, 1)]
)
def test_only_a_large_minibatch_that_divides_well_is_cut(envs, window, pieces):
    assert scanning._piece_count(envs, window) == pieces


def test_chunks_donate_their_state_never_recompile_and_stop_at_the_last_update(on_four, caplog):
    trainer, folder, _ = on_four
    state = trainer.place(restored(folder, trainer))
    assert trainer.config.updates % trainer.chunk_updates
    with jax.log_compiles():
        for _ in range(14):
            old, (state, _) = state, trainer.advance(state)
            assert old.learner.params["gates"]["kernel"].is_deleted()
    assert "Compiling" not in caplog.text
    assert trainer.steps_done(state) == trainer.config.steps


def test_memory_is_flat_in_the_length_of_a_run(on_four):
    trainer, folder, _ = on_four
    state, held = trainer.place(restored(folder, trainer)), []
    for _ in range(10):
        state, _ = trainer.advance(state)
        held.append(len(jax.live_arrays()))
    assert held[-1] <= held[0]


def test_the_numpy_policy_acts_as_the_trained_network_does(on_four):
    trainer, _, state = on_four
    policy, (learner, (env, carry), _) = trainer.policies(state)[0], jax.device_get(state)
    noise = np.random.default_rng(0).standard_normal((16, 2), np.float32)
    now = trainer.program.env(None).observe(env)
    dither = policy.weights["dither"]
    wanted = rollout.act(trainer.program.agent, learner.params, dither, carry, now, noise)[1]
    _, move = policy.act(np, carry.memory, now.seen, noise)
    assert isinstance(move, np.ndarray) and move.dtype == np.float32
    np.testing.assert_allclose(move, wanted, atol=1e-5)
    assert not any(name.startswith(("critic", "belief")) for name in policy.weights)


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"observe": "state", "steps": 2e5, "memory_size": 0}, 95),
        ({"recipe": "analytic", "steps": 5e5, "envs": 16}, 70),
    ],
)
def test_training_learns(settings, least):
    trainer = Trainer(config_for({"task": "pointmass-1d", "devices": 1, **settings}))
    state = trainer.init()
    trainer.compile()
    while trainer.steps_done(state) < trainer.config.steps:
        state, _ = trainer.advance(state)
    assert rwojax.evaluate(trainer.policies(state)[0]).mean_return > least
