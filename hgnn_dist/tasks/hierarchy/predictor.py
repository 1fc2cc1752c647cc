"""The answers of a hierarchy's run."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from hgnn_dist.config.schema import Config
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.hierarchy.placement.new_items import NewItems
from hgnn_dist.hierarchy.placement.points import points_under
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store.node_ids import UNKNOWN
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.hierarchy.model import stored_hierarchy
from hgnn_dist.tasks.hierarchy.placer import Placer
from hgnn_dist.tasks.node_task import NodePredictor
from hgnn_dist.tasks.task import PredictRequest

DEFAULT_TOP = 5
MOST_CHECKED = 200_000  # nodes, if --misplaced is to compare each with all the others


class HierarchyPredictor(NodePredictor):
    ranks_nodes = True

    @classmethod
    def check_new(cls, run: RunFolder, config: Config, info: DataInfo) -> None:
        raise InputError(
            f"{run} is a hierarchy, which finds the edges of new items itself. Give their table "
            "as `place`, and not as `new`."
        )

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
        if request.nodes is not None:
            cls.check_place(run, run.data_info())
        elif not (request.pairs or request.place or request.misplaced):
            raise InputError(
                f"{run} is a hierarchy. Ask it about --pairs of nodes, to --place new items, for "
                "the parents of an --id, or for the nodes that look --misplaced."
            )
        elif request.misplaced and store and (count := store.manifest.num_nodes) > MOST_CHECKED:
            raise InputError(
                f"{run} has {count:,} nodes. --misplaced compares each with all the others, and so "
                f"checks them all only up to {MOST_CHECKED:,}. Name the nodes to check with --id."
            )

    @classmethod
    def check_place(cls, run: RunFolder, info: DataInfo) -> None:
        if not info.num_features:
            raise InputError(
                f"{run} cannot rank parents: its nodes had no text or features, there were too few "
                "leaves, or train.placement was false. It can answer --pairs."
            )

    @cached_property
    def embeddings(self) -> Embeddings:
        return self.model.embeddings(self.context)

    @cached_property
    def placer(self) -> Placer:
        return Placer(self.context, self.model.ranker, self.ids)

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        if request.pairs:
            yield self._is_a(np.stack([self.find(ids) for ids in request.pairs], axis=1))
            return
        nodes = None if request.nodes is None else self.find(request.nodes)
        if request.misplaced:
            yield self.placer.misplaced(nodes, request.top)
        elif request.new:
            yield from self.placer.place(request.new, request.top or DEFAULT_TOP)
        else:
            assert nodes is not None
            yield from self.placer.place_again(nodes, request.top or DEFAULT_TOP)

    def embed_new(self, items: NewItems) -> Tensor:
        if len(taken := np.flatnonzero(self.ids.find(items.ids) != UNKNOWN)):
            name = quote(items.ids[taken[0]].as_py())
            raise InputError(f"{name} is a node already, and has a point. Give new items new ids.")
        parents = self.placer.best_parents(items)
        hierarchy = self.context.shared(stored_hierarchy).hierarchy
        return torch.from_numpy(points_under(self.model.points(), hierarchy, parents).tangents())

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
