"""A user's module: a bead on a rail, which tests bend into every awkward form."""

import jax
import jax.numpy as jnp
from gymnax.environments import environment, spaces


class Rail(environment.Environment):
    """Its state is a dict with a typed key, a Python number and an empty array in it."""

    def __init__(self, space=None, reward=None, observe=None, steps=20):
        self.space = space or spaces.Box(-1.0, 3.0, (1,))
        self.reward = reward or (lambda place, action: -jnp.abs(place))
        self.see = observe or (lambda place: {"place": place, "still": jnp.ones((1, 2))})
        self.steps = steps

    @property
    def default_params(self):
        return environment.EnvParams(max_steps_in_episode=self.steps)

    def action_space(self, params):
        return self.space

    def reset_env(self, key, params):
        place = jax.random.uniform(key, minval=-2.0, maxval=2.0)
        return self.see(place), {"place": place, "key": key, "time": 0, "none": jnp.zeros((0, 3))}

    def step_env(self, key, state, action, params):
        assert action.shape == tuple(self.space.shape)
        place = state["place"] + 0.2 * (jnp.mean(action) - 1)
        state = {**state, "place": place, "key": key, "time": state["time"] + 1}
        return self.see(place), state, self.reward(place, action), False, {"note": place}

    def is_truncated(self, state, params):
        return state["time"] >= params.max_steps_in_episode


def make():
    return Rail()


def sparse():
    """Only its action cost changes at every step."""
    return Rail(reward=lambda place, action: (jnp.abs(place) < 0.1) - 0.1 * jnp.sum(action**2))


def features(xp, history):
    change = xp.arcsinh(5 * (history.reward - history.earlier_reward))
    return xp.stack([history.reward, change, change * history.move[..., 0]], axis=-1)


def other_features(xp, history):
    return 2 * features(xp, history)


def expert(observation):
    return 1 - 5 * observation[0]
