"""Reading and checking targets and queries, given as paths, names or graphs in memory."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object, read_graph, source_files
from hgnn_dist.datasets.readers.molecules.graphs import as_one_molecule, from_string, is_molecular
from hgnn_dist.datasets.reading import AFRESH, Reading
from hgnn_dist.datasets.smiles import PREFIX, SMILES
from hgnn_dist.datasets.source import Source, is_path, is_store, locate
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.keys import Keys, count_parts, read_like_target
from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)

MAX_QUERY_BYTES = 64 * 2**20  # so that a target given as the query is refused without reading it
NAMES_SHOWN = 3
ON_ALTERNATIVES = re.compile(r"label_separator='\|'|^Labels in .* read as lists")  # readers' notes


class Query(NamedTuple):
    position: int  # in the list of queries
    name: str
    graph: LabelledGraph


def load(
    source: Source,
    queries: Sequence[Any],
    directed: bool | None,
    outline: Callable[[bool | None], LabelledGraph] | None = None,
) -> tuple[LabelledGraph, list[Query]]:
    """Read the target and the queries, and log the notes on them.

    The queries come first, so that a bad one is refused without the wait for the target.

    Args:
        source: The target. Its keys, or those that its store was made with, may fit queries too.
        directed: Whether edge direction counts. With None, `data.directed` or the format decides.
        outline: Given the direction, returns what stands in for a target that is not to be loaded.
    """
    store = Store(source.path) if source.path and is_store(source.path) else None
    keys = store.manifest.settings if store else source.settings
    if directed is None and keys.get("data.directed", "auto") != "auto":
        directed = keys["data.directed"]
    reading = Reading(store.manifest.reader_version) if store else AFRESH  # alike, or labels differ
    read = [_read_query(query, position, keys, reading) for position, query in enumerate(queries)]
    target, loaded = outline(directed) if outline else _load_target(source, store, directed), []
    fit, noted = Fitter(target, directed is not None), defaultdict(list)
    for position, (name, graph, notes) in enumerate(read):
        if directed is None and not target.directed and graph.source_arcs.directed:
            raise InputError(
                f"the query {name} is directed, but the target's format is not. Say which is meant "
                "with --directed or --no-directed."
            )
        if graph.type_names and not (graph.sides or target.types):
            graph = replace(graph, node_types=None, type_names=())
            notes.append("its node types are ignored, since the target has no node types.")
        query, on_fit = fit(graph)
        loaded.append(Query(position, name, query))
        for note in (*notes, *on_fit):
            noted[note].append(name)
    for note, names in noted.items():  # a benchmark's hundreds of queries get one line
        more = f" and {len(names) - NAMES_SHOWN:,} more" if names[NAMES_SHOWN:] else ""
        log.warning("Query %s%s: %s", ", ".join(names[:NAMES_SHOWN]), more, note)
    return target, loaded


def _load_target(source: Source, store: Store | None, directed: bool | None) -> LabelledGraph:
    if store:
        return LabelledGraph.stored(store, directed)
    graph = source.read()
    if graph.memberships is not None:
        raise InputError(
            f"{source.data.path}: has nodes with several labels, but a target takes one a node. "
            "Keep one label for each, or give the edges alone."
        )
    for note in graph.notes:
        log.warning(note)
    return LabelledGraph.of(graph, directed)


def _read_query(
    given: Any, position: int, keys: Keys, reading: Reading
) -> tuple[str, Graph, list[str]]:
    """Return a query's name, graph and notes, after checking that it is one small graph."""
    name, where, read = _reader(given, position)
    try:
        graph, notes = read_like_target(lambda data: read(reading.settings(data)), keys)
    except InputError as error:
        if "data.columns." not in str(error):
            raise
        raise InputError(
            f"{error} The keys describe the target: a query has its column names or the usual ones."
        ) from None
    members, parts = len(graph.graphs.unique()) if graph.graphs else 1, count_parts(graph)
    if members > 1 and parts > 1:
        raise InputError(
            f"{where}: holds {members:,} {'molecules' if is_molecular(graph) else 'graphs'}, but a "
            "query is one. The target comes first, then each query by itself."
        )
    if graph.num_nodes > MAX_QUERY_NODES:
        raise InputError(
            f"{where}: has {graph.num_nodes:,} nodes, but a query may have {MAX_QUERY_NODES}. "
            "The target comes first, then the queries."
        )
    for note in graph.notes:
        if not ON_ALTERNATIVES.search(note):
            log.warning(note)
    if is_molecular(graph):
        return name, as_one_molecule(graph), notes
    if parts > 1:
        advice = ""
        if graph.sides and len(graph.ids.unique()) < graph.num_nodes:
            advice = " Its two sides have separate ids. For one set of ids, use the header src,dst."
        notes.append(f"it is disconnected, and its {parts} parts are matched together.{advice}")
    return name, graph, notes


def _reader(given: Any, position: int) -> tuple[str, str, Callable[[DataConfig], Graph]]:
    """Return a query's name in answers, its name in messages, and a function that reads it."""
    if not is_path(given):
        title = getattr(given, "name", None)
        if hasattr(given, "HasProp") and given.HasProp("_Name"):  # an RDKit molecule
            title = given.GetProp("_Name")
        name = title if isinstance(title, str) and title else f"query_{position}"
        return name, name, partial(from_object, given, allow_no_edges=True)
    if (smiles := _as_smiles(given)) is not None:
        # The target's keys say nothing of a string.
        origin = given if given.startswith(PREFIX) else f"{given} (no file has this name)"
        return smiles, smiles, lambda _: from_string(smiles, origin)
    where, path = os.fspath(given), locate(os.fspath(given))
    if path is None or is_store(path):
        raise InputError(f"{where}: a query is a small graph in files, not a generator or store.")
    if sum(file.stat().st_size for file in source_files(path)) > MAX_QUERY_BYTES:
        raise InputError(f"{where}: is too large for a query. The target comes first.")
    name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return name, where, partial(read_graph, path, allow_no_edges=True)


def _as_smiles(given: Any) -> str | None:
    """Return the SMILES in a string that is marked as one, or looks like one and names no file."""
    if not isinstance(given, str):
        return None
    if given.startswith(PREFIX):
        return given.removeprefix(PREFIX).strip()
    if not SMILES.fullmatch(given.strip()):
        return None
    with suppress(InputError, OSError):  # a long molecule is too long for a file's name
        locate(given)
        return None
    return given.strip()
