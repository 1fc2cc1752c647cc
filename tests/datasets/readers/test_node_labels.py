import pytest

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import read_graph


@pytest.fixture
def read(write):
    def with_labels(cells, separator=""):
        nodes = {"id": [1, 2, 3], "label": cells}
        folder = write({"edges.csv": "1,2\n", "nodes.parquet": nodes})
        return read_graph(folder, DataConfig(columns=ColumnsConfig(label_separator=separator)))

    return with_labels


@pytest.mark.parametrize(
    ("cells", "separator", "classes"),
    [
        ([["b", "a"], None, ["b"]], "", ("a", "b")),
        ([[10, 9], [], [10]], "", (9, 10)),
        ([[1, 1], [0, 0], [0, 1]], "", (0, 1)),
        (["['b, c', \"a's\"]", "[]", "['b, c']"], "", ("a's", "b, c")),
        (["['b' 'a']", None, "['b']"], "", ("a", "b")),
        (['["\\u00e9","NA"]', "", '["\\u00e9"]'], "", ("NA", "é")),
        (["[10, 9]", "", "[10]"], "", (9, 10)),
        (["[10.  9.]", "", "[10.]"], "", (9, 10)),
        (["[b c, a]", "[]", "[b c]"], "", ("a", "b c")),
        (["{7,007}", "{}", "{7}"], "", ("007", "7")),
        (["b | a|", " ", "b"], "|", ("a", "b")),
        (["10 9", None, "10"], " ", (9, 10)),
    ],
)
def test_ways_to_give_several_labels(read, cells, separator, classes):
    graph = read(cells, separator)
    assert (graph.labels, graph.classes) == (None, classes)
    assert graph.memberships.tolist() == [[0, 0], [0, 1], [2, 1]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([["a", "a"], [], ["b"]], ["a", None, "b"]),
        (["['a']", "[]", "['b']"], ["a", None, "b"]),
        ([[0, 0, 1], [0, 0, 0], [1, 0, 0]], [2, None, 0]),
        (["[Na+]", "[Cl-]", "[K+]"], ["[Na+]", "[Cl-]", "[K+]"]),
        (["[Bacillus] sp.", "[1]", "a, b"], ["[Bacillus] sp.", "[1]", "a, b"]),
        (["[exit()]", "[1+1]", None], ["[exit()]", "[1+1]", None]),
    ],
)
def test_one_label_each_gives_no_memberships(read, labels, cells, expected):
    graph = read(cells)
    assert (labels(graph), graph.memberships) == (expected, None)


def test_joined_labels_are_pointed_out(read):
    assert "set data.columns.label_separator=';'" in read(["a;b", "a", "c"]).notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nodes.csv", 'id,label\n1,"[1, 2]"\n2,"[1, 2"\n', "line 3: label '[1, 2' is not a list"),
        ("nodes.parquet", {"id": [1, 2], "label": [[1, 2], [0.5]]}, "row 2: label 0.5"),
    ],
)
def test_faults_are_placed(write, refusal, name, content, message):
    assert message in refusal(write({"edges.csv": "1,2\n", name: content}))
