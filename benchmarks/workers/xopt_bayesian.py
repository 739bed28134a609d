"""Xopt's Bayesian optimisation, as a process that prints each setting and reads its reward.

It maximises the expected improvement, within a largest step, as was done at ARES. All else is at
Xopt's defaults. Settings lie in [-1, 1].
"""

import json
import sys
import warnings

import torch
from xopt import VOCS
from xopt.generators.bayesian import ExpectedImprovementGenerator


def optimise(start: list[float], max_step: float, seed: int) -> None:
    """It ends when its input does. Its first settings are random steps, one for each axis."""
    torch.manual_seed(seed)
    names = [f"x{axis}" for axis in range(len(start))]
    problem = VOCS(variables={name: [-1, 1] for name in names}, objectives={"reward": "MAXIMIZE"})
    travel = [max_step / 2] * len(names)  # as a share of the range
    generator = ExpectedImprovementGenerator(vocs=problem, max_travel_distances=travel)
    setting = torch.tensor(start)
    for reading in range(sys.maxsize):
        if reading < len(names):
            setting = setting + max_step * (2 * torch.rand(len(names)) - 1)
        else:
            (suggested,) = generator.suggest(1)
            setting = torch.tensor([suggested[name] for name in names])
        print(json.dumps(setting.tolist()), flush=True)
        if not (answer := sys.stdin.readline()):
            return
        taken = dict(zip(names, setting.tolist(), strict=True))
        generator.ingest([taken | {"reward": float(answer)}])


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # of each fit that has to start again
    optimise(**json.loads(sys.argv[1]))
