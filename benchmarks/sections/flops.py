"""The trainer's counted FLOPs a second, as a share of the machine's matrix-product rate."""

from typing import Any

from benchmarks.figures import Check, absence, fastest, rounded, speed_up, spread
from benchmarks.session import Session
from rwojax.reporting.tables import markdown

_ACTION_SIZE = 2


def flops_per_step(workload: dict[str, Any]) -> int:
    """The matrix-product FLOPs that the reference network needs for one environment step.

    Counted by hand, since XLA's cost analysis counts a loop's body once. A weight costs 2 FLOPs
    forwards, 2 for its own gradient and 2 for its input's, which the LSTM's input does not need.
    """
    memory, hidden = workload["memory_size"], workload["hidden_size"]
    from_input = (1 + _ACTION_SIZE) * 4 * memory
    actor = memory * hidden + hidden * 2 * _ACTION_SIZE  # a mean and a spread
    critic = memory * hidden + hidden
    weights = from_input + memory * 4 * memory + actor + critic
    return 2 * weights + workload["epochs"] * (6 * weights - 2 * from_input)


def measure(session: Session) -> dict[str, Any]:
    sides = [1024, 2048] if session.on_cpu else [4096, 8192]
    sides = sides[:1] if session.quick else sides
    products = session.measure("matrix_product", sides=sides, rounds=session.rounds)
    per_step, training = flops_per_step(session.workload), session.reference
    if not absence(training):
        training = {"rates": [rate * per_step for rate in training["rates"]]}
    by_setting = products.get("by_setting", {"all": products})
    return {"flops_per_step": per_step, "training": training, "products": by_setting}


def table(data: dict[str, Any]) -> str:
    limit = fastest(data["products"])
    share = speed_up(data["training"], limit)
    rows = [
        [
            f"Matrix product, {limit.get('setting', 'float32')}",
            spread(limit, 1e9),
            rounded(None if absence(limit) else 100, "%"),
        ],
        [
            f"Reference workload, {data['flops_per_step']:,} FLOPs a step",
            spread(data["training"], 1e9),
            rounded(share and 100 * share, "%"),
        ],
    ]
    return markdown(["Work", "GFLOPs a second", "Share"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    return []
