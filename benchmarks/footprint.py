"""The time of one `rwo` command, and the memory of all its processes together as it goes.

python -m benchmarks.footprint distill car --target car-3d
"""

import contextlib
import sys
import time

import numpy as np
import psutil

_POLL_SECONDS, _PARTS = 0.5, 10


def _resident_mb(process: psutil.Popen) -> float:
    """Libraries that the processes share are counted once for each, so this errs high."""
    total = 0
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.Error):  # it has just ended
            total += each.memory_info().rss
    return total / 1e6


def main() -> None:
    started, samples = time.perf_counter(), []
    process = psutil.Popen([sys.executable, "-m", "rwojax.cli", *sys.argv[1:]])
    while process.poll() is None:
        samples.append(_resident_mb(process))
        time.sleep(_POLL_SECONDS)
    parts = np.array_split(samples, min(_PARTS, len(samples)))
    print(f"{time.perf_counter() - started:.0f} s, and at most {max(samples):,.0f} MB")
    print("The most in each tenth of the time:", ", ".join(f"{part.max():.0f}" for part in parts))
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
