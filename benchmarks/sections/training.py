"""Training speed against SB3-contrib, a straightforward Flax scan, and rejax."""

import dataclasses
import os
from typing import Any

from matplotlib.figure import Figure

from benchmarks.charts import draw_rates, finish_lines
from benchmarks.figures import BLANK, Check, Measurement, fastest, rounded, speed_up, spread
from benchmarks.session import Session
from rwojax.config import resolve
from rwojax.reporting.tables import markdown

OURS, SB3, FLAX, REJAX = "rwojax", "SB3-contrib", "Flax scan", "rejax"
LSTM, MLP = "LSTM on rewards", "MLP on states"
_SHARED_SETTINGS = ("task", "steps", "envs", "window", "epochs", "minibatches", "episode_steps")


def _jax_peer(
    session: Session, worker: str, config: dict[str, Any], peer: str = ""
) -> dict[str, Measurement]:
    """A whole run, which shows that it learns, and on a CPU a short one without XLA's threads."""
    whole = session.measure(worker, peer=peer, config=config, rounds=None)
    if not session.on_cpu:
        return {whole.get("platform", "one device"): whole}
    flags = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_multi_thread_eigen=false"
    variables = {"XLA_FLAGS": flags.strip(), "PJRT_NPROC": "1"}
    alone = session.measure(
        worker, peer=peer, variables=variables, config=config, rounds=session.rounds
    )
    return {"XLA's threads": whole, "one thread": alone}


def _sb3(session: Session, config: dict[str, Any]) -> dict[str, Measurement]:
    cores = session.hardware["cores"]
    settings = {"one thread": (1, "cpu"), "a thread a core": (cores, "cpu")}
    if not session.on_cpu:
        settings["its own choice of device"] = (cores, "auto")
    rounds = min(session.rounds, 3)
    return {
        name: session.measure(
            "sb3_ppo", peer="sb3", config=config, rounds=rounds, threads=threads, device=device
        )
        for name, (threads, device) in settings.items()
    }


def measure(session: Session) -> dict[str, Any]:
    """Measurements by network, then trainer, then setting."""
    lstm = dataclasses.asdict(resolve(session.workload))
    on_states = {key: lstm[key] for key in _SHARED_SETTINGS} | {"observe": "state"}
    mlp = dataclasses.asdict(resolve(on_states))
    ours = "a device a core" if session.on_cpu else "every device"
    return {
        LSTM: {
            OURS: {ours: session.reference},
            FLAX: _jax_peer(session, "flax_ppo", lstm),
            SB3: _sb3(session, lstm),
        },
        MLP: {
            OURS: {ours: session.measure("rwojax_ppo", workload=on_states, rounds=None)},
            REJAX: _jax_peer(session, "rejax_ppo", mlp, peer="rejax"),
        },
    }


def _curve(by_setting: dict[str, Measurement]) -> list:
    """The (step, reward) pairs of a trainer's first setting, which is its whole run."""
    return next(iter(by_setting.values())).get("curve", [])


def table(data: dict[str, Any]) -> str:
    rows = []
    for network, trainers in data.items():
        for name, by_setting in trainers.items():
            best, curve = fastest(by_setting), _curve(by_setting)
            ratio = None if name == OURS else speed_up(fastest(trainers[OURS]), best)
            learned = f"{curve[0][1]:.2f} → {curve[-1][1]:.2f}" if curve else BLANK
            compiling = rounded(best.get("compile_seconds"), " s")
            setting = best.get("setting", BLANK)
            rows.append(
                [network, name, setting, spread(best), rounded(ratio, "×"), compiling, learned]
            )
    header = ["Network", "Trainer", "Best setting", "Steps a second", "rwojax's lead"]
    return markdown([*header, "Compiling", "Reward a step"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    best = {name: fastest(by_setting) for name, by_setting in data[LSTM].items()}
    return [
        Check(f"Training speed over {peer}", speed_up(best[OURS], best[peer]), bound, True)
        for peer, bound in ((SB3, 4), (FLAX, 1.3))
    ]


def draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_figheight(6)
    columns = figure.subplots(2, 2, height_ratios=(2, 3)).T
    for (speed, learning), (network, trainers) in zip(columns, data.items(), strict=True):
        draw_rates(speed, {name: fastest(by_setting) for name, by_setting in trainers.items()})
        speed.set_title(network)
        for index, (name, by_setting) in enumerate(trainers.items()):
            if curve := _curve(by_setting):
                millions = [step / 1e6 for step, _ in curve]
                learning.plot(millions, [reward for _, reward in curve], f"C{index}", label=name)
        learning.set(xlabel="environment steps (millions)", ylabel="reward a step", ylim=(0, 1))
        finish_lines(learning)
