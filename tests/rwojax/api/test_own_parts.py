"""A researcher's own memory, network, optimiser and loss, through the public interface."""

import json
import shutil
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import optax
import pytest
from flax import nnx

import rwojax
from rwojax import rl

TINY = {"envs": 8, "window": 8, "minibatches": 2, "epochs": 1, "steps": 256, "devices": 2}
TINY |= {"episode_steps": 5, "features": "raw", "validation_episodes": 0, "progress": False}
SMALL = TINY | {"encoder_size": 4, "hidden_size": 4}
REWARDS = [0.3, 0.5, 0.4, 0.8]


class Leaky(nn.RNNCellBase):
    """Its carry is a dict, and does not start at 0."""

    keeps: float = 0.5

    @nn.compact
    def __call__(self, carry, inputs):
        level = self.keeps * carry["level"] + jnp.tanh(nn.Dense(3, use_bias=False)(inputs))
        return {"level": level}, level

    def initialize_carry(self, rng, input_shape):
        return {"level": jnp.ones((*input_shape[:-1], 3))}


def linear_network(moves=2):
    """An Elman network, whose weights are a tuple of arrays."""

    def init(key, inputs, state):
        shapes = (len(inputs) + 4, 4), (4, moves), (4 + len(state),)
        return tuple(0.3 * jax.random.normal(key, shape) for shape in shapes)

    def step(params, memory, inputs):
        hidden = jnp.tanh(jnp.concatenate([inputs, memory], axis=-1) @ params[0])
        return hidden, hidden

    return rl.Network(
        init=init,
        initial_memory=lambda batch: jnp.zeros((*batch, 4)),
        step=step,
        distribution=lambda params, hidden: rl.Gaussian(hidden @ params[1], 0.3),
        value=lambda params, hidden, state: jnp.concatenate([hidden, state], -1) @ params[2],
    )


def size_penalty(outputs, trajectory):
    return 1e-3 * (outputs.hidden**2).mean()


def actions_of(policy):
    agent = policy.agent(seed=0)
    return np.array([agent.reset(), *map(agent.step, REWARDS)])


PARTS = {"memory": Leaky, "network": linear_network}


@pytest.fixture(scope="module", params=PARTS)
def run(request, tmp_path_factory):
    """The part as a keyword, the policy, and a copy of its folder from half way."""
    folder, own = tmp_path_factory.mktemp("own"), {request.param: PARTS[request.param]()}

    def keep(row):
        if row["step"] == 192:
            shutil.copytree(folder / "whole", folder / "half")

    given = (SMALL if "memory" in own else TINY) | {"checkpoint_seconds": 0, "callback": keep}
    return own, rwojax.train("pointmass", out=folder / "whole", **own, **given), folder / "half"


def test_it_learns_and_resumes_bit_for_bit_with_the_same_part_only(run):
    own, policy, half = run
    (setting,) = own
    before = rwojax.load_policy(half, **own).weights
    learned = [name for name in before if name.startswith(("cell.", "network."))]
    assert learned and not any(np.array_equal(before[n], policy.weights[n]) for n in learned)
    with pytest.raises(rwojax.InputError, match=f"pass the same {setting}= again"):
        rwojax.train("pointmass", out=half, resume=True)
    resumed = rwojax.train("pointmass", out=half, resume=True, progress=False, **own)
    np.testing.assert_equal(resumed.weights, policy.weights)


def test_loading_asks_for_the_same_part_and_imports_nothing(run):
    own, policy, _ = run
    (setting,) = own
    with pytest.raises(rwojax.InputError, match=f"runs in JAX and not on NumPy.*--{setting}"):
        rwojax.load_policy(policy.path)
    others = [Leaky(0.9), nn.GRUCell(3)] if setting == "memory" else [linear_network(3)]
    for other in others:
        with pytest.raises(rwojax.InputError, match=f"The {setting} .* is not the"):
            rwojax.load_policy(policy.path, **{setting: other})
    with pytest.raises(rwojax.InputError, match=f"not trained with a {setting} of your own"):
        rwojax.load_policy("pointmass", **own)
    loaded = rwojax.load_policy(policy.path, **own)
    np.testing.assert_array_equal(actions_of(loaded), actions_of(policy))


