"""The answers of a hierarchy's run."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.hierarchy.model import stored_hierarchy
from hgnn_dist.tasks.node_task import NodePredictor
from hgnn_dist.tasks.task import PredictRequest


class HierarchyPredictor(NodePredictor):
    @classmethod
    def check_graph(
        cls, run: RunFolder, config: Config, store: Store, info: DataInfo, name: str
    ) -> None:
        if store.manifest.fingerprint != info.fingerprint:
            raise InputError(
                f"{run} has a point for each node of its own hierarchy, and so cannot answer for "
                f"{name}, which differs in content or in data.* keys. Train a run on it."
            )

    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        if not request.pairs:
            raise InputError(f"{run} is a hierarchy. Ask it about --pairs of nodes.")

    @cached_property
    def embeddings(self) -> Embeddings:
        return self.model.embeddings(self.context)

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        assert request.pairs
        yield self._is_a(np.stack([self.find(ids) for ids in request.pairs], axis=1))

    def _is_a(self, pairs: np.ndarray) -> pa.Table:
        """Say for [P, 2] of the store's nodes whether the first lies under the second."""
        stored = self.context.shared(stored_hierarchy)
        rows = stored.rows[pairs]
        columns = {
            "src": self.ids.of(pairs[:, 0]),
            "dst": self.ids.of(pairs[:, 1]),
            "probability": stored.hierarchy.is_under(rows).astype(np.float64),
            "distance": self.model.points().distances(rows),
        }
        return pa.table(columns | self.ids.type_columns(src_type=pairs[:, 0], dst_type=pairs[:, 1]))
