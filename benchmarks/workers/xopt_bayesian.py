"""Xopt's Bayesian optimisation, as a process that answers each line of JSON with a setting.

A message starts an episode, gives the last setting's `reward`, or asks it to `recommend` one. It
maximises the expected improvement, within a largest step, as was done at ARES. Settings lie in
[-1, 1].
"""

import json
import sys
import warnings

import torch
from xopt import VOCS
from xopt.generators.bayesian import ExpectedImprovementGenerator
from xopt.numerical_optimizer import LBFGSOptimizer

# Xopt's own 20 and 1,000 take several times as long.
_RESTARTS, _ITERATIONS = 8, 30


class Episode:
    """Its first settings are random steps, one for each axis."""

    def __init__(self, start: list[float], max_step: float, seed: int) -> None:
        torch.manual_seed(seed)
        self._names = [f"x{axis}" for axis in range(len(start))]
        variables = {name: [-1, 1] for name in self._names}
        self._generator = ExpectedImprovementGenerator(
            vocs=VOCS(variables=variables, objectives={"reward": "MAXIMIZE"}),
            max_travel_distances=[max_step / 2] * len(start),  # as a share of the range
            numerical_optimizer=LBFGSOptimizer(n_restarts=_RESTARTS, max_iter=_ITERATIONS),
        )
        self.setting, self._max_step, self._count = start, max_step, 0

    def tell(self, reward: float) -> None:
        self._generator.ingest([dict(zip(self._names, self.setting, strict=True), reward=reward)])
        self._count += 1
        if self._count <= len(self._names):
            step = self._max_step * (2 * torch.rand(len(self._names), dtype=torch.float64) - 1)
            self.setting = (torch.tensor(self.setting) + step).clamp(-1, 1).tolist()
        else:
            (suggested,) = self._generator.suggest(1)
            self.setting = [suggested[name] for name in self._names]

    def recommended(self) -> list[float]:
        """Of the settings that it has read, the one that its model rates highest."""
        model, read = self._generator.train_model(), self._generator.data[self._names].to_numpy()
        return read[int(model.posterior(torch.tensor(read)).mean.argmax())].tolist()


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # of each fit that has to start again
    for message in map(json.loads, sys.stdin):
        if "start" in message:
            episode = Episode(**message)
        elif "reward" in message:
            episode.tell(message["reward"])
        answer = episode.recommended() if "recommend" in message else episode.setting
        print(json.dumps(answer), flush=True)
