"""Answering a list of queries with workers that search their shards side by side."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.symmetry import symmetry
from hgnn_dist.matching.query.batch import IndexLocation, Result
from hgnn_dist.matching.query.inputs import Query
from hgnn_dist.matching.query.match_file import MatchFile, Part
from hgnn_dist.matching.query.matcher import Options
from hgnn_dist.matching.query.places import no_places
from hgnn_dist.matching.shards.plan import Plan
from hgnn_dist.matching.shards.reader import Reader
from hgnn_dist.matching.shards.shard import HaloShard, MemberShard, Shard, is_listed
from hgnn_dist.matching.shards.tally import Tally, merge
from hgnn_dist.store.store import Store

if TYPE_CHECKING:
    from hgnn_dist.distributed.group import Group

TICK_SECONDS = 0.02  # between the workers' exchanges of their progress

# For the driver: a query's result, a warning, or that the workers were interrupted.
Message = Result | str | KeyboardInterrupt


class ShardedBatch(NamedTuple):
    """The queries of one call to `match`, with all that a worker needs to search its shard."""

    queries: Sequence[Query]
    options: Options
    plan: Plan
    schema: pa.Schema | None  # of the files of mappings, or None to write none
    scratch: Path  # the folder for those files
    model: IndexLocation | None = None

    def work(self, group: "Group", send: Callable[[Message], None]) -> None:
        """Search this worker's shard for every query. Rank 0 sends the messages.

        The search runs in a second thread, so that this one can agree with the other workers on
        when to end it.
        """
        shard = self._shard(group)
        shard.index = self.model and self.model.open()
        outline = shard.reader.outline()
        with ThreadPoolExecutor(1) as thread, ExitStack() as stack:
            stack.callback(shard.halt)
            task = thread.submit(shard.load, self.queries)
            interrupted = _watch(group, shard, task, math.inf, math.inf)
            for query in self.queries:
                if interrupted:
                    break
                _join(task)
                shard.reset()
                group.barrier()
                start, options = time.perf_counter(), self.options
                with ExitStack() as files:
                    file = None
                    if self.schema:
                        file = MatchFile(self._path(query, group.rank), self.schema)
                        files.enter_context(closing(file))
                    task = thread.submit(shard.search, query, file)
                    # An estimate needs a sample of every piece, so its searches time themselves.
                    deadline = start + (math.inf if options.estimate else options.timeout)
                    interrupted = _watch(group, shard, task, deadline, options.limit)
                tallies = group.all_gather_object(shard.tally)
                if group.rank == 0:
                    self._report(query, outline, tallies, start, send)
            _join(task)
        if interrupted and group.rank == 0:
            send(KeyboardInterrupt())

    def _shard(self, group: "Group") -> Shard:
        plan = self.plan
        reader = Reader(Store(plan.store), plan.directed)
        if plan.owners is not None:
            return MemberShard(reader, self.options, plan.owners % group.size == group.rank)
        owned = reader.store.nodes_of(group.rank, group.size)
        return HaloShard(reader, self.options, owned, plan.share)

    def _path(self, query: Query, rank: int) -> Path:
        return self.scratch / f"{query.position}-{rank}.parquet"

    def _report(
        self,
        query: Query,
        outline: LabelledGraph,
        tallies: Sequence[Tally],
        start: float,
        send: Callable[[Message], None],
    ) -> None:
        fields, graphs, kept = merge(tallies, self.options, self._symmetries(query, outline))
        example = {"example": fields.pop("example")} if "example" in fields else {}
        named = {} if outline.graphs is None else {"graphs": graphs}
        if self.options.by_graph:
            named["counts"] = [sum(it.counts[name] for it in tallies) for name in graphs]
        answer = {"query": query.name, **fields, **named, **example}
        if self.model and "places" not in answer:  # no node has what the query asks of its centre
            answer |= no_places(query.graph)
        answer["seconds"] = time.perf_counter() - start
        if (largest := max(it.largest for it in tallies)) > self.plan.share:
            send(
                f"Query {query.name}: the halo of a single node exceeds a worker's share of "
                f"{self.plan.share:.0%}, so a worker held {largest:.0%} of the target."
            )
        parts = [Part(self._path(query, rank), rows) for rank, rows in kept.items()]
        send(Result(query.position, answer, parts))

    def _symmetries(self, query: Query, outline: LabelledGraph) -> int:
        """Return how many of the mappings that the shards count make one of the answer's."""
        options = self.options
        by_roots = self.plan.owners is None
        listed = is_listed(options, bool(self.schema)) or options.by_graph
        if not (options.unique and by_roots) or listed:
            return 1
        pattern = Patterns(outline, options.induced).of(query.graph)
        return symmetry(pattern).order if pattern else 1


def _join(task: Future) -> None:
    """Wait for a halted task. It may still be loading a piece that is no longer wanted."""
    with suppress(CancelledError):
        task.result()


def _watch(group: "Group", shard: Shard, task: Future, deadline: float, limit: float) -> bool:
    """Wait until every worker's task is done, or until all agree to halt. A collective call.

    Args:
        deadline: When to halt, by this worker's `time.perf_counter`.
        limit: Halt when the workers together have found so many mappings.

    Returns:
        Whether the user has asked to stop.
    """
    at_limit = False
    while True:
        wait([task], max(0, min(TICK_SECONDS, deadline - time.perf_counter())))
        if finished := task.done():
            task.result()
        own = finished, time.perf_counter() >= deadline, group.stop.is_set(), shard.tally.count
        done, late, stop, counts = zip(*group.all_gather_object(own), strict=True)
        # At exactly the limit they get one more tick, in which they may find that that is all.
        if all(done) or any(late) or any(stop) or at_limit or sum(counts) > limit:
            shard.halt()
            return any(stop)
        at_limit = sum(counts) == limit
