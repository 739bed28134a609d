"""The memories that the setting `memory` names. Each is one file here, written over `xp`, with:

- `State`: a named tuple of arrays [..., ·], whose field `output` [..., H] the heads read;
- `layers(inputs, size)`: its dense layers, under names that no other layer has;
- `initial(xp, size, batch)`: the state at the start of an episode, which is all zeros;
- `step(xp, dense, state, inputs)`: the next state.
"""

import importlib

_FILES = [
    "lstm",
    "gru",
    "window",
]

MEMORIES = {name: importlib.import_module(f"{__package__}.{name}") for name in _FILES}
MEMORY_OF_LAYER = {layer: kind for kind in MEMORIES.values() for layer in kind.layers(1, 1)}
