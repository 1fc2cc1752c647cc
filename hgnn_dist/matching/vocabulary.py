"""The labels that a model was trained with, and any graph expressed in them."""

from typing import NamedTuple

import numpy as np
import torch

from hgnn_dist.block import Block
from hgnn_dist.matching.cycles import count_cycles
from hgnn_dist.matching.labelled import Kind, LabelledGraph, label_text
from hgnn_dist.matching.patches import Coded, Patches, union
from hgnn_dist.models.order import Anchored, OrderEncoder

# Relations are bits of an int64. Beyond that they share bits, which can only make a query fit
# more easily: a verified negative stays one, and the monotone encoder's "no" stays certain.
MAX_RELATIONS = 63


class Vocabulary(NamedTuple):
    classes: list[str]
    edge_classes: list[str]
    directed: bool

    @classmethod
    def of(cls, data: dict) -> "Vocabulary":
        """From a run's record of its data."""
        classes, edge_classes = (
            list(map(label_text, data[key])) for key in ("classes", "edge_classes")
        )
        return cls(classes, edge_classes, data["directed"])

    @property
    def labels(self) -> int:
        """The classes, and one more for any other label or none. The code after that is `any`."""
        return len(self.classes) + 1

    @property
    def relations(self) -> int:
        """Being joined at all; then, if they are known, each direction and each label in it."""
        ways = 1 + self.directed
        return min(1 + ways * (self.directed + len(self.edge_classes)), MAX_RELATIONS)

    def code(self, graph: LabelledGraph, query: bool = False) -> Coded:
        other = len(self.classes)
        codes = {name: code for code, name in enumerate(self.classes)}
        labels = graph.labels_in(codes, other, other + query)
        slots = {
            name: slot for slot, name in enumerate([None] * self.directed + [*self.edge_classes])
        }

        def bits(kind: Kind) -> int:
            relations = {
                (1 + self.directed) * slots[name] + (inward and self.directed)
                for inward, label in kind
                for name in (None, label)
                if name in slots
            }
            return 1 + sum({2 << (relation % (MAX_RELATIONS - 1)) for relation in relations})

        relations = np.array([bits(kind) for kind in graph.kinds])[graph.arrays.kinds]
        return Coded(graph.arrays.indptr, graph.arrays.indices, relations, labels)


def anchored(
    graph: Coded, sizes: np.ndarray, targets: int, model: OrderEncoder | type[OrderEncoder]
) -> Anchored:
    """The model's input, from a union of graphs whose first `targets` are targets."""
    # A Siamese encoder must not be told the side, so only the monotone one gets upper bounds.
    lengths, targets = model.cycle_lengths, targets * model.monotone
    starts = np.r_[0, sizes.cumsum()]
    sides = (0, starts[targets], lengths, True), (starts[targets], starts[-1], lengths, False)
    counts = np.concatenate([count_cycles(graph.indptr, graph.indices, *side) for side in sides])
    indptr, indices, relations, labels = map(torch.from_numpy, graph)
    return Anchored(
        Block(indptr, indices),
        relations,
        labels,
        torch.from_numpy(counts),
        torch.from_numpy(starts),
    )


def anchored_patches(targets: Patches, queries: Patches, model: type[OrderEncoder]) -> Anchored:
    both = Patches.join(targets, queries)
    return anchored(union(both), both.sizes, len(targets.sizes), model)
