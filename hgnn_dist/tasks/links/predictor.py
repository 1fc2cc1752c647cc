"""The answers of a link model: the likeliest new partners of nodes, and the odds of given pairs."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.inputs.attributes import check_has_lists
from hgnn_dist.links.questions import Queries, known_partners
from hgnn_dist.links.reranker import Reranker
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_task import NodePredictor, in_chunks
from hgnn_dist.tasks.task import PredictRequest

DEFAULT_TOP, QUERIES_PER_CHUNK = 10, 512


class LinkPredictor(NodePredictor):
    @classmethod
    def check_graph(
        cls, run: RunFolder, config: Config, store: Store, info: DataInfo, name: str
    ) -> None:
        super().check_graph(run, config, store, info, name)
        if not (relations := relations_of(config, info)):
            return
        check_has_lists(store, name)
        if relations != (store.manifest.edge_classes, store.manifest.directed):
            raise InputError(
                f"{name} differs in its edge labels or direction from the graph of {run}, whose "
                "decoder has weights for each relation."
            )

    @classmethod
    def check_relation(
        cls, run: RunFolder, config: Config, info: DataInfo, request: PredictRequest
    ) -> None:
        if relations := relations_of(config, info):
            relations.find(request.relation, request.reverse)
        elif request.relation is not None or (request.reverse and not info.type_names):
            super().check_relation(run, config, info, request)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model, self.embeddings.table, self.graph)

    @cached_property
    def reranker(self) -> Reranker | None:
        return Reranker.of(Evidence(self.graph, relations_of(self.config, self.info)), self.scorer)

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        relations = relations_of(self.config, self.info)
        relation = relations.find(request.relation, request.reverse) if relations else 0
        if request.pairs:
            sides = self.store.manifest.sides or (None, None)
            pairs = np.stack(list(map(self.find, request.pairs, sides)), axis=1)
            chunks = in_chunks(pairs, chunk_rows(self.model.values_per_example))
            return (self._score(it, relation) for it in chunks)
        self.scorer.expect(self._count(request), request.exact, request.repeated)
        top, chunks = request.top or DEFAULT_TOP, self._queries(request.nodes, request.reverse)
        return (self._best(nodes, relation, top, request.reverse) for nodes in chunks)

    def _count(self, request: PredictRequest) -> int:
        """Count the nodes that a request asks about."""
        if request.nodes is not None:
            return len(request.nodes)
        sides = self.store.manifest.sides
        return self.store.count_type(sides[request.reverse]) if sides else self.graph.num_nodes

    def _queries(self, ids: pa.Array | None, reverse: bool) -> Iterator[np.ndarray]:
        """Yield the nodes to answer for. In doubt they are of the side that is asked from."""
        if not (sides := self.store.manifest.sides):
            yield from self.node_chunks(ids, QUERIES_PER_CHUNK)
        elif ids is None:
            for nodes in self.node_chunks(None, QUERIES_PER_CHUNK):
                if len(asked := nodes[self.graph.take(fields.NODE_TYPE, nodes) == sides[reverse]]):
                    yield asked
        elif reverse or relations_of(self.config, self.info):  # the direction has been stated
            yield from in_chunks(self.find(ids, sides[reverse]), QUERIES_PER_CHUNK)
        else:
            asked = self.ids.find(ids, sides[0])
            nodes = np.where(asked >= 0, asked, self.ids.find(ids))
            yield from in_chunks(self.checked(nodes, ids), QUERIES_PER_CHUNK)

    def _best(self, nodes: np.ndarray, relation: int, top: int, reverse: bool) -> pa.Table:
        """Return each node's `top` likeliest partners that it is not linked to yet."""
        queries = Queries(nodes, np.full(len(nodes), relation))
        known = known_partners(self.graph, relations_of(self.config, self.info), queries)
        if self.reranker:
            lists, logits = self.reranker.best(queries, known, top)
            pairs = np.c_[nodes[lists.row_ids()], lists.values]
            return self._score(pairs, relation, reverse, logits)
        found = self.scorer.nearest(queries, known, top).ravel()
        return self._score(np.c_[nodes.repeat(top), found][found >= 0], relation, reverse)

    def _score(
        self,
        pairs: np.ndarray,
        relation: int,
        reverse: bool = False,
        logits: np.ndarray | None = None,
    ) -> pa.Table:
        """Score [P, 2] pairs of a query and a node, unless their `logits` are known already.

        With `reverse` the query is the `dst`.
        """
        queries = Queries(pairs[:, 0], np.full(len(pairs), relation))
        squares = self.scorer.squares(queries, pairs[:, 1:])[:, 0]
        if logits is None and self.reranker:
            logits = self.reranker.logits(queries, pairs[:, 1])
        elif logits is None:
            logits = self.model.logits(squares, torch.tensor(relation)).cpu().numpy()
        src, dst = pairs.T[::-1] if reverse else pairs.T
        columns = {
            "src": self.ids.of(src),
            "dst": self.ids.of(dst),
            "probability": torch.tensor(logits).double().sigmoid().numpy(),
            "distance": squares.sqrt().cpu().numpy(),
        }
        return pa.table(columns | self.ids.type_columns(src_type=src, dst_type=dst))
