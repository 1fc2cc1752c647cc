"""Keep a few bytes from claiming more nodes than memory holds."""

from hgnn_dist.datasets.readers.lines import Lines

FREE_NODES = 2_000_000
NODES_PER_ROW = 100


def check_declared_size(declaration: Lines, nodes: int, rows: int) -> None:
    """Refuse the first of some lines if it declares far more nodes than a file's rows can join."""
    if nodes > FREE_NODES + NODES_PER_ROW * rows:
        fault = f"declares {nodes:,} nodes, but only {rows:,} rows follow. Correct the size"
        raise declaration.error(0, fault)
