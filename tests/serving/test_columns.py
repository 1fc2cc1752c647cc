"""Columns of the nodes file in the answers of `predict`, against joins by pandas."""

import io
import shutil

import networkx as nx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.cli.commands import run as command
from hgnn_dist.serving import questions
from tests.growing import before_and_new, frames, saved_as, train_on_frames
from tests.samples import train
from tests.tasks.test_placement import NEW, menu, write

EDGES, NODES = frames(60, 180)
NODES = NODES.assign(Name=[f"née, {it}" for it in range(60)], year=range(1900, 1960))
OLD, ADDED = before_and_new((EDGES, NODES), 2)
ONCE = {"train.epochs": 1}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    train(folder / "run", ONCE | {"data.path": saved_as(folder / "g", OLD)})
    return folder / "run"


def assert_joined(answer, node, rows, column):
    assert len(answer) > 0
    assert answer[f"{node}.{column}"].to_pylist() == list(rows[answer[node].to_pylist()])


@pytest.mark.parametrize("options", [{"top": 2}, {"nodes": ["n7", "n3"], "explain": True}])
def test_the_function_a_file_and_a_loaded_run_add_the_same(run, options, tmp_path, monkeypatch):
    found = hgnn_dist.predict(run, columns=["name", "year"], **options)
    plain = hgnn_dist.predict(run, **options)
    assert found.select(plain.column_names) == plain
    assert found.schema.metadata == plain.schema.metadata
    assert found.column_names[:3] == ["id", "id.name", "id.year"]
    for node in {"id", "neighbour"} & set(plain.column_names):
        assert_joined(found, node, NODES.set_index("id").Name, "name")
        assert_joined(found, node, NODES.set_index("id").year, "year")
    assert hgnn_dist.load(run).predict(columns=["name", "year"], **options) == found
    monkeypatch.setattr(questions, "REWRITTEN", 5)
    hgnn_dist.predict_to(run, tmp_path / "p.parquet", columns=["name", "year"], **options)
    assert pq.read_table(tmp_path / "p.parquet") == found


def test_the_command_takes_lists_and_a_label_does_not_replace_the_answer(run, capsysbinary):
    assert command(["predict", str(run), "--columns", "Name, label", "--columns", "year"]) == 0
    found = pd.read_csv(io.BytesIO(capsysbinary.readouterr().out))
    assert list(found) == ["id", "id.Name", "id.label", "id.year", "label", "probability"]
    assert list(found["id.label"]) == list(OLD[1].label) != list(found["label"])


def test_cells_come_from_the_graph_given_and_a_new_node_has_none(run):
    found = hgnn_dist.predict(run, graph=(EDGES, NODES.assign(Name=NODES.id)), columns="name")
    assert found["id.name"].to_pylist() == list(NODES.id)
    found = hgnn_dist.load(run).predict(["n59", "n1"], new=ADDED, columns="year")
    assert found["id.year"].to_pylist() == [None, 1901]


def test_nodes_that_share_an_id_get_their_own_cells(tmp_path):
    edges = pd.DataFrame([(a, b) for a in range(12) for b in range(12) if (a + b) % 3 == 0])
    edges = edges.set_axis(["src", "dst"], axis=1).assign(src_type="user", dst_type="film")
    nodes = pd.DataFrame({"id": [*range(12)] * 2, "type": ["user"] * 12 + ["film"] * 12})
    nodes["name"] = nodes.type + nodes.id.astype(str)
    source = saved_as(tmp_path / "g", (edges, nodes))
    train(tmp_path / "run", ONCE | {"task": "link_prediction", "data.path": source})
    found = hgnn_dist.predict(tmp_path / "run", top=2, columns="name")
    assert hgnn_dist.load(tmp_path / "run").predict(top=2, columns="name") == found
    for end in ("src", "dst"):
        rows = found.to_pandas()
        assert list(rows[f"{end}.name"]) == list(rows[f"{end}_type"] + rows[end].astype(str))


def test_parents_get_their_cells_and_items_to_place_none(tmp_path):
    write(tmp_path / "menu.csv", ("code", "parent", "title"), menu())
    train(tmp_path / "run", ONCE | {"task": "hierarchy", "data.path": tmp_path / "menu.csv"})
    found = hgnn_dist.predict(tmp_path / "run", place=pa.table(NEW), columns="title")
    assert found.column_names == ["id", "parent", "parent.title", "probability"]
    titles = pd.read_csv(tmp_path / "menu.csv", index_col="code").title
    assert_joined(found, "parent", titles, "title")


def test_an_ontologys_names_are_its_text(tmp_path):
    term = "[Term]\nid: T:{}\nname: term {}\nis_a: T:{}\n\n".format
    terms = [term(child, child, parent) for parent, child in nx.balanced_tree(2, 3).edges]
    (tmp_path / "t.obo").write_text("[Term]\nid: T:0\nname: term 0\n\n" + "".join(terms))
    train(tmp_path / "run", {"task": "hierarchy", "data.path": tmp_path / "t.obo"})
    (row,) = hgnn_dist.predict(tmp_path / "run", pairs=[("T:9", "T:1")], columns="text").to_pylist()
    assert (row["src.text"], row["dst.text"]) == ("term 9", "term 1")
    with pytest.raises(InputError, match=r"no column 'name'\. They have text"):
        hgnn_dist.predict(tmp_path / "run", pairs=[("T:9", "T:1")], columns="name")


def test_what_cannot_be_carried_is_refused_before_a_file_is_written(run, tmp_path):
    train_on_frames(tmp_path / "of_frames", OLD, ONCE)
    train(tmp_path / "of_files", ONCE | {"data.path": saved_as(tmp_path / "gone", OLD)})
    shutil.rmtree(tmp_path / "gone")
    hgnn_dist.partition(run.parent / "g", 1, tmp_path / "store")
    for asked, graph, columns, message in (
        (run, None, "yaer", "no column 'yaer'. They have year"),
        (run, None, [1], "a list of names"),
        (run, tmp_path / "store", "year", "and not its store"),
        (tmp_path / "of_frames", None, "year", "give `graph`"),
        (tmp_path / "of_files", None, "year", "gone: no such file.*data.path="),
    ):
        with pytest.raises(InputError, match=message):
            hgnn_dist.predict_to(asked, tmp_path / "p.csv", graph=graph, columns=columns)
    assert not (tmp_path / "p.csv").exists()
