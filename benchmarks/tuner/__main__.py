"""The tuner against tuned baselines, on instruments that it never trained on.

python -m benchmarks.tuner [--methods Tuner SPSA ...]

It needs the `instruments` extra, and for Xopt, `python -m benchmarks --setup xopt`. The tuner is
always run again. The baselines' results that `--out` already holds are kept.
"""

import argparse
import contextlib
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

import rwojax
from benchmarks import peers
from benchmarks.session import ROOT
from benchmarks.tuner import bayesian, holding, tables
from benchmarks.tuner.baselines import BASELINES, tuned_scores
from benchmarks.tuner.instruments import INSTRUMENTS, Instrument
from benchmarks.tuner.scores import BUDGETS, FOUND, HELD, REPORTED_SEEDS
from rwojax.core.files import replacing
from rwojax.reporting import machine
from rwojax.reporting.progress import say


def tuner_episode(instrument: Instrument, seed: int, budget: int) -> tuple[float, float]:
    """The quality that it finds, and that which it holds. It is given only the limits."""
    bench, qualities = instrument.open(np.array([seed])), []

    def measure(setting: np.ndarray) -> float:
        reading = bench.read(setting[None])[0]
        qualities.append(bench.quality(setting[None])[0])
        return reading

    bounds = [(-instrument.limit, instrument.limit)] * len(instrument.start)
    limits: Any = {"max_step": instrument.max_step, "seed": seed, "progress": False}
    result = rwojax.tune(measure, bounds, instrument.start, budget, **limits)
    return bench.quality(result.x[None])[0], float(np.mean(qualities))


def tuner_scores(instrument: Instrument) -> dict[str, Any]:
    cells = {}
    for budget in BUDGETS:
        episodes = [tuner_episode(instrument, seed, budget) for seed in REPORTED_SEEDS.tolist()]
        for score, values in zip((FOUND, HELD), zip(*episodes, strict=True), strict=True):
            cells[f"{score} {budget}"] = {"scores": values}
    return cells


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    methods = [tables.TUNER, *BASELINES, bayesian.NAME]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--instruments", nargs="+", choices=INSTRUMENTS, default=list(INSTRUMENTS))
    parser.add_argument("--xopt-episodes", type=int, default=4)
    parser.add_argument("--xopt", type=Path, default=ROOT / ".venv-xopt", metavar="VENV")
    parser.add_argument("--out", type=Path, default=tables.RESULTS)
    options = parser.parse_args()
    if bayesian.NAME in options.methods and not peers.python_of(options.xopt).exists():
        parser.error(f"{options.xopt} has no Xopt. Run `python -m benchmarks --setup xopt`.")
    return options


def main() -> None:
    options = _options()
    results = json.loads(options.out.read_bytes()) if options.out.exists() else {"instruments": {}}
    made = {"commit": machine.commit()}
    results["hardware"] = machine.hardware(jax.devices()[:1])

    def save() -> None:
        rounded = json.loads(
            json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}")
        )
        with replacing(options.out) as partial:
            partial.write_text(json.dumps(rounded, ensure_ascii=False) + "\n", encoding="utf-8")

    with contextlib.ExitStack() as stack:
        if bayesian.NAME in options.methods:
            answer = stack.enter_context(bayesian.worker(peers.python_of(options.xopt)))
        for name in options.instruments:
            instrument, row = INSTRUMENTS[name], results["instruments"].setdefault(name, {})
            for method in options.methods:
                if method in row and method != tables.TUNER:
                    continue
                say(f"{name}: {method} ...")
                if method == tables.TUNER:
                    cells = tuner_scores(instrument)
                elif method == bayesian.NAME:
                    seeds = REPORTED_SEEDS[: options.xopt_episodes]
                    cells = bayesian.scores(answer, instrument, seeds, _tuned_step(row))
                else:
                    cells = tuned_scores(BASELINES[method], instrument, REPORTED_SEEDS)
                row[method] = {"cells": cells, **made}
                save()
    if tables.TUNER in options.methods:
        results["holding"] = holding.measured() | made
        save()
        print("\n\n".join(tables.tables(results).values()))


def _tuned_step(row: dict[str, Any]) -> float:
    """Xopt is too slow to tune, so it takes the trust region that suited COBYQA."""
    if "COBYQA" not in row:
        raise SystemExit("Xopt takes its step size from COBYQA, so run that first.")
    return row["COBYQA"]["cells"][f"{FOUND} 100"]["gains"]["probe"]


if __name__ == "__main__":
    main()
