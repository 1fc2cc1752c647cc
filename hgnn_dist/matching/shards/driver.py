"""A target as the driver of a sharded search knows it: from its store, and never with its edges."""

from functools import cached_property
from typing import Any

from hgnn_dist.datasets.source import Source, is_store
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.inputs import OpenTarget
from hgnn_dist.matching.query.nodes import TargetNodes
from hgnn_dist.matching.query.target_store import target_store
from hgnn_dist.matching.shards.reader import Reader
from hgnn_dist.store.store import Store


class StoredTarget(OpenTarget):
    """Its `graph` is only an outline. Its `nodes` have the store's numbers."""

    def __init__(self, source: Source, directed: bool | None, given: Any, workers: int) -> None:
        super().__init__(source, directed, given)
        self._workers = workers

    @cached_property
    def stored(self) -> tuple[Store, str]:
        """As `target_store` returns them."""
        return target_store(self.source, self._workers)

    @cached_property
    def reader(self) -> Reader:
        store = self.stored[0]
        self.notes.add(() if is_store(self.source.path) else store.manifest.notes)
        return Reader(store, self._directed)

    @cached_property
    def graph(self) -> LabelledGraph:
        return self.reader.outline()

    @cached_property
    def nodes(self) -> TargetNodes:
        store, source = self.reader.store, self.source

        def text() -> Any:
            if is_store(source.path):
                return store.text()
            whole = source.read().text  # which the store of a search leaves out
            return whole and whole.take(store.source_rows())

        return self._nodes(self.reader.without_edges(), text)
