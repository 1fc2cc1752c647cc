"""The places of a target where a model expects a query."""

from typing import TYPE_CHECKING, Any

from hgnn_dist.matching.exact.bfs import bfs
from hgnn_dist.matching.exact.filtering import Hints
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.query.voting import HOPS, alignment_matrix, vote

if TYPE_CHECKING:  # exact search alone does not load torch
    from hgnn_dist.matching.query.index import Index

Fields = dict[str, Any]  # of an answer
MAX_RANKED = 10_000  # target nodes that the search tries in the model's order
ALIGNED_NODES = 256


class Places:
    """Ranks the nodes of one target as the image of a query's anchor."""

    def __init__(
        self,
        target: LabelledGraph,
        index: "Index",
        patterns: Patterns,
        searcher: Searcher,
        top: int,
        alignment: bool,
    ) -> None:
        self._target, self._index, self._top, self._alignment = target, index, top, alignment
        self._patterns, self._searcher = patterns, searcher

    def predict(self, query: LabelledGraph) -> tuple[Hints, Fields, bool]:
        """Return hints for the search, fields for the answer, and whether a match is predicted."""
        target, index = self._target, self._index
        embedded = index.model.embed_query(query)
        labels, types = self._patterns.labels_of(query), query.types_in(target)
        arrays = query.arrays._replace(labels=labels)
        both_types = types, self._searcher.filter.target.types
        choices = self._patterns.choices_of(query)
        votes = vote(arrays, embedded, target.arrays, index.embeddings, both_types, choices)
        ranked = votes.best(max(MAX_RANKED, self._top))
        # By the mean: if every voter had to pass, their errors would reject most true matches.
        accepted = votes.mean <= index.threshold
        places = [
            {
                "graph": None if target.graphs is None else target.graphs[node].as_py(),
                **_anchor("anchor", target, node),
                "score": 0.0 - float(votes.mean[node]),  # plain negation would give -0.0
                "accepted": bool(accepted[node]),
            }
            for node in ranked[: self._top].tolist()
        ]
        fields: Fields = {**_anchor("query_anchor", query, votes.anchor), "places": places}
        if self._alignment and len(ranked):
            nodes = bfs(*target.arrays[:2], ranked[0], HOPS, ALIGNED_NODES)[:, 0]
            nearby = index.embeddings[nodes], target.arrays.labels[nodes]
            matrix = alignment_matrix(
                embedded, labels, *nearby, (types, both_types[1][nodes]), choices
            )
            names = query.named("query") | target.named("target", nodes)
            fields["alignment"] = {**names, "violations": matrix.tolist()}
        possible = votes.mean == 0 if index.model.monotone else None
        return Hints(votes.anchor, ranked, possible), fields, bool(accepted.any())


def _anchor(field: str, graph: LabelledGraph, node: int) -> Fields:
    """Return the fields that name one node: its id, and its type where types share ids."""
    typed = {} if graph.id_types is None else {f"{field}_type": graph.id_types[node].as_py()}
    return {field: graph.ids[node].as_py(), **typed}
