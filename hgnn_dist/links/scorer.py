"""A trained model's ranking of all nodes, which is by distance from each query's point."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.evaluation import ranking
from hgnn_dist.graph.rows import Ragged, entry_positions
from hgnn_dist.links.indexes import ModelIndexes, Search
from hgnn_dist.links.questions import Queries, Questions
from hgnn_dist.nn.link_decoders import LinkModel
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.view import GraphView

QUERIES_PER_SCAN = 1024


class Scorer:
    """Every worker must make the same calls. Only `squares` takes other arguments on each.

    Args:
        table: The embeddings of all nodes.
    """

    def __init__(self, model: LinkModel, table: RowTable, graph: GraphView) -> None:
        self.model, self._table, self._graph = model, table, graph
        self._indexes, self._request = ModelIndexes(model, table, graph), (0, True, False)

    def expect(self, queries: int, exact: bool, repeated: bool) -> None:
        """Allow indexes from now on, where they pay for a request of so many queries."""
        self._request = queries, exact, repeated

    def search_in(self, table: RowTable, device: str = "cpu") -> Search:
        """Return how to search a table for the expected request, if a scan would use `device`."""
        queries, exact, repeated = self._request
        return Search.SCAN if exact else Search.choose(queries, table, device, repeated)

    def squares(self, queries: Queries, candidates: np.ndarray) -> Tensor:
        """Return the [Q, C] squared distances to [Q, C] candidates, on the model's device."""
        relations = self._on_device(queries.relations)
        rows = self._table.take(candidates).to(relations.device)
        return self.model.squares(self._points(queries)[:, None], rows, relations[:, None])

    def radii(self, nodes: np.ndarray) -> np.ndarray:
        """Return each node's distance from the origin. Workers may pass different nodes."""
        return self._table.take(nodes).norm(dim=-1).numpy()

    def count_ahead(self, questions: Questions) -> np.ndarray:
        """Count the wrong answers that are at least as near as each of T targets.

        Returns:
            [T] counts. Each query's nearest target comes first.
        """
        counts = np.empty(len(questions.targets.values), np.int64)
        for relation, rows in self._by_relation(questions.queries):
            queries, targets, known = questions.take(rows)
            counts[entry_positions(questions.targets.indptr, rows).values] = ranking.count_closer(
                self.model.manifold(relation),
                self._table,
                self._graph.group,
                queries.nodes,
                targets,
                known,
                ranking.other_side(self._graph, queries.nodes),
                self._points(queries),
            )
        return counts

    def nearest(self, queries: Queries, excluded: Ragged, top: int) -> np.ndarray:
        """Return each query's [Q, top] nearest nodes in order, and then -1 if there are too few.

        Left out are the query itself, its `excluded` list, and a bipartite graph's same side.
        It is exact, unless `expect` has chosen an index.
        """
        found = np.full((len(queries.nodes), top), -1)
        search = self.search_in(self._table, self._graph.group.device.type)
        for relation, rows in self._by_relation(queries):
            own, left_out = queries.take(rows), excluded.take(rows)
            if search is not Search.SCAN:
                tuned = search is Search.TUNED
                found[rows] = self._indexes.nearest(own.nodes, relation, left_out, top, tuned)
                continue
            nodes = ranking.nearest(
                self.model.manifold(relation),
                self._table,
                self._graph.group,
                own.nodes,
                left_out,
                top,
                ranking.other_side(self._graph, own.nodes),
                self._points(own),
            )
            found[rows, : nodes.shape[1]] = nodes
        return found

    def _by_relation(self, queries: Queries) -> Iterator[tuple[int, np.ndarray]]:
        """Group the queries, since each relation measures distances at its own curvature."""
        for relation in np.unique(queries.relations).tolist():
            rows = np.flatnonzero(queries.relations == relation)
            for part in np.array_split(rows, -(-len(rows) // QUERIES_PER_SCAN)):
                yield relation, part

    def _points(self, queries: Queries) -> Tensor:
        relations = self._on_device(queries.relations)
        return self.model.move(self._table.take(queries.nodes).to(relations.device), relations)

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._graph.group.device)
