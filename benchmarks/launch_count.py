"""Counting what a program that was compiled for a GPU asks of it. A count is no measure of time."""

import re
from collections import Counter

_COMPUTATION = re.compile(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_LAUNCHING = {
    "fusion",
    "custom-call",
    "copy",
    "copy-start",
    "sort",
    "all-reduce",
    "all-reduce-start",
}


def count(program: str) -> Counter[str]:
    """`launches` and `waits` in the text of a compiled `program`.

    Launches are kernels, library calls and copies, each times the trips of its loops. Waits are the
    branches and loop tests for which the host must read the device. A loop of unknown length
    counts as one trip, and a branch as its dearer side.
    """
    bodies = {name: body.splitlines() for name, body in _COMPUTATION.findall(program)}

    def of_computation(name: str) -> Counter[str]:
        return sum(map(of_instruction, bodies[name]), Counter())

    def of_instruction(line: str) -> Counter[str]:
        operation = _first(r"[\])}] ([a-z-]+)\(", line)
        if operation == "while":
            body = of_computation(_first(r"body=%([\w.-]+)", line))
            if trips := _first(r'"known_trip_count":\{"n":"(\d+)"', line):
                return Counter({key: value * int(trips) for key, value in body.items()})
            return body + Counter(waits=1)
        if operation == "conditional":
            names = "".join(re.findall(r"_computations?=(\{.*?\}|\S+)", line))
            sides = map(of_computation, re.findall(r"%([\w.-]+)", names))
            return max(sides, key=lambda side: side["launches"]) + Counter(waits=1)
        if operation in ("call", "async-start"):
            return of_computation(_first(r"(?:to_apply|calls)=%([\w.-]+)", line))
        return Counter(launches=int(operation in _LAUNCHING))

    return of_computation(_first(r"(?m)^ENTRY %(\S+)", program))


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else ""
