import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rwojax.config.schema import Config
from rwojax.rl import losses
from rwojax.training.assembly import hyperparams


@pytest.mark.parametrize("parallel", [False, True])
def test_advantages_match_a_case_worked_by_hand(parallel):
    """Three environments: the episode goes on, terminates, or times out after step 1."""
    reward = jnp.tile(jnp.array([[1.0], [2.0], [3.0]]), 3)
    value = jnp.tile(jnp.array([[4.0], [6.0], [8.0]]), 3)
    done = jnp.zeros((3, 3), bool).at[1, 1:].set(True)
    next_value = jnp.array([[6.0, 6, 6], [8, 0, 20], [2, 2, 2]])
    result = losses.gae(reward, value, next_value, done, 0.5, 0.5, parallel)
    # δ0 = 1 + 3 - 4 = 0. δ1 = 2 + (4, 0 or 10) - 6. δ2 = 3 + 1 - 8 = -4. γλ = 1/4.
    np.testing.assert_allclose(result, [[-0.25, -1, 1.5], [-1, -4, 6], [-4, -4, -4]])


@pytest.mark.parametrize(
    ("ratio", "advantage", "slope"), [(1.1, 1, -1), (1.3, 1, 0), (1.3, -1, 1), (0.7, -1, 0)]
)
def test_the_surrogate_stops_pushing_past_the_clip(ratio, advantage, slope):
    assert jax.grad(losses.clipped_surrogate)(ratio, jnp.float32(advantage), 0.2) == slope


def test_schedules_open_with_imitation_and_end_at_their_final_values():
    config = Config(steps=100, envs=1, window=1, imitation_share=0.25, guidance_weight=4, dither=1)
    hparams = hyperparams(config)
    assert (hparams.at(24).ppo_weight, hparams.at(25).ppo_weight) == (0, 1)
    assert hparams.at(0).guidance_weight == pytest.approx(4, abs=0.03)
    assert (hparams.at(99).guidance_weight, hparams.at(99).dither) == pytest.approx((0, 0.01))
    assert hparams.at(99).learning_rate < hparams.at(50).learning_rate < hparams.at(5).learning_rate
