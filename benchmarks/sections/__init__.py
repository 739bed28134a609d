"""The suite's sections, in the order in which they run. Each module has:

- `measure(session) -> data`, which is JSON;
- `table(data) -> str` and `checks(data) -> list[Check]`;
- optionally `draw(data, figure)`.
"""

from types import ModuleType

from benchmarks.sections import (
    environments,
    flops,
    large_batch,
    launches,
    scaling,
    startup,
    time_to_score,
    training,
)

SECTIONS: dict[str, ModuleType] = {
    "training": training,
    "flops": flops,
    "environments": environments,
    "time-to-score": time_to_score,
    "large-batch": large_batch,
    "startup": startup,  # after the two whose caches it reuses
    "launches": launches,
    "scaling": scaling,  # last, since it may exhaust the memory
}
