import pytest

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import read_graph


@pytest.fixture
def read(write):
    """Save one file, and read it with some `data.*` settings."""
    return lambda name, text, **data: read_graph(write({name: text}) / name, DataConfig(**data))


@pytest.fixture
def weights():
    """Return each arc's weight by the ids of its ends, which are sorted unless it is oriented."""

    def by_ends(graph):
        ids, arcs = graph.ids.to_pylist(), graph.arcs
        order = tuple if arcs.oriented else lambda ends: tuple(sorted(ends))
        given = [1] * len(arcs.ends) if arcs.weights is None else arcs.weights.tolist()
        return {order((ids[u], ids[v])): w for (u, v), w in zip(arcs.ends, given, strict=True)}

    return by_ends
