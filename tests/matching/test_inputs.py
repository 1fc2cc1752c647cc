import networkx as nx
import pyarrow as pa
import pytest
import scipy.sparse

import hgnn_dist

PATH = pa.table({"src": [1, 2], "dst": [2, 3]})
SEVERAL = PATH, pa.table({"id": [1, 2, 3], "label": [["a", "b"], ["a"], []]})


def test_objects_are_targets_and_queries():
    triangle = scipy.sparse.csr_array([[0, 1, 1], [0, 0, 1], [0, 0, 0]])
    answers = hgnn_dist.match(triangle, [PATH, triangle])
    assert [(a["query"], a["count"]) for a in answers] == [("query_0", 6), ("query_1", 6)]


def test_several_labels_are_never_ignored_silently(caplog):
    assert hgnn_dist.match(SEVERAL, [PATH])[0]["count"] == 2
    assert "Matching ignores its node labels" in caplog.text
    query = nx.empty_graph(1)
    query.nodes[0]["label"] = "a"
    with pytest.raises(hgnn_dist.InputError, match="labels of the query query_0 cannot"):
        hgnn_dist.match(SEVERAL, [query])
    with pytest.raises(hgnn_dist.InputError, match="query_0: has a node with several labels"):
        hgnn_dist.match(PATH, [SEVERAL])


def test_advice_on_column_names_says_where_the_keys_go():
    with pytest.raises(hgnn_dist.InputError, match=r"data\.columns\.src=NAME.*hgnn-dist partition"):
        hgnn_dist.match(pa.table({"a": [1], "b": [2]}), [PATH])