def test_it_evaluates_exports_and_teaches(run, tmp_path):
    own, policy, _ = run
    rows = rwojax.compare([policy.path, "pointmass"], episodes=2, **own).rows
    assert 0 < rows[0].mean_return < rows[1].mean_return

    graph = onnxruntime.InferenceSession(rwojax.export(policy.path, tmp_path / "a.onnx", **own))
    feed = {each.name: np.zeros(each.shape, np.float32) for each in graph.get_inputs()}
    agent = policy.agent(seed=0)
    agent._rng = type(
        "Silent", (), {"standard_normal": lambda _, size, kind: np.zeros(size, kind)}
    )()
    for wanted, reward in zip([agent.reset(), *map(agent.step, REWARDS)], REWARDS, strict=False):
        action, memory = graph.run(["action", "next_memory"], feed)
        np.testing.assert_allclose(action, wanted, atol=1e-5)
        feed |= {"reward": np.float32([reward]), "last_action": action, "memory": memory}

    small = {"envs": 2, "window": 4, "workers": 1, "validation_episodes": 0, "progress": False}
    small |= {"encoder_size": 2, "memory_size": 2, "hidden_size": 2, "batch_windows": 2}
    student = rwojax.distill(policy.path, "pixels", out=tmp_path / "s", steps=24, **own, **small)
    assert student.provenance["step"] == 24


def test_it_is_fine_tuned_as_it_is(run):
    _, policy, _ = run
    trainer = rwojax.make_trainer("pointmass", init=policy, envs=8, minibatches=2)
    first = trainer.policy(trainer.init(jax.random.key(5)))
    for name in policy.weights.keys() - {"dither"}:
        np.testing.assert_array_equal(first.weights[name], policy.weights[name])


@pytest.mark.parametrize(
    "cell", [nn.OptimizedLSTMCell(3), nnx.GRUCell(4, 3, rngs=nnx.Rngs(0))], ids=["linen", "nnx"]
)
def test_flax_s_own_cells_train_by_analytic_gradients_too(cell):
    given = {"envs": 4, "window": 4, "encoder_size": 4, "form": "accelerator"}
    trainer = rwojax.make_trainer("pointmass", recipe="analytic", memory=cell, **given)
    state = trainer.init(jax.random.key(0))
    before, after = trainer.policy(state), trainer.policy(trainer.update(state)[0])
    kernels = [name for name in before.weights if name.startswith("cell.") and "kernel" in name]
    assert any((before.weights[name] != after.weights[name]).any() for name in kernels)
    assert np.isfinite(actions_of(after)).all()


def test_an_optimiser_has_its_own_rate_and_an_extra_loss_its_gradient_and_metric():
    def pull(outputs, trajectory):
        return 100 * outputs.params["mean"]["bias"].sum()

    given = {key: SMALL[key] for key in SMALL.keys() - {"progress"}} | {"max_grad_norm": 1e6}
    parts = {"optimiser": optax.sgd(1e-3), "extra_loss": pull, "ppo_weight": 0}
    trainer = rwojax.make_trainer("pointmass", **parts, **given)
    state, metrics = trainer.update(trainer.init(jax.random.key(0)))
    # Each of the two minibatches takes a step of 1e-3 × 100. The loss is 0, and then -20.
    np.testing.assert_allclose(trainer.policy(state).weights["mean.bias"], -0.2, rtol=1e-5)
    assert metrics["extra_loss"] == pytest.approx(-10, rel=1e-4)


def test_a_run_resumes_only_with_its_own_loss_and_optimiser(tmp_path):
    given = SMALL | {"out": tmp_path, "extra_loss": size_penalty, "optimiser": optax.sgd(1e-3)}
    rwojax.train("pointmass", **given)
    given |= {"steps": 320, "resume": True}
    with pytest.raises(rwojax.InputError, match="This run has extra_loss="):
        rwojax.train("pointmass", **given | {"extra_loss": lambda out, _: out.value.mean()})
    with pytest.raises(rwojax.InputError, match="This optimiser takes other steps"):
        rwojax.train("pointmass", **given | {"optimiser": optax.sgd(2e-3)})
    assert rwojax.train("pointmass", **given).provenance["step"] == 320


