"""Which pixels of a map's image are free, by the arithmetic of nav2's `map_io.cpp`."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image

MAX_PIXELS = 64_000_000

_FORMATS = ("PPM", "PNG", "BMP", "JPEG", "TIFF", "GIF")
_LUMA = (299, 587, 114)  # Rec. 601, in thousandths
_SAVED_UNKNOWN = 205  # the grey that map_saver gives to cells that were never seen


def read_free(
    image: Path, mode: str, negate: bool, free_thresh: float, occupied_thresh: float
) -> np.ndarray:
    """Which pixels [rows, columns] are known to be free, top row first."""
    grey, opaque = _read_pixels(image)
    levels = np.arange(256, dtype=np.float32)
    if mode == "raw":  # a pixel is a percentage, unknown past 100, whatever negate and alpha say
        return ((levels == 0) | (levels < round(100 * free_thresh, 6)))[grey]
    # map_server compares in float32, which decides the greys that lie right on a threshold.
    occupancy = levels / 255 if negate else 1 - levels / 255
    is_free = occupancy <= np.float32(free_thresh)
    if mode == "scale" and free_thresh < occupied_thresh:  # these round to an occupancy of 0%
        share = (occupancy - np.float32(free_thresh)) / np.float32(occupied_thresh - free_thresh)
        is_free |= 100 * share < 0.5
    if mode == "trinary" and not negate and grey.max() > _SAVED_UNKNOWN:
        # Nav2 saves maps with a free_thresh of 0.25, by which their unexplored parts are floor.
        is_free[_SAVED_UNKNOWN] = False
    return is_free[grey] & opaque


def _read_pixels(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return _grey(image)
    except Image.DecompressionBombError:
        raise ValueError(
            f"its image has over {MAX_PIXELS:,} pixels. Crop it, or lower its resolution."
        ) from None
    except FileNotFoundError:
        raise ValueError(
            f"its image {path} is missing. `image` is a path from the YAML's folder."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise ValueError(
            f"cannot read its image {path} ({error}). Save it again as PGM or PNG."
        ) from None


def _grey(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """The greys [rows, columns] in uint8, and which pixels are wholly opaque.

    map_server's GraphicsMagick works in 16 bits and then rounds down. Pillow's own grey can be a
    level lighter.
    """
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
        raise ValueError("its pixels are not of 8 or 16 bits")
    if image.mode.startswith("I"):
        deep = np.asarray(image)
        return (deep // 257).astype(np.uint8), deep != image.info.get("transparency", -1)
    if image.mode == "L" and not image.has_transparency_data:
        return np.asarray(image), np.ones(image.size[::-1], bool)
    pixels = np.asarray(image.convert("RGBA"))
    luma = sum(np.uint32(weight) * pixels[..., channel] for channel, weight in enumerate(_LUMA))
    return np.asarray((257 * luma + 500) // 257_000, np.uint8), pixels[..., 3] == 255
