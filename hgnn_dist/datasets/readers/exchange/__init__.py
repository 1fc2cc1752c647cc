"""The formats in which other graph tools and repositories exchange graphs."""

from hgnn_dist.datasets.readers.exchange import (
    adjacency_list,
    dense_matrix,
    gexf,
    gml,
    graphml,
    konect,
    matrix_market,
    node_link,
    ogb,
    pajek,
    rdf,
    sif,
    unread,
)
from hgnn_dist.datasets.readers.exchange.ogb import refuse_part

__all__ = ["ONE_FILE", "refuse_part"]

# OGB's folders are here too, so that they give way to a graph in tables beside them.
ONE_FILE = (
    graphml.FORMAT,
    gexf.FORMAT,
    gml.FORMAT,
    pajek.FORMAT,
    node_link.FORMAT,
    matrix_market.FORMAT,
    konect.FORMAT,
    sif.FORMAT,
    adjacency_list.FORMAT,
    rdf.FORMAT,
    ogb.FORMAT,
    dense_matrix.FORMAT,
    unread.FORMAT,
)
