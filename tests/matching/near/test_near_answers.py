import json
import signal
import time

import networkx as nx
import pytest

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.errors import InputError


def lettered(graph):
    nx.set_node_attributes(graph, {node: f"L{node}" for node in graph}, "label")
    return graph


def without(graph, *edges):
    (graph := graph.copy()).remove_edges_from(edges)
    return graph


def ask(target, query, missing, **options):
    return hgnn_dist.match(target, [query], missing=missing, **options)[0]


def test_variants_of_an_exact_match_do_not_hide_the_damaged_copies():
    query = lettered(nx.lollipop_graph(5, 2))
    lost = [[(0, 1), (2, 3), (3, 4)], [], [(4, 5)], [(0, 1), (0, 2)], [(0, 1)]]
    target = nx.disjoint_union_all([without(query, *edges) for edges in lost])
    answer = ask(target, query, 3)
    assert [it["target_nodes"][0] // 7 for it in answer["near"]] == [1, 4, 2, 3, 0]
    assert [it["missing"] for it in answer["near"]] == [
        list(map(list, lost[at])) for at in (1, 4, 2, 3, 0)
    ]
    assert answer["near_complete"]
    exact = ask(target, query, None)
    assert answer.keys() - exact.keys() == {"near", "near_complete"}
    assert all(answer[key] == exact[key] for key in exact.keys() - {"seconds"})
    assert ask(target, query, 3, top=2)["near"] == answer["near"][:2]
    assert ask(target, query, 0)["near"] == answer["near"][:1]
    assert ask(target, query, 10**9, top=5)["near"][0] == answer["near"][0]


def test_each_arc_counts_and_keeps_its_direction():
    target, query = nx.MultiDiGraph(), nx.MultiDiGraph()
    target.add_edges_from([(1, 2, {"label": "x"}), (2, 3, {"label": "z"})])
    arcs = [("a", "b", "x"), ("a", "b", "w"), ("b", "a", "x"), ("b", "c", "y|z"), ("c", "c", "x")]
    query.add_edges_from((u, w, {"label": label}) for u, w, label in arcs)
    assert ask(target, query, 2)["near"] == []
    (place,) = ask(target, query, 3)["near"]
    assert place["target_nodes"] == [1, 2, 3]
    assert place["missing"] == [["a", "b"], ["b", "a"], ["c", "c"]]


def test_nodes_keep_their_labels():
    target, query = lettered(nx.path_graph(4)), lettered(nx.cycle_graph(3))
    query.nodes[2]["label"] = "L2|L3"
    places = ask(target, query, 2)["near"]
    assert [(it["target_nodes"], len(it["missing"])) for it in places] == [([0, 1, 2], 1)]
    query.nodes[2]["label"] = "other"
    assert ask(target, query, 3).items() >= {"near": [], "near_complete": True}.items()


@pytest.fixture
def collection(tmp_path):
    """The member `cut` has all of a C-N-O path but an edge, `half` and `rest` one end each."""
    (folder := tmp_path / "molecules").mkdir()
    nodes = "1,C,half 2,N,half 3,O,rest 4,C,cut 5,N,cut 6,O,cut 7,C,two 8,N,two 9,O,two 10,O,two"
    (folder / "nodes.csv").write_text("\n".join(["id,label,graph", *nodes.split()]))
    (folder / "edges.csv").write_text("src,dst\n1,2\n4,5\n7,8\n8,9\n8,10\n")
    query = nx.path_graph(3)
    nx.set_node_attributes(query, dict(enumerate("CNO")), "label")
    return folder, query


def test_a_place_lies_in_one_member(collection):
    assert [it["graph"] for it in ask(*collection, 2)["near"]] == ["two", "two", "cut"]
    places = ask(*collection, 2, once_per_graph=True)["near"]
    assert [(it["graph"], it["missing"]) for it in places] == [("two", []), ("cut", [[1, 2]])]


def test_members_that_edges_join_are_one_graph(collection):
    (collection[0] / "edges.csv").write_text("src,dst\n1,2\n2,3\n")
    assert ask(*collection, 0)["near"][0]["target_nodes"] == [1, 2, 3]
    with pytest.raises(InputError, match="needs separate member graphs"):
        ask(*collection, 1, once_per_graph=True)


def test_the_command_names_missing_edges_with_their_types(tmp_path, capsys):
    (target := tmp_path / "ratings.csv").write_text("user,item\n1,1\n2,1\n2,2\n")
    (query := tmp_path / "square.csv").write_text("user,item\n1,1\n1,2\n2,1\n2,2\n")
    words = ["match", str(target), str(query), "--missing"]
    assert run([*words, "1", "--json"]) == run([*words, "1"]) == run([*words, "0"]) == 0
    line, *text = capsys.readouterr().out.splitlines()
    (place,) = json.loads(line)["near"]
    (missing,), (types,) = place["missing"], place["missing_types"]
    names = zip(place["query_types"], place["query_nodes"], strict=True)
    images = dict(zip(names, place["target_nodes"], strict=True))
    ends = list(zip(types, missing, strict=True))
    assert {end[0]: images[end] for end in ends} == {"user": 1, "item": 2}
    assert text[1].startswith("  near, missing ({}:{}, {}:{}): ".format(*ends[0], *ends[1]))
    assert text[3] == "  no near match (proven)"


def hard_question():
    """An odd cycle in a bipartite graph: easy with one edge missing, and endless with none."""
    return nx.bipartite.random_graph(40, 40, 0.2, seed=0), nx.cycle_graph(21)


def test_a_search_that_is_cut_short_gives_what_it_has():
    answer = ask(*hard_question(), 1, timeout=1)
    assert not answer["near_complete"]
    assert [len(it["missing"]) for it in answer["near"]] == [1] * 10


def test_ctrl_c_stops_it_at_once():
    answers, sent = [], []

    def interrupt(*_):
        sent.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    ask(nx.path_graph(3), nx.path_graph(2), 1)  # so that nothing is left to compile
    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(*hard_question(), 1, timeout=60, on_answer=answers.append)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert time.process_time() - sent[0] < 0.1
    assert not answers[0]["near_complete"]


@pytest.mark.parametrize(
    ("missing", "options", "reason"),
    [
        (-1, {}, "number of edges"),
        (1.5, {}, "number of edges"),
        (True, {}, "number of edges"),
        (1, {"estimate": True}, "exact mappings only"),
        (1, {"overrides": {"cluster.sharded": True}, "workers": 2}, "cluster.sharded"),
    ],
)
def test_what_makes_no_sense_is_refused(missing, options, reason):
    with pytest.raises(InputError, match=reason):
        ask(nx.path_graph(3), nx.path_graph(2), missing, **options)
