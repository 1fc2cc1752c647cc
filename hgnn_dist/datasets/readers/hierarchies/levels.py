"""A hierarchy kept as a table with a column for each level, or with a column of paths."""

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.opened import OpenTable
from hgnn_dist.graph.graph import Graph


def names_levels(header: list[str], data: DataConfig) -> bool:
    """Tell whether a header is that of such a table."""
    return False


def read_levels(table: OpenTable, data: DataConfig) -> Graph:
    raise NotImplementedError
