"""Training, evaluating and exporting in a program that has configured JAX in its own way."""

SCRIPT = """
import warnings, jax, numpy as np, onnxruntime, rwojax
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_legacy_prng_key", "error")
jax.config.update("jax_default_prng_impl", "rbg")
jax.config.update("jax_enable_x64", True)
sizes = dict(envs=4, window=4, minibatches=1, steps=32, memory_size=2, hidden_size=2)
policy = rwojax.train("pointmass", out="{folder}/run", validation_episodes=2, **sizes)
graph = onnxruntime.InferenceSession(rwojax.export(policy, "{folder}/a.onnx"))
action = graph.run(["action"], {{x.name: np.zeros(x.shape, "f") for x in graph.get_inputs()}})[0]
trainer = rwojax.make_trainer("cartpole", **sizes)
jax.eval_shape(trainer.update, jax.eval_shape(trainer.init, jax.random.key(0)))
score = rwojax.evaluate("pointmass", episodes=2).mean_return
print(action.dtype, score > 90, jax.config.jax_numpy_rank_promotion)
"""


def test_strict_promotion_typed_keys_rbg_and_64_bits(python, tmp_path):
    assert python(SCRIPT.format(folder=tmp_path)) == "float32 True raise"
