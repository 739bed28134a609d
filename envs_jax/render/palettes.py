"""The colours of every picture, 2D and 3D. This module imports no JAX."""

from typing import NamedTuple

Colour = tuple[int, int, int]


class Palette(NamedTuple):
    # Pointmass and Cartpole
    backdrop: Colour = (240, 238, 230)
    ink: Colour = (38, 46, 66)
    body: Colour = (44, 114, 214)  # the point, or the cart
    accent: Colour = (240, 130, 40)  # the goal, or the pole
    # Racing
    road: Colour = (88, 90, 98)
    grass: Colour = (96, 176, 78)
    line: Colour = (244, 244, 240)
    kerb: Colour = (222, 48, 44)
    car: Colour = (226, 36, 36)
    trim: Colour = (250, 208, 50)
    tyre: Colour = (26, 26, 30)
    sky: Colour = (52, 124, 226)
    horizon: Colour = (200, 226, 248)
    leaves: Colour = (38, 122, 62)
    wood: Colour = (116, 80, 52)


_ORIGINAL = Palette()
_SWAPPED = _ORIGINAL._replace(
    backdrop=_ORIGINAL.ink,
    ink=_ORIGINAL.backdrop,
    body=_ORIGINAL.accent,
    accent=_ORIGINAL.body,
    road=_ORIGINAL.grass,
    grass=_ORIGINAL.road,
    car=_ORIGINAL.body,
    kerb=_ORIGINAL.trim,
    trim=_ORIGINAL.line,
    sky=(112, 62, 150),
    horizon=(252, 186, 130),
    leaves=(206, 92, 60),
)
_BY_NAME = {"original": _ORIGINAL, "swapped": _SWAPPED}
PALETTES = tuple(_BY_NAME)


def colours(palette: str) -> Palette:
    """The palette of this name."""
    if palette not in PALETTES:
        raise ValueError(f"Unknown palette {palette!r}. Choose from: {', '.join(PALETTES)}.")
    return _BY_NAME[palette]
