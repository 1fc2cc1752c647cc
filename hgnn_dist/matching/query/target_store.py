"""The store from which workers load a target. It has no features, which matching does not use."""

import hashlib
from functools import cached_property

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source, is_store
from hgnn_dist.graph.graph import Graph
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.store.store import Store

KEPT = ("labels", "classes", "memberships", "graphs", "node_types", "type_names", "sides", "notes")


class _Bare(Source):
    """Another source's structure, labels and types, and its reader's notes."""

    def __init__(self, whole: Source) -> None:
        method = whole.data.partitioner  # this source is read by one process in any case
        super().__init__(DataConfig(partitioner="auto" if method == "buckets" else method))
        self.data, self._whole = self.data.model_copy(update={"path": whole.data.path}), whole

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"bare, with notes {self._whole.fingerprint}".encode()).hexdigest()

    def read(self) -> Graph:
        graph = self._whole.read()
        arcs = graph.source_arcs._replace(weights=None, times=None, split=None)
        return Graph(graph.ids, graph.edges, arcs=arcs, **{it: getattr(graph, it) for it in KEPT})


def target_store(source: Source, workers: int) -> tuple[Store, str]:
    """Return a store of the target, and the fingerprint by which an index knows the target."""
    if is_store(source.path):
        store = store_for(source, workers)
        return store, store.manifest.fingerprint
    return store_for(_Bare(source), workers), source.fingerprint
