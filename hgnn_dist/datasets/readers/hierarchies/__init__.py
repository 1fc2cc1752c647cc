"""The formats in which hierarchies are kept. Every edge leads from a child to its parent."""

from hgnn_dist.datasets.readers.hierarchies import (
    closure,
    ncbi,
    newick,
    obo,
    paths,
    semeval,
    unread,
)

FORMATS = (ncbi.FORMAT, semeval.FORMAT)
# Paths come last, since the other formats also hold marks such as ">" and "/".
ONE_FILE = (obo.FORMAT, closure.FORMAT, unread.FORMAT, newick.FORMAT, paths.FORMAT)
