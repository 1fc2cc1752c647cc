"""A small run of every task and model, and what to ask of it afterwards."""

from functools import cache
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse

from hgnn_dist.nn.column_bag import WIDE_ABOVE
from tests.growing import before_and_new, frames
from tests.links.graphs import shoppers
from tests.tasks.classes.graphs import planted

NODES = 90
(EDGES, TABLE), NEW = before_and_new(frames(NODES + 3, 3 * NODES), 3)
NEW = NEW[0], NEW[1].drop(columns="label")
SOME = {"nodes": ["n1", "n2"]}
PAIRS = {"pairs": [("n1", "n2"), ("n3", "n9")]}
EXPLAIN = {"nodes": ["n1"], "explain": True}


@cache
def graph(kind):
    rng, numbers = np.random.default_rng(0), np.arange(NODES)
    if kind in ("sparse", "wide"):
        width = WIDE_ABOVE + 1 if kind == "wide" else 40
        columns = np.c_[numbers % 3, rng.integers(3, width, NODES)].ravel()
        rows = np.ones(2 * NODES, np.float32), (numbers.repeat(2), columns)
        ends = tuple(EDGES[end].str[1:].astype(int) for end in ("src", "dst"))
        adjacency = scipy.sparse.coo_array((np.ones(len(EDGES)), ends), (NODES, NODES))
        return adjacency, scipy.sparse.csr_array(rows, (NODES, width)), numbers % 3
    if kind == "tree":
        parents = [None, *(f"n{(it - 1) // 5}" for it in numbers[1:])]
        return TABLE[["id", "features"]].assign(parent=parents)
    if kind == "planted":  # large enough for the neighbours' labels to prove their worth
        network, features, classes = planted([0.6, 0.4])
        nodes = {"id": [f"n{it}" for it in network], "features": features, "label": classes}
        return "n" + nx.to_pandas_edgelist(network, "src", "dst").astype(str), pd.DataFrame(nodes)
    if kind == "shoppers":
        return shoppers(30, 30)
    labels = {
        "classes": TABLE.label,
        "rare": np.where(numbers % 6 == 0, "rare", "usual"),
        "several": [[it] + ["tall"] * (it != "ash") for it in TABLE.label],
        "numbers": numbers % 3 + rng.normal(size=NODES),
    }
    return EDGES, TABLE.assign(label=labels[kind])


class Case(NamedTuple):
    """Settings, a kind of `graph`, the options of calls to `predict`, and `resident`."""

    keys: dict
    graph: str = "classes"
    questions: tuple = ({},)
    resident: bool = True


def model(name, **keys):
    return {"model.name": name} | {f"model.{key}": it for key, it in keys.items()}


LINKS = {"task": "link_prediction"}
SOFTMAX = LINKS | {"train.link_loss": "softmax", "train.negatives": 8}
RELATIONS = SOFTMAX | {"model.decoder": "relations", "data.directed": True}
ATTRIBUTES = {"model.edge_attributes": True, "data.directed": True}
RERANK, SMOOTH = {"train.rerank": True}, {"train.table_start": "smooth"}
HAS = {"relation": "has"}
ITEMS = pd.DataFrame({"id": ["x"], "features": [[0.0, 1.0, 0.5, 0.0]]})

ON_NODES = {
    "classes": Case(
        {"model.layers": 2, "train.max_grad_norm": 1},
        questions=({"top": 2, "truth": True}, EXPLAIN, {"new": NEW}),
    ),
    "rare class": Case(model("gcn", inputs="degree"), "rare", resident=False),
    "known labels": Case(model("gcn"), "planted", ({}, EXPLAIN)),
    "several labels": Case(model("gat"), "several"),
    "hyperplanes": Case(model("hnn", classifier="hyperbolic") | {"train.pretrain_epochs": 1}),
    "sparse features": Case(model("mlp", classifier="none"), "sparse"),
    "wide features": Case(model("sgc"), "wide", resident=False),
    "own encoder": Case(model("tests.plugins.my_package:MyEncoder")),
    "attributes": Case(ATTRIBUTES | model("hgcn", residual=True, skip=True)),
    "flat attributes": Case(ATTRIBUTES | model("sage"), resident=False),
    "regression": Case(
        {"task": "node_regression"} | model("hgcn", aggregation="origin", attention=False),
        "numbers",
        ({}, EXPLAIN, {"new": NEW}),
    ),
    "links": Case(
        LINKS | model("gcn") | {"train.negatives": 2}, questions=(SOME, PAIRS, {"new": NEW})
    ),
    "reconstruction": Case(
        LINKS
        | model("hgcn", inputs="table")
        | {"data.reconstruct": True, "train.table_start": "tree"},
        questions=(SOME,),
    ),
    "mined links": Case(
        SOFTMAX | model("poincare_features") | {"train.hard_negatives": 0.5}, questions=(SOME,)
    ),
    "ranking loss": Case(
        LINKS | model("euclidean_features", inputs="degree") | {"train.link_loss": "ranking"},
        questions=(SOME,),
    ),
    "knowledge graph": Case(
        RELATIONS | RERANK | SMOOTH | model("poincare"),
        questions=(SOME | HAS, SOME | HAS | {"reverse": True}, PAIRS | HAS),
    ),
    "flat knowledge graph": Case(RELATIONS | model("euclidean"), questions=(SOME | HAS,)),
    "recommendation": Case(SOFTMAX | RERANK | model("hgcf"), "shoppers", ({"top": 2},)),
    "flat recommendation": Case(SOFTMAX | model("lightgcn"), "shoppers", ({"top": 2},), False),
    "hierarchy": Case(
        {"task": "hierarchy"}, "tree", (PAIRS, {"place": ITEMS}, {"misplaced": True})
    ),
}
MATCHING = ["neuromatch", "monotone", "nm_mlp", "nm_ntn", "nm_box", "gmnn", "rdgcn"]
