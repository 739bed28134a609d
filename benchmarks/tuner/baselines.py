"""The baselines, and how each is tuned for an instrument, a budget and a score.

A baseline plays candidates of its gains on episodes of their own. Each cell of the table then takes
the candidate that was best for it there, and plays that on the reported episodes.
"""

import dataclasses
import types
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from benchmarks.tuner.instruments import Instrument
from benchmarks.tuner.scores import BUDGETS, TUNING_SEEDS, Played, by_cell
from rwojax.core.history import History
from rwojax.evaluation.minimisers import Cobyqa, Minimiser, NelderMead
from rwojax.evaluation.seekers import ExtremumSeeking, Span, Spsa

_RECENT = 10  # settings, whose mean a method may recommend in place of its best reading's


class Cma(Minimiser):
    """Hansen's CMA-ES, which starts again from its mean when it has converged."""

    name = "cma"
    spans: ClassVar = {**Minimiser.spans, "population": Span(4, 16, whole=True)}

    def _search(self, gains: Mapping[str, float], objective: Callable) -> None:
        import cma

        point, rng = np.zeros(self.task.move_size), np.random.default_rng(0)
        options: Any = {"verbose": -9, "seed": np.nan, "popsize": int(gains["population"])}
        options["randn"] = lambda *shape: rng.standard_normal(shape)
        while True:
            strategy = cma.CMAEvolutionStrategy(point, float(gains["probe"]), options)
            while not strategy.stop():
                points = strategy.ask()
                strategy.tell(points, [objective(each) for each in points])
            point = strategy.mean


class Baseline(NamedTuple):
    kind: Any
    spans: Mapping[str, Span]  # of the gains that are tuned; lengths are shares of the range
    rounds: tuple[tuple[int, int], ...]  # the candidates, and the episodes of each


_LENGTHS = {"probe": 1, "largest_step": 1, "gain": 2}  # the power of a length that each one is
_GRADIENT = {
    "probe": Span(0.002, 0.2),
    "gain": Span(1e-4, 3),
    "largest_step": Span(0.002, 0.3),
    **{key: Spsa.spans[key] for key in ("probe_decay", "gain_decay", "stability")},
}
_WAVES = ("frequency", "frequency_spread", "high_pass", "low_pass")
_RESTARTING = {"probe": Span(0.02, 0.3), "tolerance": Span(1e-4, 0.3), "restart": Span(0.05, 1)}
_MANY = (128, 1), (64, 2), (32, 4), (12, 8)
BASELINES = {
    "SPSA": Baseline(Spsa, _GRADIENT, _MANY),
    "Extremum seeking": Baseline(
        ExtremumSeeking, _GRADIENT | {key: ExtremumSeeking.spans[key] for key in _WAVES}, _MANY
    ),
    "Nelder-Mead": Baseline(NelderMead, _RESTARTING, ((24, 2), (8, 6))),
    # Each of its steps takes milliseconds.
    "COBYQA": Baseline(Cobyqa, _RESTARTING, ((6, 2),)),
    "CMA-ES": Baseline(
        Cma, {"probe": Span(0.01, 0.3), "population": Cma.spans["population"]}, ((12, 2), (6, 4))
    ),
}


def played(
    kind: Any, gains: Mapping[str, Any], instrument: Instrument, seeds: np.ndarray, steps: int
) -> Played:
    """One episode for each of `seeds`, with `gains` [N]. A far set point is walked towards."""
    axes, width = len(instrument.start), 2 * instrument.limit
    unit = instrument.max_step or width  # of a move
    scaled = {key: each * (width / unit) ** _LENGTHS.get(key, 0) for key, each in gains.items()}
    task = types.SimpleNamespace(
        move_size=axes, action_bounds=[np.zeros(axes)], to_move=lambda xp, action: action
    )
    seeker = kind(task)
    seeker = dataclasses.replace(seeker, gains={**seeker.usual_gains, "actions_add_up": 1} | scaled)
    batch, rng, bench = (len(seeds),), np.random.default_rng(0), instrument.open(seeds)
    memory, history = seeker.initial_memory(np, batch), History.initial(np, axes, batch)

    def setting_at(position: np.ndarray) -> np.ndarray:
        """Folded into the bounds, as the tuner's are. Clipping would make a plateau to stall on."""
        from_low = (instrument.start + unit * position + instrument.limit) % (2 * width)
        return instrument.limit - np.abs(from_low - width)

    position, record, settings, readings = np.zeros((*batch, axes)), Played([], {}), [], []
    for step in range(1, steps + 1):
        memory, move = seeker.act(np, memory, history, rng.standard_normal(position.shape))
        settings.append(setting_at(position := position + move))
        readings.append(bench.read(settings[-1]))
        history = history.extended(readings[-1], move)
        record.qualities.append(bench.quality(settings[-1]))
        if step in BUDGETS:
            best = np.array(settings)[np.argmax(readings, axis=0), np.arange(len(seeds))]
            own = np.mean(settings[-_RECENT:], axis=0)
            own = own if seeker.on_host else setting_at(memory.set_point)
            record.recommended[step] = np.stack([bench.quality(best), bench.quality(own)])
    return record


def tuned_scores(baseline: Baseline, instrument: Instrument, seeds: np.ndarray) -> dict[str, Any]:
    """For each cell, its gains and its score in each episode."""
    spans, rng = baseline.spans, np.random.default_rng(0)

    def gains_at(points: np.ndarray) -> dict[str, np.ndarray]:
        return {key: span.at(points[..., axis]) for axis, (key, span) in enumerate(spans.items())}

    def scores(points: np.ndarray, seeds: np.ndarray, steps: int) -> dict[str, np.ndarray]:
        """For each cell [K, P, E], where K counts the ways to recommend a setting."""
        gains = gains_at(points.repeat(len(seeds), axis=0))
        record = played(baseline.kind, gains, instrument, np.tile(seeds, len(points)), steps)
        cells = by_cell(record).items()
        return {cell: each.reshape(len(each), len(points), -1) for cell, each in cells}

    points = np.zeros((0, len(spans)))
    means: dict[str, np.ndarray] = {}
    for count, episodes in baseline.rounds:
        if means:  # each cell's best go on, beside mutations of them
            ranks = np.argsort([-each.max(axis=0) for each in means.values()], axis=1)
            kept = points[list(dict.fromkeys(ranks.T.ravel()))[: max(count // 2, len(means))]]
            children = kept[: count - len(kept)]
            children = np.clip(children + 0.12 * rng.standard_normal(children.shape), 0, 1)
            points = np.vstack([kept, children])
        else:  # a Latin hypercube
            points = np.transpose([rng.permutation(count) + 0.5 for _ in spans]) / count
        found = scores(points, TUNING_SEEDS[:episodes], max(BUDGETS))
        means = {cell: each.mean(axis=-1) for cell, each in found.items()}

    winners = {cell: np.unravel_index(each.argmax(), each.shape) for cell, each in means.items()}
    results = {}
    for index in {index for _, index in winners.values()}:
        cells = [cell for cell in winners if winners[cell][1] == index]
        steps = max(int(cell.split()[-1]) for cell in cells)
        found = scores(points[index, None], seeds, steps)
        gains = {key: float(f"{each:.3g}") for key, each in gains_at(points[index]).items()}
        for cell in cells:
            results[cell] = {"scores": found[cell][winners[cell][0], 0].tolist(), "gains": gains}
    return results
