"""Subgraph matching."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hgnn_dist.api import match_checks as checks
from hgnn_dist.api.open_target import target_source
from hgnn_dist.api.sharded_matching import search_shards
from hgnn_dist.config import settings
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike

APPROXIMATE_TIMEOUT = 10.0
ESTIMATE_TIMEOUT = 1.0


def match(
    target: Any,
    queries: Sequence[Any] = (),
    overrides: Mapping[str, Any] | None = None,
    *,
    pattern: str | Sequence[str] | None = None,
    at: Mapping[Any, Any] | Sequence[str] | None = None,
    graph: Any = None,
    model: PathLike | None = None,
    induced: bool = False,
    directed: bool | None = None,
    unique: bool = False,
    once_per_graph: bool = False,
    by_graph: bool = False,
    estimate: bool = False,
    missing: int | None = None,
    limit: int | None = None,
    timeout: float | None = None,
    out: PathLike | None = None,
    table: bool = False,
    columns: str | Sequence[str] | None = None,
    plot: PathLike | None = None,
    index: PathLike | None = None,
    top: int = 10,
    approximate: bool = False,
    alignment: bool = False,
    workers: int = 1,
    device: str = "cpu",
    on_answer: Callable[[dict[str, Any]], None] | None = None,
) -> list[dict[str, Any]]:
    """Find each query in the target, by exact search.

    Args:
        target: A path, the name of a data set, a Python object such as a networkx graph, or what
            `load_target` has returned.
        queries: A list of paths, Python objects or patterns. A file may hold several queries.
        overrides: `data.*` keys, which describe the target. A query may have the target's column
            names or the usual ones. With `cluster.sharded`, each worker holds a part of the target.
        pattern: One or more further queries, in Cypher's notation.
        at: For some query nodes, the id or the ids to which each must map, as in {"a": 17}.
        graph: The name of the member graph to search, or a list of them.
        model: The folder of a matching run, whose model ranks the likely places.
        induced: Also require that the query's non-edges map to non-edges.
        directed: Whether edges have direction. By default, as the target's format says.
        unique: Take mappings that differ by a symmetry of the query as one.
        once_per_graph: Find at most one mapping in each member graph.
        by_graph: Add `counts`, the count in each of the answer's `graphs`.
        estimate: Estimate the count, with a 95% interval, within `timeout` (by default 1 s).
        missing: Add `near`, the best places where all but at most so many edges fit.
        limit: Stop a query's search after so many mappings.
        timeout: Stop it after so many seconds.
        out: A .parquet, .csv or .tsv file to create, with a row for each mapping.
        table: Add `table`, an Arrow table of the mappings with a column for each query node.
        columns: Columns of the target's nodes, such as their names, to give beside their ids.
        plot: A .png, .svg or .pdf file to create, with a picture of the first mapping.
        index: The folder of the model's index of this target. By default it is in the cache.
        top: How many near matches, and how many of the model's best places, to give.
        approximate: If the search runs out of time, give the model's prediction.
        alignment: Add the model's score for each pair of a query node and a nearby target node.
        workers: How many workers build the index and share the queries.
        device: Where the index is built: "cpu", "cuda" or "auto".
        on_answer: Is called with each answer, as soon as it and those before it are known.

    Returns:
        An answer for each query, in order, with the fields of `hgnn-dist match --json`.
    """
    patterns, pins, graphs = checks.listed(pattern), checks.pins(at), checks.listed(graph)
    if not isinstance(queries, list | tuple) or not (queries or patterns):
        raise InputError("queries must be a list of at least one path, graph or pattern.")
    if graph is not None and not graphs:
        raise InputError("--graph: no member graph is given.")
    for name, value in {"limit": limit, "timeout": timeout, "top": top}.items():
        if value is not None and not value > 0:
            raise InputError(f"--{name} must be above 0, not {value}.")
    if estimate and (limit or out or table or once_per_graph or by_graph):
        raise InputError(
            "--estimate counts all mappings and lists none, so it cannot be combined with "
            "--limit, --out, a table, --once-per-graph or --by-graph."
        )
    if by_graph and limit:
        raise InputError("--by-graph counts each graph whole. Leave out it or --limit.")
    keys = settings.flatten(overrides) if overrides else {}
    cluster = checks.cluster_of(keys, workers, device)
    if missing is not None:
        checks.check_missing(missing, estimate, cluster.sharded, bool(out or table))
    file, picture = checks.new_file("--out", out), checks.new_file("--plot", plot)

    import hgnn_dist.api.match_search as work  # Numba is loaded only once the options have passed

    if isinstance(target, work.OpenTarget) and model is None:
        model, index = target.model[0], index or target.model[1]
    if model is None and (index or approximate or alignment):
        raise InputError("--index, --approximate and --alignment need --model.")
    usual = ESTIMATE_TIMEOUT if estimate else APPROXIMATE_TIMEOUT if approximate else math.inf
    options = work.Options(
        induced=induced,
        limit=limit or math.inf,
        timeout=timeout or usual,
        top=top,
        approximate=approximate,
        alignment=alignment,
        unique=unique,
        estimate=estimate,
        once_per_graph=once_per_graph,
        missing=missing,
        by_graph=by_graph,
    )
    names = tuple(dict.fromkeys(map(str, checks.listed(columns)))) if columns else ()
    wanted = work.Wanted(file, table, names, on_answer)
    asked = [*queries, *map(work.PatternText, patterns)], pins, graphs
    if cluster.sharded:
        checks.check_sharded(plot, isinstance(target, work.OpenTarget))
        source = target_source(target, keys, directed)
        return search_shards(
            source, target, directed, asked, options, cluster, wanted, model, index
        )
    opened = work.opened(target, keys, directed)
    with opened.lock:
        loaded = opened.queries(*asked, walk=missing is None, columns=names)
        answers = work.search(opened, loaded, options, wanted, model, index, cluster)
        if picture:
            from hgnn_dist.api.mapping_picture import draw_first

            draw_first(opened, loaded, answers, names, picture)
    return answers
