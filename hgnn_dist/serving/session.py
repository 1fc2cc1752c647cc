"""A run that stays loaded in this process, and answers one question after another."""

import threading

import pyarrow as pa
import torch

from hgnn_dist.hierarchy.placement.new_items import NewItems
from hgnn_dist.io.formats import EMBEDDINGS, PREDICTIONS
from hgnn_dist.serving.questions import describe, embedding_rows
from hgnn_dist.serving.worker import LoadedRun
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.tasks.node_task import NodePredictor
from hgnn_dist.tasks.task import PredictRequest


class Session:
    """Keeps a lone worker's predictor, with all that it caches. Threads take turns."""

    def __init__(self, run: LoadedRun) -> None:
        self.store, self._lock = run.context.graph.store, threading.Lock()
        self._predictor, self._ids = run.predictor(), NodeIds(run.context.graph, repeated=True)
        if isinstance(self._predictor, NodePredictor):
            self._predictor.ids = self._ids
        self._embeddings = self._predictor.embed()

    def predict(self, request: PredictRequest, new: NewItems | None) -> pa.Table:
        with self._lock, torch.no_grad():
            chunks = self._predictor.predict(request._replace(new=new, repeated=True))
            return pa.concat_tables(chunks).replace_schema_metadata(PREDICTIONS.as_metadata({}))

    def embed(self, ids: pa.Array | None, space: str, new: NewItems | None) -> pa.Table:
        with self._lock, torch.no_grad():
            nodes = None if ids is None else self._ids.checked(self._ids.find(ids), ids)
            chunks = embedding_rows(self._predictor, self._embeddings, self._ids, space, new, nodes)
            metadata = EMBEDDINGS.as_metadata(describe(self._embeddings, space))
            return pa.concat_tables(chunks).replace_schema_metadata(metadata)