def test_a_loss_is_given_its_whole_minibatch():
    sizes = []

    def loss(outputs, trajectory):
        sizes.append(trajectory.reward.shape)
        return outputs.value.var()

    trainer = rwojax.make_trainer("pointmass", extra_loss=loss, envs=512, window=32, minibatches=2)
    jax.eval_shape(trainer.update, jax.eval_shape(trainer.init, jax.random.key(0)))
    assert set(sizes[1:]) == {(32, 256)}


def test_the_command_line_takes_each_part_by_name(rwo, tmp_path, monkeypatch):
    module = "import flax.linen as nn, optax\ncell = nn.GRUCell(3)\n"
    module += "def adamw(): return optax.adamw(1e-3)\n"
    module += "def loss(): return lambda outputs, trajectory: (outputs.value**2).mean()\n"
    (tmp_path / "my_parts.py").write_text(module)
    monkeypatch.setattr(sys, "path", list(sys.path))
    parts = {
        "memory": "my_parts:cell",
        "optimiser": "my_parts:adamw",
        "extra_loss": "my_parts:loss",
    }
    given = {key: SMALL[key] for key in SMALL.keys() - {"progress"}} | parts
    done = rwo("train", "pointmass", "--out", "run", *(f"--set={k}={v}" for k, v in given.items()))
    assert done.returncode == 0, done.stderr
    assert "extra_loss" in json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert "--memory module:function" in rwo("export", "run", "--out", "a.npz").stderr
    assert rwo("eval", "run", "--episodes", 1, "--set", "memory=my_parts:cell").returncode == 0
    assert rwo("export", "run", "--out", "a.npz", "--memory", "my_parts:cell").returncode == 0


class Growing(Leaky):
    def __call__(self, carry, inputs):
        return {"level": jnp.tile(carry["level"], 2)}, inputs


class Flat(Leaky):
    def __call__(self, carry, inputs):
        return carry, inputs.sum(axis=-1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"memory": nn.Dense(3)}, "memory must be .* a Flax RNN cell"),
        ({"memory": nn.GRUCell}, "memory must be .* a Flax RNN cell"),
        ({"memory": Growing()}, r"memory .*Growing.* starts with the carry .*\[1, 3\].*\[1, 6\]"),
        ({"memory": Flat()}, r"memory .*Flat.* must give float32 outputs \[N, H\]"),
        ({"memory": nnx.GRUCell(9, 3, rngs=nnx.Rngs(0))}, "the memory .*GRUCell.* on 32 inputs"),
        ({"network": nn.GRUCell(3)}, "network must be a rwojax.rl.Network"),
        ({"network": linear_network(3)}, r"distribution must have the shape \(3, 5, 2\)"),
        ({"network": linear_network()._replace(value=lambda p, h, s: h)}, "value must have the"),
        ({"network": linear_network(), "belief_weight": 1}, "has no belief"),
        ({"network": linear_network(), "memory": Leaky()}, "either network or memory"),
        ({"optimiser": None}, "optimiser must be .* an Optax transformation"),
        ({"optimiser": optax.adam}, "optimiser must be .* an Optax transformation"),
        ({"optimiser": optax.lbfgs()}, "Trying the optimiser"),
        ({"optimiser": optax.sgd(1), "sweep": {"learning_rate": [1, 2]}}, "cannot be swept"),
        ({"extra_loss": 3}, "extra_loss must be a function"),
        ({"extra_loss": lambda outputs, _: outputs.value}, r"extra_loss .* one number.*\(3, 5\)"),
        ({"extra_loss": lambda outputs, _: None}, "extra_loss .* must return one number"),
        ({"extra_loss": lambda outputs, _: outputs.hiden}, "extra_loss .* line .*hiden"),
    ],
)
def test_a_part_that_cannot_work_is_refused_by_name_before_any_folder(given, message, tmp_path):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.train("pointmass", out=tmp_path / "run", **given)
    assert not list(tmp_path.iterdir())
