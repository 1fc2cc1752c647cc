"""The text format of subgraph matchers and gSpan: graph (`t`), node (`v`) and edge (`e`) lines."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.lines import Lines, read_lines
from hgnn_dist.datasets.readers.names import as_integers, prefix_ids, read_labels, read_unsigned
from hgnn_dist.datasets.readers.table import Table, first_true, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph

LINE_FORMS = {  # first letter -> (regular expression for the line, description for messages)
    "t": (r"t\s+(\d{1,18}\s+\d{1,18}|#\s*\S+(\s+\*\s+\d+)?)", "'t NODES EDGES' or 't # NAME'"),
    # A published query for Yeast has a stray letter after a degree, where it can mean nothing.
    "v": (r"v(\s+\S+){1,2}|v(\s+\S+){2}\s+\d+(\s+[a-z])?", "'v ID LABEL' or 'v ID LABEL DEGREE'"),
    "e": (r"e(\s+\S+){2,3}", "'e ID ID' or 'e ID ID LABEL'"),
}
CLOSING = r"(?i)^t\s+#\s*-1$"


def read_tve(files: Files) -> Graph:
    """Read one or more graphs. With several, node 17 of graph 3 gets the id "3:17"."""
    t_lines, node_lines, edge_lines = _group_lines(read_lines(files["graph"]))
    nodes = _split_cells(node_lines, "id", "label", "degree")
    edges = _split_cells(edge_lines, "src", "dst", "label")
    node_graph = np.searchsorted(t_lines.numbers, node_lines.numbers) - 1
    edge_graph = np.searchsorted(t_lines.numbers, edge_lines.numbers) - 1
    names = _read_graph_names(t_lines, node_graph, edge_graph)

    # Ids restart in each graph, so they are looked up together with the graph's position.
    keys = prefix_ids(pa.array(node_graph), nodes.columns["id"])
    nodes.refuse_repeats("id", keys)
    ends = []
    for end in ("src", "dst"):
        end_keys = prefix_ids(pa.array(edge_graph), edges.columns[end])
        ends.append(edges.look_up(end, end_keys, keys, "has no 'v' line in its graph"))
    arcs = Arcs(np.stack(ends, axis=1), *read_labels(edges))
    _check_degrees(node_lines, nodes, arcs.ends)

    ids = nodes.columns["id"].cast(pa.string())
    graphs = as_integers(names).take(node_graph) if len(names) > 1 else None
    ids = as_integers(ids) if graphs is None else prefix_ids(graphs, ids)
    return build_graph(ids, arcs, read_labels(nodes), graphs=graphs)


def _group_lines(lines: Lines) -> list[Lines]:
    """Return the `t` lines, the `v` lines and the `e` lines, after checking the form of each."""
    text = pc.utf8_trim_whitespace(pc.replace_substring(lines.text, "\xa0", " "))
    lines = Lines(lines.path, text, lines.numbers)[~lines.is_comment()]
    if (end := first_true(matches(lines.text, CLOSING))) is not None:
        if end + 1 < len(lines.text):
            raise lines.error(end + 1, "comes after 't # -1', which closes the file")
        lines = lines[:end]
    if not len(lines.text):
        raise InputError(f"{lines.path}: is empty: it has no graph.")
    kinds = [matches(lines.text, rf"(?i)^{letter}(\s|$)") for letter in LINE_FORMS]
    if not kinds[0][0]:
        raise lines.error(0, f"should be {LINE_FORMS['t'][1]}, which opens a .graph file")
    lines.refuse(~np.any(kinds, axis=0), "should start with t, v or e and a space")
    punctuated = matches(lines.text, r'[,;|](\s|$)|\s[,;|]|"')
    lines.refuse(punctuated, "should have no quotes, and only spaces between its cells")
    parts = [lines[kind] for kind in kinds]
    for part, (pattern, description) in zip(parts, LINE_FORMS.values(), strict=True):
        part.refuse(~matches(part.text, f"(?i)^({pattern})$"), f"should be {description}")
    return parts


def _split_cells(lines: Lines, *names: str) -> Table:
    """Split the cells after the first letter into named columns. Omitted cells are null."""
    rows = pc.ascii_split_whitespace(lines.text)
    offsets = rows.offsets.to_numpy()
    columns = {}
    for i, name in enumerate(names, 1):
        columns[name] = rows.values.take(pa.array(offsets[:-1] + i, mask=np.diff(offsets) <= i))
    return Table(lines.path, columns, lines.numbers)


def _read_graph_names(t_lines: Lines, node_graph: np.ndarray, edge_graph: np.ndarray) -> pa.Array:
    """Check the declared counts, and return each graph's name, or its position if it has none."""
    nodes, edges = (np.bincount(g, minlength=len(t_lines.text)) for g in (node_graph, edge_graph))
    names = []
    for i, line in enumerate(t_lines.text.to_pylist()):
        counts, mark, name = line[1:].partition("#")
        names.append(name.split()[0] if mark else str(i))
        # DAF and its successors write the graph's number, from 0 or 1, and then its nodes.
        right = [nodes[i], edges[i]], [i, nodes[i]], [i + 1, nodes[i]]
        if not mark and [int(count) for count in counts.split()] not in right:
            fault = f"is followed by {nodes[i]:,} 'v' and {edges[i]:,} 'e' lines"
            raise t_lines.error(i, f"{fault}. Complete the file or correct the counts")
    column = pa.array(names, pa.string())
    Table(t_lines.path, {"graph": column}, t_lines.numbers).refuse_repeats("graph", column)
    return column


def _check_degrees(lines: Lines, nodes: Table, ends: np.ndarray) -> None:
    """Check the declared degrees, which reveal a file that was cut short within its last line."""
    cells = nodes.columns["degree"]
    given = cells.is_valid().to_numpy(zero_copy_only=False)
    filled = Table(nodes.path, {"degree": cells.fill_null("0")}, nodes.lines)
    declared = read_unsigned(filled, "degree")
    degrees = np.bincount(ends.ravel(), minlength=len(nodes))
    loops = np.bincount(ends[ends[:, 0] == ends[:, 1], 0], minlength=len(nodes))
    # Writers differ on whether a self-loop counts twice, once or not at all.
    wrong = (declared > degrees) | (declared < degrees - 2 * loops)
    if (i := first_true(given & wrong)) is not None:
        fault = f"ends with a degree, but the 'e' lines give this node {degrees[i]}"
        raise lines.error(i, f"{fault}. Correct the edges or leave the degree out")


FORMAT = Format(
    name="a t/v/e file",
    expected="one NAME.graph",
    read=read_tve,
    required={"graph": r".+\.graph(\.gz)?"},
)
