"""Subgraph matching."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.matching_index import indexed
from hgnn_dist.api.sharded_matching import search_shards
from hgnn_dist.api.sources import FOR_TRAINING, for_reading, located
from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig, DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike, absolute
from hgnn_dist.io.storage_path import StoragePath

if TYPE_CHECKING:
    from hgnn_dist.datasets.source import Source
    from hgnn_dist.matching.exact.labelled import LabelledGraph
    from hgnn_dist.matching.query.inputs import Query
    from hgnn_dist.matching.query.matcher import Options

log = logging.getLogger(__name__)

APPROXIMATE_TIMEOUT = 10.0
ESTIMATE_TIMEOUT = 1.0
CLUSTER_KEYS = ("cluster.workers", "cluster.device", "cluster.sharded", "cluster.wait_seconds")
IN_PROCESS = ClusterConfig(device="cpu")


def match(
    target: Any,
    queries: Sequence[Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    model: PathLike | None = None,
    induced: bool = False,
    directed: bool | None = None,
    unique: bool = False,
    once_per_graph: bool = False,
    estimate: bool = False,
    missing: int | None = None,
    limit: int | None = None,
    timeout: float | None = None,
    out: PathLike | None = None,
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
        target: A path, the name of a data set, or a Python object such as a networkx graph.
        queries: A list of the same.
        overrides: `data.*` keys, which describe the target. A query may have the target's column
            names or the usual ones. With `cluster.sharded`, each worker holds a part of the target.
        model: The folder of a matching run, whose model ranks the likely places.
        induced: Also require that the query's non-edges map to non-edges.
        directed: Whether edges have direction. By default, as the target's format says.
        unique: Take mappings that differ by a symmetry of the query as one.
        once_per_graph: Find at most one mapping in each member graph.
        estimate: Estimate the count, with a 95% interval, within `timeout` (by default 1 s).
        missing: Add `near`, the best places where all but at most so many edges fit.
        limit: Stop a query's search after so many mappings.
        timeout: Stop it after so many seconds.
        out: A Parquet file to create, with a row for each mapping.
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
    if not isinstance(queries, list | tuple) or not queries:
        raise InputError("queries must be a list of at least one path or networkx graph.")
    if model is None and (index or approximate or alignment):
        raise InputError("--index, --approximate and --alignment need --model.")
    for name, value in {"limit": limit, "timeout": timeout, "top": top}.items():
        if value is not None and not value > 0:
            raise InputError(f"--{name} must be above 0, not {value}.")
    if estimate and (limit or out or once_per_graph):
        raise InputError(
            "--estimate counts all mappings and lists none, so it cannot be combined with "
            "--limit, --out or --once-per-graph."
        )
    keys = settings.flatten(overrides or {})
    cluster = _cluster({key: keys.pop(key) for key in CLUSTER_KEYS if key in keys}, workers, device)
    data = settings.data_only(keys, "matching")
    if cluster.sharded and model:
        raise InputError(
            "--model cannot be used with cluster.sharded=true: the model's places are voted on "
            "over the whole target. Leave out one of them."
        )
    if missing is not None:
        _check_missing(missing, estimate, cluster.sharded, out)
    check_direction(data, directed)
    file = absolute(out) if out else None
    if file:
        StoragePath.of(file).check_new()

    from hgnn_dist.datasets.source import is_store
    from hgnn_dist.matching.query import inputs
    from hgnn_dist.matching.query.batch import check_members
    from hgnn_dist.matching.query.matcher import Options
    from hgnn_dist.store.store import Store

    usual = ESTIMATE_TIMEOUT if estimate else APPROXIMATE_TIMEOUT if approximate else math.inf
    options = Options(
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
    )
    source = located(target, for_reading(data), keys)
    for key in keys:
        generator = key.startswith(("data.sir.", "data.synthetic."))
        if FOR_TRAINING.fullmatch(key) or (generator and key not in source.settings):
            log.warning("%s has no effect on this search.", key)
    if source.path and is_store(source.path):
        for note in Store(source.path).manifest.notes:
            log.warning(note)
    if cluster.sharded:
        return search_shards(source, queries, directed, options, cluster, file, on_answer)
    graph, loaded = inputs.load(source, queries, directed)
    check_members(graph, options)
    return search(source, graph, loaded, options, model, index, cluster, file, on_answer)


def _cluster(keys: Mapping[str, Any], workers: int, device: str) -> ClusterConfig:
    """Join the `cluster.*` keys and the two options that stand for such keys."""
    options = {"cluster.workers": workers, "cluster.device": device}
    cluster = settings.section(
        ClusterConfig, "cluster", settings.read_overrides({**options, **keys})
    )
    for name, value in {"workers": workers, "device": device}.items():
        if value not in (getattr(IN_PROCESS, name), chosen := getattr(cluster, name)):
            raise InputError(f"cluster.{name}={chosen} contradicts --{name} {value}. Give one.")
    if cluster.workers == "all":
        raise InputError(
            "cluster.workers=all counts GPUs, but the search uses none. Give a number."
        )
    if cluster.sharded and cluster.workers == 1:
        log.warning(
            "cluster.sharded=true has no effect on one worker, which holds the whole target."
        )
        return cluster.model_copy(update={"sharded": False})
    return cluster


def _check_missing(missing: Any, estimate: bool, sharded: bool, out: PathLike | None) -> None:
    if isinstance(missing, bool) or not isinstance(missing, Integral) or missing < 0:
        raise InputError(f"--missing must be a number of edges, from 0, not {missing!r}.")
    if estimate:
        raise InputError("--estimate counts exact mappings only. Leave out it or --missing.")
    if sharded:
        raise InputError(
            "--missing cannot be used with cluster.sharded=true: the pieces of a near match may "
            "lie anywhere in the target. Leave out one of them."
        )
    if out:
        log.warning("--out gets the exact mappings only. Near matches are in the answers.")


def check_direction(data: DataConfig, directed: bool | None) -> None:
    """Refuse a `data.directed` that contradicts the option."""
    if directed is not None and data.directed not in ("auto", directed):
        key, option = ("false", "--directed") if directed else ("true", "--no-directed")
        raise InputError(f"data.directed={key} contradicts {option}. Give one of them.")


def search(
    source: "Source",
    graph: "LabelledGraph",
    loaded: Sequence["Query"],
    options: "Options",
    model: PathLike | None = None,
    index: PathLike | None = None,
    cluster: ClusterConfig = IN_PROCESS,
    file: Path | None = None,
    on_answer: Callable[[dict[str, Any]], None] | None = None,
) -> list[dict[str, Any]]:
    """Answer queries that `inputs.load` has read, with `graph`, from `source`. See `match`."""
    from hgnn_dist.matching.query.batch import QueryBatch, collecting
    from hgnn_dist.matching.query.match_file import schema_for

    workers = int(cluster.workers)
    parallel = workers > 1 and len(loaded) > 1
    with ExitStack() as stack:
        location = None
        if model or parallel:
            from hgnn_dist import launch
            from hgnn_dist.matching.query.index import identity
            from hgnn_dist.matching.query.model import MatchingModel
            from hgnn_dist.matching.query.target_store import target_store

            matching_model = MatchingModel(model) if model else None
            pool = stack.enter_context(launch.connect(cluster))
            store, fingerprint = target_store(source, workers)
            if matching_model:
                expected = identity(fingerprint, matching_model, graph.directed)
                location = indexed(store, matching_model, expected, index, pool)
        schema = schema_for(graph, [query.graph for query in loaded]) if file else None
        in_order, scratch = stack.enter_context(collecting(on_answer, file, schema))
        batch = QueryBatch(loaded, options, location, schema, scratch)
        if parallel:
            pool.run(partial(batch.work, store.path, graph.directed), in_order)
        else:
            batch.answer(graph, in_order)
        return in_order.answers
