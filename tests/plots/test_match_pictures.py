import json

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.matching.exact.node_types import names_in
from hgnn_dist.matching.query.model import MatchingModel
from hgnn_dist.plots.columns import with_columns
from tests.matching.graphs import labelled, planted, random_graph


@pytest.fixture(scope="module", params=["neuromatch", "monotone"])
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    given = {
        "task": "subgraph_matching",
        "data": {"path": "synthetic", "synthetic": {"graphs": 10, "nodes": 20, "labels": 3}},
        "model": {"name": request.param, "dim": 8, "layers": 2},
        "matching": {"eval_pairs": 60, "steps_per_epoch": 5, "max_nodes": 12},
        "train.epochs": 1,
        "cluster.device": "cpu",
        "output.dir": folder,
    }
    hgnn_dist.train(None, given, progress=False)
    return folder


@pytest.fixture(scope="module")
def target():
    graph = random_graph(0, 60, 90)
    nx.set_node_attributes(graph, {node: node % 3 for node in graph}, "label")
    return nx.relabel_nodes(graph, {node: f"$x_{node}_$" for node in graph})


def test_the_accepted_region_holds_what_the_model_accepts(run, render):
    figure, model = hgnn_dist.plot(run), MatchingModel(run)
    one, many, spread = figure.axes
    threshold = float(model.model.threshold)
    others, subgraphs = (np.array(dots.get_offsets()) for dots in many.collections)
    for points, line in zip((subgraphs, others), spread.lines, strict=False):
        violations = np.array(line.get_xdata())[1:]
        inside = np.square(points.clip(0)).sum(axis=1) <= threshold + 1e-9
        assert inside.sum() == (violations <= threshold + 1e-9).sum()
    assert "the neighbourhood" in render(figure)
    if model.monotone:
        _, below, star = (np.array(dots.get_offsets()) for dots in one.collections)
        assert len(below) > 20
        assert (below <= star).all()
        assert (subgraphs <= 0).all()


def test_the_alignment_shows_the_answers_numbers_and_marks_a_true_mapping(run, target, render):
    query = planted(target, 6, 0)
    figure = hgnn_dist.plot(run, "alignment", graph=target, query=query)
    render(figure)
    axes = figure.axes[0]
    rows, columns = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.yaxis, axes.xaxis))
    image = {rows[int(y)]: columns[int(x)] for x, y in axes.collections[0].get_offsets()}
    assert len({*image.values()}) == len(query)
    assert all(target.has_edge(image[u], image[v]) for u, v in query.edges)

    (answer,) = hgnn_dist.match(target, [query], model=run, limit=1, alignment=True)
    names, values = answer["alignment"]["target_nodes"], answer["alignment"]["violations"]
    shown = axes.images[0].get_array().filled(np.nan)[:, [columns.index(name) for name in names]]
    np.testing.assert_array_equal(shown, np.array(values, float))

    empty = {"target_nodes": [], "violations": [[]] * len(query)}
    names = names_in(answer["alignment"], "target")
    again = with_columns(empty, names, MatchingModel(run), labelled(target), labelled(query))
    np.testing.assert_allclose(np.array(again["violations"], float), shown, atol=1e-4)


def test_a_match_at_a_hub_of_a_directed_graph(run, render):
    target = nx.DiGraph(("$x^$", leaf) for leaf in range(3000))
    target.add_edges_from(
        [("_a", "中"), ("中", "$x^$"), ("$x^$", "_a"), ("_a", "_a")], label="$x_$"
    )
    nx.set_node_attributes(target, "_hidden", "label")
    query = nx.DiGraph([("p", "p"), ("p", "q"), ("q", "r"), ("r", "p")])
    figure = hgnn_dist.plot(run, graph=target, query=query)
    texts = render(figure)
    assert {"p → _a\n(_hidden)", "r → $x^$\n+2,994 more\n(_hidden)", "$x_$", "_hidden"} <= {*texts}

    left, right = (np.array(axes.collections[0].get_offsets()) for axes in figure.axes)
    assert (right[:3] == left).all()
    assert len(right) == 9
    arrows = set()
    for patch in figure.axes[1].patches:
        ends = [int(np.abs(right - end).sum(axis=1).argmin()) for end in patch._posA_posB]
        arrows.add(tuple(ends if patch.get_arrowstyle().arrow == "-|>" else ends[::-1]))
    assert arrows == {(0, 1), (1, 2), (2, 0), *((2, leaf) for leaf in range(3, 9))}


def test_a_query_of_one_node_may_match_an_isolated_one(run, render):
    target, query = nx.path_graph(3), nx.Graph()
    target.add_node(7, label="x")
    query.add_node("q", label="x")
    assert "q → 7" in render(hgnn_dist.plot(run, graph=target, query=query))


def test_nodes_that_share_an_id_are_told_apart_by_type(run, render):
    ratings = pa.table({"who": [1, 1, 2, 3], "what": [2, 3, 1, 2]})
    query = pa.table({"who": ["a", "b"], "what": ["m", "m"]})
    keys = {"data.columns.src": "who", "data.columns.dst": "what", "data.bipartite": True}
    texts = render(hgnn_dist.plot(run, "match", keys, graph=ratings, query=query))
    assert {"what:m → what:2", "what:3"} <= {*texts}

    axes = hgnn_dist.plot(run, "alignment", keys, graph=ratings, query=query).axes[0]
    rows, columns = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.yaxis, axes.xaxis))
    other_side = [[row[:3] != column[:3] for column in columns] for row in rows]
    assert axes.images[0].get_array().mask.tolist() == other_side

    (answer,) = hgnn_dist.match(ratings, [query], keys, model=run)
    assert {place["anchor_type"] for place in answer["places"]} == {answer["query_anchor_type"]}
    assert answer["count"] == 2


def test_what_cannot_be_drawn_is_refused(run, target):
    alien = nx.path_graph(2)
    nx.set_node_attributes(alien, "absent", "label")
    for picture, graph, query, message in [
        ("match", target, nx.complete_graph(6), "does not occur"),
        ("match", target, None, "needs a query"),
        ("alignment", target, alien, "no place in the target"),
        ("order", nx.path_graph(4), None, "yields no pairs"),
        ("disk", None, None, "has no disk picture"),
    ]:
        with pytest.raises(InputError, match=message):
            hgnn_dist.plot(run, picture, graph=graph, query=query)


def test_a_matching_run_is_scored_again_and_embeds_another_target(run, target, tmp_path):
    metrics = json.loads((run / "metrics.json").read_text())
    assert hgnn_dist.evaluate(run)["test"] == metrics["test"]
    other = hgnn_dist.evaluate(run, graph=target)["test"]  # re-ranked, both may have an AUROC of 1
    assert other["auroc"] > 0.5
    assert other != metrics["test"]
    assert hgnn_dist.embed(run, tmp_path / "e.parquet", graph=target)["space"] == "order"
    rows = pq.read_table(tmp_path / "e.parquet").to_pydict()
    assert rows["id"] == list(target)
    want = MatchingModel(run).embed_query(labelled(target))
    np.testing.assert_allclose(rows["embedding"], want, atol=1e-4)
