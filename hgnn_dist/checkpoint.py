"""A run's numbered checkpoints: tensors and plain values only, so that loading runs no code.

A checkpoint is a main file and, if there is a node table, a shard for each worker. The main file
is written last, so its presence commits the whole.
"""

import io
import re
import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from hgnn_dist.errors import InputError
from hgnn_dist.formats import CHECKPOINT
from hgnn_dist.place import Place

Opened = TypeVar("Opened")


class Damaged(InputError):
    """A file of a checkpoint is missing, or fails its checksums."""


def save(place: Place, content: dict[str, Any]) -> None:
    import torch

    buffer = io.BytesIO()  # torch would turn a full disk's error into one of its own
    torch.save(CHECKPOINT.stamp(content), buffer)
    with place.writing() as file:
        file.write(buffer.getbuffer())


def load(place: Place) -> dict[str, Any]:
    import torch

    if not place.is_file():
        raise Damaged(f"{place} is missing.")
    stored = io.BytesIO(place.read_bytes())  # a failure to read is not damage
    try:
        with zipfile.ZipFile(stored) as archive:  # torch writes checksums but does not verify them
            if archive.testzip():
                raise zipfile.BadZipFile
        stored.seek(0)
        content = torch.load(stored, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception:  # a damaged archive or pickle can raise nearly anything
        raise Damaged(f"{place} is damaged, or is not a checkpoint.") from None
    return CHECKPOINT.check(content, place)


@dataclass(frozen=True)
class Checkpoints:
    folder: Place

    def main(self, number: int) -> Place:
        return self.folder / f"{number:06d}.pt"

    def shard(self, number: int, rank: int) -> Place:
        return self.folder / f"{number:06d}.table-{rank}.pt"

    def _files(self) -> dict[str, int]:
        """Each file's checkpoint, those that were never finished included."""
        pattern = r"\.?(\d+)(\.table-\d+)?\.pt(\.partial)?"
        found = (re.fullmatch(pattern, name) for name in self.folder.entries())
        return {match[0]: int(match[1]) for match in found if match}

    def numbers(self) -> list[int]:
        """Those that are committed, newest first."""
        files = self._files().items()
        return sorted((n for name, n in files if name == self.main(n).name), reverse=True)

    def next_number(self) -> int:
        return max(self._files().values(), default=0) + 1

    def keep_only(self, numbers: Collection[int]) -> None:
        # In this order a checkpoint's main file goes before its shards.
        for name, number in sorted(self._files().items()):
            if number not in numbers:
                (self.folder / name).remove()

    def newest(self, warn: Callable[[str], None]) -> tuple[int, dict[str, Any]]:
        """The newest checkpoint whose main file is whole."""
        return first_whole(self.numbers(), lambda n: (n, load(self.main(n))), warn)


def first_whole(
    numbers: list[int], open_one: Callable[[int], Opened], warn: Callable[[str], None]
) -> Opened:
    for number in numbers[:-1]:
        try:
            return open_one(number)
        except Damaged as error:
            warn(f"{error} Using the checkpoint before it.")
    try:
        return open_one(numbers[-1])
    except Damaged as error:
        raise InputError(f"{error} No whole checkpoint is left.") from None


def best_weights(run: object, content: dict[str, Any]) -> dict[str, Any]:
    if not content["best_model"]:
        raise InputError(f"{run} has not finished its first epoch.")
    return dict(content["best_model"])
