"""Which triples are scored, and what they are set against."""

import numpy as np
import pandas as pd
import pytest

from hgnn_dist.distributed.group import Group
from hgnn_dist.links.questions import draw_questions
from hgnn_dist.links.relations import Relations
from hgnn_dist.store import fields
from tests.links import graphs
from tests.links.test_ranking_runs import shipped
from tests.rich_graphs import ids_of
from tests.samples import task_of, train


def clans(count=24):
    """Every node has one of four relations to every other."""
    pairs = [(a, b) for a in range(count) for b in range(count) if a != b]
    rows = [(a, f"r{(a - b) % 4}", b) for a, b in pairs]
    return pd.DataFrame(rows, columns=["src", "label", "dst"])


def test_a_typed_graph_needs_no_unlinked_pairs(tmp_path):
    given = shipped("knowledge_graph", graphs.write(tmp_path / "data", clans()))
    result = train(tmp_path / "run", given | {"train.epochs": 25, "train.batch_size": 64})
    assert result["test"]["mrr"] > 2 * max(it["mrr"] for it in result["baselines"]["test"].values())


@pytest.mark.parametrize("directed", [True, False])
def test_a_held_out_copy_of_a_training_triple_is_not_asked(tmp_path, directed):
    triples, drawn = graphs.families(), []
    copies = triples.query("split == 'train'")[:40].assign(split="test")
    if not directed:
        copies = copies.assign(src=copies.dst, dst=copies.src)
    for name, edges in (("given", triples), ("copied", pd.concat([triples, copies]))):
        graph = graphs.view(graphs.write(tmp_path / name, edges), directed=directed)
        relations = Relations(graph.store.manifest.edge_classes, directed)
        drawn.append(len(draw_questions(graph, relations, "test", 9999).targets.values))
    assert drawn == [2 * (triples.split == "test").sum()] * 2


def pairs_of(path):
    parts = task_of(shipped("knowledge_graph", path), Group())
    return parts.graph, np.concatenate(list(parts.evaluator._pairs.own("test")))


def test_a_wrong_tail_is_of_the_side_of_the_right_one(tmp_path):
    graph, rows = pairs_of(graphs.write(tmp_path / "shop", graphs.shoppers().assign(label="buys")))
    sides = graph.local(fields.NODE_TYPE)[rows[:, :2]]
    assert (sides[:, 0] != sides[:, 1]).all()
    assert rows[:, 3].mean() == 0.5


def test_a_wrong_tail_makes_no_true_triple(tmp_path):
    graph, rows = pairs_of(graphs.write(tmp_path / "clans", clans()))
    heads, tails = ids_of(graph.store)[rows[:, :2]].astype(int).T
    labels, reverse = np.divmod(rows[:, 2] - 2, 2)
    is_true = np.where(reverse, tails - heads, heads - tails) % 4 == labels
    assert (heads != tails).all()
    assert (is_true == rows[:, 3]).all()
