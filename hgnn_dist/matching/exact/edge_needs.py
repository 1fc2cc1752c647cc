"""What a query asks of the arcs between two of its nodes, and how a target's arcs compare."""

from collections.abc import Mapping
from typing import NamedTuple

# All the arcs between two nodes, as seen from one of them: a set of (is incoming, edge label).
EdgeType = frozenset[tuple[bool, str | None]]
# A query's label -> the labels that it allows. One that is not listed allows only itself.
Alternatives = Mapping[str, frozenset[str]]


class Arc(NamedTuple):
    """An arc of a query, as seen from one end. None allows either direction, or any label."""

    incoming: bool | None
    labels: frozenset[str] | None

    def allows(self, incoming: bool, label: str | None) -> bool:
        return self.incoming in (None, incoming) and (self.labels is None or label in self.labels)


class EdgeNeeds(NamedTuple):
    """The arcs that must join two nodes' images, and those that must not."""

    present: frozenset[Arc] = frozenset()
    absent: frozenset[Arc] = frozenset()

    @classmethod
    def of(cls, edge_type: EdgeType, alternatives: Alternatives) -> "EdgeNeeds":
        arcs = (
            Arc(incoming, None if label is None else alternatives.get(label, frozenset([label])))
            for incoming, label in edge_type
        )
        return cls(frozenset(arcs))

    def lacking(self, target: EdgeType) -> list[Arc]:
        """Return the arcs that must be present, and that allow none of the target's."""
        return [arc for arc in self.present if not any(arc.allows(*it) for it in target)]

    def forbids(self, target: EdgeType, induced: bool) -> bool:
        """Return whether the target has an arc that must be absent.

        If `induced`, that is any which the present arcs do not allow.
        """
        if induced and not all(any(arc.allows(*it) for arc in self.present) for it in target):
            return True
        return any(arc.allows(*it) for arc in self.absent for it in target)
