"""An encoder that reads the types and the direction of edges."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.unused_keys import unused_keys
from tests.samples import config_of, train, train_on

MODEL = {"model.name": "tests.plugins.relational:Relational", "data.directed": True}


def write_pairs(folder, relations=("cites", "likes")):
    """Disjoint edges between nodes that look alike. A node's class is its edge's type and end."""
    folder.mkdir()
    kinds = np.random.default_rng(0).choice(relations, 100)
    edges = pd.DataFrame({"src": range(100), "dst": range(100, 200), "label": kinds})
    labels = [f"{end} of {kind}" for end in ("head", "tail") for kind in kinds]
    edges.to_csv(folder / "edges.csv", index=False)
    nodes = pd.DataFrame({"id": range(200), "label": labels, "features": [[1.0]] * 200})
    nodes.to_parquet(folder / "nodes.parquet")
    return {"data.path": folder, "train.lr": 0.05, "train.epochs": 8, "train.batch_size": 40}


def test_it_solves_what_only_types_and_direction_tell_on_one_worker_and_two(ranks, tmp_path):
    given = write_pairs(tmp_path / "g")
    assert train(tmp_path / "blind", given)["test"]["accuracy"] < 0.4
    one = train(tmp_path / "one", given | MODEL)
    assert one["test"]["accuracy"] == 1
    for sharded in (False, True):
        two = train_on(
            ranks, 2, tmp_path / str(sharded), given | MODEL | {"cluster.sharded": sharded}
        )
        assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-3)
        assert two["test"]["accuracy"] == 1

    other = write_pairs(tmp_path / "other", ("likes", "owns"))["data.path"]
    with pytest.raises(InputError, match="differs in its edge labels"):
        hgnn_dist.predict(tmp_path / "one", graph=other)


def test_it_predicts_links_with_hard_negatives_on_sharded_workers(ranks, tmp_path):
    given = write_pairs(tmp_path / "g") | MODEL | {"task": "link_prediction", "train.epochs": 2}
    given |= {"train.hard_negatives": 0.5, "sampler.fanouts": -1}
    two = train_on(ranks, 2, tmp_path / "two", given | {"cluster.sharded": True})
    one = train(tmp_path / "one", given | {"sampler.backend": "torch"})
    assert len(two["train_loss"]) == len(one["train_loss"]) == 2
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=0.05)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model.relations": 1}, "failed on a test graph: IndexError"),
        ({"data.directed": False}, r"layer\(x, edge_index, block\). This graph gives edge_type.$"),
    ],
)
def test_it_is_tried_with_the_attributes_of_the_graph(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", write_pairs(tmp_path / "g") | MODEL | given)


def test_a_store_from_before_attribute_lists_is_refused(tmp_path):
    hgnn_dist.partition("sir", 1, tmp_path / "store", {"data.sir.nodes": 50})
    file = tmp_path / "store/store.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 1, "edge_classes": [1]}))
    with pytest.raises(InputError, match="Partition its source again"):
        train(tmp_path / "run", {"data.path": file.parent, "model.name": MODEL["model.name"]})


@pytest.mark.parametrize(
    ("given", "idle"),
    [
        ({}, ["data.directed", "data.split_by"]),
        ({"task": "link_prediction"}, ["data.directed"]),
        (MODEL | {"train.pretrain_epochs": 1}, []),
    ],
)
def test_direction_and_time_are_said_to_have_no_effect_where_they_have_none(given, idle):
    config = config_of({"data.directed": True, "data.split_by": "time"} | given)
    assert [note.split()[0] for note in unused_keys(config)] == idle


def test_it_is_the_one_in_the_manual():
    root = Path(__file__).parents[2]
    assert (root / "tests/plugins/relational.py").read_text() in (
        root / "docs/extending.md"
    ).read_text()
