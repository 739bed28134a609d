"""What a recipe is, and the settings that every task's recipes start from."""

import types
from collections.abc import Mapping
from typing import Any, NamedTuple

Settings = Mapping[str, Any]

_NOTHING: Settings = types.MappingProxyType({})

RESET_INTERVAL = 16  # decisions, where a recipe draws few starts


class Preset(NamedTuple):
    """A recipe: how its settings differ from the schema's defaults. `settings` suits a CPU.

    Each other table overrides `settings` where it applies. Those tables must not change the
    physics.
    """

    settings: Settings
    large: Settings = _NOTHING  # with thousands of environments, where `updates` stands for `steps`
    faulty: Settings = _NOTHING  # behind a faulty sensor
    large_faulty: Settings = _NOTHING  # with both, in place of `large`
    by_features: Mapping[str, Settings] = _NOTHING  # with those features and a perfect sensor

    def for_faults(self, **physics: Any) -> "Preset":
        """Return this recipe's version for a faulty sensor, as a recipe in its own right."""
        settings = {**self.settings, **self.faulty, **physics}
        return Preset(settings, self.large_faulty, {}, self.large_faulty)


STATE: Settings = {
    "observe": "state",
    "encoder_size": 64,
    "memory_size": 0,
    "privileged_critic": True,
}
PAPER: Settings = {
    "features": "standardised",
    "expert": "trained",
    "guidance_weight": 1,
    "guidance_final": 1,
}
PPO: Settings = {"belief_weight": 1.0, "privileged_critic": True}
ANALYTIC = {"algorithm": "analytic", "belief_weight": 1.0, "epochs": 1, "minibatches": 1}
ANALYTIC |= {"learned_noise": 0.0}
# Laid over any recipe for `network=shared`, which sizes its own probes.
SHARED: Settings = {
    "network": "shared",
    "features": "differences",
    "memory_size": 16,
    "hidden_size": 48,
    "axis_embedding": 8,
    "learned_noise": 0.35,
    "dither": 0.0,
    "dither_final": 0.0,
    "sway": 0.0,
}
