"""Encode a graph's columns as one matrix of features."""

from dataclasses import replace

import numpy as np

from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.apply import apply_encoding
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.drift import fitting_notes
from hgnn_dist.encoding.fit import fit_encoding
from hgnn_dist.encoding.layout import MATRIX, Entry, check_version, is_plain, is_scaled
from hgnn_dist.graph.graph import NODE_TEXT, Graph

KEYS = "data.scale, data.columns.categories and data.columns.text change this."


def encode_features(graph: Graph, source: Source, fit_on: np.ndarray) -> tuple[Graph, Encoding]:
    """Return the graph with its final `features`, and the encoding that made them.

    Args:
        graph: As `source` read it.
        source: Its settings, and the encoding of the run that it is read for, if any.
        fit_on: [N] mask of the nodes from which a new encoding may be fitted.

    Raises:
        InputError: If the graph does not fit the run's encoding, or a text encoder cannot be used.
    """
    columns, encoding = Columns(graph), source.reading.encoding
    if encoding is None:
        encoding, notes = fit_encoding(columns, source.reading.settings(source.data), fit_on)
        graph = described(graph, encoding, notes)
    check_version(encoding)
    features, notes = apply_encoding(encoding, columns, source)
    notes = [*graph.notes, *notes]
    return replace(graph, features=features, feature_table=None, notes=tuple(notes)), encoding


def describe_features(graph: Graph, source: Source) -> tuple[Graph, int | None]:
    """Say what `encode_features` would do, without computing features or loading a model.

    Returns:
        The graph with notes on its features and with each feature column's final kind in
        `columns`, and the number of features, or None if only a pretrained model can tell.
    """
    everywhere = np.ones(graph.num_nodes, bool)
    encoding, notes = fit_encoding(Columns(graph), source.data, everywhere, outline=True)
    widths = [entry["width"] for entry in encoding]
    return described(graph, encoding, notes), None if None in widths else sum(widths)


def described(graph: Graph, encoding: Encoding, notes: list[str]) -> Graph:
    """Add what a new encoding does, and the `notes` of its fitting, to the notes and columns."""
    uses = {entry["name"]: _use(entry) for entry in encoding}
    columns = tuple(
        it._replace(use=uses.get(it.name, it.use)) if it.use in ("number", "date") else it
        for it in graph.columns
    )
    names: dict[str, list[str]] = {}
    for name, use in uses.items():
        if name not in (NODE_TEXT, MATRIX):
            names.setdefault(use, []).append(name)
    said = []
    if not is_plain([entry for entry in encoding if entry["name"] not in (NODE_TEXT, MATRIX)]):
        kinds = "; ".join(f"{use}: {format_names(some)}" for use, some in names.items())
        said.append(f"Kinds of feature: {kinds}. {KEYS}")
    if any(entry["name"] == MATRIX and is_scaled(entry) for entry in encoding):
        said.append("Features with an offset, a tail or an odd size are scaled. See data.scale.")
    marked = (it for it in encoding if "fill" in it and it["width"] == 2 and "missing" not in it)
    if gaps := [it["name"] for it in marked]:
        said.append(f"Gaps filled with the median, and marked by a feature: {format_names(gaps)}.")
    if text := next((entry for entry in encoding if entry["name"] == NODE_TEXT), None):
        how = f"by {text['model']}" if "model" in text else "as hashed words and n-grams"
        off = "" if "model" in text else " data.columns.text=none leaves it out."
        said.append(f"The nodes' text is encoded into features {how}.{off}")
    said += fitting_notes(encoding)
    return replace(graph, columns=columns, notes=(*graph.notes, *said, *notes))


def _use(entry: Entry) -> str:
    kind = str(entry["kind"])
    return f"scaled {kind}" if kind != "date" and is_scaled(entry) else kind
