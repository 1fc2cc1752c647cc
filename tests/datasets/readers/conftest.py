import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hgnn_dist.config import settings
from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING


@pytest.fixture
def write(tmp_path):
    """Write files into one folder and return it: a dict as Parquet, text or bytes as they are."""

    def write_files(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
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
def read(write):
    """Read a text as g.csv, or a dict of files as a folder, with dotted `data.*` keys."""

    def read_files(given, keys=None):
        path = write({"g.csv": given}) / "g.csv" if isinstance(given, str) else write(given)
        return read_graph(path, settings.data_only(keys or {}, "reading"))

    return read_files


@pytest.fixture
def refusal():
    """Return the one-line message with which a path is refused."""

    def message(path, **columns):
        with pytest.raises(InputError) as caught:
            read_graph(path, DataConfig(columns=ColumnsConfig(**columns)))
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


@pytest.fixture
def arcs():
    """Return a graph's arcs in order, as (source, destination, label) in the user's names."""

    def named(graph):
        ids, (ends, labels, classes, *_) = graph.ids.to_pylist(), graph.arcs
        codes = [MISSING] * len(ends) if labels is None else labels
        return [
            (ids[u], ids[v], None if code == MISSING else classes[code])
            for (u, v), code in zip(ends, codes, strict=True)
        ]

    return named


@pytest.fixture
def labels():
    """Return the user's label of each node."""
    return lambda graph: [None if code == MISSING else graph.classes[code] for code in graph.labels]


@pytest.fixture(params=["clean", "Windows", "blank rows", "tabs", "extra spaces"])
def resave(request):
    """Rewrite a text in one of the ways that must not change what it says."""
    return {
        "clean": lambda text: text,
        "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        "blank rows": lambda text: "\n" + text.replace("\n", "\n \n"),
        "tabs": lambda text: text.replace(" ", "\t"),
        "extra spaces": lambda text: " " + text.replace(" ", "   ").replace("\n", "  \n "),
    }[request.param]
