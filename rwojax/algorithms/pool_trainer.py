"""Training on a Gymnasium task. The host plays a window, and the usual update then replays it."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from rwojax.algorithms import ppo
from rwojax.algorithms.playing import Journal, Player
from rwojax.algorithms.rollout import Draws, decide, reset_envs, rollout, split_each
from rwojax.algorithms.state import Hyperparams, Learner, RolloutState, Setup, TrainState
from rwojax.algorithms.stepping import Outcome, Played
from rwojax.algorithms.trainer import Trainer, compiler_options, run_chunk, staggered
from rwojax.algorithms.validation import copies_for
from rwojax.networks.actor_critic import RUN_ONCE
from rwojax.runtime import random_keys


class PoolState(NamedTuple):
    """A `TrainState`, and the way back to where its environments are."""

    learner: Learner
    rollout: RolloutState
    keys: jax.Array
    journal: Journal


class Actor(NamedTuple):
    """What stays the same throughout a window."""

    params: Any
    dither: jax.Array
    draws: Draws


def _orders(setup: Setup, actor: Actor, state: RolloutState, step: Any) -> tuple:
    """The arguments of `Player.play` for that `step` of the window."""
    draws = jax.tree.map(lambda leaf: leaf[step], actor.draws)
    with jax.default_matmul_precision(setup.config.matmul_precision):
        move = decide(setup, actor.params, actor.dither, state, draws.action_noise).move
    return move, state.steps_left, jax.random.key_data(draws.reset_key)[:, 0]


def _first_orders(setup: Setup, hparams: Hyperparams, state: TrainState) -> tuple[Actor, tuple]:
    draws = ppo.update_draws(setup, split_each(random_keys.typed(state.keys))[1])[0]
    actor = Actor(state.learner.params, hparams.at(state.learner.update).dither, draws)
    return actor, _orders(setup, actor, state.rollout, 0)


def _next_orders(
    setup: Setup, actor: Actor, state: RolloutState, played: Played, step: Any
) -> tuple[RolloutState, tuple]:
    """A rollout of the one `step` that has been `played`, and the orders for the next."""
    draws = jax.tree.map(lambda leaf: leaf[step][None], actor.draws)
    window = jax.tree.map(lambda leaf: leaf[None], played)
    with jax.default_matmul_precision(setup.config.matmul_precision):
        state = rollout(setup, window, actor.params, actor.dither, state, draws)[0]
    return state, _orders(setup, actor, state, step + 1)


def _restarted(setup: Setup, state: TrainState, start: Played) -> TrainState:
    keys = random_keys.typed(state.keys)
    fresh = reset_envs(setup, start, state.learner.params, keys)
    return state._replace(rollout=staggered(setup, fresh, keys[0]))


class PoolTrainer(Trainer):
    """A `Trainer` on one device, which holds a pool of workers until it is closed.

    The pool's last copies, where `free` holds, are left for validation.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        setup, config = self.setup, self.config
        setup.task.centred(np.zeros(setup.env.state.size))  # refuses a state that has changed
        self.chunk_updates = 1
        self._batch = (len(self._members),) * bool(self._members) + (config.envs,)
        self._count = int(np.prod(self._batch))
        copies = self._count + copies_for(config, config.validation_episodes)
        self.free = np.arange(copies) >= self._count
        self._env_params = Played(
            None, Outcome._make([None] * 4), self._blank().start[: config.envs]
        )
        self._hparams = jax.device_put(self._hparams, self.devices[0])
        self.pool = setup.env.pool(copies, config.workers)
        self._player = Player(setup, self.pool, self._count, copies)

    def _blank(self) -> Played:
        """Like what `Player.play` returns."""
        task, steps = self.setup.task, (self.config.action_repeat, self._count)
        seen, flags = np.zeros((*steps, len(task.state_scale)), np.float32), np.zeros(steps, bool)
        outcomes = Outcome(seen, seen[..., 0], flags, flags)
        return Played(np.zeros((self._count, task.move_size), np.float32), outcomes, seen[0])

    def _flat(self, arrays: Any) -> list[np.ndarray]:
        """The `arrays` of a sweep's runs [M, N, ...], as the pool has them [M · N, ...]."""
        skipped = len(self._batch)
        return [np.asarray(each).reshape(-1, *each.shape[skipped:]) for each in arrays]

    def _by_run(self, played: Played) -> Played:
        if not self._members:
            return played

        def split(axis: int, leaf: np.ndarray) -> np.ndarray:
            return np.stack(np.split(leaf, len(self._members), axis))

        outcomes = Outcome._make(split(1, leaf) for leaf in played.outcomes)
        return Played(split(0, played.move), outcomes, split(0, played.start))

    def _window(self, steps: list[Played]) -> Played:
        return jax.tree.map(lambda *each: np.stack(each, int(bool(self._members))), *steps)

    def _jitted(self, function: Any, in_axes: tuple, **options: Any) -> Any:
        mapped = self._for_each_run(functools.partial(function, self.setup), in_axes)
        return jax.jit(mapped, **options)

    def state_shapes(self) -> Any:
        return PoolState(*super().state_shapes(), self._player.journal)

    def init(self) -> Any:
        return self._with_new_episodes(self._init(self._env_params, self._seed))

    def place(self, state: Any) -> Any:
        """Episodes go on where they were, unless the environment does not repeat itself."""
        stored, reached = TrainState(*state[:3]), state.rollout
        ends = self._flat([reached.observation, reached.episode_return])
        if self._player.retrace(state.journal, *ends):
            return self._with_journal(stored)
        return self._with_new_episodes(stored)

    def _with_new_episodes(self, state: TrainState) -> PoolState:
        seeds = self._flat([state.keys])[0][:, 0]
        start = self._player.restart(np.ones(self._count, bool), seeds)
        restart = self._jitted(_restarted, (0, 0), compiler_options=RUN_ONCE)
        return self._with_journal(restart(state, self._by_run(self._blank()._replace(start=start))))

    def _with_journal(self, state: TrainState) -> PoolState:
        learner, rollout, keys = jax.device_put(state, self.devices[0])
        return PoolState(learner, rollout, keys, self._player.journal)

    def lower(self) -> jax.stages.Lowered:
        state, played = super().state_shapes(), self._by_run(self._blank())
        first = self._jitted(_first_orders, (0, 0)).lower(self._hparams, state)
        arguments = first.out_info[0], state.rollout, played, np.int32(0)
        self._lowered = first, self._jitted(_next_orders, (0, 0, 0, None)).lower(*arguments)
        window = self._window([played] * self.config.window)
        return self._jitted(run_chunk, (0, 0, 0, None)).lower(state, window, self._hparams, 1)

    def compile(self, lowered: jax.stages.Lowered | None = None) -> None:
        super().compile(lowered)
        options = compiler_options()
        self._first, self._next = (each.compile(options) for each in self._lowered)

    def advance(self, state: Any) -> tuple[Any, dict[str, Any]]:
        """Play one window, and learn from it."""
        before, steps = TrainState(*state[:3]), []
        actor, orders = self._first(self._hparams, before)
        now = before.rollout
        for step in np.arange(self.config.window, dtype=np.int32):
            steps.append(self._by_run(self._player.play(*self._flat(orders))))
            if step + 1 < self.config.window:
                now, orders = self._next(actor, now, steps[-1], step)
        self._arguments = self._window(steps), self._hparams, 1
        after, metrics = super().advance(before)
        return PoolState(*after, self._player.journal), metrics

    def close(self) -> None:
        self.pool.close()
