import re

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest

import rwojax

# The sizes of the runs in `test_sweeps.py`, so that the compiled programs are shared.
TINY = {"envs": 8, "window": 8, "minibatches": 2, "epochs": 1, "episode_steps": 11, "devices": 2}
TINY |= {"memory_size": 8, "hidden_size": 8, "encoder_size": 0, "validation_episodes": 2}
TINY |= {"recipe": "ppo", "features": "raw", "steps": 64 * 12}


def test_under_a_user_s_jit_and_vmap_it_gives_what_train_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pure = rwojax.make_trainer("pointmass-1d", **TINY)

    def run(key):
        return jax.lax.scan(
            lambda state, _: pure.update(state), pure.init(key), length=pure.num_updates
        )

    states, metrics = jax.jit(jax.vmap(run))(jax.vmap(jax.random.key)(jnp.array([3, 4])))
    first, second = (pure.policy(jax.tree.map(lambda x, i=i: x[i], states)) for i in range(2))
    assert metrics["reward"].shape == (2, 12) and not list(tmp_path.iterdir())

    trained = rwojax.train("pointmass-1d", seed=4, progress=False, **TINY)
    assert trained.provenance["config"]["optimiser"] == "soap"
    assert second.weights.keys() == trained.weights.keys()
    for name, weights in trained.weights.items():
        np.testing.assert_allclose(second.weights[name], weights, atol=1e-4)
    assert not np.allclose(first.weights["gates.kernel"], second.weights["gates.kernel"], atol=0.01)

    rwojax.export(second, "policy.npz")
    assert rwojax.load_policy("policy.npz").provenance["step"] == TINY["steps"]
    for method in (pure.policy, pure.update):
        with pytest.raises(rwojax.InputError, match="holds several"):
            method(states)
    with pytest.raises(rwojax.InputError, match="one key"):
        pure.init(0)


@pytest.mark.parametrize("name", ["out", "seeds", "target", "enviroments"])
def test_what_it_cannot_honour_is_refused_by_name(name):
    with pytest.raises(rwojax.InputError, match=name):
        rwojax.make_trainer("pointmass", **{name: 2})


def test_lowered_for_a_gpu_an_update_has_no_branch_and_no_loop_of_unknown_length():
    pure = rwojax.make_trainer("cartpole")
    traced = jax.jit(pure.update).trace(jax.eval_shape(pure.init, jax.random.key(0)))

    def branches(platform):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        return len(re.findall(r"^\s*\}, \{$", text, re.MULTILINE))  # between a branch's two sides

    def loops(jaxpr):
        inner = sum(map(loops, jax.extend.core.subjaxprs(jaxpr)))
        return inner + sum(equation.primitive.name == "while" for equation in jaxpr.eqns)

    assert branches("cuda") <= 1 < branches("cpu")  # the one is on the platform, a constant
    assert loops(traced.jaxpr.jaxpr) == 0  # a loop of known length is a `scan`
