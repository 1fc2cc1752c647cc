"""Finding the target's labels that each label of a query allows."""

import ast
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from hgnn_dist.graph.graph import MISSING, Graph
from hgnn_dist.matching.exact.label_sets import label_text
from hgnn_dist.matching.exact.labelled import Alternatives

Admits = Callable[[str, str], bool]  # whether a query's label allows a target's
LIST_TEXT = re.compile(r"(?s)(?:frozenset\()?([\[{].*[\]}])\)?")  # as `str` writes a list or set


def with_lists_as_text(graph: Graph) -> Graph:
    """Give each node one label, which is the text of a list where the node had several."""
    if graph.memberships is None:
        return graph
    lists: dict[int, list] = {}
    for node, code in graph.memberships.tolist():
        lists.setdefault(node, []).append(graph.classes[code])
    texts = [str(it if len(it) > 1 else it[0]) for it in lists.values()]
    classes, labels = sorted(set(texts)), np.full(graph.num_nodes, MISSING)
    labels[list(lists)] = list(map(classes.index, texts))
    return replace(graph, memberships=None, labels=labels, classes=tuple(classes))


def listed(labels: Collection[str], known: Collection[str]) -> Alternatives:
    """Return the parts of each label such as `N|O` or `['N', 'O']`, unless the target has it."""
    parts = {label: _parts(label) for label in labels if label not in known}
    return {label: frozenset(map(label_text, it)) for label, it in parts.items() if it}


def admitted(labels: Collection[str], known: Collection[str], admits: Admits) -> Alternatives:
    """Return the target's labels that each of a molecule's admits, where it admits any."""
    found = {label: frozenset(it for it in known if admits(label, it)) for label in labels}
    return {label: it for label, it in found.items() if it}


def _parts(label: str) -> list:
    if found := LIST_TEXT.fullmatch(label):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(items := ast.literal_eval(found[1]), list | set):
                return list(items)
    parts = [part.strip() for part in label.split("|")]
    return parts if len(parts) > 1 and all(parts) else []
