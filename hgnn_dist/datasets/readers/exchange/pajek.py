"""Pajek's .net files: a section of vertices, then sections of arcs and edges.

networkx parses one section at a time. Given the whole file, it would merge vertices that have one
label, and take the direction of every edge from the first section.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.exchange.fallback import Fallback, after_comments
from hgnn_dist.datasets.readers.exchange.limits import check_declared_size
from hgnn_dist.datasets.readers.exchange.parsed import from_captioned
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import Lines, read_lines
from hgnn_dist.datasets.readers.numbers import NUMBER
from hgnn_dist.datasets.readers.table import matches
from hgnn_dist.graph.graph import Graph

OPENING = re.compile(r"(\*network\b.*\n)?\*vertices\s+\d", re.I)
ROW_FORMS = {  # section -> (regular expression for its rows, description for messages)
    "edges|arcs": (rf"\d+\s+\d+(\s+{NUMBER}(\s.*)?|\s+[\pL\[].*)?", "two vertices and a weight"),
    "edgeslist|arcslist": (r"\d+(\s+\d+)*", "the numbers of a vertex and its neighbours"),
    "matrix": (rf"{NUMBER}(\s+{NUMBER})*", "a row of numbers"),
}
DRAWING = ("id", "x", "y", "shape")
Edge = tuple[int, int, dict[str, Any]]


def read_pajek(files: Files, data: DataConfig) -> Graph:
    """Read a one-mode or two-mode network. Among arcs, an edge leads both ways."""
    import networkx  # a slow import that most formats do not need

    lines = read_lines(files["graph"])
    lines = replace(lines, text=pc.utf8_trim_whitespace(lines.text))[~lines.is_comment()]
    starts = np.flatnonzero(matches(lines.text, r"^\*\pL"))
    nodes: dict[int, dict[str, Any]] = {}
    edges: list[Edge] = []
    arcs: list[Edge] = []
    skipped = []
    for start, stop in zip(starts, [*starts[1:], len(lines.text)], strict=True):
        section = lines[start:stop]
        kind = re.split(r"\W", section.head()[0][1:].lower())[0]
        if kind in ("partition", "vector", "permutation", "cluster", "hierarchy"):
            skipped.append(section.head()[0])
        elif kind == "network" and nodes:
            raise section.error(0, "opens a second network. Save each in its own file")
        elif kind == "vertices" and not nodes:
            nodes = _read_vertices(section, len(lines.text))
        elif kind != "network" and not (kind == "vertices" and skipped):
            (edges if kind.startswith("edge") else arcs).extend(_read_edges(section, kind, nodes))
    graph = networkx.MultiDiGraph() if arcs else networkx.MultiGraph()
    graph.add_nodes_from(nodes.items())
    graph.add_edges_from(arcs + edges + [(v, u, row) for u, v, row in edges if arcs and u != v])
    converted = from_captioned(graph, data, lines.path, {}, as_ids=True)
    notes = [f"Section of {lines.path.name} ignored: {title}." for title in skipped]
    return replace(converted, notes=(*converted.notes, *notes))


def _read_vertices(section: Lines, file_rows: int) -> dict[int, dict[str, Any]]:
    """Return each vertex's attributes by its number. A vertex need not have a row."""
    from networkx import parse_pajek

    title, *rows = section.text.to_pylist()
    if not (sizes := re.fullmatch(r"\*\w+\s+(\d+)(?:\s+(\d+))?", title)):
        raise section.error(0, "should be '*Vertices COUNT'")
    check_declared_size(section, count := int(sizes[1]), file_rows)
    nodes: dict[int, dict[str, Any]] = {number: {} for number in range(1, count + 1)}
    for i, row in enumerate(rows, 1):
        found = re.fullmatch(r'(\d+)(?:\s+(?:"(.*?)"(?!\S)|([^\s"]\S*))(.*))?', row)
        if not found or nodes.get(int(found[1])) != {}:
            raise section.error(i, f"should be a new vertex from 1 to {count}, and its label")
        attributes = {"label": found[2] or found[3]}
        if re.match(rf"(\s+{NUMBER}){{2}}\s+\w*[a-z]\w*\s", found[4] or ""):
            attributes |= parse_pajek(["*vertices 1", f"1 1 {_escaped(found[4])}"]).nodes["1"]
        nodes[int(found[1])] = {key: it for key, it in attributes.items() if key not in DRAWING}
    for number, attributes in nodes.items():
        if sizes[2] and 0 < int(sizes[2]) < count:
            attributes["bipartite"] = int(number > int(sizes[2]))
        elif attributes.get("bipartite") in ("0", "1"):
            attributes["bipartite"] = int(attributes["bipartite"])
    return nodes


def _read_edges(section: Lines, kind: str, nodes: dict[int, Any]) -> Iterator[Edge]:
    import networkx

    form = next((form for kinds, form in ROW_FORMS.items() if re.fullmatch(kinds, kind)), None)
    if form is None or not nodes:
        raise section.error(0, "should be *Arcs, *Edges, their lists or *Matrix, after *Vertices")
    body, (title, *rows) = section[1:], section.text.to_pylist()
    body.refuse(~matches(body.text, f"^({form[0]})$"), f"should be {form[1]}")
    if kind == "matrix":
        parsed = _read_matrix(section, nodes)
    elif kind.endswith("list"):
        parsed = networkx.parse_adjlist(rows, create_using=networkx.MultiDiGraph).edges(data=True)
    else:
        parsed = networkx.parse_pajek(["*vertices 0", "*arcs", *map(_escaped, rows)]).edges.data()
    relation = re.search(r':\s*(\d+)(?:\s+"(.*)")?', title)
    for u, v, attributes in parsed:
        for end in (u, v):
            if int(end) not in nodes:
                cells = r"(^|\s)" if kind.endswith("list") else r"^(\d+\s+)?"
                fault = f"names vertex {end}, but they are 1 to {len(nodes)}"
                body.refuse(matches(body.text, rf"{cells}{end}(\s|$)"), fault)
        if label := attributes.pop("l", None) or (relation and (relation[2] or relation[1])):
            attributes["label"] = label
        yield int(u), int(v), attributes


def _read_matrix(section: Lines, nodes: dict[int, Any]) -> list[Edge]:
    """In a two-mode network, the rows are the first mode and the columns the second."""
    values = np.array(" ".join(section.text[1:].to_pylist()).split(), float)
    second = sum(node.get("bipartite") == 1 for node in nodes.values())
    shape = (len(nodes) - second, second) if second else (len(nodes),) * 2
    if values.size != shape[0] * shape[1]:
        raise section.error(0, f"should be followed by {shape[0]} rows of {shape[1]} numbers")
    matrix, first = values.reshape(shape), len(nodes) - shape[1] + 1
    return [(u + 1, v + first, {"weight": matrix[u, v]}) for u, v in np.argwhere(matrix).tolist()]


def _escaped(row: str) -> str:
    """Protect apostrophes outside quotes, since networkx splits a row as a shell would."""
    return re.sub(r"""("[^"]*")|'""", lambda found: found[1] or r"\'", row)


FORMAT = Fallback(
    name="a Pajek network",
    expected="one NAME.net",
    read=read_pajek,
    required={"graph": r".+\.(net|paj|pajek)(\.gz)?"},
    opens=after_comments(OPENING.match, "%#"),
    confirm=True,
)
