"""The formats in which other graph tools and repositories exchange graphs."""

from hgnn_dist.datasets.readers.exchange import graphml
from hgnn_dist.datasets.readers.format import Format

FORMATS: tuple[Format, ...] = ()
ONE_FILE = (graphml.FORMAT,)
