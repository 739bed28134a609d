"""A bounded buffer of labelled sequences, with pictures as uint8, and its copy on disk."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.files import replacing, writing
from rwojax.networks.vision import VisionInput

Windows = dict[str, np.ndarray]  # each starts with [windows, T], or [windows, T + 1]


def pack(
    vision_inputs: Sequence[VisionInput], notes: Sequence[Mapping[str, np.ndarray]]
) -> Windows:
    """Pack T steps of N episodes as N windows. The T + 1 pictures are each stored once."""
    columns = {
        "picture": [
            vision_inputs[0].earlier_picture,
            *(vision_input.picture for vision_input in vision_inputs),
        ],
        "vector": [
            vision_inputs[0].earlier_vector,
            *(vision_input.vector for vision_input in vision_inputs),
        ],
        "move": [vision_input.move for vision_input in vision_inputs],
        **{name: [step[name] for step in notes] for name in notes[0]},
    }
    return {name: np.stack(column, axis=1) for name, column in columns.items()}


class ReplayBuffer:
    """Holds the latest `capacity` rounds, each of N windows. Window `w` continues in `w + N`."""

    def __init__(self, capacity: int, envs: int, folder: Path) -> None:
        self._capacity, self._envs, self._folder = capacity, envs, folder
        self._arrays: Windows = {}
        self.rounds = self._saved = self._unchanged = 0  # counted from the start of the run

    @property
    def slots(self) -> int:
        return self._capacity * self._envs

    @property
    def window_bytes(self) -> int:
        return sum(array[0].nbytes for array in self._arrays.values())

    def slots_of(self, round_: int) -> np.ndarray:
        return round_ % self._capacity * self._envs + np.arange(self._envs)

    def add(self, windows: Windows) -> None:
        for name, array in windows.items():
            if name not in self._arrays:  # the operating system commits memory only as it fills
                self._arrays[name] = np.zeros((self.slots, *array.shape[1:]), array.dtype)
            self._arrays[name][self.slots_of(self.rounds)] = array
        self.rounds += 1

    def rewrite(self, name: str, latest: np.ndarray) -> None:
        """Replace the array `name` in the last R rounds by `latest` [R, N, T, ...].

        The next save writes those rounds again.
        """
        latest = latest[-self._capacity :]
        for round_, array in enumerate(latest, self.rounds - len(latest)):
            self._arrays[name][self.slots_of(round_)] = array
        self._unchanged = min(self._unchanged, self.rounds - len(latest))

    def column(self, name: str) -> np.ndarray:
        """Return the array `name` of all windows in the buffer."""
        return self._arrays[name][: self.rounds * self._envs]

    def take(self, slots: np.ndarray) -> Windows:
        return {name: array[slots] for name, array in self._arrays.items()}

    def draw(
        self, rng: np.random.Generator, count: int, chances: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return random slots [count], and the next slot in time of each, or -1 if none."""
        slots = rng.choice(min(self.rounds * self._envs, self.slots), count, p=chances)
        newest = np.isin(slots, self.slots_of(self.rounds - 1))
        return slots, np.where(newest, -1, (slots + self._envs) % self.slots)

    def _file(self, round_: int) -> Path:
        return self._folder / f"{round_:08}.npz"

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Write the new rounds. After the block, delete rounds that the last two saves omit."""
        with writing(self._folder):
            self._folder.mkdir(exist_ok=True)
        for round_ in range(max(self._unchanged, self.rounds - self._capacity), self.rounds):
            with (
                replacing(self._file(round_)) as partial,
                # `np.savez_compressed` would take longer than drawing the pictures did.
                zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            ):
                for name, array in self.take(self.slots_of(round_)).items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        np.lib.format.write_array(entry, array, allow_pickle=False)
        yield
        for path in self._folder.glob("[0-9]*.npz"):
            if path.stem.isdecimal() and int(path.stem) < self._saved - self._capacity:
                path.unlink()
        self._saved = self._unchanged = self.rounds

    def restore(self, rounds: int) -> None:
        """Read the buffer back as it was after `rounds` rounds."""
        self.rounds = max(rounds - self._capacity, 0)
        while self.rounds < rounds:
            path = self._file(self.rounds)
            try:
                with np.load(path, allow_pickle=False) as windows:
                    if not windows or (self._arrays and set(windows) != set(self._arrays)):
                        raise ValueError("it lacks an array")
                    self.add(dict(windows))
            except MemoryError:
                raise
            except Exception as error:  # zipfile, zlib and NumPy raise many kinds between them
                raise InputError(
                    f"The run's data in {path} is missing or damaged ({error})."
                ) from error
        self._saved = self._unchanged = rounds
