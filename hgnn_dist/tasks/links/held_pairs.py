"""Held-out edges beside as many pairs that are none, for the AUC and the odds of a link."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.links.questions import Queries, Questions, draw_wrong_answers, query_hashes
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView
from hgnn_dist.tasks.node_task import in_chunks

FITTED_NON_EDGES = 8192
NO_PAIRS = np.empty((0, 4), np.int64)


class HeldPairs:
    """Rows of head, tail, relation, and 1 for an edge or 0 for none. Every call is collective.

    Args:
        size: The rows in a chunk.
        questions: If the model has relations, gives a split's triples. Each is set against the
            same with a wrong tail.
    """

    def __init__(
        self, graph: GraphView, size: int, questions: Callable[[str], Questions] | None
    ) -> None:
        self._graph, self._size, self._questions = graph, size, questions
        self._triples: dict[str, np.ndarray] = {}

    def own(self, split: str) -> Iterator[np.ndarray]:
        """Yield this worker's rows."""
        if self._questions:
            if split not in self._triples:
                self._triples[split] = self._with_wrong_tails(self._questions(split))
            yield from in_chunks(self._triples[split], self._size)
            return
        for label, field in ((1, fields.EDGES[split]), (0, fields.NON_EDGES[split])):
            for pairs in in_chunks(self._graph.local(field), self._size):
                yield np.c_[pairs, np.tile([0, label], (len(pairs), 1))]

    def shared(self, split: str) -> Iterator[np.ndarray]:
        """Yield the rows of all workers to each."""
        channel = self._graph.channel
        return map(channel.all_gather, channel.in_lockstep(self.own(split), NO_PAIRS))

    def non_edges(self) -> tuple[Queries, np.ndarray]:
        """Draw some of the random pairs of validation, in an order that no partitioning changes."""
        rows = np.concatenate([it[it[:, 3] == 0] for it in self.shared("val")])
        keys = np.asarray(self._graph.take(fields.KEYS, rows[:, :2].T.ravel())).reshape(2, -1)
        rows = rows[np.lexsort((rows[:, 2], query_hashes(*keys)))[:FITTED_NON_EDGES]]
        return Queries(rows[:, 0], rows[:, 2]), rows[:, 1]

    def outcomes(self, scorer: Scorer, split: str) -> tuple[Tensor, Tensor, np.ndarray]:
        """Return the pairs' [P] squared distances, relations and labels. Only rank 0 gets any."""
        channel, device, local = self._graph.channel, self._graph.group.device, []
        for rows in channel.in_lockstep(self.own(split), NO_PAIRS):
            squares = scorer.squares(Queries(rows[:, 0], rows[:, 2]), rows[:, 1:2])
            local.append(np.c_[squares.cpu().numpy(), rows[:, 2:]].astype(np.float32))
        squares, relations, labels = torch.tensor(channel.gather(np.concatenate(local))).T
        return squares.to(device), relations.long().to(device), labels.numpy()

    def _with_wrong_tails(self, questions: Questions) -> np.ndarray:
        (queries, targets, _), group = questions, self._graph.group
        heads, relations = queries.take(targets.row_ids())
        wrong = draw_wrong_answers(self._graph, questions)
        rows = np.r_[
            np.c_[heads, targets.values, relations, np.ones_like(heads)],
            np.c_[heads, wrong, relations, np.zeros_like(heads)],
        ]
        return np.array_split(rows, group.size)[group.rank]
