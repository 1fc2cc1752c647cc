"""Targets and queries as the user gives them: paths, names or networkx graphs."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.config import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.graph.readers import from_networkx, read_graph, source_files
from hgnn_dist.graph.source import LoadedSource, Source, is_store, locate
from hgnn_dist.matching.candidates import MAX_QUERY_NODES
from hgnn_dist.matching.labelled import LabelledGraph

log = logging.getLogger(__name__)

MAX_QUERY_BYTES = 64 * 2**20  # so that a target given as the query is refused without reading it


class Query(NamedTuple):
    position: int
    name: str
    graph: LabelledGraph


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def source_of(target: Any) -> Source:
    if is_path(target):
        return Source(DataConfig(path=os.fspath(target) or "."))
    return LoadedSource(_from_networkx(target, False), "the networkx graph")


def load(
    source: Source, queries: Sequence[Any], directed: bool | None
) -> tuple[LabelledGraph, list[Query]]:
    """Queries are read first, so that a bad one is refused without the wait for the target."""
    read = [_read_query(query, position) for position, query in enumerate(queries)]
    target, loaded = _load_target(source, directed), []
    for position, (name, graph) in enumerate(read):
        if directed is None and not target.directed and graph.listed.directed:
            raise InputError(
                f"the query {name} is directed, but the target's format is not. Say which is meant "
                "with --directed or --no-directed."
            )
        loaded.append(Query(position, name, LabelledGraph.of(graph, target.directed)))
    return target, loaded


def _load_target(source: Source, directed: bool | None) -> LabelledGraph:
    if source.path and is_store(source.path):
        from hgnn_dist.graph.store import Store

        return LabelledGraph.stored(Store(source.path), directed)
    graph = source.read()
    for note in graph.notes:
        log.warning(note)
    return LabelledGraph.of(graph, directed)


def _read_query(given: Any, position: int) -> tuple[str, Graph]:
    """The query's name and graph, which is connected and within the size limit."""
    if not is_path(given):
        graph = _from_networkx(given, True)
        name = where = str(given.name or f"query_{position}")
    else:
        where, path = os.fspath(given), locate(os.fspath(given))
        if path is None or is_store(path):
            raise InputError(
                f"{where}: a query is a small graph in files, not a generator or store."
            )
        if sum(file.stat().st_size for file in source_files(path)) > MAX_QUERY_BYTES:
            raise InputError(f"{where}: is too large for a query. The target comes first.")
        graph = read_graph(path, allow_no_edges=True)
        name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    if graph.num_nodes > MAX_QUERY_NODES:
        raise InputError(
            f"{where}: has {graph.num_nodes:,} nodes, but a query may have {MAX_QUERY_NODES}. "
            "The target comes first, then the queries."
        )
    for note in graph.notes:
        log.warning(note)
    if (parts := len(np.unique(LabelledGraph.of(graph).components()))) > 1:
        raise InputError(
            f"{where}: the query is disconnected, in {parts} parts. Give each as its own query."
        )
    return name, graph


def _from_networkx(given: Any, allow_no_edges: bool) -> Graph:
    import networkx

    if not isinstance(given, networkx.Graph):
        raise InputError(f"expected a path or a networkx graph, not {type(given).__name__}.")
    graph = from_networkx(given, allow_no_edges=allow_no_edges)
    return replace(graph, arcs=graph.listed._replace(oriented=given.is_directed()))
