"""The answers of a link model: the likeliest new partners of nodes, and the odds of given pairs."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.inputs.attributes import check_has_lists
from hgnn_dist.links.questions import Queries, known_partners
from hgnn_dist.links.relations import Relations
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
FIRST_LABELLED = 2  # the lower numbers are those of edges without a label


class LinkPredictor(NodePredictor):
    ranks_nodes = True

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
            _relation_asked(relations, request)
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
        asked = _relation_asked(relations, request) if relations else np.zeros(1, np.int64)
        if relations and relations.names and (asked < FIRST_LABELLED).any():
            self._check_unlabelled()
        if request.pairs:
            sides = self.store.manifest.sides or (None, None)
            ends = np.broadcast_arrays(*map(self.find, request.pairs, sides), asked)
            chunks = in_chunks(np.stack(ends, axis=1), chunk_rows(self.model.values_per_example))
            return (self._score(Queries(it[:, 0], it[:, 2]), it[:, 1]) for it in chunks)
        self.scorer.expect(self._count(request), request.exact, request.repeated)
        top, chunks = request.top or DEFAULT_TOP, self._queries(request.nodes, request.reverse)
        return (self._best(nodes, asked.item(), top, request.reverse) for nodes in chunks)

    @cached_property
    def _has_unlabelled(self) -> bool:
        own = (self.graph.local(fields.ARCS)[:, 2] < 0).any()
        return any(self.group.all_gather_object(own))

    def _check_unlabelled(self) -> None:
        if not self._has_unlabelled:
            raise InputError(
                "a blank relation stands for edges without a label, but every edge of the graph "
                "has one. Give each pair a label, or name one with --relation."
            )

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
            yield from in_chunks(self.ids.checked(nodes, ids), QUERIES_PER_CHUNK)

    def _best(self, nodes: np.ndarray, relation: int, top: int, reverse: bool) -> pa.Table:
        """Return each node's `top` likeliest partners that it is not linked to yet."""
        queries = Queries(nodes, np.full(len(nodes), relation))
        known = known_partners(self.graph, relations_of(self.config, self.info), queries)
        if self.reranker:
            lists, *scores = self.reranker.best(queries, known, top)
            return self._table(nodes[lists.row_ids()], lists.values, scores, reverse)
        found = self.scorer.nearest(queries, known, top)
        return self._score(queries.take((found >= 0).nonzero()[0]), found[found >= 0], reverse)

    def _score(self, queries: Queries, nodes: np.ndarray, reverse: bool = False) -> pa.Table:
        """Score P queries with a node each."""
        if self.reranker:
            return self._table(queries.nodes, nodes, self.reranker.score(queries, nodes), reverse)
        squares = self.scorer.squares(queries, nodes[:, None])[:, 0]
        logits = self.model.logits(squares, torch.tensor(queries.relations, device=squares.device))
        scores = logits.cpu().numpy(), squares.sqrt().cpu().numpy()
        return self._table(queries.nodes, nodes, scores, reverse)

    def _table(
        self, asked: np.ndarray, found: np.ndarray, scores: Sequence[np.ndarray], reverse: bool
    ) -> pa.Table:
        """List P pairs with their log odds and distances. With `reverse`, `dst` was `asked`."""
        (src, dst), (logits, distances) = (found, asked) if reverse else (asked, found), scores
        columns = {
            "src": self.ids.of(src),
            "dst": self.ids.of(dst),
            "probability": torch.tensor(logits).double().sigmoid().numpy(),
            "distance": distances,
        }
        return pa.table(columns | self.ids.type_columns(src_type=src, dst_type=dst))


def _relation_asked(relations: Relations, request: PredictRequest) -> np.ndarray:
    """Return the number of each pair's relation, or else [1] that of the whole request."""
    if request.labels is not None:
        return relations.number(request.labels)
    if request.relation == "":
        return relations.number(np.array([-1]), request.reverse)
    return np.array([relations.find(request.relation, request.reverse)])
