"""The model of a hierarchy, and what the parts of its task share."""

import torch
from torch import Tensor, nn

from hgnn_dist.config.schema import Config
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.hierarchy.is_a import IsA
from hgnn_dist.hierarchy.placement.new_items import has_text
from hgnn_dist.hierarchy.placement.ranker import Ranker
from hgnn_dist.hierarchy.placement.shortlist import num_signals
from hgnn_dist.hierarchy.polar import Polar
from hgnn_dist.hierarchy.stored import StoredHierarchy
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.task import Context


def stored_hierarchy(config: Config, info: DataInfo, store: Store) -> StoredHierarchy:
    """For `Context.shared`, which reads the hierarchy once on each worker."""
    return StoredHierarchy.of(store, config.data.path)


class HierarchyModel(nn.Module):
    """A point for every node, which every worker holds.

    Attributes:
        tangents: [N, dim] float64 tangent vectors at the origin, in the source's order.
        is_a_roots, is_a_hidden, is_a_output: The arrays of `IsA`.
        ranker: Ranks the parents of new items. None if the run uses no features.
    """

    tangents: Tensor

    def __init__(self, context: Context) -> None:
        super().__init__()
        config = context.config.model
        self.hyperbolic = config.hyperbolic
        shape = context.graph.num_nodes, config.dim
        self.register_buffer("tangents", torch.zeros(shape, dtype=torch.float64))
        for name, array in IsA.blank(config.dim)._asdict().items():
            self.register_buffer(f"is_a_{name}", torch.from_numpy(array))
        signals = num_signals(has_text(context.info.encoding))
        self.ranker = Ranker(config, signals) if context.info.num_features else None

    def points(self) -> Polar:
        return Polar.of(self.tangents.cpu().numpy(), self.hyperbolic)

    def is_a(self) -> IsA:
        return IsA(*(self.get_buffer(f"is_a_{name}").cpu().numpy() for name in IsA._fields))

    def embeddings(self, context: Context) -> Embeddings:
        """Return the points as a table in the store's numbering."""
        graph, rows = context.graph, context.shared(stored_hierarchy).rows
        own = self.tangents.cpu()[torch.tensor(rows[graph.nodes.start : graph.nodes.stop])]
        table = RowTable([own], own.shape[1], graph.bounds, graph.channel, torch.float64)
        return (
            Embeddings(table, "hyperbolic", 1.0)
            if self.hyperbolic
            else Embeddings(table, "euclidean")
        )
