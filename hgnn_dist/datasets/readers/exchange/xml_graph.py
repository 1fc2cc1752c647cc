"""What GraphML and GEXF share: XML with `node` and `edge` elements."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from hgnn_dist.datasets.readers.files import open_file, reading
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError

PROLOGUE = r"(?s)(\s*<\?[^>]*>|\s*<!DOCTYPE[^>\[]*(\[.*?\]\s*)?>)*\s*"


def has_root(tag: str) -> Callable[[list[str]], bool]:
    """Return an `opens` for XML whose outermost element matches a regular expression."""

    def opens(head: list[str]) -> bool:
        text = re.sub(r"(?s)<!--.*?-->", "", "\n".join(head))
        return re.match(rf"{PROLOGUE}<(\w+:)?({tag})(\s+[\w:]+\s*=|>\s*<)", text) is not None

    return opens


def read_xml(path: Path, name: str, word: str, namespace: str) -> tuple[ElementTree.Element, int]:
    """Check and parse a file, and make it safe for networkx.

    Args:
        path: The file.
        name: The format's name in messages.
        word: What any spelling of the format's namespace contains.
        namespace: The spelling that the format's elements are given.

    Returns:
        The root element, and the number of nodes.
    """
    with reading(path, name), open_file(path, "rb") as stream:
        count = _check(path, stream, word)
        stream.seek(0)
        root = ElementTree.parse(stream).getroot()
    for number, element in enumerate(root.iter()):
        space, _, tag = element.tag.rpartition("}")
        if _is_own(space, word):
            element.tag = f"{{{namespace}}}{tag}"
            if tag == "edge":  # of parallel edges with one id, networkx keeps only the last
                element.set("id", str(number))
    return root, count


def fill_defaults(graph: Any) -> None:
    """Apply the file's default attribute values, which networkx reads but does not apply."""
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        if defaults := graph.graph.get(f"{kind}_default"):
            for *_, attributes in items:
                attributes.update(defaults | attributes)


def _is_own(space: str, word: str) -> bool:
    return not space or word in space


def _check(path: Path, stream: Any, word: str) -> int:
    """Count the nodes. Refuse XML entities, and mistakes that networkx silently repairs."""
    parser = expat.ParserCreate(namespace_separator=" ")
    nodes: set[str] = set()
    ends: dict[str | None, int] = {}

    def refuse(fault: str, line: int = 0) -> None:
        raise InputError(f"{path}, line {line or parser.CurrentLineNumber}: {fault}.")

    def element(name: str, attributes: dict[str, str]) -> None:
        space, _, tag = name.rpartition(" ")
        if not _is_own(space, word):
            return
        if tag == "node":
            if not (key := attributes.get("id", "")).strip() or key in nodes:
                refuse(f"node id {quote(key)} is blank or a duplicate")
            nodes.add(key)
        elif tag == "edge":
            for end in ("source", "target"):
                ends.setdefault(attributes.get(end), parser.CurrentLineNumber)

    parser.StartElementHandler = element
    parser.EntityDeclHandler = lambda *_: refuse("declares an XML entity. Write its text out")
    parser.ParseFile(stream)
    for end, line in ends.items():
        if end not in nodes:
            refuse(f"the edge's end {quote(end)} is not a node", line)
    return len(nodes)
