"""All that one graph offers, each part built when it is first needed."""

from functools import cached_property

from hgnn_dist.links.relations import Relations
from hgnn_dist.links.signals.rules import TypedPaths
from hgnn_dist.links.signals.spaces import Space
from hgnn_dist.links.signals.vectors import feature_space, text_spaces
from hgnn_dist.links.signals.walks import Walks
from hgnn_dist.store.view import GraphView


class Evidence:
    """The baselines and the re-ranker share one. `relations` are those of the model, if any."""

    def __init__(self, graph: GraphView, relations: Relations | None) -> None:
        self.graph, self.relations, self.walks = graph, relations, Walks(graph)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        """Those of "features", "words" and "leading" that the graph has."""
        features = feature_space(self.graph)
        return ({"features": features} if features else {}) | text_spaces(self.graph)

    @cached_property
    def typed(self) -> TypedPaths | None:
        return TypedPaths(self.graph, self.relations) if self.relations else None
