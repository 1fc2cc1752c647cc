"""Whether a run's decoder has relations."""

from hgnn_dist.config.schema import Config
from hgnn_dist.links.relations import Relations
from hgnn_dist.runs.data_info import DataInfo


def relations_of(config: Config, info: DataInfo) -> Relations | None:
    """Return the relations of a run's decoder, or None if it takes all edges alike.

    In a graph with neither labels nor direction, there is nothing to tell apart.
    """
    if config.model.decoder != "relations" or not (info.edge_classes or info.directed):
        return None
    return Relations(info.edge_classes, info.directed)
