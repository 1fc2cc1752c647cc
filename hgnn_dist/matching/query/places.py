"""The places of a target where a model expects a query, and what exact search says of them."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hgnn_dist.matching.exact.bfs import bfs
from hgnn_dist.matching.exact.filtering import NO_HINTS
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.near.answers import NearAnswer
from hgnn_dist.matching.query.findings import Findings
from hgnn_dist.matching.query.verdicts import CONFIRMED, RULED_OUT, VERDICTS, Verdicts
from hgnn_dist.matching.query.voting import HOPS, alignment_matrix, central_node

if TYPE_CHECKING:  # exact search alone does not load torch
    from hgnn_dist.matching.query.index import Index

Fields = dict[str, Any]  # of an answer
FIELDS = "query_anchor", "query_anchor_type", "places", "alignment"
ALIGNED_NODES = 256
VERIFY_SECONDS = 0.05  # of CPU time, before the query's own search begins


class Places(ABC):
    """The model's `top` places for one query: target nodes to which its anchor may map.

    Args:
        searcher: One that the query's own search does not use.
        pattern: The query in the target's terms, or None if it cannot occur there.
        rooted: The anchor, and [N] whether it may map to each target node. By default it is the
            query's most central node, and may map anywhere.
        must_stop: Whether the time is up, or the user has interrupted.

    Attributes:
        hints: For the query's own search.
    """

    def __init__(
        self,
        target: LabelledGraph,
        index: "Index",
        searcher: Searcher,
        patterns: Patterns,
        query: LabelledGraph,
        pattern: Pattern | None,
        top: int,
        rooted: tuple[int, np.ndarray] | None,
        must_stop: Callable[[], bool],
    ) -> None:
        self._target, self._index, self._searcher, self._top = target, index, searcher, top
        self._query, self._patterns, self._pattern = query, patterns, pattern
        self._anchor = rooted[0] if rooted else central_node(query.arrays)
        self._open = rooted[1] if rooted else None
        self._embedded = index.model.embed_query(query)
        self._verdicts = self._pattern and Verdicts(searcher, self._pattern, self._anchor)
        self._scores: dict[int, tuple[float, float]] = {}  # missing edges and mean violation
        self.hints, self._must_stop = NO_HINTS, must_stop
        self._propose()
        self._verify()

    @abstractmethod
    def _propose(self) -> None:
        """Fill `_scores`, and set `hints` if there are any."""

    def _verify(self) -> None:
        """Search briefly at the best places."""
        until = time.thread_time() + VERIFY_SECONDS

        def is_late() -> bool:
            return time.thread_time() > until or self._must_stop()

        if self._verdicts:
            self._search(self._verdicts, is_late)

    def _search(self, verdicts: Verdicts, is_late: Callable[[], bool]) -> None:
        verdicts.search(self._ranked(), is_late)

    def _proof(self) -> Progress | None:
        """Return the mapping at the best confirmed place, as a search that has found only that."""
        proofs = self._verdicts.mappings if self._verdicts else {}
        best = [proofs[node] for node in self._ranked() if node in proofs][:1]
        return Progress(np.array(best, np.int32), 1) if best else None

    def beside(self, exact: Iterable[Progress], one_is_enough: bool) -> Iterator[Progress]:
        """Pass on the query's own search, unless a confirmed place makes that needless."""
        if one_is_enough and (proof := self._proof()):
            yield proof
        else:
            yield from exact

    def conclude(self, findings: Findings, near: NearAnswer | None) -> None:
        """Exchange what is known with the query's own searches, once the exact one has ended."""
        if not self._verdicts:
            return
        if findings.example:
            self._verdicts.confirm(np.array(findings.example))
        if findings.complete and not findings.count:
            self._verdicts.rule_out(list(self._scores))
        elif findings.complete:
            self._verdicts.search(list(self._scores), self._must_stop)
        # With `--unique`, another shard may have counted the same subgraph from another root.
        elif not findings.count and self._open is None and (proof := self._proof()):
            findings.add(proof)

    def _ranked(self) -> list[int]:
        return list(self._scores)

    def fields(self, alignment: bool) -> Fields:
        """Return `query_anchor`, `places` and, if it is wanted, `alignment`."""
        ranked = self._ranked()
        fields = _anchor("query_anchor", self._query, self._anchor)
        fields["places"] = list(map(self._place, ranked))
        return fields | ({"alignment": self._matrix(ranked[0])} if alignment and ranked else {})

    def _place(self, node: int) -> Fields:
        target, (missing, violation) = self._target, self._scores[node]
        verdict = self._verdicts[node] if self._verdicts else RULED_OUT
        # By the mean: if every node had to pass, their errors would reject most true matches.
        predicted = violation <= self._index.threshold
        return {
            "graph": None if target.graphs is None else target.graphs[node].as_py(),
            **_anchor("anchor", target, node),
            "score": 0.0 - missing - violation,  # plain negation would give -0.0
            "accepted": verdict == CONFIRMED or (verdict != RULED_OUT and predicted),
            "verdict": verdict,
        }

    def _matrix(self, node: int) -> Fields:
        target, query, patterns = self._target, self._query, self._patterns
        nodes = bfs(*target.arrays[:2], node, HOPS, ALIGNED_NODES)[:, 0]
        own = self._embedded, patterns.labels_of(query)
        nearby = self._index.embeddings[nodes], target.arrays.labels[nodes]
        types = query.types_in(target), self._searcher.filter.target.types[nodes]
        matrix = alignment_matrix(*own, *nearby, types, patterns.choices_of(query))
        return (
            query.named("query") | target.named("target", nodes) | {"violations": matrix.tolist()}
        )


def no_places(query: LabelledGraph) -> Fields:
    return _anchor("query_anchor", query, central_node(query.arrays)) | {"places": []}


def is_predicted(fields: Fields) -> bool:
    """Return whether the model expects a match, given `Places.fields`."""
    return any(place["accepted"] for place in fields.get("places", ()))


def merged(parts: list[Fields], top: int) -> Fields:
    """Join the `Places.fields` that several parts of a target give for one query."""

    def key(place: Fields) -> tuple[int, float]:
        return VERDICTS.index(place["verdict"]), -place["score"]

    best = min(parts, key=lambda it: min(map(key, it["places"]), default=(len(VERDICTS), 0.0)))
    return best | {"places": sorted((it for part in parts for it in part["places"]), key=key)[:top]}


def _anchor(field: str, graph: LabelledGraph, node: int) -> Fields:
    """Return the fields that name one node: its id, and its type where types share ids."""
    typed = {} if graph.id_types is None else {f"{field}_type": graph.id_types[node].as_py()}
    return {field: graph.ids[node].as_py(), **typed}
