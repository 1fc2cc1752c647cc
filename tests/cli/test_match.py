import itertools
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.cli.match_command import _summary
from tests.samples import snapshot, train

FILES = {
    "t/edges.csv": "src,dst\n007,7\n7,NA\nNA,007\nx,y\ny,z\np,q\n",
    "t/nodes.csv": "id,label,graph\n007,C,m1\n7,C,m1\nNA,O,m1\n"
    "x,C,m2\ny,O,m2\nz,N,m2\np,C,m3\nq,C,m3\n",
    "co.graph": "t 2 1\nv 0 C 1\nv 1 O 1\ne 0 1\n",
    "gold.graph": "t 2 1\nv 0 C 1\nv 1 Au 1\ne 0 1\n",
    "path.txt": "src dst\na b\nb c\n",
    "apart.txt": "1 2\n3 4\n",
    "empty.graph": "t 0 0\n",
    "long.txt": "".join(f"{n} {n + 1}\n" for n in range(256)),
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)


def answers(capsys, *words):
    assert run(["match", *words, "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_whether_where_and_every_mapping_in_the_users_ids(capsys):
    co, gold, path = answers(
        capsys, "t", "co.graph", "gold.graph", "--out", "m.parquet", "path.txt"
    )
    assert [co[key] for key in ("query", "found", "count", "complete")] == ["co", True, 3, True]
    assert (co["graphs"], co["basis"]) == (["m1", "m2"], "proven")
    assert (gold["found"], gold["complete"], gold["graphs"]) == (False, True, [])
    rows = pq.read_table("m.parquet").to_pylist()
    assert len(rows) == 3 + path["count"] == 11
    assert [(row["graph"], row["target_nodes"]) for row in rows[:3]] == [
        ("m1", ["007", "NA"]),
        ("m1", ["7", "NA"]),
        ("m2", ["x", "y"]),
    ]
    assert rows[-1]["query_index"] == 2
    assert (rows[-1]["query"], rows[-1]["query_nodes"]) == ("path", ["a", "b", "c"])


def test_induced_directed_swapped_and_stored(capsys):
    assert answers(capsys, "t", "path.txt", "--induced")[0]["count"] == 2
    assert answers(capsys, "t", "path.txt", "--directed")[0]["count"] == 4
    assert answers(capsys, "long.txt", "path.txt")[0]["count"] == 510
    Path("edge.txt").write_text("1 2\n")
    assert answers(capsys, "path.txt", "edge.txt")[0]["found"] is True
    assert answers(capsys, "edge.txt", "path.txt")[0]["found"] is False
    hgnn_dist.partition("t", 2, "store")
    stored, direct = (answers(capsys, name, "path.txt", "--directed")[0] for name in ("store", "t"))
    assert {**stored, "seconds": 0} == {**direct, "seconds": 0}


def test_text_output(capsys):
    assert run(["match", "t", "co.graph", "gold.graph"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("co: found (proven), 3 mapping(s), ")
    assert lines[1:3] == ["  in 2 graph(s): m1, m2", "  first: 0->007, 1->NA"]
    assert lines[3].startswith("gold: not found (proven), ")


def test_a_flat_table_has_a_column_for_each_query_node(capsys):
    words = "--pattern", "(a:C)--(b:N|O)", "--pattern", "(b)--(:N)", "--at", "b=y"
    found = answers(capsys, "t", *words, "--out", "m.csv")
    assert [(it["query"], it["count"]) for it in found] == [("pattern1", 1), ("pattern2", 1)]
    expected = '"query","a","b","_1"\n"pattern1","x","y",\n"pattern2",,"y","z"\n'
    assert Path("m.csv").read_text() == expected
    answers(capsys, "t", "co.graph", "--at", "0=007", "--columns", "graph,label", "--out", "m.TSV")
    assert Path("m.TSV").read_text().replace('"', "").splitlines() == [
        "query\tgraph\t0\t0.label\t1\t1.label",
        "co\tm1\t007\tC\tNA\tO",
    ]
    answers(capsys, "t", "gold.graph", "--out", "none.csv")
    assert Path("none.csv").read_text() == '"query","0","1"\n'


def test_columns_and_counts_in_the_other_forms_of_an_answer(capsys):
    words = ["t", "co.graph", "--by-graph", "--columns", "label", "--missing", "0", "--top", "1"]
    assert run(["match", *words, "--out", "m.parquet"]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  in graph m1: 2",
        "  in graph m2: 1",
        "  first: 0->007 (C), 1->NA (O)",
        "  near in graph m1, missing nothing: 0->007 (C), 1->NA (O)",
    ]
    assert pq.read_table("m.parquet")["target.label"].to_pylist() == [["C", "O"]] * 3


def test_a_file_may_hold_many_queries(capsys):
    Path("two.graph").write_text(FILES["co.graph"] + "t 2 1\nv 0 O 1\nv 1 N 1\ne 0 1\n")
    Path("more.cypher").write_text("// bonds\n(a:C)--(b:C)\n(a)--(b),\n(b)--(c)\n  WHERE c:N\n")
    found = answers(capsys, "t", "two.graph", "more.cypher", "--out", "m.parquet")
    counts = {"two:0": 3, "two:1": 1, "more:1": 4, "more:2": 1}
    assert {it["query"]: it["count"] for it in found} == counts
    assert found[1]["example"] == {"query_nodes": [0, 1], "target_nodes": ["y", "z"]}
    assert pq.read_table("m.parquet")["query_index"].unique().to_pylist() == [0, 1, 2, 3]


def test_a_picture_needs_no_model(caplog):
    pattern = "(a:C|N)--(b)--(c) WHERE NOT (a)--(c)"
    assert run(["match", "t", "gold.graph", "--pattern", pattern, "--plot", "m.svg"]) == 0
    assert "C|N" in Path("m.svg").read_text()
    assert run(["match", "t", "gold.graph", "--plot", "none.png"]) == 0
    assert "none.png is not drawn" in caplog.text
    assert not Path("none.png").exists()


def test_control_characters_are_escaped_in_text(capsys):
    pq.write_table(pa.table({"src": ["a\rb"], "dst": ["\x1b[2Jé"]}), "odd.parquet")
    assert run(["match", "odd.parquet", "--pattern", "(a)--(b)", "--at", "a=a\rb"]) == 0
    assert capsys.readouterr().out.endswith("  first: a->a\\rb, b->\\x1b[2Jé\n")


@pytest.mark.parametrize(
    ("limit", "count", "complete"), [(2, 2, False), (3, 3, True), (4, 3, True)]
)
def test_a_limit_on_matches(capsys, limit, count, complete):
    (answer,) = answers(capsys, "t", "co.graph", "--limit", str(limit), "--out", "m.parquet")
    assert (answer["found"], answer["count"], answer["complete"]) == (True, count, complete)
    assert pq.read_table("m.parquet").num_rows == count


def test_running_out_of_time_is_never_not_found():
    target = nx.bipartite.random_graph(20, 20, 0.8, seed=0)
    odd, even = hgnn_dist.match(target, [nx.cycle_graph(21), nx.cycle_graph(20)], timeout=0.1)
    assert (odd["found"], odd["basis"], odd["complete"]) == (None, "undecided", False)
    assert (even["found"], even["basis"], even["complete"]) == (True, "proven", False)


def test_ctrl_c_stops_an_endless_search_and_keeps_what_it_found():
    nx.write_edgelist(nx.complete_graph(40), "dense.txt", data=False)
    nx.write_edgelist(nx.path_graph(20), "endless.txt", data=False)
    words = [
        "match",
        "dense.txt",
        "path.txt",
        "endless.txt",
        "path.txt",
        "--json",
        "--out",
        "m.parquet",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "hgnn_dist", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # ignored in background jobs
    ) as process:
        first = json.loads(process.stdout.readline())
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    second = json.loads(out)
    assert (process.returncode, err) == (1, "hgnn-dist: interrupted.\n")
    assert (second["query"], second["found"], second["complete"]) == ("endless", True, False)
    assert pq.read_metadata("m.parquet").num_rows == first["count"] + second["count"]
    stamp = json.loads(pq.read_schema("m.parquet").metadata[b"hgnn-dist"])
    assert stamp == {"format": "hgnn-dist table of matches", "version": 1}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["t", "empty.graph"], "empty"),
        (["t", "long.txt"], "long.txt: has 257 nodes, but a query may have 256"),
        (["t", "absent.txt"], "absent.txt: no such file"),
        (["absent", "co.graph"], "absent: no such file"),
        (["t", "co.graph", "--out", "path.txt"], "exists already"),
        (["t", "co.graph", "--out", "no/m.parquet"], "is not a folder"),
        (["absent", "co.graph", "--plot", "no/m.png"], "not a folder that --plot can be written"),
        (["t", "co.graph", "--out", "m.xlsx"], "must end in .parquet, .csv or .tsv"),
        (["t", "co.graph", "--plot", "m.csv"], "must end in .png, .svg or .pdf"),
        (["t", "co.graph", "--at", "0"], "--at takes NODE=ID"),
        (["t", "co.graph", "--at", "a=x"], "no query has a node 'a'. Their nodes are 0, 1."),
        (["t", "co.graph", "--at", "0=07"], "--at 0: the target has no node '07'"),
        (["t", "co.graph", "--graph", "m4"], "no member graph 'm4'"),
        (["t", "co.graph", "--columns", "lable", "--out", "m.csv"], "'lable'. They have label,"),
        (["t", "co.graph", "--by-graph", "--limit", "1"], "Leave out it or --limit"),
        (["long.txt", "path.txt", "--by-graph"], "--by-graph needs a collection"),
        (["long.txt", "path.txt", "--graph", "1"], "--graph needs a collection"),
        (["t", "--pattern", "(query)--()", "--out", "m.csv"], "two columns 'query'"),
        (["t", "--pattern", "(a)-->(b)"], "pattern1 is directed, but the target's format is not"),
        (["t"], "at least one query or --pattern"),
        (["t", "co.graph", "--limit", "0"], "--limit must be above 0"),
        (["t", "co.graph", "--estimate", "--limit", "5"], "--estimate counts all mappings"),
        (["t", "co.graph", "--estimate", "--out", "m.parquet"], "cannot be combined"),
        (["t", "co.graph", "--estimate", "--once-per-graph"], "cannot be combined"),
        (["long.txt", "path.txt", "--once-per-graph"], "the target names no graphs"),
        (["t", "co.graph", "--approximate"], "need --model"),
        (["t", "co.graph", "--model", "t"], "is not a run folder"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(tmp_path, capsys, words, message):
    before = snapshot(tmp_path)
    assert run(["match", *words]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert snapshot(tmp_path) == before


def test_direction_of_networkx_graphs():
    target = nx.DiGraph([(0, 1), (1, 0), (1, 2)])
    one_way, both_ways = hgnn_dist.match(target, [nx.DiGraph([(0, 1)]), nx.Graph([(0, 1)])])
    assert (one_way["count"], both_ways["count"]) == (3, 2)
    assert hgnn_dist.match(target, [nx.Graph([(0, 1)])], directed=False)[0]["count"] == 4
    with pytest.raises(hgnn_dist.InputError, match="query_0 is directed, but the target's"):
        hgnn_dist.match("t", [target])


def test_an_undirected_target_has_both_directions_when_direction_counts():
    triangle = nx.cycle_graph(3, nx.DiGraph)
    assert hgnn_dist.match(nx.cycle_graph(3), [triangle], directed=True)[0]["count"] == 6
    hgnn_dist.partition("sir", 2, "store", {"data.sir.nodes": 50})
    assert hgnn_dist.match("store", [nx.DiGraph([(0, 1)])], directed=True)[0]["count"] == 2 * 49


def test_a_label_does_not_depend_on_those_beside_it(capsys):
    Path("bonds.csv").write_text("src,dst,label\na,b,1.0\nb,c,1.5\nc,d,2.0\n")
    Path("single.csv").write_text("src,dst,label\na,b,1.0\n")
    assert answers(capsys, "bonds.csv", "single.csv")[0]["count"] == 2
    Path("mixed.graph").write_text("t 3 2\nv 0 2.0 1\nv 1 2.5 2\nv 2 True 1\ne 0 1\ne 1 2\n")
    queries = [nx.empty_graph(1), nx.empty_graph(1)]
    queries[0].nodes[0]["label"], queries[1].nodes[0]["label"] = 2, True
    assert [answer["count"] for answer in hgnn_dist.match("mixed.graph", queries)] == [1, 1]


def relayed(group, work):
    message = []
    work(group, message.append)
    return message


def test_workers_index_a_target_and_share_its_queries(ranks, tmp_path, monkeypatch):
    """On gloo ranks. Ray's part is the same as for training, and costs a minute to start."""

    def on_ranks(self, work, on_message):
        for message in itertools.chain(*reversed(ranks(2, relayed, work))):
            on_message(message)

    monkeypatch.setattr("hgnn_dist.launch.workers.RayWorkers.run", on_ranks)
    data = {"task": "subgraph_matching", "data.path": "synthetic", "data.synthetic.graphs": 20}
    brief = {"matching.steps_per_epoch": 2, "matching.eval_pairs": 60, "model.name": "monotone"}
    train(tmp_path / "run", data | brief)
    options = {"workers": 2, "model": tmp_path / "run", "out": tmp_path / "m.parquet"}
    answers = hgnn_dist.match(nx.petersen_graph(), [*map(nx.cycle_graph, (5, 6, 7))], **options)
    # The Petersen graph has 12 pentagons, 10 hexagons and no heptagon.
    assert [answer["count"] for answer in answers] == [120, 120, 0]
    assert pq.read_metadata(tmp_path / "m.parquet").num_rows == 240


def test_a_lower_bound_is_not_called_an_estimate():
    answer = {"found": True, "basis": "proven", "count": 106, "complete": False, "low": 106}
    sampled, bounded = ({**answer, "estimate": it, "high": 900} for it in (400, 106))
    assert _summary(sampled, "rows") == "found, about 400 rows (95% interval 106 to 900)"
    assert _summary(bounded, "rows") == "found, 106 to 900 rows; for an estimate, raise --timeout"
