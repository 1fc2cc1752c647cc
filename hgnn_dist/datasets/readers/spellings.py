"""Make one class of labels that are the same text, such as an accent in its two Unicode forms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hgnn_dist.datasets.readers.names import composed
from hgnn_dist.graph.graph import MISSING, Graph

Classes = tuple[int | str, ...]


def with_spellings_merged(graph: Graph) -> Graph:
    """Merge such labels of nodes, and of edges. A label that has one spelling keeps it."""
    if found := merged(graph.classes):
        codes, classes = found
        labels = None if graph.labels is None else codes[graph.labels]
        if (pairs := graph.memberships) is not None:
            pairs = np.unique(np.c_[pairs[:, 0], codes[pairs[:, 1]]], axis=0)
        graph = replace(graph, labels=labels, classes=classes, memberships=pairs)
    if graph.arcs and graph.arcs.labels is not None and (found := merged(graph.arcs.classes)):
        codes, classes = found
        arcs = graph.arcs._replace(labels=codes[graph.arcs.labels], classes=classes)
        graph = replace(graph, arcs=arcs)
    return graph


def find_labels(labels: Sequence[int | str], among: Sequence[int | str]) -> np.ndarray:
    """Return the position of each label `among` those of another graph, or MISSING.

    The very same spelling comes first, since the first release kept both forms as classes.
    """
    exact = {str(name): at for at, name in enumerate(among)}
    alike = {composed(name): at for name, at in exact.items()}
    found = [exact.get(it, alike.get(composed(it), MISSING)) for it in map(str, labels)]
    return np.array(found, np.int64)


def merged(classes: Classes) -> tuple[np.ndarray, Classes] | None:
    """Return each class's new code and then MISSING, and the new classes. None if none merge."""
    spellings: dict[str, list[str]] = {}
    if not all(str(label).isascii() for label in classes):
        for label in map(str, classes):
            spellings.setdefault(composed(label), []).append(label)
    if len(spellings) in (0, len(classes)):
        return None
    names = {it: text if len(some) > 1 else it for text, some in spellings.items() for it in some}
    codes = {name: code for code, name in enumerate(sorted(set(names.values())))}
    return np.array([*(codes[names[str(label)]] for label in classes), MISSING]), tuple(codes)
