import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hgnn_dist.errors import InputError
from hgnn_dist.graph.readers import read_graph


@pytest.fixture
def write(tmp_path):
    """Write files into one folder and return it: a dict as Parquet, text or bytes as they are."""

    def write_files(files):
        for name, content in files.items():
            if isinstance(content, dict):
                pq.write_table(pa.table(content), tmp_path / name, row_group_size=2)
                continue
            if isinstance(content, str):
                content = content.encode()
                content = gzip.compress(content) if name.lower().endswith(".gz") else content
            (tmp_path / name).write_bytes(content)
        return tmp_path

    return write_files


@pytest.fixture
def refusal():
    """Return the one-line message with which a path is refused."""

    def message(path):
        with pytest.raises(InputError) as caught:
            read_graph(path)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message


@pytest.fixture
def pairs():
    """Return a graph's edges as a sorted list of pairs of the user's ids."""

    def named(graph):
        ids = graph.ids.to_pylist()
        return sorted(tuple(sorted((ids[u], ids[v]))) for u, v in graph.edges)

    return named
