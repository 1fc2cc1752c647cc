"""The description of a file format: the names of its files, and the function that reads them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

Files = dict[str, Path]  # role, such as "edges" -> file


def files_matching(entries: list[Path], pattern: str) -> list[Path]:
    """Return the entries whose whole name matches the regular expression, in any letter case."""
    return [entry for entry in entries if re.fullmatch(pattern, entry.name, re.IGNORECASE)]


@dataclass(frozen=True)
class Format:
    """A file format.

    Attributes:
        name: What messages call it, such as "a TU data set".
        expected: Its file names in words, for error messages.
        read: Called as `read(files)`, or as `read(files, data)` if `has_columns`.
        required: Role -> regular expression for the name of a file that must be there.
        optional: The same for files that may be absent.
        has_columns: Whether its columns have names, which `data.columns` may override.
        opens: For a format of one file: tells from `files.first_lines` whether a file with a
            generic name, such as graph.txt, is in this format. It must be false for edge lists.
    """

    name: str
    expected: str
    read: Callable[..., Graph]
    required: dict[str, str]
    optional: dict[str, str] = field(default_factory=dict)
    has_columns: bool = False
    opens: Callable[[list[str]], bool] = lambda head: False

    def match(self, entries: list[Path]) -> Files:
        """Return the entry for each role that has one. Two candidates for one role are an error."""
        patterns = self.required | self.optional
        found = {role: files_matching(entries, pattern) for role, pattern in patterns.items()}
        files = {role: paths[0] for role, paths in found.items() if paths}
        for paths in found.values():
            if len(paths) > 1 and not self.missing(files):
                both = f"{paths[0].name} and {paths[1].name}"
                raise InputError(f"{paths[0].parent}: holds both {both}. Keep one of them.")
        return files

    def missing(self, files: Files) -> list[str]:
        """Return the required roles that have no file."""
        return [role for role in self.required if role not in files]
