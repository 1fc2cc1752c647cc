"""A run that stays loaded in this process, and answers one question after another."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import torch

from hgnn_dist.hierarchy.placement.new_items import NewItems
from hgnn_dist.io.formats import EMBEDDINGS, PREDICTIONS
from hgnn_dist.io.in_memory import in_memory
from hgnn_dist.serving.changed import predictor_on
from hgnn_dist.serving.new_nodes import NewNodeReader
from hgnn_dist.serving.questions import answers, describe, embedding_rows
from hgnn_dist.serving.worker import LoadedRun
from hgnn_dist.store import fields
from hgnn_dist.store.enlarged import Enlarged, EnlargedIds
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.tasks.node_task import NodePredictor
from hgnn_dist.tasks.task import PredictRequest

Tables = tuple[Any, Any]  # the edges and the nodes of `new`


class Session:
    """Keeps a lone worker's predictor, with all that it caches. Threads take turns."""

    def __init__(self, run: LoadedRun) -> None:
        self.store, self._lock = run.context.graph.store, threading.Lock()
        self._predictor, self._ids = run.predictor(), NodeIds(run.context.graph, repeated=True)
        if isinstance(self._predictor, NodePredictor):
            self._predictor.ids = self._ids
        for field in filter(self.store.has, fields.DECLARED.values()):
            # What is mapped now stays readable if the cache is cleared later.
            for folder in [self.store.common] if field.per == "store" else self.store.all_parts():
                folder.rows(field)
        with self._turn():
            self._embeddings = self._predictor.embed()

    def predict(
        self, request: PredictRequest, items: NewItems | None, new: Tables | None
    ) -> pa.Table:
        with self._turn():
            predictor, request = self._predictor, request._replace(new=items, repeated=True)
            if new:
                predictor, names = self._with(new, self._predictor.ranks_nodes)
                nodes = names if request.nodes is None and not request.pairs else request.nodes
                request = request._replace(nodes=nodes, exact=True)  # no index repays one request
            table = pa.concat_tables(answers(predictor, request))
            return table.replace_schema_metadata(PREDICTIONS.as_metadata({}))

    def embed(
        self, names: pa.Array | None, space: str, items: NewItems | None, new: Tables | None
    ) -> pa.Table:
        with self._turn():
            predictor, embeddings, ids = self._predictor, self._embeddings, self._ids
            if new:
                predictor, own = self._with(new, False)
                embeddings, ids = predictor.embeddings, predictor.ids
                names = own if names is None else names
            nodes = None if names is None else ids.checked(ids.find(names), names)
            chunks = embedding_rows(predictor, embeddings, ids, space, items, nodes)
            metadata = EMBEDDINGS.as_metadata(describe(embeddings, space))
            return pa.concat_tables(chunks).replace_schema_metadata(metadata)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, torch.no_grad(), in_memory():
            yield

    def _with(self, new: Tables, whole: bool) -> tuple[NodePredictor, pa.Array]:
        """Return a predictor for the graph with new nodes, and the names of those."""
        base = self._predictor
        assert isinstance(base, NodePredictor)
        graph = Enlarged(base.graph, NewNodeReader(base.context, self._ids).read(*new))
        ids = EnlargedIds(self._ids, graph)
        return predictor_on(base, graph, ids, whole), ids.names(graph.new_nodes)
