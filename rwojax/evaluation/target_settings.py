"""The settings of a target, which evaluating and learning on it share."""

import dataclasses

from envs_jax.render.palettes import PALETTES
from rwojax.core.conditions import Conditions
from rwojax.core.settings import choice, number

LOOKS = ("palette", "camera", "mark_route")  # these change the pictures and nothing else


@dataclasses.dataclass(frozen=True, kw_only=True)
class TargetSettings(Conditions):
    """Only the settings that a user gives are passed on, so targets keep their own defaults."""

    lap: bool = False
    mirror: bool = False
    palette: str = choice(*PALETTES)
    track: str = ""
    track_scale: float = number(1.0, 1e-6)
    camera: str = choice("chase", "onboard")
    map: str = ""
    scene: str = ""
    scene_dataset: str = ""
    gpu: int = number(-1, -1, 63)
    timeout: float = number(30.0, 0.1, 3600)
    mark_route: bool = False
    clearance: float = number(0.35, 0.2, 2)
    route_length: float = number(20.0, 2, 200)
