"""Read node labels, of which a node may have several: as a list, its text, or joined labels."""

import ast
import json
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers import names
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.node_values import has_fractions, with_node_values
from hgnn_dist.datasets.readers.table import LISTS, Table, is_text, matches, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Graph

ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.0*)?"""
LITERAL = rf"^[\[{{]\s*(?:(?:{ITEM})(?:[\s,]+(?:{ITEM}))*[\s,]*)?[\]}}]$"  # Python, NumPy, JSON
BARE = r"""^(\[[^\[\]'"]*\]|\{[^{}']*\})$"""  # Spark and PostgreSQL leave the quotes out


def with_node_labels(graph: Graph, nodes: Table, separator: str) -> Graph:
    """Add the table's "label" column to the graph. `separator`, unless empty, splits each cell."""
    if (cells := nodes.columns.get("label")) is None:
        if separator:
            raise InputError(
                f"{nodes.path}: has no labels for data.columns.label_separator to split. "
                "Name their column with data.columns.label=NAME."
            )
        return graph
    if has_fractions(cells):
        return with_fractions(graph, nodes)
    if is_text(cells) and (lists := _parse_lists(nodes, cells, separator)) is not None:
        note = f"Labels in {nodes.path.name} read as lists."
        graph = graph if separator else replace(graph, notes=(*graph.notes, note))
        return _with_lists(graph, nodes, lists, from_text=True)
    if isinstance(cells.type, LISTS):
        return _with_lists(graph, nodes, cells, from_text=False)
    labels, classes = names.read_labels(nodes)
    notes = (*graph.notes, *names.lookalike_notes(classes), *separator_notes(classes))
    return replace(graph, labels=labels, classes=classes, notes=notes)


def with_fractions(graph: Graph, nodes: Table) -> Graph:
    note = f"Labels in {nodes.path.name} have fractions, so are numbers for task=node_regression."
    return with_node_values(replace(graph, notes=(*graph.notes, note)), nodes)


def with_label_sets(graph: Graph, nodes: np.ndarray, labels: pa.Array) -> Graph:
    """Add labels to the graph from M (node, label) pairs.

    Args:
        graph: A graph without labels.
        nodes: [M] node positions, which may repeat.
        labels: [M] the user's labels.

    Returns:
        The graph with `memberships` set if any node has several labels, or else with `labels`.
    """
    codes, classes = names.encode_labels(labels)
    if codes is None:
        return graph
    keys = np.sort((nodes.astype(np.int64) * len(classes) + codes)[codes != MISSING])
    distinct = np.diff(keys, prepend=-1) > 0
    notes = [*graph.notes, *names.lookalike_notes(classes)]
    if repeats := len(keys) - int(distinct.sum()):
        notes.append(f"Labels repeated within a node merged: {repeats:,}.")
    nodes, codes = np.divmod(keys[distinct], len(classes))
    graph = replace(graph, classes=classes, notes=tuple(notes))
    if (np.diff(nodes) == 0).any():
        return replace(graph, memberships=np.stack([nodes, codes], axis=1))
    single = np.full(graph.num_nodes, MISSING, np.int64)
    single[nodes] = codes
    return replace(graph, labels=single)


def _parse_lists(nodes: Table, cells: pa.Array, separator: str) -> pa.Array | None:
    """Parse text as lists only if every cell is one, since "[Na+]" is a label. Else return None."""
    encoded = pc.utf8_trim_whitespace(cells.fill_null("")).dictionary_encode()
    distinct = encoded.dictionary
    blank = ~matches(distinct, ".")
    if blank.all():
        return None
    literal, bare = matches(distinct, LITERAL), matches(distinct, BARE)
    mark = separator or ","
    if (blank | literal).all():
        with reading(nodes.path, "lists of labels"):
            rows = [list(map(_unquote, re.findall(ITEM, cell))) for cell in distinct.to_pylist()]
    elif (blank | bare).all() and matches(distinct, re.escape(mark)).any():
        rows = [cell[1:-1].split(mark) for cell in distinct.to_pylist()]
        if matches(distinct, '"').any():
            nodes.refuse(matches(cells, '"'), "label", "should have quotes on all labels or none")
    elif separator:
        rows = [cell.split(separator) for cell in distinct.to_pylist()]
    elif (literal & matches(distinct, ",")).any():
        odd = (~blank & ~literal)[encoded.indices.to_numpy()]
        nodes.refuse(odd, "label", "is not a list such as ['a', 'b'], but other labels are")
    else:
        return None
    stripped = [[label.strip() for label in row if label.strip()] for row in rows]
    return pa.array(stripped, pa.large_list(pa.string())).take(encoded.indices)


def _unquote(item: str) -> str:
    if item[0] not in "'\"":
        return item.partition(".")[0]
    return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))


def _with_lists(graph: Graph, nodes: Table, lists: pa.Array, *, from_text: bool) -> Graph:
    """Add [N] lists of labels. Equally long lists of 0 and 1 are read as multi-hot vectors."""
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    node_of_item = np.repeat(np.arange(len(lists)), lengths)
    items = Table(nodes.path, {"label": lists.flatten()}, rows=node_of_item, lines=nodes.lines)
    labels = names.read_names(items, "label", blanks=True)
    labels = names.as_integers(labels) if from_text else labels
    width = lengths.max(initial=0)
    equal_widths = width > 1 and np.isin(lengths, (0, width)).all()
    if equal_widths and set(labels.unique().to_pylist()) == {0, 1}:
        marked = np.flatnonzero(labels.to_numpy())
        node_of_item, labels = node_of_item[marked], pa.array(marked % width)
        note = f"Labels in {nodes.path.name} read as marks of 0 or 1 for classes 0 to {width - 1}."
        graph = replace(graph, notes=(*graph.notes, note))
    return with_label_sets(graph, node_of_item, labels)


def separator_notes(classes: tuple[int | str, ...]) -> tuple[str, ...]:
    """Return a note on a label such as "a;b" that is probably two, since "a" is a label too."""
    known = set(map(str, classes))
    for label in classes:
        for mark in ";|,":
            parts = str(label).split(mark)
            if len(parts) > 1 and any(part.strip() in known for part in parts):
                key = f"data.columns.label_separator='{mark}'"
                return (f"Label {quote(label)} is read as one class. If it is several, set {key}.",)
    return ()
