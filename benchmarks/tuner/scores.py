"""What is scored. A cell is named for its score and its budget, as in "found 100"."""

from typing import NamedTuple

import numpy as np

BUDGETS = 25, 100, 400
FOUND, HELD = "found", "held"  # the recommended setting's quality, and the readings' mean quality
REPORTED_SEEDS, TUNING_SEEDS = np.arange(1, 13), np.arange(101, 109)


class Played(NamedTuple):
    """N episodes."""

    qualities: list[np.ndarray]  # [N] for each reading
    recommended: dict[int, np.ndarray]  # by budget: the quality [K, N] of K ways to recommend


def by_cell(record: Played) -> dict[str, np.ndarray]:
    """The scores [K, N] of each cell that `record` is long enough for."""
    cells = {}
    for budget, found in record.recommended.items():
        cells[f"{FOUND} {budget}"] = found
        cells[f"{HELD} {budget}"] = np.mean(record.qualities[:budget], axis=0)[None]
    return cells
