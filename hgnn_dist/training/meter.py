"""What training costs: where its time goes, what it moves between workers, and its memory."""

import resource
import sys
import threading
import time
from collections import Counter
from statistics import mean

from hgnn_dist.inputs.sharded_embedding import ShardedEmbedding
from hgnn_dist.store.view import GraphView

PHASES = ("sampling", "compute", "waiting")
# For each worker, the part of the waiting that is for rows is shown apart.
WORKER_PHASES = (*PHASES, "fetching")


class Meter:
    """Divides a worker's time among PHASES, and counts the rows and bytes that it exchanges."""

    def __init__(self, graph: GraphView, tables: list[ShardedEmbedding]) -> None:
        self._graph, self._group = graph, graph.group
        self._channels = [graph.channel, *([graph.group.table_channel] if tables else [])]
        self._counted = self._traffic()
        self.resume()

    def _traffic(self) -> Counter[str]:
        """Return running counts of input rows, remote rows, cache hits and bytes sent."""
        return self._graph.counts + Counter(bytes=sum(it.bytes_sent for it in self._channels))

    def _waited(self) -> float:
        return sum(channel.waited[threading.get_ident()] for channel in self._channels)

    def resume(self) -> None:
        """Start timing afresh."""
        self._seconds = dict.fromkeys(WORKER_PHASES, 0.0)
        self._last = time.perf_counter(), self._waited()

    def lap(self, phase: str) -> None:
        """Add the host's time since the last lap to `phase`. This never waits for a GPU.

        What of it went on waiting for rows or their gradients is added to "fetching" instead.
        """
        (began, waited), self._last = self._last, (time.perf_counter(), self._waited())
        fetching = self._last[1] - waited
        self._seconds["fetching"] += fetching
        self._seconds[phase] += self._last[0] - began - fetching

    def read(self, costs: dict[str, float]) -> None:
        """Add to `costs` what all workers have spent since `resume`.

        `seconds` are the slowest worker's, each phase is a mean, and traffic is a sum. The keys
        `phase/rank` have the seconds of each of several workers.
        """
        counted, self._counted = self._counted, self._traffic()
        times, traffic = zip(
            *self._group.all_gather_object((self._seconds, self._counted - counted)), strict=True
        )
        spent = {phase: mean(phases[phase] for phases in times) for phase in WORKER_PHASES}
        spent["waiting"] += spent.pop("fetching")
        spent["seconds"] = max(sum(phases.values()) for phases in times)
        for rank, phases in enumerate(times if len(times) > 1 else ()):
            spent |= {f"{phase}/{rank}": seconds for phase, seconds in phases.items()}
        for name, amount in (spent | sum(traffic, Counter())).items():
            costs[name] = costs.get(name, 0) + amount


def peak_memory_mb() -> float:
    """Return this process's largest resident size so far, mapped pages included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
