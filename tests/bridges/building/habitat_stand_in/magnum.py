"""A STAND-IN for the few Magnum types that the worker uses. See `habitat_sim.py`."""


class Vector3:
    """Like the real one, it is no array and cannot be written as JSON."""

    def __init__(self, *values):
        self._values = [float(value) for value in values]

    def __getitem__(self, index):
        return self._values[index]


class Vector2i(Vector3):
    pass


class Quaternion:
    def __init__(self, vector, scalar):
        self.vector, self.scalar = vector, scalar
