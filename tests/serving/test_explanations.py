"""Explanations, against predictions on graphs from whose source a neighbour was really removed."""

import io

import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.cli.commands import run as command
from hgnn_dist.serving import explanations
from tests.growing import assert_same_answers, before_and_new, frames, train_on_frames

GRAPH = EDGES, NODES = frames(480, 2000)
NODE = "n9"


def joins(node, other=None):
    ends = EDGES[["src", "dst"]]
    return (ends == node).any(axis=1) & (other is None or (ends == other).any(axis=1))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    train_on_frames(folder := tmp_path_factory.mktemp("explained") / "run", GRAPH)
    return folder


@pytest.mark.parametrize(
    "settings",
    [{}, {"model.name": "gcn"}, {"model.edge_attributes": True, "data.directed": True}],
    ids=["default", "degrees", "attributes"],
)
def test_a_weight_is_what_the_answer_loses_without_that_neighbour(tmp_path, settings):
    metrics = train_on_frames(run := tmp_path / "run", GRAPH, settings | {"train.epochs": 1})
    assert "model_alone" in metrics["baselines"]["val"]  # so the answers use known labels
    answer = hgnn_dist.predict(run).sort_by("probability").to_pylist()[20]  # an uncertain one
    node = answer["id"]
    found = hgnn_dist.predict(run, nodes=[node], explain=True).to_pandas()
    assert list(found) == ["id", "neighbour", "weight"]
    assert set(found.neighbour) == set(EDGES[joins(node)][["src", "dst"]].stack()) - {node}
    assert found.weight.is_monotonic_decreasing
    assert found.weight.abs().max() > 1e-3  # far above the tolerance below
    for _, neighbour, weight in found.iloc[[0, 1, -1]].itertuples(index=False):
        graph = EDGES[~joins(node, neighbour)], NODES
        after = hgnn_dist.predict(run, graph=graph, nodes=[node], top=3).to_pandas()
        left = after.probability[after.label == answer["label"]].item()
        assert weight == pytest.approx(answer["probability"] - left, abs=1e-5)


def test_a_number_is_explained_by_how_far_it_moves(tmp_path):
    nodes = NODES.assign(label=NODES.index % 3 + np.sin(NODES.index) / 5)
    train_on_frames(run := tmp_path / "run", (EDGES, nodes), {"task": "node_regression"})
    found = hgnn_dist.predict(run, nodes=[NODE], explain=True, top=3).to_pandas()
    graph = EDGES[~joins(NODE, found.neighbour[0])], nodes
    before, after = (hgnn_dist.predict(run, graph=it, nodes=[NODE]) for it in (None, graph))
    moved = before["value"][0].as_py() - after["value"][0].as_py()
    assert (len(found), found.weight[0]) == (3, pytest.approx(moved, abs=1e-5))
    assert found.weight.abs().is_monotonic_decreasing
    assert abs(moved) > 1e-3


def test_the_one_telling_neighbour_of_a_blank_node_comes_first(run):
    """Its other neighbours are new and blank too, and a group of them does not hide it."""
    names = ["blank", *(f"other{it}" for it in range(20))]
    nodes = pd.DataFrame({"id": [*names, "telling"], "features": [[0.0] * 4] * 21 + [[0, 9, 0, 0]]})
    new = pd.DataFrame({"src": "blank", "dst": nodes.id[1:]}), nodes
    model = hgnn_dist.load(run)
    assert model.predict(["blank"], new=new)["label"].to_pylist() == ["birch"]
    alone = model.predict(["blank"], new=new, explain=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(explanations, "MOST_ALONE", 4)
        in_groups = model.predict(["blank"], new=new, explain=True)
    assert alone["neighbour"][0].as_py() == "telling"
    assert (in_groups[:1], len(in_groups)) == (alone[:1], 21)


def test_a_new_node_is_explained_as_in_the_whole_graph(tmp_path):
    before, new = before_and_new(GRAPH, 2)
    train_on_frames(run := tmp_path / "run", before)
    expected = hgnn_dist.predict(run, graph=GRAPH, nodes=["n478", "n479"], explain=True)
    assert_same_answers(hgnn_dist.load(run).predict(new=new, explain=True), expected)


def test_the_command_and_a_loaded_run_agree(run, capfd):
    assert command(["predict", str(run), "--id", NODE, "n8", "--explain", "--top", "2"]) == 0
    printed = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert printed.id.tolist() == [NODE, NODE, "n8", "n8"]
    loaded = hgnn_dist.load(run).predict([NODE, "n8"], explain=True, top=2)
    pd.testing.assert_frame_equal(printed, loaded.to_pandas())


def test_a_node_table_is_explained_and_a_lone_node_has_no_rows(tmp_path):
    graph = EDGES[~joins("n8")], NODES[["id", "label"]]
    train_on_frames(run := tmp_path / "run", graph)
    found = hgnn_dist.predict(run, nodes=["n8", NODE], explain=True)
    assert set(found["id"].to_pylist()) == {NODE}
    assert np.abs(found["weight"]).max() > 0


def test_what_cannot_be_explained_is_refused(run, tmp_path):
    with pytest.raises(InputError, match="Name them with --id"):
        hgnn_dist.predict(run, explain=True)
    with pytest.raises(InputError, match="one worker"):
        hgnn_dist.predict(run, {"cluster.workers": 2}, nodes=[NODE], explain=True)
    train_on_frames(tmp_path / "run", GRAPH, {"task": "link_prediction", "train.epochs": 1})
    with pytest.raises(InputError, match="task=link_prediction"):
        hgnn_dist.predict(tmp_path / "run", nodes=[NODE], explain=True)
