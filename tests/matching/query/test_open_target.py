import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pyarrow as pa
import pytest

import hgnn_dist
from tests.samples import train

EDGE = "(a)--(b)"


@pytest.fixture
def people(tmp_path):
    (folder := tmp_path / "people").mkdir()
    (folder / "edges.csv").write_text("src,dst\n1,2\n2,3\n")
    (folder / "nodes.csv").write_text("id,name,label\n1,Ada,x\n2,Bo,x|y\n3,Cy,\n")
    return folder


def test_an_open_target_needs_its_files_only_for_a_new_column(people):
    opened = hgnn_dist.load_target(people)
    hgnn_dist.match(opened, [EDGE], columns="name")
    shutil.rmtree(people)
    (answer,) = hgnn_dist.match(opened, [EDGE], at={"a": 3}, columns="name", table=True)
    assert answer["example"]["columns"] == {"name": ["Cy", "Bo"]}
    row = {"query": "pattern1", "a": 3, "a.name": "Cy", "b": 2, "b.name": "Bo"}
    assert answer["table"].to_pylist() == [row]
    with pytest.raises(hgnn_dist.InputError, match="has changed since it was loaded"):
        hgnn_dist.match(opened, [EDGE], columns="label")


def test_a_query_that_has_changed_is_read_again(people, tmp_path):
    opened, graph, file = hgnn_dist.load_target(people), nx.path_graph(2), tmp_path / "q.txt"
    file.write_text("a b\nb a\n")
    assert [it["count"] for it in hgnn_dist.match(opened, [graph, file])] == [4, 4]
    graph.add_edge(1, 2)
    file.write_text("a b\nb c\n")
    assert [it["count"] for it in hgnn_dist.match(opened, [graph, file])] == [2, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"directed": True}, "Give directed=True to load_target"),
        ({"overrides": {"data.columns.label": "name"}}, "Give the key to load_target"),
        ({"overrides": {"cluster.sharded": True}, "workers": 2}, "an open target cannot be used"),
    ],
)
def test_an_open_target_is_not_read_another_way(people, options, message):
    with pytest.raises(hgnn_dist.InputError, match=message):
        hgnn_dist.match(hgnn_dist.load_target(people), [EDGE], **options)


def test_a_node_matches_any_of_its_labels_in_files_and_in_a_store(people, tmp_path):
    keys = {"data.columns.label_separator": "|"}
    hgnn_dist.partition(people, 2, tmp_path / "store", keys)
    either = nx.empty_graph(1)
    either.nodes[0]["label"] = ["y", "z"]
    for source in people, tmp_path / "store":
        found = hgnn_dist.match(source, ["(:x)", "(:x:y)", "(:!x)", "(:x)--(:y)", either], keys)
        assert [it["count"] for it in found] == [2, 1, 1, 1, 1]


def test_types_with_their_own_ids():
    opened = hgnn_dist.load_target(pa.table({"user": [1, 1, 2], "item": [1, 2, 1]}))
    assert hgnn_dist.match(opened, [EDGE], at={"a": 1})[0]["count"] == 4
    (answer,) = hgnn_dist.match(opened, ["(a)--(b:user)"], at=["a=item:2"], table=True)
    assert answer["table"].to_pylist() == [{"query": "pattern1", "a": 2, "a.type": "item", "b": 1}]


def test_a_models_index_stays_open(tmp_path):
    data = {"task": "subgraph_matching", "data.path": "synthetic", "data.synthetic.graphs": 20}
    brief = {"matching.steps_per_epoch": 1, "matching.eval_pairs": 30, "model.name": "monotone"}
    train(tmp_path / "run", data | brief | {"train.epochs": 1})
    opened = hgnn_dist.load_target(nx.petersen_graph(), model=tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    (answer,) = hgnn_dist.match(opened, [nx.cycle_graph(5)], at={0: 7}, columns="id")
    assert answer["count"] == 12
    assert answer["places"][0]["columns"] == {"id": answer["places"][0]["anchor"]}


def test_dblp_with_its_communities(dataset):
    opened = hgnn_dist.load_target(dataset("com-dblp"))
    assert hgnn_dist.match(opened, [nx.cycle_graph(3)])[0]["count"] == 13_346_310


def test_a_search_without_a_model_does_not_load_torch():
    code = "import sys, hgnn_dist.api.match_search; print('torch' in sys.modules)"
    root = Path(hgnn_dist.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b"False"
