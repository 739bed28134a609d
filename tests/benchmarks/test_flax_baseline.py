import dataclasses

import jax
import numpy as np

from benchmarks.sections.flops import flops_per_step
from benchmarks.workers import flax_ppo
from rwojax.experiments.bench import REFERENCE
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer


def _weights(params):
    return sum(leaf.size for leaf in jax.tree.leaves(params) if leaf.ndim == 2)


def test_the_baseline_and_the_flop_count_match_the_real_network():
    config = config_for(REFERENCE)
    ours = Trainer(config).state_shapes().learner.params
    unused = _weights(ours["belief_out"])
    baseline = flax_ppo.FlaxPPO(dataclasses.asdict(config), jax.devices())
    theirs = jax.eval_shape(baseline.init, jax.random.PRNGKey(0)).learner.params
    assert _weights(theirs) == _weights(ours) - unused - _weights(ours["log_std"])

    forward = flops_per_step(REFERENCE | {"epochs": 0})
    assert forward == 2 * (_weights(ours) - unused)
    assert flops_per_step(REFERENCE) == forward + 2 * (3 * forward - 2 * 3 * 256)


def test_devices_step_their_own_environments_and_keep_one_network():
    sizes = {"envs": 8, "window": 4, "epochs": 1, "minibatches": 2, "memory_size": 4}
    config = sizes | {"hidden_size": 4, "steps": 320, "episode_steps": 10}
    baseline = flax_ppo.FlaxPPO(config, jax.devices()[:2])
    before = jax.jit(baseline.init)(jax.random.PRNGKey(0))
    after, rewards = jax.jit(baseline.update)(before)
    assert len(np.unique(rewards)) == 8
    assert not np.array_equal(
        *(each.learner.params["params"]["log_std"] for each in (before, after))
    )
    for leaf in jax.tree.leaves(after.learner.params):
        first, second = leaf.addressable_shards
        np.testing.assert_array_equal(first.data, second.data)
