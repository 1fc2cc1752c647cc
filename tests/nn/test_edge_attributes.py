"""Training and answering with `model.edge_attributes`."""

import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.distributed.group import Group
from hgnn_dist.store import fields
from tests.nn.test_relational_plugin import write_pairs
from tests.rich_graphs import events, pairs_in
from tests.samples import config_of, task_of, train, train_on

TYPED = {"model.edge_attributes": True, "data.directed": True}


@pytest.mark.parametrize("model", ["hgcn", "sage"])
def test_it_solves_what_only_types_and_direction_tell(tmp_path, model):
    given = write_pairs(tmp_path / "g") | {"model.name": model}
    assert train(tmp_path / "blind", given)["test"]["accuracy"] < 0.4
    assert train(tmp_path / "typed", given | TYPED)["test"]["accuracy"] == 1


def write_votes(folder, unit=1.0):
    """A node's class is that of its heavier neighbour. Its other neighbour has the other class."""
    folder.mkdir()
    labels = np.random.default_rng(0).integers(2, size=200)
    edges = {"src": [*range(200)] * 2, "dst": [*(200 + labels), *(201 - labels)]}
    pd.DataFrame(edges | {"weight": np.repeat([4 * unit, unit], 200)}).to_csv(
        folder / "edges.csv", index=False
    )
    features = [[0.0, 0.0]] * 200 + [[1.0, 0.0], [0.0, 1.0]]
    nodes = {
        "id": range(202),
        "features": features,
        "label": [*np.take(["a", "b"], labels), None, None],
    }
    pd.DataFrame(nodes).to_parquet(folder / "nodes.parquet")
    return {"data.path": folder, "model.layers": 1, "train.lr": 0.1, "train.batch_size": 20}


def test_it_solves_what_only_weights_tell_whatever_their_unit(tmp_path):
    given, weighted = write_votes(tmp_path / "g"), {"model.edge_attributes": True}
    assert train(tmp_path / "blind", given)["test"]["accuracy"] < 0.7
    small = train(tmp_path / "small", given | weighted)
    large = train(tmp_path / "large", write_votes(tmp_path / "h", 1e30) | weighted)
    assert small["test"]["accuracy"] == 1
    assert large["train_loss"] == pytest.approx(small["train_loss"], abs=1e-5)


def test_a_negative_weight_is_refused(tmp_path):
    given = write_votes(tmp_path / "g", -0.5) | {"model.edge_attributes": True}
    with pytest.raises(InputError, match="an edge of weight -2"):
        train(tmp_path / "run", given)
    assert not (tmp_path / "run").exists()
    train(tmp_path / "run", given | {"data.columns.weight": "none"})


def test_a_graph_without_attributes_trains_as_without_the_key(tmp_path):
    given = write_votes(tmp_path / "g") | {"data.columns.weight": "none"}
    with_key = train(tmp_path / "a", given | {"model.edge_attributes": True})
    assert with_key["train_loss"] == train(tmp_path / "b", given)["train_loss"]


def test_aggregation_at_the_origin_is_refused():
    with pytest.raises(InputError, match=r"needs model\.aggregation=local"):
        config_of(TYPED | {"model.aggregation": "origin"})


def test_another_graphs_labels_are_looked_up_by_name(tmp_path):
    train(tmp_path / "run", write_pairs(tmp_path / "g") | TYPED)
    write_pairs(tmp_path / "fewer", ["likes"])
    found = hgnn_dist.predict(tmp_path / "run", graph=tmp_path / "fewer")["label"].to_pylist()
    assert found == ["head of likes"] * 100 + ["tail of likes"] * 100

    write_pairs(tmp_path / "more", ["likes", "owns"])
    with pytest.raises(InputError, match=r"edge label .owns."):
        hgnn_dist.predict(tmp_path / "run", graph=tmp_path / "more")
    file = tmp_path / "fewer/edges.csv"
    pd.read_csv(file)[["src", "dst"]].to_csv(file, index=False)
    with pytest.raises(InputError, match="differs in its edge labels"):
        hgnn_dist.predict(tmp_path / "run", graph=tmp_path / "fewer")


def write_events(folder, table):
    folder.mkdir()
    table.to_csv(folder / "edges.csv", index=False)
    given = {"data.path": folder, "task": "link_prediction", "sampler.fanouts": -1}
    return given | TYPED | {"model.residual": True, "train.batch_size": 64}


@pytest.mark.parametrize("sharded", [False, True])
def test_one_worker_and_two_give_the_same_losses(ranks, tmp_path, sharded):
    given = write_events(tmp_path / "g", events(120))
    one = train(tmp_path / "one", given)
    two = train_on(ranks, 2, tmp_path / "two", given | {"cluster.sharded": sharded})
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-5)
    assert two["replica_max_diff"] == 0


def test_no_held_out_arc_carries_a_message_in_either_direction(tmp_path):
    """Each arc has a label of its own, so a message names the arc that it came from."""
    table = events(120).drop(columns="time").assign(label=range(700))
    parts = task_of(write_events(tmp_path / "g", table), Group())
    objective, used = parts.task.objective(parts.context, parts.model), set()
    for batch in objective.batches(0):
        for block in batch.blocks:
            used |= set(zip(block.edge_type.tolist(), block.edge_reversed.tolist(), strict=True))
    arcs = {int(parts.store.manifest.edge_classes[code]) for code, _ in used}
    training = table[table.split.isin(["train", ""]) & (table.src != table.dst)]
    assert arcs <= set(training.label)
    joined = {frozenset(pair) for pair in table.loc[sorted(arcs), ["src", "dst"]].to_numpy()}
    for split in ("val", "test"):
        scored = pairs_in(parts.store, fields.EDGES[split])
        assert scored
        assert joined.isdisjoint(scored)
    assert len(used) > 1.5 * len(training)
