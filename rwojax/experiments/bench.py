"""Timing the real trainer on a workload."""

import dataclasses
import statistics
import time
from collections.abc import Mapping
from typing import Any

from rwojax.core.errors import InputError
from rwojax.core.jax_rules import usual_rules
from rwojax.reporting import machine
from rwojax.runs import footprint
from rwojax.runtime.devices import prepare_jax
from rwojax.training.experts import existing_expert
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

# `benchmarks/reference.toml` holds the same values for other programs; a test keeps them equal.
REFERENCE = {
    "task": "pointmass",
    "recipe": "paper",
    "steps": 1_310_720,
    "envs": 256,
    "window": 32,
    "epochs": 2,
    "minibatches": 8,
    "optimiser": "adam",
    "episode_steps": 100,
    "encoder_size": 0,
    "memory_size": 64,
    "hidden_size": 64,
    "guidance_weight": 0,
    "guidance_final": 0,
}


@usual_rules()
def bench(workload: Mapping[str, Any]) -> dict[str, Any]:
    """Steps a second as the median over chunks, after one to warm up. Compiling is timed apart."""
    config = config_for(workload)
    if config.updates < 2:
        raise InputError(f"A benchmark needs two updates: set steps to {2 * config.batch_size}.")
    expert = existing_expert(config) if config.needs_trained_expert else None
    if config.needs_trained_expert and expert is None:
        raise InputError("A benchmark trains no expert. Name one, or set expert=scripted.")
    prepare_jax()
    trainer = Trainer(config, expert)
    footprint.require_for_training(config, Parts(), trainer.devices)
    started = time.perf_counter()
    state = trainer.init()
    trainer.compile()
    compile_seconds = time.perf_counter() - started

    rates = []
    while (before := trainer.steps_done(state)) < config.steps:
        started = time.perf_counter()
        state, _ = trainer.advance(state)
        rates.append((trainer.steps_done(state) - before) / (time.perf_counter() - started))
    return {
        "steps_per_second": statistics.median(rates[1:]),
        "slowest": min(rates[1:]),
        "fastest": max(rates[1:]),
        "compile_seconds": compile_seconds,
        "peak_memory_mb": machine.peak_memory_mb(),
        **machine.hardware(trainer.devices),
        "versions": machine.versions(),
        "config": dataclasses.asdict(config),
    }
