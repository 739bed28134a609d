"""Xopt's Bayesian optimisation, which runs in an environment of its own."""

import contextlib
import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tuner.instruments import Instrument
from benchmarks.tuner.scores import BUDGETS, Played, by_cell

NAME = "Xopt"
MOST_READINGS = 100  # a reading takes it a tenth of a second, and later ones longer

_WORKER = Path(__file__).parents[1] / "workers/xopt_bayesian.py"


@contextlib.contextmanager
def worker(python: Path) -> Iterator[Callable[..., np.ndarray]]:
    """Yield a function that sends the worker a message, and returns the setting that it answers."""
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, _WORKER], **pipes) as process:

        def answer(**message: Any) -> np.ndarray:
            assert process.stdin and process.stdout
            print(json.dumps(message), file=process.stdin, flush=True)
            return np.array(json.loads(process.stdout.readline()))

        yield answer


def scores(
    answer: Callable, instrument: Instrument, seeds: np.ndarray, largest_step: float
) -> dict[str, Any]:
    """Its steps are of at most `largest_step`, a share of the range. It fits all else itself."""
    limit, rows = instrument.limit, []
    step = min(2 * largest_step, (instrument.max_step or np.inf) / limit)
    for seed in seeds.tolist():
        bench, record = instrument.open(np.array([seed])), Played([], {})
        setting = answer(start=(instrument.start / limit).tolist(), max_step=step, seed=seed)
        history = []
        for count in range(1, MOST_READINGS + 1):
            history.append((bench.read(limit * setting[None])[0], limit * setting[None]))
            record.qualities.append(bench.quality(history[-1][1]))
            setting = answer(reward=history[-1][0])
            if count in BUDGETS:  # with noise its model's peak is better, and without, a reading
                best = max(history, key=lambda each: each[0])[1]
                best = limit * answer(recommend=True)[None] if instrument.noisy else best
                record.recommended[count] = bench.quality(best)[None]
        rows.append(by_cell(record))
    gains = {"largest_step": step / 2}
    return {
        cell: {"scores": [row[cell].item() for row in rows], "gains": gains} for cell in rows[0]
    }
