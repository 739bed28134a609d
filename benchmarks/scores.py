"""Train and score the policies in `docs/results.md`, through the `rwo` command.

    python benchmarks/scores.py                  # everything; an interrupted run resumes
    python benchmarks/scores.py car car-state    # some rows
    python benchmarks/scores.py --seed 1 car     # one seed of a row

Each finished run appends a line to `--record`. Rows that are already there are not run again.
"""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

RWO = [sys.executable, "-m", "rwojax.cli"]
EPISODES = 200


class Row(NamedTuple):
    train: str  # the arguments of `rwo train`
    seeds: int = 1
    evaluate: str = ""  # more arguments for `rwo eval`


def _at_pace(pace: int) -> Row:
    return Row(f"car --set pace={pace} --steps 6e6", evaluate=f"--lap --set pace={pace}")


ROWS = {
    "pointmass": Row("pointmass", 3),
    "pointmass-6d": Row("pointmass-6d", 3),
    "pointmass-12d": Row("pointmass-12d"),
    "pointmass-16d": Row("pointmass-16d"),
    "pointmass-ppo": Row("pointmass --recipe ppo", 3),
    "pointmass-6d-ppo": Row("pointmass-6d --recipe ppo", 3),
    "cartpole": Row("cartpole", 3),
    "cartpole-swingup": Row("cartpole-swingup"),
    "car": Row("car", 3),
    "cartpole-robust": Row("cartpole --set reward_noise=0.005", 3, "--set reward_noise=0.005"),
    "car-robust": Row("car --set reward_noise=0.01", 2, "--lap --set reward_noise=0.01"),
    "pointmass-state": Row("pointmass --observe state"),
    "pointmass-6d-state": Row("pointmass-6d --observe state"),
    "pointmass-12d-state": Row("pointmass-12d --observe state"),
    "cartpole-state": Row("cartpole --observe state"),
    "cartpole-swingup-state": Row("cartpole-swingup --observe state"),
    "car-state": Row("car --observe state", 3),
    "car-4096": Row("car --set envs=4096"),
    **{f"car-pace-{pace}": _at_pace(pace) for pace in (30, 35)},
}


def measure(name: str, seed: int, runs: Path) -> dict[str, Any]:
    row, folder = ROWS[name], runs / f"{name}-{seed}"
    train = ["train", *shlex.split(row.train), "--seed", str(seed)]
    subprocess.run([*RWO, *train, "--out", str(folder), "--resume"], check=True)
    evaluate = ["eval", str(folder), "--episodes", str(EPISODES), *shlex.split(row.evaluate)]
    score = json.loads(subprocess.check_output([*RWO, *evaluate, "--json"]))
    last_row = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
    return {
        "name": name,
        "seed": seed,
        "command": shlex.join(["rwo", *train]),
        "steps": last_row["step"],
        "seconds": round(last_row["seconds"]),
        "hardware": json.loads((folder / "run.json").read_text())["hardware"],
        "score": {key: value for key, value in score.items() if key not in ("policy", "returns")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--seed", type=int)
    parser.add_argument("--runs", type=Path, default=Path("runs/scores"))
    parser.add_argument("--record", type=Path, default=Path("runs/scores.jsonl"))
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(sorted(unknown))}")

    arguments.record.parent.mkdir(parents=True, exist_ok=True)
    arguments.record.touch()
    recorded = map(json.loads, arguments.record.read_text().splitlines())
    done = {(entry["name"], entry["seed"]) for entry in recorded}
    for name in arguments.rows or ROWS:
        for seed in range(ROWS[name].seeds) if arguments.seed is None else [arguments.seed]:
            if (name, seed) not in done:
                line = json.dumps(measure(name, seed, arguments.runs))
                with arguments.record.open("a") as record:
                    print(line, file=record)
                print(line, flush=True)


if __name__ == "__main__":
    main()
