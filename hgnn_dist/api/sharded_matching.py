"""The driver's side of subgraph matching with `cluster.sharded=true`."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import InputError

if TYPE_CHECKING:
    from hgnn_dist.datasets.source import Source
    from hgnn_dist.matching.query.matcher import Options

log = logging.getLogger(__name__)


def search_shards(
    source: "Source",
    queries: Sequence[Any],
    directed: bool | None,
    options: "Options",
    cluster: ClusterConfig,
    file: Path | None,
    on_answer: Callable[[dict[str, Any]], None] | None,
) -> list[dict[str, Any]]:
    """Answer the queries on workers that divide the target. See `match`.

    A target that is not a store is read once, to make one. A store is never loaded here.
    """
    from hgnn_dist import launch
    from hgnn_dist.datasets.source import is_store
    from hgnn_dist.matching.query import inputs
    from hgnn_dist.matching.query.batch import Result, check_members, collecting
    from hgnn_dist.matching.query.match_file import schema_for
    from hgnn_dist.matching.query.target_store import target_store
    from hgnn_dist.matching.shards.batch import Message, ShardedBatch
    from hgnn_dist.matching.shards.plan import plan
    from hgnn_dist.matching.shards.reader import Reader
    from hgnn_dist.store.store import Store

    workers, interrupts = int(cluster.workers), list[KeyboardInterrupt]()

    @cache
    def store() -> Store:  # made only once the queries have been read, which is quick
        made = target_store(source, workers)[0]
        if made.manifest.several_labels:
            raise InputError(
                f"{source.data.path}: its nodes have several labels; matching takes one."
            )
        for note in () if is_store(source.path) else made.manifest.notes:
            log.warning(note)
        return made

    with launch.connect(cluster.model_copy(update={"device": "cpu"})) as pool:
        outline, loaded = inputs.load(
            source, queries, directed, lambda directed: Reader(store(), directed).outline()
        )
        check_members(outline, options)
        division = plan(Reader(store(), outline.directed), loaded, options, workers)
        schema = schema_for(outline, [query.graph for query in loaded]) if file else None
        with collecting(on_answer, file, schema) as (in_order, scratch):

            def receive(message: Message) -> None:
                if isinstance(message, Result):
                    in_order(message)
                elif isinstance(message, KeyboardInterrupt):
                    interrupts.append(message)
                else:
                    log.warning(message)

            batch = ShardedBatch(loaded, options, division, schema, scratch)
            pool.run(batch.work, receive, graceful_stop=True)
    if interrupts:
        raise interrupts[0]
    return in_order.answers
