"""Trying a user's own parts on shapes alone, so that a fault is named before a run begins."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rwojax.config.schema import Config
from rwojax.core import random_keys
from rwojax.core.errors import InputError
from rwojax.core.history import History
from rwojax.core.user_code import blamed
from rwojax.networks.distributions import Categorical, Gaussian
from rwojax.rl import rollout
from rwojax.rl.types import Agent, Layout, Observation, Outcome, Outputs
from rwojax.tasks.task import Task
from rwojax.training import assembly
from rwojax.training.parts import Parts

_STEPS, _ENVS = 3, 5


def try_parts(config: Config, task: Task, parts: Parts) -> None:
    own = assembly.own_part(config, task, parts)  # this checks a memory, or a network's step
    if own is None and parts.optimiser is None and parts.extra_loss is None:
        return
    agent = assembly.make_agent(config, task, own, Layout())
    inputs = task.first_inputs(config.observe, config.features)
    params = jax.eval_shape(agent.network.init, random_keys.from_seed(0), inputs, task.state_scale)
    for leaf in jax.tree.leaves(params) if own else ():
        if leaf.dtype != np.float32:
            raise InputError(f"The {own.setting} {own.name} has {leaf.dtype} weights, not float32.")
    if config.own_network:
        with blamed(f"Trying the network {config.network}"):
            jax.eval_shape(
                lambda params: _try_network(config, task, agent, own.size, params), params
            )
    if parts.optimiser is not None:
        with blamed(f"Trying the optimiser {config.optimiser}"):
            _try_optimiser(config.optimiser, parts.optimiser, params)
    if parts.extra_loss is not None:
        with blamed(f"Trying the extra_loss {config.extra_loss}"):
            value = jax.eval_shape(
                lambda p: parts.extra_loss(*_example(config, task, agent, p)), params
            )
        if getattr(value, "shape", None) != ():
            found = f"the shape {value.shape}" if hasattr(value, "shape") else f"{value!r:.60}"
            raise InputError(
                f"The extra_loss {config.extra_loss} must return one number, such as a mean, but "
                f"for {_STEPS} steps of {_ENVS} environments it returns {found}."
            )


def _try_network(config: Config, task: Task, agent: Agent, size: int, params: Any) -> None:
    network, batch = agent.network, (_STEPS, _ENVS)
    hidden = jnp.zeros((*batch, size), jnp.float32)

    def require(method: str, array: Any, shape: tuple) -> None:
        if jnp.shape(array) != shape:
            raise InputError(
                f"The network {config.network}'s {method} must have the shape {shape} for "
                f"{_STEPS} steps of {_ENVS} environments of {task.name}, not {jnp.shape(array)}."
            )

    distribution = network.distribution(params, hidden)
    kind = Categorical if task.choices else Gaussian
    if not isinstance(distribution, kind):
        raise InputError(
            f"The network {config.network}'s distribution must be a rwojax.rl.{kind.__name__} "
            f"for {task.name}, not a {type(distribution).__name__}."
        )
    require("distribution", distribution[0], (*batch, task.move_size))
    if task.choices and tuple(distribution[1] or [task.move_size]) != task.choices:
        raise InputError(
            f"The network {config.network}'s Categorical needs choices={task.choices}."
        )
    require("distribution's spread", distribution.spread(jnp), (*batch, task.move_size))
    state = jnp.zeros((*batch, len(task.state_scale)), jnp.float32)
    require("value", network.value(params, hidden, state), batch)
    if network.unroll:
        inputs = jnp.tile(task.first_inputs(config.observe, config.features), (*batch, 1))
        memory, done = network.initial_memory((_ENVS,)), jnp.zeros(batch, bool)
        require("unroll", network.unroll(params, memory, inputs, done), hidden.shape)
    if config.belief_weight:
        if network.belief is None:
            raise InputError(f"The network {config.network} has no belief. Set belief_weight=0.")
        require("belief", network.belief(params, hidden), (*batch, len(task.belief_fields)))


def _try_optimiser(name: str, optimiser: Any, params: Any) -> None:
    def step(params: Any) -> Any:
        return optimiser.update(params, optimiser.init(params), params)[0]

    if jax.tree.map(jnp.shape, jax.eval_shape(step, params)) != jax.tree.map(jnp.shape, params):
        raise InputError(f"The optimiser {name} must give updates that are shaped as the weights.")


def optimiser_sample(config: Config, task: Task, parts: Parts) -> list[float]:
    """Return the sizes of the user's optimiser's first steps on fixed gradients.

    A resumed run uses these sizes to recognise the same optimiser.
    """
    agent = assembly.make_agent(config, task, assembly.own_part(config, task, parts), Layout())
    inputs = task.first_inputs(config.observe, config.features)
    shapes = jax.eval_shape(agent.network.init, random_keys.from_seed(0), inputs, task.state_scale)
    params = jax.tree.map(lambda leaf: np.full(leaf.shape, 0.1, np.float32), shapes)

    def step(state: Any, size: jax.Array) -> tuple[Any, jax.Array]:
        grads = jax.tree.map(lambda leaf: size * leaf, params)
        changes, state = parts.optimiser.update(grads, state, params)
        return state, optax.tree.norm(changes)

    with jax.default_matmul_precision("highest"):
        sizes = jax.lax.scan(
            step, parts.optimiser.init(params), jnp.array([1, -3, 0.5, 2], "float32")
        )[1]
    return np.nan_to_num(sizes).tolist()


def _example(config: Config, task: Task, agent: Agent, params: Any) -> tuple[Outputs, Any]:
    """Return example arguments for an extra loss: its `Outputs` and its `Trajectory`."""
    state = jnp.zeros((_ENVS, len(task.state_scale)), jnp.float32)
    history = History.initial(jnp, task.move_size, (_ENVS,))
    now = Observation(history if config.observe == "reward" else state, state)
    first, noise = rollout.initial_carry(agent, _ENVS), history.move
    carry, _, record = rollout.act(agent, params, jnp.float32(0), first, now, noise)
    never = jnp.zeros(_ENVS, bool)
    row = rollout.trajectory_row(
        record, Outcome(history.reward, never, never, history.reward), carry, now
    )
    steps = jax.tree.map(lambda leaf: jnp.stack([leaf] * _STEPS), row)
    distribution = agent.network.distribution(params, steps.hidden).dithered(jnp.float32(0))
    value = agent.network.value(params, steps.hidden, steps.state)
    return Outputs(params, steps.hidden, distribution, value), steps
