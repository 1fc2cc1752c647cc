"""`inspect` recommends only what `train` accepts."""

import shlex

import networkx as nx
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.api.training import _resolve
from hgnn_dist.config.arguments import config_and_overrides
from hgnn_dist.datasets.source import Source
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.tasks.task import task_for
from tests.samples import write_graph

LINKS, CLASSES, NUMBERS = "link_prediction", "node_classification", "node_regression"
MATCHING, RING = "subgraph_matching", nx.cycle_graph(8)
ALMOST = nx.complement(nx.Graph({0: [1], 2: [], 3: [], 4: []}))


def members(graph):
    return nx.disjoint_union_all([graph] * 4), {"graph": sorted(list(range(4)) * len(graph))}


def accepts(*words):
    config = _resolve(*config_and_overrides(words))[0]
    try:
        task_for(config).resolve_config(config, store_for(Source(config.data), 1))
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("graph", "columns", "task", "suits"),
    [
        (nx.complete_graph(6), {}, LINKS, False),
        (ALMOST, {}, LINKS, False),
        (nx.path_graph(3), {"features": [[1.0], [2.0], [3.0]]}, LINKS, False),
        (RING, {}, LINKS, True),
        (RING, {"label": ["a", "b", *[None] * 6]}, CLASSES, False),
        (RING, {"label": ["a", "b"] * 4, "split": ["test"] * 8}, CLASSES, False),
        (RING, {"label": ["a", "b"] * 4}, CLASSES, True),
        (RING, {"label": [0.5] * 8}, NUMBERS, False),
        (RING, {"label": [0.5, 1.5, *[None] * 6]}, NUMBERS, False),
        (RING, {"label": [0.5 * it for it in range(8)]}, NUMBERS, True),
        (RING, {"label": ["NA", *(f"{it}.5" for it in range(7))]}, NUMBERS, True),
        (nx.cycle_graph(30), {"label": list(range(30))}, NUMBERS, True),
        (*members(nx.cycle_graph(5)), MATCHING, False),
        (*members(nx.complete_graph(7)), MATCHING, False),
        (*members(nx.complete_graph(7)), LINKS, False),
    ],
)
def test_inspect_and_train_agree(tmp_path, graph, columns, task, suits):
    report = hgnn_dist.inspect(write_graph(tmp_path, graph, **columns))
    assert (task in report["tasks"]) == accepts(f"task={task}", f"data.path={tmp_path}") == suits
    assert all(accepts(f"task={it}", f"data.path={tmp_path}") for it in report["tasks"])
    assert not report["command"] or accepts(*shlex.split(report["command"])[2:])
