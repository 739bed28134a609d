"""Training speed against SB3-contrib, a Flax scan, memorax and rejax, on one core and on all."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from benchmarks.charts import draw_rates, finish_lines
from benchmarks.figures import (
    BLANK,
    Check,
    Measurement,
    absence,
    fastest,
    rounded,
    speed_up,
    spread,
)
from benchmarks.session import Session, peer_config
from rwojax.reporting.tables import markdown

OURS, SB3, FLAX, MEMORAX, REJAX = "rwojax", "SB3-contrib", "Flax scan", "memorax", "rejax"
LSTM, MLP = "LSTM on rewards", "MLP on states"
ONE, ALL = "one core", "all cores"
LEARNED = 0.7  # the least reward a step at the end of a run. Standing still earns about 0.26.

_SHARED_SETTINGS = (
    *("task", "steps", "envs", "window", "epochs", "minibatches", "episode_steps"),
    "optimiser",
)
_SB3_ROUNDS = 3  # each takes seconds

# A trainer's measurements by setting. On all cores one of them is a whole run, and has a `curve`.
Settings = dict[str, Measurement]
Trainers = dict[str, dict[str, Settings]]  # by trainer, then ONE or ALL
Worker = Callable[..., Measurement]  # takes `rounds`, and the options of `Session.measure`


def _short(worker: Worker, rounds: int, **options: Any) -> Measurement:
    """A run that is timed, but stops too early to show how well it learns."""
    return {key: each for key, each in worker(rounds=rounds, **options).items() if key != "curve"}


def _one_thread() -> dict[str, str]:
    flags = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
    return {"XLA_FLAGS": flags.strip(), "PJRT_NPROC": "1"}


def _pinned(session: Session, workers: dict[str, Worker]) -> dict[str, Settings]:
    """Each trainer on one core, in the order given. XLA sizes its threads by the cores it has."""
    if not session.on_cpu:
        return {name: {ONE: {"skipped": "on an accelerator"}} for name in workers}
    rounds = dict.fromkeys(workers, session.rounds) | {SB3: min(session.rounds, _SB3_ROUNDS)}
    return {name: {ONE: _short(workers[name], rounds[name], one_core=True)} for name in workers}


def _sharded(session: Session, whole: Measurement) -> Settings:
    present = len(session.hardware["devices"])
    if whole.get("devices", present) != present:
        whole = {"failed": f"it ran on {whole['devices']} of {present} devices"}
    return {"a device a core" if session.on_cpu else "every device": whole}


def _threaded(session: Session, worker: Worker) -> Settings:
    """A JAX peer that has one device, with and without XLA's threads."""
    whole = worker(rounds=None)
    if not session.on_cpu:
        return {whole.get("platform", "one device"): whole}
    alone = _short(worker, session.rounds, variables=_one_thread())
    return {"XLA's threads": whole, "one thread": alone}


def _sb3(session: Session, worker: Worker) -> Settings:
    """Staggered episodes help it learn but make it pad sequences, so it is timed in step too."""
    short = partial(_short, worker, min(session.rounds, _SB3_ROUNDS))
    threaded = partial(short, threads=session.hardware["cores"])
    found = {
        "one thread, staggered": worker(rounds=None, staggered=True),
        "a thread a core": threaded(),
        "one thread": short(),
    }
    if not session.on_cpu:
        found["the accelerator"] = short(device="auto")
    return found


def _by_trainer(pinned: dict[str, Settings], free: dict[str, Settings]) -> Trainers:
    return {name: {ONE: pinned[name], ALL: free[name]} for name in {OURS: None} | free}


def _on_rewards(session: Session) -> Trainers:
    """The machine drifts, so rwojax is timed between the two peers whose goals are the closest."""
    peer = partial(session.measure, config=peer_config(session.workload))
    workers: dict[str, Worker] = {
        SB3: partial(peer, "sb3_ppo", peer="sb3", threads=1, device="cpu"),
        OURS: partial(session.measure, "rwojax_ppo", workload=session.workload),
        FLAX: partial(peer, "flax_ppo"),
        MEMORAX: partial(peer, "memorax_ppo", peer="memorax"),
    }
    pinned = _pinned(session, workers)
    as_ours = {"JAX_NUM_CPU_DEVICES": str(len(session.hardware["devices"]))}
    free = {
        SB3: _sb3(session, workers[SB3]),
        OURS: _sharded(session, session.reference),
        FLAX: _sharded(session, workers[FLAX](rounds=None, variables=as_ours)),
        MEMORAX: _threaded(session, workers[MEMORAX]),
    }
    return _by_trainer(pinned, free)


