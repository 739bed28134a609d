"""The default recipes, cut short, still learn."""

import dataclasses

import jax
import pytest

from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer
from rwojax.training.validation import make_validation


@pytest.mark.parametrize(("task", "steps", "gain"), [("car", 1e6, 100), ("cartpole", 1.5e6, 100)])
def test_a_short_run_clearly_improves_on_the_untrained_policy(task, steps, gain):
    trainer = Trainer(config_for({"task": task, "steps": steps, "devices": 1}))
    state = trainer.init()
    untrained = trainer.policies(state)[0]
    trainer.compile()
    while trainer.steps_done(state) < trainer.config.steps:
        state, _ = trainer.advance(state)
    trained = trainer.policies(state)[0]
    # With the final noise, lest less of it pass for learning.
    untrained = dataclasses.replace(
        untrained, weights={**untrained.weights, "dither": trained.weights["dither"]}
    )
    score = jax.jit(make_validation(trainer.config, trained, accelerated=False))
    assert score(trained.weights) > score(untrained.weights) + gain
