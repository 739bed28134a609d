"""The recipes for a user's task. They depend on the task's measurements, never on its name."""

from rwojax.tasks.presets import ANALYTIC, PAPER, PPO, STATE, Preset, Settings

_GENERIC = {"features": "generic-inertial", "encoder_size": 48, "expert": "trained"}
_GENERIC |= {"squashed_state": True}
GUIDED = {"guidance_weight": 1.0, "guidance_final": 0.1, "guidance_ends": True}
FIRM_GUIDANCE = {"guidance_weight": 10.0, "guidance_final": 1.0}

_PPO: Settings = {**PPO, **_GENERIC, "steps": 4e6, "discount": 0.97, "window": 32}

# Where steps are costly, as in Gymnasium or a rigid-body engine, imitation saves many steps.
DEAR_STEPS: dict[str, Preset] = {
    "ppo": Preset({**_PPO, **GUIDED}),
    "state": Preset({**STATE, "steps": 1e6, "discount": 0.97, "window": 32}),
    "paper": Preset({**PAPER, "steps": 6e6, "discount": 0.97}),
}
_THROUGH_PHYSICS: Settings = {**ANALYTIC, "envs": 32, "window": 50, "dither": 0.2}


# A reward policy's advantages are noisy, so they look only a little ahead, and lean on the critic.
_QUIET: Settings = {
    "discount": 0.975,
    "gae_lambda": 0.85,
    "value_weight": 10.0,
    "belief_weight": 3.0,
}
_FAR_SIGHTED: Settings = {"discount": 0.99, "gae_lambda": 0.9, "value_weight": 10.0}
CHEAP_STEPS = DEAR_STEPS | {
    # An expert may rely on state that no reward reveals, and a policy that imitates that expert
    # never learns. So there is no guidance unless the user asks for it.
    "ppo": Preset({**_PPO, **_QUIET, "steps": 9e6, "guidance_ends": True}),
    "state": Preset({**STATE, **_FAR_SIGHTED, "steps": 4e6, "window": 32, "learning_rate": 2e-3}),
}

# For any JAX task.
ANALYTIC_REWARD = Preset({**_THROUGH_PHYSICS, **_GENERIC, "steps": 4e6, "dither_final": 0.05})
ANALYTIC_STATE = Preset(
    {
        **STATE,
        **_THROUGH_PHYSICS,
        "steps": 4e6,
        "belief_weight": 0.0,
        "learning_rate": 5e-3,
        "max_move_gradient": 30.0,
    },
    large={"updates": 60},
)

# What the shared network changes in the recipes above.
SHARED: dict[str, Settings] = {
    "ppo": {
        "steps": 5e6,
        "epochs": 1,
        "belief_weight": 1.0,
        "gae_lambda": 0.85,
        "learning_rate": 3e-3,
        "discount": 0.95,
        "value_weight": 3.0,
        # An expert heads for the best setting, even where each small step there lowers the reward.
        "guidance_weight": 30.0,
        "guidance_final": 3.0,
    },
    "analytic": {"steps": 1.5e6, "window": 25, "max_move_gradient": 10.0},
}
