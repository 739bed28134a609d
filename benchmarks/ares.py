"""The best error that each method reaches on ARES, in the same episodes.

python -m benchmarks.ares runs/ares [runs/ares-2 ...]

That error is the field's score, and not the return, so SciPy's methods are tuned for it here.
Bayesian optimisation is slow, so it plays only the first episodes. It needs
`python -m benchmarks --setup xopt`. Results that `--out` already holds are kept.
"""

import argparse
import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import rwojax
from benchmarks import peers
from benchmarks.session import ROOT
from benchmarks.tuner import bayesian
from rwojax.core.files import replacing
from rwojax.core.history import History
from rwojax.core.seeds import agent_generator, episode_seeds, tuning_seeds
from rwojax.evaluation import tuning
from rwojax.evaluation.baselines import get_baseline
from rwojax.examples import ares
from rwojax.profiling.lookup import named_task
from rwojax.reporting import machine
from rwojax.reporting.progress import say
from rwojax.reporting.tables import markdown

RESULTS = ROOT / "benchmarks/results/ares.json"
BAYESIAN = "Bayesian optimisation (Xopt)"

_TASK, _STEPS = "rwojax.examples.ares:make_env", 150
_MINIMISERS = {"Nelder-Mead": ("nelder-mead", 256), "COBYQA": ("cobyqa", 32)}  # episodes a round

_rewards = jax.jit(jax.vmap(functools.partial(ares.reward, jnp)))


def trials(seeds: np.ndarray) -> np.ndarray:
    """What the episodes with those `seeds` draw [N, 2, 10]."""
    draws = [np.random.default_rng(seed).uniform(ares.LOW, ares.HIGH, (2, 10)) for seed in seeds]
    return np.array(draws, np.float32)


def _micrometres(reward: Any) -> Any:
    return 1000 * (np.exp(-reward) - ares.ERROR_FLOOR)


def best_errors(controller: Any, drawn: np.ndarray) -> np.ndarray:
    """In µm [N], for each of the episodes that have `drawn` those trials."""
    batch, rng = (len(drawn),), agent_generator(0)
    memory, history = controller.initial_memory(np, batch), History.initial(np, 5, batch)
    knobs, best = np.tile(ares.START, (*batch, 1)), np.full(batch, -np.inf)
    for _ in range(_STEPS):
        noise = rng.standard_normal(knobs.shape, np.float32)
        memory, move = controller.act(np, memory, history, noise)
        knobs = np.clip(knobs + ares.MAX_STEP * move, -1, 1)
        history = history.extended(np.asarray(_rewards(knobs, drawn)), move)
        best = np.maximum(best, history.reward)
    return _micrometres(best)


def tuned_minimiser(name: str, size: int) -> Any:
    seeker: Any = get_baseline(named_task(_TASK), name)
    drawn = trials(tuning_seeds(tuning.SEEDS))

    def scores(gains: Any, indices: np.ndarray) -> np.ndarray:
        return -np.log(best_errors(dataclasses.replace(seeker, gains=gains), drawn[indices]) + 1)

    return dataclasses.replace(seeker, gains=tuning.search(seeker, scores, size))


def bayesian_error(answer: Callable, drawn: np.ndarray, seed: int) -> float:
    """In µm, for the one episode that has `drawn` that trial."""
    setting = answer(start=ares.START.tolist(), max_step=ares.MAX_STEP, seed=seed)
    rewards = [float(ares.reward(np, setting, drawn))]
    while len(rewards) < _STEPS:
        rewards.append(float(ares.reward(np, answer(reward=rewards[-1]), drawn)))
    return float(_micrometres(max(rewards)))


def table(results: dict[str, Any]) -> str:
    """The median over all episodes, and over the first few that every method has played."""
    counts = sorted({len(entry["errors"]) for entry in results.values()}, reverse=True)
    header = ["Median best error (µm)", *(f"{count} episodes" for count in counts)]
    rows = [
        [name, *(f"{np.median(errors[:n]):.1f}" if n <= len(errors) else "-" for n in counts)]
        for name, errors in ((name, entry["errors"]) for name, entry in results.items())
    ]
    return markdown(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("policies", nargs="*", type=Path)
    parser.add_argument("--episodes", type=int, default=300)
    parser.add_argument("--bayesian-episodes", type=int, default=20)
    parser.add_argument("--xopt", type=Path, default=ROOT / ".venv-xopt", metavar="VENV")
    parser.add_argument("--out", type=Path, default=RESULTS)
    options = parser.parse_args()
    python = peers.python_of(options.xopt)
    if options.bayesian_episodes and not python.exists():
        parser.error(f"{options.xopt} has no Xopt. Run `python -m benchmarks --setup xopt`.")
    results = json.loads(options.out.read_bytes()) if options.out.exists() else {}
    drawn = trials(episode_seeds(0, options.episodes))

    def keep(name: str, errors: Any, **facts: Any) -> None:
        made = {"commit": machine.commit(), "hardware": machine.hardware(jax.devices()[:1])}
        results[name] = {"errors": np.round(errors, 2).tolist(), **facts, **made}
        with replacing(options.out) as partial:
            partial.write_text(json.dumps(results, ensure_ascii=False) + "\n", encoding="utf-8")

    for path in options.policies:
        policy: Any = rwojax.load_policy(path)
        name = f"Reward-only policy, seed {policy.provenance['config']['seed']}"
        keep(name, best_errors(policy, drawn), command=policy.provenance["command"])
    for label in _MINIMISERS:
        if label not in results:
            say(f"Tuning {label} ...")
            minimiser = tuned_minimiser(*_MINIMISERS[label])
            keep(label, best_errors(minimiser, drawn), tuned=minimiser.gains)
    errors = results.get(BAYESIAN, {}).get("errors", [])
    if indices := range(len(errors), min(options.bayesian_episodes, len(drawn))):
        with bayesian.worker(python) as answer:
            for index in indices:
                say(f"Bayesian optimisation, episode {index + 1} ...")
                keep(BAYESIAN, errors := [*errors, bayesian_error(answer, drawn[index], index)])
    print(table(results))


if __name__ == "__main__":
    main()
