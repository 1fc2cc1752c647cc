import numpy as np
import pandas as pd
import pytest

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import source_of
from hgnn_dist.encoding.encode import encode_features


@pytest.fixture
def save(tmp_path_factory):
    """Save columns as the nodes of a ring, and return the folder."""

    def write(columns, ending="csv"):
        folder, nodes = tmp_path_factory.mktemp("graph"), pd.DataFrame(columns)
        nodes.insert(0, "id", nodes.pop("id") if "id" in nodes else range(len(nodes)))
        edges = pd.DataFrame({"src": nodes["id"], "dst": np.roll(nodes["id"], 1)})
        edges.to_csv(folder / "edges.csv", index=False)
        getattr(nodes, f"to_{ending}")(folder / f"nodes.{ending}", index=False)
        return folder

    return write


@pytest.fixture
def encode():
    """Return a source's features, encoding and notes. Other keywords are `data.columns` keys."""

    def run(given, encoding=None, fit_on=None, scale="auto", encoder="hashed", **columns):
        data = DataConfig(columns=columns, scale=scale, text_encoder=str(encoder))
        source = source_of(given, data, Reading(encoding=encoding))
        graph = source.read()
        fit_on = np.ones(graph.num_nodes, bool) if fit_on is None else fit_on
        graph, encoding = encode_features(graph, source, fit_on)
        features = None if graph.features is None else graph.features[:]
        return features, encoding, " ".join(graph.notes)

    return run
