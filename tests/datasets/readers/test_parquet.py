import pandas as pd
import pyarrow as pa
import pytest

from hgnn_dist.datasets.readers import read_graph, source_files


def test_a_folder_of_parts(write, arcs):
    parts = {
        "part.0.parquet": {"src": pa.array([], pa.int64()), "dst": [], "label": []},
        "part.2.parquet": {"src": pa.array([1], pa.int32()), "dst": [2], "label": [None]},
        "part.10.parquet": {"dst": [2**40], "src": [2], "label": ["a"]},
    }
    markers = {"_SUCCESS": "", ".part.2.parquet.crc": "?", "_temporary/part.3.parquet": "?"}
    folder = write({f"edges.parquet/{name}": part for name, part in (parts | markers).items()})
    for path in (folder, folder / "edges.parquet"):
        assert arcs(read_graph(path)) == [(1, 2, None), (2, 2**40, "a")]
        assert {file.name for file in source_files(path)} == set(parts)


def test_columns_in_the_names_of_folders(write, labels):
    nodes = {"id": [1, 2, 3], "label": ["007", "7", "a/b"], "split": ["test", None, "train"]}
    folder = write({"edges.csv": "1,2\n"})
    pd.DataFrame(nodes).to_parquet(folder / "nodes.parquet", partition_cols=["label", "split"])
    graph = read_graph(folder)
    found = zip(graph.ids.to_pylist(), labels(graph), graph.split.tolist(), strict=True)
    assert sorted(found) == [(1, "007", 2), (2, "7", -1), (3, "a/b", 0)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b", {"src": [1], "dst": [2], "label": [3]}, "b: has other columns than a"),
        ("b", {"src": ["x"], "dst": [2]}, "its parts differ in the type of src"),
        ("b", {"src": [None], "dst": [2]}, "edges.parquet, row 2: src is blank"),
        ("b", b"PAR1", "b: cannot be read as Parquet"),
        ("_delta_log/0.json", "{}", "is a Delta table"),
    ],
)
def test_faults_are_named(write, refusal, name, content, message):
    parts = {"edges.parquet/a": {"src": [1], "dst": [2]}, f"edges.parquet/{name}": content}
    assert message in refusal(write(parts))


def test_a_folder_with_no_parts(write, refusal):
    assert "no Parquet parts" in refusal(write({"edges.parquet/_SUCCESS": ""}))


def test_a_date_may_lie_beyond_the_range_of_nanoseconds(write):
    path = write(
        {"edges.parquet": {"src": [1, 2], "dst": [2, 3], "time": ["1970-01-02", "9999-12-31"]}}
    )
    assert read_graph(path).source_arcs.times.tolist() == [86_400, 253_402_214_400]