def _on_states(session: Session) -> Trainers:
    workload = {key: value for key, value in session.workload.items() if key in _SHARED_SETTINGS}
    workload["observe"] = "state"
    config = peer_config(workload)
    workers: dict[str, Worker] = {
        OURS: partial(session.measure, "rwojax_ppo", workload=workload),
        REJAX: partial(session.measure, "rejax_ppo", peer="rejax", config=config),
    }
    pinned = _pinned(session, workers)
    free = {
        OURS: _sharded(session, workers[OURS](rounds=None)),
        REJAX: _threaded(session, workers[REJAX]),
    }
    return _by_trainer(pinned, free)


def measure(session: Session) -> dict[str, Trainers]:
    """Measurements by network, trainer, cores and setting."""
    return {LSTM: _on_rewards(session), MLP: _on_states(session)}


def _curve(trainer: dict[str, Settings]) -> list:
    """The (step, reward) pairs of a trainer's whole run."""
    return next((each["curve"] for each in trainer[ALL].values() if "curve" in each), [])


def _learned(trainer: dict[str, Settings]) -> bool:
    return any(reward >= LEARNED for _, reward in _curve(trainer)[-1:])


def _lead(trainers: Trainers, peer: str, cores: str) -> float | None:
    return speed_up(fastest(trainers[OURS][cores]), fastest(trainers[peer][cores]))


def _core_counts(data: dict[str, Trainers]) -> tuple[str, ...]:
    """An accelerator has no figures for one core."""
    return (ALL,) if "skipped" in fastest(data[LSTM][OURS][ONE]) else (ONE, ALL)


def table(data: dict[str, Trainers]) -> str:
    rows, counts = [], _core_counts(data)
    for network, trainers in data.items():
        for name, trainer in trainers.items():
            row = [network, name]
            for cores in counts:
                lead = None if name == OURS else _lead(trainers, name, cores)
                row += [spread(fastest(trainer[cores])), rounded(lead, "×")]
            best, curve = fastest(trainer[ALL]), _curve(trainer)
            row += [best.get("setting", BLANK), rounded(best.get("compile_seconds"), " s")]
            rows.append([*row, f"{curve[0][1]:.2f} → {curve[-1][1]:.2f}" if curve else BLANK])
    speeds = [each for cores in counts for each in (f"Steps a second, {cores}", "Our lead")]
    speeds += ["Best on all cores"]
    if ONE not in counts:
        speeds = ["Steps a second", "Our lead", "Best on"]
    return markdown(["Network", "Trainer", *speeds, "Compiling", "Reward a step"], rows)


def _check(trainers: Trainers, peer: str, cores: str, bound: float) -> Check:
    idlers = " and ".join(name for name in (OURS, peer) if not _learned(trainers[name]))
    claim, flaw = f"Training speed over {peer}, {cores}", idlers and f"{idlers} did not learn"
    return Check(claim, _lead(trainers, peer, cores), bound, True, flaw)


def checks(data: dict[str, Trainers]) -> list[Check]:
    jax_peers = ((LSTM, FLAX), (LSTM, MEMORAX), (MLP, REJAX))
    return [_check(data[LSTM], SB3, ALL, 8)] + [
        _check(data[network], peer, cores, 1)
        for network, peer in jax_peers
        for cores in _core_counts(data)
    ]


def draw(data: dict[str, Trainers], figure: Figure) -> None:
    figure.set_figheight(8)
    columns = figure.subplots(3, 2, height_ratios=(2, 2, 3)).T
    for (*speeds, learning), (network, trainers) in zip(columns, data.items(), strict=True):
        for axes, cores in zip(speeds, (ONE, ALL), strict=True):
            best = {name: fastest(trainer[cores]) for name, trainer in trainers.items()}
            draw_rates(axes, best)
            axes.set(title=f"{network}, {cores}", visible=not all(map(absence, best.values())))
        right = max(axes.get_xlim()[1] for axes in speeds)
        for axes in speeds:
            axes.set_xlim(0, right)
        for index, (name, trainer) in enumerate(trainers.items()):
            if curve := _curve(trainer):
                millions = [step / 1e6 for step, _ in curve]
                learning.plot(millions, [reward for _, reward in curve], f"C{index}", label=name)
        learning.axhline(LEARNED, color="grey", linestyle=":", label="counts as learning")
        learning.set(xlabel="environment steps (millions)", ylabel="reward a step", ylim=(0, 1))
        finish_lines(learning)
