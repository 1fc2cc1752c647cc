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


@pytest.mark.parametrize(
    ("target", "query", "name"), [(SEVERAL, PATH, "the Arrow table"), (PATH, SEVERAL, "query_0")]
)
def test_several_labels_are_refused(target, query, name):
    with pytest.raises(hgnn_dist.InputError, match=f"{name}: has nodes with several labels"):
        hgnn_dist.match(target, [query])


def test_a_query_has_the_targets_column_names_or_the_usual_ones():
    own = PATH.rename_columns(["a", "b"])
    keys = {"data": {"columns": {"src": "a", "dst": "b"}}}
    assert [it["count"] for it in hgnn_dist.match(own, [own, PATH], keys)] == [2, 2]
    with pytest.raises(hgnn_dist.InputError, match="The keys describe the target"):
        hgnn_dist.match(own, [PATH.rename_columns(["p", "q"])], keys)
