import subprocess
import sys
from pathlib import Path

import pytest

import hgnn_dist
from hgnn_dist.datasets.readers import read_graph, source_files
from hgnn_dist.errors import InputError


def test_source_files_lists_what_is_read_without_parsing_it(write):
    folder = write({"nodes.parquet": b"?", "Edges.CSV.gz": b"?", "README": "", "._a.edges.csv": ""})
    assert source_files(folder) == [folder / "Edges.CSV.gz", folder / "nodes.parquet"]
    assert source_files(folder / "Edges.CSV.gz") == [folder / "Edges.CSV.gz"]


@pytest.mark.parametrize("function", [read_graph, source_files])
@pytest.mark.parametrize(
    ("names", "path", "message"),
    [
        ([], "absent", "absent: no such file or folder"),
        (["graph.txt"], ".", "no graph recognised in this folder. Expected edges.parquet"),
        (["edges.csv", "edges.parquet"], ".", "both edges.csv and edges.parquet"),
        (["edges.csv", "nodes.csv", "nodes.tsv"], ".", "both nodes.csv and nodes.tsv"),
        (["edges.csv", "airport.p"], ".", "Give each its own folder"),
        (["data.noun", "data.verb", "data.adj"], ".", "no data.adv file"),
        (["data.noun", "data.verb"], "data.noun", "Give its folder"),
        (["a.csv", "b.csv"], ".", "no graph recognised"),
        (["a.edgelist", "labels.txt"], ".", "give the path of the file"),
        (["X_A.txt", "X_node_labels.txt"], ".", "has X_A.txt but no graph_indicator file"),
        (["train.txt", "train2id.txt"], ".", "both train.txt and train2id.txt"),
    ],
)
def test_unrecognised_paths(write, function, names, path, message):
    with pytest.raises(InputError, match=message):
        function(write(dict.fromkeys(names, "")) / path)


def test_folder_in_place_of_a_file(tmp_path):
    (tmp_path / "edges.csv").mkdir()
    with pytest.raises(InputError, match="is not a regular file"):
        source_files(tmp_path)


def test_node_file_in_another_format_is_pointed_out(write):
    graph = read_graph(write({"edges.csv": "1,2\n", "nodes.xlsx": b"?"}))
    assert graph.notes == ("File not read: nodes.xlsx.",)


@pytest.mark.parametrize("name", ["train.txt", "test.txt", "query_a.txt"])
def test_a_lone_file_with_a_common_name_is_an_edge_list(write, pairs, name):
    assert pairs(read_graph(write({name: "1 2\n"}) / name)) == [(1, 2)]


def test_common_names_do_not_compete_with_tables(write):
    names = ["edges.csv", "train.txt", "q.graph", "r.graph", "q_a.txt", "r_a.txt"]
    folder = write(dict.fromkeys(names, ""))
    assert source_files(folder) == [folder / "edges.csv"]


@pytest.mark.parametrize(
    "files",
    [
        {"q.graph": "t 1 0\nv 1 4 0\n"},
        {"edges.csv": "1,1\n"},
        {"edges.csv": "src,dst,label\n", "nodes.csv": "id\n1\n"},
        {"edges.parquet": {"src": [], "dst": []}, "nodes.parquet": {"id": [1]}},
        {"q_A.txt": "", "q_edge_labels.txt": "", "q_graph_indicator.txt": "1\n"},
        {"train.txt": "0\n", "entity2id.txt": "1\n1 0\n"},
    ],
)
def test_one_node_is_a_graph_only_on_request(write, refusal, files):
    graph = read_graph(write(files), allow_no_edges=True)
    assert (graph.ids.to_pylist(), graph.edges.shape) == ([1], (0, 2))
    assert "has no edges" in refusal(write(files))


@pytest.mark.parametrize(
    "files",
    [
        {"q.graph": ""},
        {"q.graph": "t 0 0\n"},
        {"q.graph": "t # -1\n"},
        {"edges.csv": "src,dst\n"},
        {"edges.csv": "source,target\n"},
        {"edges.csv": "src,dst\n", "nodes.csv": "id\n"},
        {"edges.parquet": {"src": [], "dst": []}},
        {"q_A.txt": "", "q_graph_indicator.txt": ""},
        {"train.txt": "0\n"},
    ],
)
def test_no_nodes_is_never_a_graph(write, files):
    with pytest.raises(InputError, match="is empty"):
        read_graph(write(files), allow_no_edges=True)


def test_import_loads_no_heavy_library():
    code = (
        "import sys, hgnn_dist.datasets.readers\n"
        "print({'torch', 'dgl', 'scipy', 'networkx', 'pandas', 'pooch'} & set(sys.modules))"
    )
    root = Path(hgnn_dist.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"set()"


def test_a_folder_with_one_table_says_what_it_left_out(write):
    graph = read_graph(write({"links.csv": "1,2\n", "about.json": "{}", "README": ""}))
    assert graph.notes == ("Read links.csv, and not about.json.",)
