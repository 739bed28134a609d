"""The car's recipes."""

from envs_jax.car.rules import PACE
from rwojax.tasks.presets import PAPER, PPO, STATE, Preset

# What the reward policies' recipes share.
_SHARED = {
    "window": 32,
    "epochs": 1,
    "minibatches": 4,
    "encoder_size": 48,
    # Short episodes give more starts, which are the hard part of a winding road.
    "winding_share": 0.6,
    "episode_steps": 600,
    # Strong dither at first shows the memory which side the road is on.
    "learned_noise": 0.1,
    "dither": 0.3,
    "dither_final": 0.02,
    # Noise in the advantages is what limits the score, so they lean on the critic.
    "discount": 0.98,
    "gae_lambda": 0.8,
    "value_weight": 30.0,
}

_PPO = Preset(
    {
        **PPO,
        **_SHARED,
        "features": "car",
        "steps": 3.5e6,
        "learning_rate": 5e-3,
        "belief_weight": 2.0,
        "guidance_weight": 3.0,
        "guidance_final": 0.3,  # with less, some seeds slow down until they fall behind the pace
    },
    large={
        "minibatches": 8,
        "updates": 320,
        "learning_rate": 8e-3,
        "learned_noise": 0.2,
        "dither": 0.2,
    },
    faulty={
        "features": "car-robust",
        "steps": 2.6e7,
        "learning_rate": 3e-3,
        "winding_share": 0.4,
        "expert_haste": 1.08,  # under faults the car needs time in hand
        "episode_steps": 0,
        "dither": 0.2,
        "dither_final": 0.05,
        "guidance_final": 0.5,
        "discount": 0.99,
        "gae_lambda": 0.85,
    },
    large_faulty={"updates": 640},
)

# A slow car earns more, so PPO creeps along the pace limit and too often falls behind it. The last
# three recipes therefore train at a higher pace, which leaves time in hand.
PRESETS = {
    "ppo": _PPO,
    "robust": _PPO.for_faults(pace=1.08 * PACE, expert_haste=1.0, grip_spread=0.1, mass_spread=0.1),
    "paper": Preset(
        {
            **PAPER,
            **_SHARED,
            "steps": 1.6e7,
            "learning_rate": 4e-3,
            "guidance_weight": 7.0,
            "guidance_final": 7.0,
            "dither_final": 0.05,
            "pace": 1.1 * PACE,
            "winding_share": 0.4,
        },
        large={"updates": 400},
    ),
    "state": Preset(
        {
            **STATE,
            "steps": 4e6,
            "pace": 1.08 * PACE,
            "learned_noise": 0.3,
            "dither": 0.2,
            "dither_final": 0.04,
            "learning_rate": 2e-3,
            "discount": 0.985,
            "value_weight": 10.0,
            "guidance_weight": 0.1,  # light guidance holds the speed steady
            "guidance_final": 0.04,
            "expert_haste": 0.9,
        },
        large={"learning_rate": 5e-3},
    ),
}
