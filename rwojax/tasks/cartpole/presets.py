"""The recipes of Cartpole balance and swing-up."""

from rwojax.tasks.presets import ANALYTIC, PAPER, PPO, STATE, Preset

UPRIGHT_ANGLE = 0.5

_GUIDED = {"cutoff": UPRIGHT_ANGLE, "epochs": 1, "minibatches": 4}
_GUIDED |= {"learned_noise": 0.0, "dither": 0.15}
_PPO = Preset(
    {
        **PPO,
        **_GUIDED,
        "features": "cartpole",
        "steps": 5e6,
        "learning_rate": 4e-3,
        "guidance_weight": 10.0,
        "guidance_final": 10.0,
        "dither_final": 0.07,
    },
    large={"minibatches": 4, "updates": 260, "learning_rate": 8e-3},
    faulty={
        "features": "cartpole-robust",
        "steps": 1e7,
        "sway": 0.45,  # it costs its square in action penalty, so it is the least that works
        "dither": 0.1,
        "dither_final": 0.05,
    },
    large_faulty={"minibatches": 8, "updates": 300, "learning_rate": 8e-3},
)
_IMITATION = _PPO._replace(settings={**_PPO.settings, "algorithm": "imitation"})
_ANALYTIC = {**ANALYTIC, "features": "cartpole", "steps": 6e6, "envs": 32, "dither": 0.1}

BALANCE = {
    "ppo": _PPO,
    "imitation": _IMITATION,
    "robust": _IMITATION.for_faults(),
    "analytic": Preset(_ANALYTIC | {"cutoff": UPRIGHT_ANGLE}),
    "paper": Preset(
        {
            **PAPER,
            **_GUIDED,
            "steps": 2.6e7,
            "action_repeat": 4,  # one step's push barely moves the reward, beside its own penalty
            "window": 32,
            "guidance_weight": 30.0,
            "guidance_final": 30.0,
            "dither_final": 0.1,
        }
    ),
    # On its own, PPO drops the pole in some episodes of most seeds, which would be too weak a
    # baseline. Guidance by the LQR mends that.
    "state": Preset(
        {
            **STATE,
            "steps": 1.5e6,
            "cutoff": UPRIGHT_ANGLE,
            "optimiser": "adam",  # here it ends higher than SOAP
            "guidance_weight": 30.0,
            "guidance_final": 30.0,
            "value_weight": 10.0,
        },
        large={"updates": 80, "learning_rate": 5e-3},
    ),
}

_HALF_EPISODES = {"steps": 6e6, "episode_steps": 500}
_SWINGUP_GUIDANCE = {"guidance_weight": 3.0, "guidance_final": 1.0, "dither": 0.1}
SWINGUP = {
    "ppo": Preset({**PPO, "features": "cartpole", **_HALF_EPISODES, **_SWINGUP_GUIDANCE}),
    "analytic": Preset(_ANALYTIC),
    "paper": Preset({**PAPER, **_HALF_EPISODES}),
    "state": Preset({**STATE, **_HALF_EPISODES, "steps": 4e6}),
}
