"""Building the learner's parts from a config. Only here do settings meet `rwojax.rl`."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.config.schema import Config
from rwojax.evaluation.baselines import Scripted
from rwojax.networks import shared
from rwojax.networks.actor import LAYERS, actor_weights
from rwojax.networks.actor_critic import ActorCritic, Architecture
from rwojax.networks.shared_critic import SharedActorCritic, SharedArchitecture
from rwojax.policies import own_parts
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.rl import extra_losses, optimisers, wrappers
from rwojax.rl.analytic import Analytic
from rwojax.rl.learner import Hyperparams, Learner, Optimiser
from rwojax.rl.ppo import PPO
from rwojax.rl.rollout import Window
from rwojax.rl.types import Agent, Env, Features, Layout, Network
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.features import squash
from rwojax.tasks.task import Coach, Task
from rwojax.training import coaching
from rwojax.training.parts import Parts

_ACTOR_LAYERS = (*LAYERS, *shared.LAYERS)


def hyperparams(config: Any) -> Hyperparams:
    """Return the `Hyperparams` of `config`. A field that `config` lacks takes `Config`'s default.

    The pixel baseline's config lacks some fields.
    """
    values = {
        name: getattr(config, name, getattr(Config, name)) for name in Hyperparams._fields[1:]
    }
    if getattr(config, "algorithm", "") == "imitation":
        values["imitation_share"] = 1
    updates = math.ceil(config.steps / config.batch_size)
    return Hyperparams._make([np.int32(updates), *map(np.float32, values.values())])


def make_env(config: Config, task: Task, source: Any, steps: int, params: Any) -> Env:
    """Wrap the JAX `source` and its `params` as an `Env` with episodes of up to `steps` steps."""

    def is_astray(state: jax.Array) -> jax.Array:
        return task.tracking_error(jnp, state) > config.cutoff

    to_action, fails = functools.partial(task.to_action, jnp), is_astray if config.cutoff else None
    env = wrappers.from_gymnax(source, params, to_action, fails, isinstance(task, CustomTask))
    env = wrappers.time_limit(env, steps)
    if config.observe == "reward":
        env = wrappers.reward_only(env, config, task.move_size)
    return wrappers.repeated(env, config.action_repeat) if config.action_repeat > 1 else env


def plain_features(read: Callable) -> Features:
    """Return the features of an actor that sees the state or pixels. `read` makes the inputs."""
    return Features(
        initial_summary=lambda batch: None,
        read=lambda summary, seen: (None, read(seen)),
        move=lambda seen, sample: jnp.clip(sample, -1.0, 1.0),
        action_scale=lambda seen: jnp.ones(len(jax.tree.leaves(seen)[0]), jnp.float32),
    )


def _features(config: Config, task: Task) -> Features:
    if config.observe == "state":
        return plain_features(task.scaled)
    features = task.feature_map(config.features)
    return Features(
        initial_summary=functools.partial(features.initial_summary, jnp, task.move_size),
        read=functools.partial(features.step, jnp),
        move=lambda history, sample: features.move(jnp, history, sample, config.sway),
        action_scale=functools.partial(features.action_scale, jnp),
    )


def own_part(config: Config, task: Task, parts: Parts) -> Any:
    """The user's memory or network, sized for this run, or None."""
    if parts.network is None and parts.memory is None:
        return None
    setting = "memory" if parts.network is None else "network"
    name, part = getattr(config, setting), getattr(parts, setting)
    inputs = task.first_inputs(config.observe, config.features)
    return own_parts.fitted(setting, name, part, inputs, config.encoder_size, task)


def built_in_network(architecture: Architecture, layout: Layout) -> Network:
    def network(params: Any) -> ActorCritic:
        return ActorCritic(params, layout.accelerated, architecture.choices, architecture.cell)

    return Network(
        init=lambda key, inputs, state: architecture.init(key, inputs),
        initial_memory=architecture.initial_memory,
        step=lambda params, memory, inputs: network(params).step(memory, inputs),
        distribution=lambda params, hidden: network(params).distribution(hidden),
        value=lambda params, hidden, state: network(params).value(hidden, state),
        unroll=lambda params, *sequence: network(params).unroll(*sequence),
        belief=lambda params, hidden: network(params).belief(hidden),
    )


def _coach(config: Config, task: Task) -> Coach | None:
    return task.coach if config.network == "shared" else None


def shared_network(config: Config, task: Task) -> Network:
    state_size = coaching.critic_state_size(task.coach) if task.coach else len(task.state_scale)
    architecture = SharedArchitecture(
        axes=task.move_size,
        memory_size=config.memory_size,
        embedding_size=config.axis_embedding,
        first_step=config.learned_noise,
        common_size=config.hidden_size,
        critic_state_size=state_size * config.privileged_critic,
        belief_size=len(task.belief_fields),
    )
    network = functools.partial(SharedActorCritic, axes=task.move_size)
    return Network(
        init=lambda key, inputs, state: architecture.init(key),
        initial_memory=architecture.initial_memory,
        step=lambda params, memory, inputs: network(params).step(memory, inputs),
        distribution=lambda params, hidden: network(params).distribution(hidden),
        value=lambda params, hidden, state: network(params).value(hidden, state),
        belief=lambda params, hidden: network(params).belief(hidden),
    )


