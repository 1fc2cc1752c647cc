import subprocess
import sys
from pathlib import Path

import pytest

import hgnn_dist
from hgnn_dist.errors import InputError
from hgnn_dist.graph.readers import read_graph, source_files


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
        (["nodes.csv"], ".", "has nodes.csv but no edges file"),
        (["data.noun", "data.verb", "data.adj"], ".", "no data.adv file"),
        (["edges.csv", "nodes.csv"], "nodes.csv", "Give its folder"),
    ],
)
def test_unrecognised_paths(write, function, names, path, message):
    with pytest.raises(InputError, match=message):
        function(write(dict.fromkeys(names, "")) / path)


def test_folder_in_place_of_a_file(tmp_path):
    (tmp_path / "edges.parquet").mkdir()
    with pytest.raises(InputError, match="is not a regular file"):
        source_files(tmp_path)


def test_node_file_in_another_format_is_pointed_out(write):
    graph = read_graph(write({"edges.csv": "1,2\n", "nodes.xlsx": b"?"}))
    assert graph.notes == ("File not read: nodes.xlsx.",)


def test_import_loads_no_heavy_library():
    code = (
        "import sys, hgnn_dist.graph.readers; print({'torch', 'dgl', 'scipy'} & set(sys.modules))"
    )
    root = Path(hgnn_dist.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"set()"
