import pytest

from hgnn_dist.datasets.readers import read_graph


@pytest.fixture
def links():
    """Return a hierarchy's arcs as a set of (child, parent) in the user's ids."""

    def named(graph):
        assert graph.arcs.hierarchy
        assert not graph.arcs.directed
        ids = graph.ids.to_pylist()
        assert len(set(ids)) == len(ids)
        return {(ids[child], ids[parent]) for child, parent in graph.arcs.ends}

    return named


@pytest.fixture
def texts():
    return lambda graph: dict(zip(graph.ids.to_pylist(), graph.text.to_pylist(), strict=True))


@pytest.fixture
def read(write):
    """Write one file and read it."""
    return lambda content, name="a.txt": read_graph(write({name: content}) / name)
