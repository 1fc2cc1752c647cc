"""A decoder that also sees the graph: it scores a shortlist again, from the signals of each pair.

It is fitted once, on validation edges, since the encoder has seen the training edges and puts their
ends too close. A validation pair is then scored by the one network that was not fitted on it, and
any other pair by the mean of all.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.links.fitting import Examples, fit
from hgnn_dist.links.network import FIRST, PairNetwork, Pairs
from hgnn_dist.links.questions import Queries, Questions, known_partners
from hgnn_dist.links.relations import Relations
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.shortlists import Shortlister
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.links.signals.rules import NO_RULE, Rules, capacity
from hgnn_dist.links.signals.sparse import grouped

QUERIES_PER_ROUND, FITTED_ROUNDS = 1024, 8


class RerankerState(PairNetwork):
    """All that a re-ranker stores in its model: the networks, and the rules of a typed graph."""

    codes: Tensor
    confidences: Tensor

    def __init__(self, relations: Relations | None) -> None:
        super().__init__(relations.size if relations else 1)
        rules = capacity(relations) if relations else 0
        self.register_buffer("codes", torch.full((rules,), NO_RULE))
        self.register_buffer("confidences", torch.zeros(rules))


class Round(NamedTuple):
    """Some questions, with their shortlists.

    Attributes:
        lists: The shortlists without their right answers, V candidates in all.
        listed: [T] mask of the targets that were on their list.
        pairs: The V candidates, and then the T targets.
    """

    questions: Questions
    lists: Ragged
    listed: np.ndarray
    pairs: Pairs


class Reranker:
    """Every worker must make the same calls."""

    def __init__(self, state: RerankerState, evidence: Evidence, scorer: Scorer) -> None:
        self._state, self._evidence, self._scorer = state, evidence, scorer
        self._graph = evidence.graph
        self._fitted_on: tuple[Questions | None, list[Round]] = None, []

    @classmethod
    def of(cls, evidence: Evidence, scorer: Scorer) -> "Reranker | None":
        """Return the scorer's re-ranker. A run that was stopped before its end has fitted none."""
        state = scorer.model.reranker
        return cls(state, evidence, scorer) if state and state.fitted else None

    @cached_property
    def _shortlister(self) -> Shortlister:
        """It reads the rules once, so `fit` must have mined them by then."""
        rules = Rules(self._state.codes.cpu().numpy(), self._state.confidences.cpu().numpy())
        return Shortlister(self._evidence, self._scorer, rules if len(rules.codes) else None)

    def fit(self, questions: Questions, non_edges: tuple[Queries, np.ndarray], seed: int) -> None:
        """Fit the state, to validation `questions` and to random pairs. No test edge is read."""
        state, group = self._state, self._graph.group
        if typed := self._evidence.typed:
            for buffer, values in zip((state.codes, state.confidences), typed.mine(), strict=True):
                buffer.copy_(torch.from_numpy(values))
        rounds = [self._round(it) for it in _split(questions)[:FITTED_ROUNDS]]
        far = self._shortlister.describe(*non_edges)
        if group.rank == 0:
            fit(state, *self._examples(rounds, far), seed)
        for buffer in state.buffers():
            group.broadcast(buffer)
        self._fitted_on = questions, rounds

    def score(
        self, queries: Queries, candidates: np.ndarray, seen: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs' [P] log odds and distances. If `seen`, they may have been fitted on."""
        pairs = self._shortlister.describe(queries, candidates)
        logits = self._state(pairs)
        chosen = logits[pairs.folds, np.arange(len(candidates))] if seen else logits.mean(0)
        return chosen, pairs.signals[FIRST]

    def best(
        self, queries: Queries, excluded: Ragged, top: int
    ) -> tuple[Ragged, np.ndarray, np.ndarray]:
        """Return each query's `top` likeliest nodes in order, and what `score` gives for them."""
        lists = self._shortlister.lists(queries, excluded, top)
        rows = lists.row_ids()
        logits, distances = self.score(queries.take(rows), lists.values)
        places, lengths = np.arange(len(rows)) - lists.indptr[rows], np.diff(lists.indptr)
        table = np.full((len(lengths), lengths.max(initial=0)), np.inf, np.float32)
        table[rows, places] = -logits  # short rows sort several times quicker than one long one
        firsts = np.argsort(table, axis=1, kind="stable")[:, :top]
        order = (firsts + lists.indptr[:-1, None])[firsts < lengths[:, None]]
        chosen = grouped(rows[order], lists.values[order], len(queries.nodes))
        return chosen, logits[order], distances[order]

    def count_ahead(self, questions: Questions, by_model: np.ndarray, seen: bool) -> np.ndarray:
        """Count the wrong answers ahead of each of T targets, or level with it.

        The shortlist comes first, and then all other nodes in the model's order.

        Args:
            by_model: [T] the result of `Scorer.count_ahead`.
            seen: As for `score`.
        """
        ready = self._fitted_on[1] if self._fitted_on[0] is questions else []
        counts, done = [np.empty(0, np.int64)], 0
        for index, part in enumerate(_split(questions)):
            part_round = ready[index] if index < len(ready) else self._round(part)
            counts.append(self._count(part_round, by_model[done:][: len(part_round.listed)], seen))
            done += len(part_round.listed)
        return np.concatenate(counts)

    def _round(self, questions: Questions) -> Round:
        """Make the lists that `predict` would make if it knew only the edges with messages."""
        graph, (queries, targets, _), shortlister = self._graph, questions, self._shortlister
        linked = known_partners(graph, self._evidence.relations, queries, graph.edge_set)
        lists = shortlister.lists(queries, linked)
        candidates, answers = self._codes(lists), self._codes(targets)
        wrong = ~np.isin(candidates, answers)
        lists = grouped(lists.row_ids()[wrong], lists.values[wrong], len(queries.nodes))
        asked = queries.take(np.r_[lists.row_ids(), targets.row_ids()])
        pairs = shortlister.describe(asked, np.r_[lists.values, targets.values])
        return Round(questions, lists, np.isin(answers, candidates), pairs)

    def _codes(self, lists: Ragged) -> np.ndarray:
        return np.asarray(lists.row_ids() * self._graph.num_nodes + lists.values)

    def _count(self, part: Round, by_model: np.ndarray, seen: bool) -> np.ndarray:
        (_, targets, known), lists, listed, pairs = part
        logits, distances, first = self._state(pairs), pairs.signals[FIRST], len(lists.values)
        if not seen:
            logits[:] = logits.mean(0)
        wrong, owners = ~np.isin(self._codes(lists), self._codes(known)), targets.row_ids()
        counts = np.empty_like(by_model)
        counts[np.lexsort((distances[first:], owners))] = by_model  # it has the nearest first
        for target, query in enumerate(owners):
            rivals, at = slice(*lists.indptr[query : query + 2]), first + target
            if listed[target]:
                scores = logits[pairs.folds[at]]
                counts[target] = np.count_nonzero(~(scores[rivals] < scores[at]) & wrong[rivals])
            else:  # the nearer ones are counted already
                behind = distances[rivals] > distances[at]
                counts[target] += np.count_nonzero(behind & wrong[rivals])
        return counts

    def _examples(self, rounds: list[Round], far: Pairs) -> tuple[Pairs, Examples]:
        edges, listed, wrong, start = [], [], [], 0
        for (_, targets, _), lists, on_list, pairs in rounds:
            rows, owners = start + np.arange(len(lists.values), len(pairs.folds)), targets.row_ids()
            ranges = start + np.c_[lists.indptr[owners], lists.indptr[owners + 1]]
            usable = on_list & (ranges[:, 0] < ranges[:, 1])
            edges.append(rows)
            listed.append(rows[usable])
            wrong.append(ranges[usable])
            start += len(pairs.folds)
        parts = [*(it.pairs for it in rounds), far]
        signals = {name: np.concatenate([it.signals[name] for it in parts]) for name in far.signals}
        relations, folds = (np.concatenate([it[column] for it in parts]) for column in (1, 2))
        non_edges = start + np.arange(len(far.folds))
        examples = Examples(np.concatenate(edges), non_edges, *map(np.concatenate, (listed, wrong)))
        return Pairs(signals, relations, folds), examples


def _split(questions: Questions) -> list[Questions]:
    count = len(questions.queries.nodes)
    cuts = range(QUERIES_PER_ROUND, count, QUERIES_PER_ROUND)
    return [questions.take(rows) for rows in np.split(np.arange(count), cuts)]
