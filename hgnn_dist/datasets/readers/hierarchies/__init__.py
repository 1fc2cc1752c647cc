"""The formats in which hierarchies are kept. Every edge leads from a child to its parent."""

from hgnn_dist.datasets.readers.format import Format
from hgnn_dist.datasets.readers.hierarchies import ncbi

FORMATS = (ncbi.FORMAT,)
ONE_FILE: tuple[Format, ...] = ()
