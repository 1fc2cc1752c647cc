"""The driver's side of subgraph matching with `cluster.sharded=true`."""

import logging
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.matching_index import indexed
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.io.paths import PathLike

if TYPE_CHECKING:
    from hgnn_dist.datasets.source import Source
    from hgnn_dist.launch.workers import Workers
    from hgnn_dist.matching.query.batch import IndexLocation
    from hgnn_dist.matching.query.collector import Wanted
    from hgnn_dist.matching.query.matcher import Options
    from hgnn_dist.matching.shards.driver import StoredTarget

log = logging.getLogger(__name__)


def search_shards(
    source: "Source",
    given: Any,
    directed: bool | None,
    asked: tuple[list, dict[str, list], list],
    options: "Options",
    cluster: ClusterConfig,
    wanted: "Wanted",
    model: PathLike | None,
    index: PathLike | None,
) -> list[dict[str, Any]]:
    """Answer the queries on workers that divide the target. See `match`.

    A target that is not a store is read once, to make one. A store's edges are never loaded here.

    Args:
        given: What the user gave as the source.
        asked: The queries, their pins, and the member graphs to search.
    """
    from hgnn_dist import launch
    from hgnn_dist.matching.query.batch import Result, check_connected, check_members
    from hgnn_dist.matching.query.collector import Collector
    from hgnn_dist.matching.shards.batch import Message, ShardedBatch
    from hgnn_dist.matching.shards.driver import StoredTarget
    from hgnn_dist.matching.shards.plan import plan

    workers, interrupts = int(cluster.workers), list[KeyboardInterrupt]()
    target = StoredTarget(source, directed, given, workers)
    with launch.connect(cluster if model else cluster.model_copy(update={"device": "cpu"})) as pool:
        loaded = target.queries(*asked, walk=False, columns=wanted.columns)
        check_members(target.graph, options)
        check_connected(loaded if model else ())
        location = _indexed(target, model, index, pool) if model else None
        division = plan(target.reader, loaded, options, workers)
        with Collector(target, loaded, wanted) as collector:

            def receive(message: Message) -> None:
                if isinstance(message, Result):
                    collector(message)
                elif isinstance(message, KeyboardInterrupt):
                    interrupts.append(message)
                else:
                    log.warning(message)

            batch = ShardedBatch(loaded, options, division, *collector.for_workers(), location)
            pool.run(batch.work, receive, graceful_stop=True)
    if interrupts:
        raise interrupts[0]
    return collector.answers


def _indexed(
    target: "StoredTarget", run: PathLike, folder: PathLike | None, pool: "Workers"
) -> "IndexLocation":
    from hgnn_dist.matching.query.model import MatchingModel

    model, outline = MatchingModel(run), target.graph
    model.check_labels(outline.classes, target.reader.labels)
    return indexed(target.stored, outline.directed, model, folder, pool)
