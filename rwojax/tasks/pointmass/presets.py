"""Pointmass's recipes, which grow with its dimensions."""

from rwojax.tasks.presets import ANALYTIC, PAPER, PPO, STATE, Preset

_FILTERED_FROM = 5  # dimensions, from which the Kalman filter's features win


def presets_for(dimensions: int) -> dict[str, Preset]:
    axes = max(dimensions, 2)
    # Memory must hold a number for each axis, and the history that it was worked out from.
    width = 64 if dimensions <= 8 else 96 if dimensions <= 12 else 128
    network = {"features": "pointmass", "memory_size": width, "hidden_size": width}
    # The law of cosines needs true distances, and finding a sensor's peak takes a while.
    faulty = {"features": "generic", "encoder_size": 32, "episode_steps": 100, "steps": 4e6 * axes}
    generic = {"steps": 1.5e6 * axes}

    ppo = Preset(
        {
            **PPO,
            **network,
            "steps": 1e6 * axes,
            "envs": 256,
            "window": 16,
            # In few dimensions the goal is soon found, and what is left to learn is staying there.
            "episode_steps": 64 if dimensions <= 3 else 20 + 2 * dimensions,
            "discount": 0.8 if dimensions <= 3 else 0.9,
            "dither": 0.03,
            "dither_final": 0.02,
        },
        faulty=faulty | {"window": 32, "discount": 0.93},
        by_features={"generic": generic},
    )

    window = dimensions + 8  # it holds a round of probes and the way home
    filtered = dict.fromkeys(("memory_size", "hidden_size"), 64 if dimensions <= 16 else 128)
    analytic = Preset(
        {
            **ANALYTIC,
            **network,
            "features": "pointmass-kalman" if dimensions >= _FILTERED_FROM else "pointmass",
            "encoder_size": 0,
            "steps": 6e5 * axes,
            "envs": 32,
            "window": window,
            "episode_steps": 2 * window,
            "learning_rate": 5e-3,
            "shaping_weight": 0.2,
            "dither": 0.05,
            "dither_final": 0.0,
        },
        large={"updates": 100 * axes},
        faulty=faulty | {"envs": 64, "window": window + 15, "dither": 0.1, "dither_final": 0.03},
        large_faulty={"updates": 350 * axes},
        by_features={
            "generic": generic,
            "pointmass-kalman": filtered
            | {"steps": 1.5e6 + 5e4 * dimensions, "dither": 0.1, "dither_final": 0.02},
        },
    )

    paper = {"steps": 5e6, "window": 32, "envs": 256, "episode_steps": 32, "discount": 0.9}
    state = {"steps": 1e6, "window": 16, "envs": 256, "episode_steps": 8, "discount": 0.8}
    return {
        "ppo": ppo,
        "analytic": analytic,
        "robust": analytic.for_faults(),
        "paper": Preset({**PAPER, **paper, "guidance_weight": 0.1, "guidance_final": 0.1}),
        "state": Preset({**STATE, **state}, large={"updates": 60}),
    }
