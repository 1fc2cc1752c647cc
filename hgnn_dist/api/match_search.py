"""The driver's side of `match` on a whole target, in this process or on workers."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from hgnn_dist.api.open_target import IN_PROCESS, Pool, model_index, target_source
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike
from hgnn_dist.matching.query.batch import QueryBatch, answer_all, check_connected, check_members
from hgnn_dist.matching.query.collector import Collector, Wanted
from hgnn_dist.matching.query.inputs import OpenTarget, Query
from hgnn_dist.matching.query.matcher import Answer, Matcher, Options
from hgnn_dist.matching.query.reading import PatternText

__all__ = ["OpenTarget", "Options", "PatternText", "Wanted", "opened", "search"]


def opened(target: Any, keys: dict[str, Any], directed: bool | None) -> OpenTarget:
    """Locate a target. If it is open, refuse the settings that it should have been read with."""
    if not isinstance(target, OpenTarget):
        return OpenTarget(target_source(target, keys, directed), directed, target)
    if keys:
        raise InputError(f"{min(keys)}: the target has been read. Give the key to load_target.")
    if directed not in (None, target.graph.directed):
        raise InputError(f"the target has been read. Give directed={directed} to load_target.")
    return target


def search(
    target: OpenTarget,
    loaded: Sequence[Query],
    options: Options,
    wanted: Wanted,
    model: PathLike | None = None,
    index: PathLike | None = None,
    cluster: ClusterConfig = IN_PROCESS,
) -> list[Answer]:
    """Answer queries that the target has read. See `match`."""
    check_members(target.graph, options)
    check_connected(loaded if model else ())
    parallel, embedded = cluster.workers != 1 and len(loaded) > 1, None
    with Collector(target, loaded, wanted) as collector:
        if model or parallel:
            with ExitStack() as stack:
                pool, location = Pool(cluster, stack), None
                if model:
                    location, embedded = model_index(target, model, index, pool)
                if parallel:
                    batch = QueryBatch(loaded, options, location, *collector.for_workers())
                    _share(target, batch, pool, collector)
        if not parallel:
            matcher = Matcher(target.graph, options, embedded, target.searches)
            collector.open()
            answer_all(matcher, loaded, collector.add if collector.listing else None, collector)
    return collector.answers


def _share(target: OpenTarget, batch: QueryBatch, pool: Pool, collector: Collector) -> None:
    from hgnn_dist.matching.query.target_store import target_store

    workers = pool.connected()
    target.check_unchanged()
    store, _ = target_store(target.source, int(pool.cluster.workers))
    workers.run(partial(batch.work, store.path, target.graph.directed), collector)
