"""Small graphs in which held-out links can be told from the rest of the graph."""

import networkx as nx
import numpy as np
import pandas as pd

from hgnn_dist.config.schema import ClusterConfig, DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.distributed.group import Group
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.store import fields
from hgnn_dist.store.view import view_of


def write(folder, edges, nodes=None):
    folder.mkdir(exist_ok=True)
    edges.to_csv(folder / "edges.csv", index=False)
    if nodes is not None:
        nodes.to_parquet(folder / "nodes.parquet")
    return str(folder)


def towns(count=240):
    """Nodes in the plane with weighted edges, and noisy features and text that tell their place."""
    rng, graph = np.random.default_rng(0), nx.random_geometric_graph(count, 0.11, seed=0)
    edges = nx.to_pandas_edgelist(graph, "src", "dst")
    edges["weight"] = rng.choice([1.0, 4.0], len(edges))
    places = np.array([graph.nodes[node]["pos"] for node in range(count)])
    features = list(np.c_[places, places] + rng.normal(0, 0.2, (count, 4)))
    text = [f"x{x} y{y} w{rng.integers(30)}" for x, y in (4 * places).astype(int)]
    return edges, pd.DataFrame({"id": range(count), "features": features, "text": text})


def families(count=150):
    """A forest with `parent`, its inverse `child`, and `grandparent`, which is `parent` twice."""
    rng = np.random.default_rng(0)
    parent = {node: int(rng.integers(node // 2, node)) for node in range(3, count)}
    rows = [(node, "parent", up) for node, up in parent.items()]
    rows += [(up, "child", node) for node, up in parent.items()]
    rows += [(node, "grandparent", parent[up]) for node, up in parent.items() if up in parent]
    edges = pd.DataFrame(rows, columns=["src", "label", "dst"])
    return edges.assign(split=rng.choice(["train", "val", "test"], len(edges), p=[0.7, 0.2, 0.1]))


def shoppers(users=120, items=80):
    """Each user buys among twelve neighbouring items."""
    rng = np.random.default_rng(0)
    firsts = rng.integers(items, size=users)
    rows = [(u, (firsts[u] + i) % items) for u in range(users) for i in rng.permutation(12)[:7]]
    return pd.DataFrame(rows, columns=["user", "item"])


def view(path, **settings):
    """The training edges on one worker, whose node numbers differ from the source's."""
    store = store_for(Source(DataConfig(path=path, **settings)), 2)
    return view_of(store, fields.NEIGHBOURS["train"], Group(), ClusterConfig())


def matrix(graph, edge_set="train"):
    lists = graph.store.adjacency(edge_set)
    dense = np.zeros((graph.num_nodes, graph.num_nodes))
    dense[np.arange(graph.num_nodes).repeat(np.diff(lists.indptr)), lists.indices] = 1
    return dense
