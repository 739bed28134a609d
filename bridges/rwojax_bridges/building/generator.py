"""Generated floor plans: corridors, rooms, doorways and furniture. Lengths here are in cells."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from rwojax_bridges.building.plan import Cell, Plan

_RESOLUTION = 0.1
_WALL = 2
_MIN_ROOM, _MAX_ROOM = 30, 66
_CORRIDOR = (14, 20)
_DOOR = (9, 12)
_MAX_BLOCK = 140  # a longer block of rooms is cut by a corridor
_SPARE_DOORS = 0.15  # the chance of a door that no room needs, which makes loops
_AISLE = 10  # kept clear between pieces of furniture, and around doors
_FURNITURE = {  # depth, least length, greatest length
    Cell.SHELF: (4, 10, 22),
    Cell.CABINET: (6, 10, 20),
    Cell.SOFA: (8, 14, 22),
    Cell.PLANTER: (5, 5, 6),
}


class _Room(NamedTuple):
    low: np.ndarray  # [2]: row, column
    high: np.ndarray  # [2], past the last cell
    corridor: bool = False


def generate_plan(rng: np.random.Generator, route_length: float = 20.0) -> Plan:
    """An office floor that is large enough for routes of `route_length` metres."""
    metres = max(route_length, 20.0) * rng.uniform([0.8, 1.1], [1.0, 1.4])
    size = (metres / _RESOLUTION).astype(int)
    rooms = _divide(rng, np.full(2, _WALL), size - _WALL)
    cells = np.full(size, Cell.WALL, np.uint8)
    for room in rooms:
        floor = Cell.TILES if room.corridor else rng.choice([Cell.CARPET, Cell.BOARDS])
        cells[_box(room.low, room.high)] = floor
    kept_clear = np.zeros(size, bool)
    for low, high in _doors(rng, rooms):
        cells[_box(low, high)] = Cell.TILES
        kept_clear[_box(low, high, _AISLE)] = True
    for room in rooms:
        if not room.corridor:
            _furnish(rng, room, cells, kept_clear)
    return Plan(cells, _RESOLUTION)


def _box(low: np.ndarray, high: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    return tuple(map(slice, np.maximum(low - margin, 0), high + margin))


def _with(corner: np.ndarray, axis: int, value: int) -> np.ndarray:
    return np.where(np.arange(2) == axis, value, corner)


def _divide(rng: np.random.Generator, low: np.ndarray, high: np.ndarray) -> list[_Room]:
    """Cut a block across its longer side, by a corridor or a wall, until rooms are left."""
    axis = int(np.argmax(high - low))
    span = high[axis] - low[axis]
    if span <= _MAX_ROOM:
        return [_Room(low, high)]
    gap = _WALL
    if span > _MAX_BLOCK or (min(high - low) > _MAX_ROOM and span > 0.8 * _MAX_BLOCK):
        gap = 2 * _WALL + int(rng.integers(*_CORRIDOR, endpoint=True))
    least = max(_MIN_ROOM, span // 3)
    cut = low[axis] + rng.integers(least, span - gap - least, endpoint=True)
    rooms = _divide(rng, low, _with(high, axis, cut))
    rooms += _divide(rng, _with(low, axis, cut + gap), high)
    if gap > _WALL:
        ends = _with(low, axis, cut + _WALL), _with(high, axis, cut + gap - _WALL)
        rooms.append(_Room(*ends, corridor=True))
    return rooms


def _doors(rng: np.random.Generator, rooms: list[_Room]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Openings that join all the rooms, each as its low and high corner."""
    behind_wall = defaultdict(list)
    for index, room in enumerate(rooms):
        for axis in (0, 1):
            behind_wall[axis, room.low[axis] - _WALL].append(index)
    walls = [
        (index, other, axis)
        for index, room in enumerate(rooms)
        for axis in (0, 1)
        for other in behind_wall[axis, room.high[axis]]
    ]
    # Corridors come first, so that a room opens on to one where it can.
    walls.sort(key=lambda wall: rng.random() - rooms[wall[0]].corridor - rooms[wall[1]].corridor)
    joined, doors = DisjointSet(range(len(rooms))), []
    for index, other, axis in walls:
        near, far = rooms[index], rooms[other]
        low = _with(np.maximum(near.low, far.low), axis, near.high[axis])
        high = _with(np.minimum(near.high, far.high), axis, far.low[axis])
        shared = high[1 - axis] - low[1 - axis]
        if near.corridor and far.corridor and shared >= _CORRIDOR[0]:
            joined.merge(index, other)
            doors.append((low, high))
        elif shared >= _CORRIDOR[0] and (joined.merge(index, other) or rng.random() < _SPARE_DOORS):
            width = rng.integers(*_DOOR, endpoint=True)
            jamb = min(4, (shared - width) // 2)
            start = low[1 - axis] + rng.integers(jamb, shared - width - jamb, endpoint=True)
            doors.append((_with(low, 1 - axis, start), _with(high, 1 - axis, start + width)))
    return doors


def _furnish(
    rng: np.random.Generator, room: _Room, cells: np.ndarray, kept_clear: np.ndarray
) -> None:
    """Stand furniture against the walls, and now and then in the open."""
    for kind in rng.choice(list(_FURNITURE), 8):
        depth, shortest, longest = _FURNITURE[kind]
        axis = int(rng.integers(2))
        size = _with(np.full(2, rng.integers(shortest, longest)), axis, depth)
        low = rng.integers(room.low, room.high - size, endpoint=True)
        if kind == Cell.SHELF or rng.random() < 0.85:
            low[axis] = rng.choice([room.low[axis], room.high[axis] - depth])
        if not kept_clear[_box(low, low + size)].any():
            cells[_box(low, low + size)] = kind
            aisle = np.maximum(low - _AISLE, room.low), np.minimum(low + size + _AISLE, room.high)
            kept_clear[_box(*aisle)] = True
