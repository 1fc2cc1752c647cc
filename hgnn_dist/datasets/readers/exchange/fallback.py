"""Formats whose files may lie beside another graph, or whose names do not prove the format."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.native import ENDING

NODE_TABLE = "nodes" + ENDING


@dataclass(frozen=True)
class Fallback(Format):
    """A format of one file. A folder with a table of nodes is never read in it.

    Attributes:
        confirm: Whether a file must also pass `opens`, since edge lists have such names too.
    """

    has_columns: bool = True
    confirm: bool = False

    def match(self, entries: list[Path]) -> Files:
        if files_matching(entries, NODE_TABLE):
            return {}
        named = files_matching(entries, "|".join(self.required.values()))
        if self.confirm:
            named = [path for path in named if path.is_file() and self.opens(first_lines(path))]
        return super().match(named)


def after_comments(test: Callable[[str], object], marks: str) -> Callable[[list[str]], bool]:
    """Return an `opens` that tests the first lines, joined, except those opened by a mark."""
    return lambda head: bool(test("\n".join(line for line in head if line[0] not in marks)))
