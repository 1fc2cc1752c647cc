"""Adjacency lists, as networkx writes them: each line has a node, then its neighbours."""

from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.ends import find_ends
from hgnn_dist.datasets.readers.exchange import ragged
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.exchange.parsed import from_parsed
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.native import read_native
from hgnn_dist.datasets.readers.table import matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

UNUSED = "\0"  # no text file has it


def read_adjacency_list(files: Files, data: DataConfig) -> Graph:
    """Read a plain or a multi-line adjacency list. Neither says whether it is directed."""
    import networkx  # a slow import that most formats do not need

    path = files["graph"]
    lines = read_lines(path)
    comments = lines.is_comment()
    if comments.all():
        raise InputError(f"{path}: is empty: it has no rows.")
    dropped, lines = comments[comments.argmin() :].sum(), lines[~comments]
    text = pc.replace_substring_regex(lines.text, r"\s#\s.*", "")
    lines = replace(lines, text=pc.utf8_trim_whitespace(text))
    if matches(lines.text, r"^\S+ \{.*\}$").any():
        rows = iter(lines.text.to_pylist())
        graph = networkx.parse_multiline_adjlist(rows, UNUSED, None, networkx.MultiDiGraph)
    else:
        lines.refuse(matches(lines.text, r'^[(\[{"]|\s[(\[{"]'), "should have only plain ids")
        lines = replace(
            lines, text=pc.replace_substring_regex(lines.text, r"^(\S+):(\s|$)", r"\1\2")
        )
        cells, starts = ragged.split_cells(lines, _separator(lines.text))
        names = cells.to_pylist()
        if data.columns.src or (starts[1] == 2 and find_ends(names[:2]) and len(names[0]) > 2):
            return read_native({"edges": path}, data)
        spans = pairwise(starts)
        rows = (UNUSED.join(filter(None, names[start:stop])) for start, stop in spans)
        graph = networkx.parse_adjlist(rows, "\n", UNUSED, networkx.MultiDiGraph)
    converted = from_parsed(graph, data, path)
    notes = [f"Rows of {path.name} skipped as comments: {dropped:,}."] if dropped else []
    arcs = converted.source_arcs._replace(directed=False)
    return replace(converted, arcs=arcs, notes=(*converted.notes, *notes))


def _separator(text: pa.Array) -> str:
    """Choose the mark that most lines with several cells have. Numbers hold no spaces."""
    spaced = matches(text, r"\S +\S")
    for mark in ";|," if not matches(text, r"\pL").any() else "\t;|,":
        marked = matches(text, f"[{mark}]")
        if 2 * marked.sum() > (marked | spaced).sum():
            return mark
    return " "


def _has_networkx_header(head: list[str]) -> bool:
    return len(head) > 2 and head[0][0] == head[2][0] == "#" and head[1].startswith("# GMT ")


FORMAT = Fallback(
    name="an adjacency list",
    expected="one NAME.adjlist",
    read=read_adjacency_list,
    required={"graph": r".+\.adjlist(\.gz)?"},
    opens=_has_networkx_header,
)
