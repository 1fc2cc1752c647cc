import sys

import pytest

from hgnn_dist.graph.dgl_backend import import_dgl


def test_dgl_imports_beside_this_torch_and_once_imported_is_left_alone(monkeypatch):
    dgl = import_dgl()
    assert dgl.graph(([0, 1], [1, 2])).in_degrees().tolist() == [0, 1, 1]
    monkeypatch.setitem(sys.modules, "dgl.graphbolt", pytest)
    assert import_dgl() is dgl
    assert sys.modules["dgl.graphbolt"] is pytest
