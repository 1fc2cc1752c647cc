"""Cutting a file into its patterns."""

import re
from collections.abc import Iterator

from hgnn_dist.matching.notation.grammar import Text


def split(content: str, origin: str) -> Iterator[Text]:
    """Yield the patterns of a file. They end at `;` or, in a file with none, with their line.

    A line that does not begin a pattern, or that follows an unfinished one, is a continuation.
    """
    quoted = r"""(?s)//[^\n]*|/\*.*?(?:\*/|$)|('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)"""
    bare = re.sub(quoted, lambda it: ("'" if it[1] else " ") * len(it[0]), content)
    if not (cuts := [it.end() for it in re.finditer(";", bare)]):
        unfinished = re.compile(r"(?i)([-,>({]|\b(match|where|and|or|not|exists))$")
        for line in re.finditer(r"(?im)^[ \t]*(?=\(|match\b)", bare):
            so_far = bare[cuts[-1] if cuts else 0 : line.start()].rstrip()
            cuts += [] if unfinished.search(so_far[-8:]) else [line.start()]
    number = 1
    for start, stop in zip([0, *cuts], [*cuts, len(content)], strict=True):
        if (own := bare[start:stop]).strip("; \t\r\n"):
            first = stop - len(own.lstrip())
            indent = " " * min(first - content.rfind("\n", 0, first) - 1, 1000)  # keeps its columns
            own_line = number + content.count("\n", start, first)
            yield Text(indent + content[first:stop], origin, own_line)
        number += content.count("\n", start, stop)