def state_reader(config: Config, task: Task) -> Callable:
    """Return a function that scales each state variable to about unit size.

    The critic and the belief loss read the scaled state. Squashing helps where a good policy goes
    far beyond the episodes that measured the scales.
    """
    return (lambda state: squash(jnp, task.scaled(state))) if config.squashed_state else task.scaled


def with_scaled_state(network: Network, read: Callable) -> Network:
    return network._replace(
        value=lambda params, hidden, state: network.value(params, hidden, read(state))
    )


def make_agent(config: Config, task: Task, own: Any, layout: Layout) -> Agent:
    if config.own_network:
        network = own.network
    elif config.network == "shared":
        network = shared_network(config, task)
    else:
        architecture = Architecture(
            move_size=task.move_size,
            choices=task.choices,
            encoder_size=config.encoder_size,
            memory=config.memory,
            cell=own,
            memory_size=own.size if own else config.memory_size,
            hidden_size=config.hidden_size,
            learned_noise=0.0 if task.choices else config.learned_noise,
            has_critic=True,
            critic_state_size=len(task.state_scale) * config.privileged_critic,
            belief_size=len(task.belief_fields),
        )
        network = built_in_network(architecture, layout)
    if coach := _coach(config, task):
        network = coaching.coached(network, coach, task.move_size)
    else:
        network = with_scaled_state(network, state_reader(config, task))
    return Agent(_features(config, task), network, task.move_size)


def make_optimiser(config: Config, parts: Parts, layout: Layout) -> Optimiser:
    if parts.optimiser is not None:
        optimiser = optimisers.with_own_rate(parts.optimiser)
    elif config.optimiser == "adam":
        optimiser = optimisers.adam()
    else:
        # Stacking small layers costs more arithmetic, which only a large minibatch hides.
        hides_it = config.decisions >= 1024 * config.epochs * config.minibatches
        stack_inputs = 160 if config.large_batch else 64 if hides_it else 0
        optimiser = optimisers.soap_on_layers(config.decisions, stack_inputs, layout)
    if not config.critic_warmup:
        return optimiser
    return optimisers.holding_still(optimiser, _ACTOR_LAYERS.__contains__, config.critic_warmup)


def make_losses(
    config: Config, task: Task, network: Network, parts: Parts, expert: Controller | None
) -> list[extra_losses.ExtraLoss]:
    """Return the run's extra losses.

    With no `expert`, guidance comes from the scripted controller or the user's expert function.
    """
    guide, losses = expert or Scripted(task), []
    if coach := _coach(config, task):
        losses.append(coaching.guidance(coach))
    elif config.guided:
        memory = guide.initial_memory(jnp)
        losses.append(extra_losses.guidance(lambda state: guide.act(jnp, memory, state, 0.0)[1]))
    if config.belief_weight:
        fields, read = task.belief_fields.astype("int32"), state_reader(config, task)
        losses.append(extra_losses.belief(network, lambda state: read(state)[..., fields]))
    if parts.extra_loss:
        losses.append(extra_losses.ExtraLoss("extra_loss", parts.extra_loss, separable=False))
    return losses


def make_algorithm(
    config: Config,
    task: Task,
    agent: Agent,
    parts: Parts,
    expert: Controller | None,
    episode_steps: int,
    layout: Layout,
) -> PPO | Analytic:
    decisions = episode_steps / config.action_repeat  # in an episode
    # The reset interval is at most an episode, so two time-outs never reuse one start state.
    window = Window(config.envs, config.window, max(min(config.reset_interval, int(decisions)), 1))
    optimiser = make_optimiser(config, parts, layout)
    losses = make_losses(config, task, agent.network, parts, expert)
    if config.algorithm == "analytic":
        error = functools.partial(task.tracking_error, jnp)
        return Analytic(agent, optimiser, window, task.training_reward, error, losses, layout)
    times_itself_out = isinstance(task, CustomTask)
    time_outs = None if times_itself_out else math.ceil(config.window / math.ceil(decisions))
    sizes = config.epochs, config.minibatches
    ppo = PPO(agent, optimiser, window, *sizes, task.training_reward, time_outs, losses, layout)
    if coach := _coach(config, task):
        return dataclasses.replace(ppo, objective=functools.partial(coaching.objective, coach))
    return ppo


def policy_of(config: Config, task: Task, own: Any, learner: Learner) -> Policy:
    """Return the actor as a `Policy`. A reward policy keeps its noise, which it needs to probe."""
    if config.own_network:
        weights = {name: np.array(leaf) for name, leaf in own.named(learner.params).items()}
    else:
        weights = actor_weights(learner.params, config.observe == "reward", _ACTOR_LAYERS)
    if config.observe == "reward":
        dither = hyperparams(config).at(int(learner.update), np).dither
        weights |= {
            "dither": np.array(dither, np.float32),
            "sway": np.array(config.sway, np.float32),
        }
    else:
        weights |= {"dither": np.zeros((), np.float32), "state_scale": task.state_scale}
    kind = config.observe, config.features
    return Policy(task, *kind, weights, action_repeat=config.action_repeat, own=own)
