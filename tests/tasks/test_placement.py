"""Placing items in a hierarchy, from training to the commands."""

import csv
import itertools
import json
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.cli.commands import run as command
from hgnn_dist.graph.graph import MISSING, TEST, VAL
from hgnn_dist.hierarchy.placement.families import PARTS, PRIORS, Families
from hgnn_dist.hierarchy.placement.held_out import Split, fit_temperature, placement_scores
from hgnn_dist.hierarchy.placement.shortlist import Shortlister
from hgnn_dist.hierarchy.placement.similarity import Items, Similarity
from hgnn_dist.hierarchy.placement.words import Words, split_text
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.serving.questions import write_predictions
from hgnn_dist.serving.worker import Request, serve
from hgnn_dist.tasks.hierarchy import predictor
from hgnn_dist.tasks.task import PredictRequest
from tests.samples import assert_same_weights, saved, train, train_on

KINDS = ("wine", "cheese", "bread", "soup", "sauce")
STYLES = ("sweet", "smoked", "dark", "young")
PLACES = ("alpine", "coastal", "danish", "greek", "island", "valley")
QUICK = {"task": "hierarchy", "train.batch_size": 32, "train.lr": 0.005, "train.epochs": 3}
NEW = {
    "id": ["x1", "x2"],
    "text": ["roman dark bread: a dark bread of roman make", "polar sweet wine: a sweet wine"],
}


def menu():
    """Rows of a code, a parent and a title, in three levels under one root."""
    rows = [("food", "", "food: what is eaten")]
    rows += [(kind, "food", f"{kind}: a food") for kind in KINDS]
    for kind, style in itertools.product(KINDS, STYLES):
        group = f"{style} {kind}"
        rows.append((group, kind, f"{group}: a {kind} that is {style}"))
        rows += [(f"{it} {group}", group, f"{it} {group}: a {group} of {it} make") for it in PLACES]
    return rows


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write(tmp_path_factory.mktemp("menu") / "menu.csv", ("code", "parent", "title"), menu())


@pytest.fixture(scope="module")
def run(source):
    train(source.parent / "run", QUICK | {"data.path": source, "train.epochs": 8})
    return source.parent / "run"


def test_the_ranker_beats_the_untrained_answers(run):
    metrics = json.loads((run / "metrics.json").read_text())
    test = metrics["test"]
    assert test["placement_accuracy"] == 1 > test["nearest_parent_accuracy"]
    assert test["map"] > 0.9
    assert metrics["train_loss"][-1] < metrics["train_loss"][0] / 4
    assert hgnn_dist.evaluate(run)["test"] == pytest.approx(test)


def test_new_items_get_their_parents_best_first(run, tmp_path, capsys):
    file = write(tmp_path / "new.csv", NEW, zip(*NEW.values(), strict=True))
    assert command(["predict", str(run), "--place", str(file), "--top", "3"]) == 0
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["id", "parent", "probability"]
    assert [row[0] for row in rows] == ["x1"] * 3 + ["x2"] * 3
    assert (rows[0][1], rows[3][1]) == ("dark bread", "sweet wine")
    probabilities = np.array([float(row[2]) for row in rows]).reshape(2, 3)
    assert (np.diff(probabilities) <= 0).all()
    assert (probabilities.sum(1) <= 1).all()
    assert len(hgnn_dist.predict(run, place=file, top=1000)) == 2 * len(menu())


def test_any_usual_columns_give_the_same_answer(run):
    names, descriptions = zip(*(text.split(": ") for text in NEW["text"]), strict=True)
    expected = hgnn_dist.predict(run, place=pa.table(NEW))
    for table in (
        pd.DataFrame({"description": descriptions, "ID": NEW["id"], "name": names}),
        pa.table({"code": NEW["id"], "title": NEW["text"], "parent_name": ["soup", "soup"]}),
    ):
        assert hgnn_dist.predict(run, place=table) == expected


def test_a_name_and_a_description_train_as_one_text_does(run, tmp_path):
    rows = [(code, parent, *title.split(": ")) for code, parent, title in menu()]
    file = write(tmp_path / "menu.csv", ("code", "parent", "name", "description"), rows)
    train(tmp_path / "run", QUICK | {"data.path": file, "train.epochs": 8})
    assert_same_weights(run, tmp_path / "run")


def test_asking_for_more_parents_leaves_the_probabilities_alone(run):
    few, many = (hgnn_dist.predict(run, place=pa.table(NEW)[:1], top=it) for it in (3, 200))
    assert many[:3] == few
    assert 0 < many["probability"][-1].as_py() < sum(many["probability"].to_pylist()) <= 1


def test_a_large_hierarchy_is_checked_only_by_id(run, monkeypatch):
    monkeypatch.setattr(predictor, "MOST_CHECKED", 100)
    with pytest.raises(InputError, match=r"has 146 nodes.*up to 100.*--id"):
        hgnn_dist.predict(run, misplaced=True)
    assert len(hgnn_dist.predict(run, misplaced=True, nodes=["greek dark soup"])) == 0


def test_a_known_node_is_never_put_under_itself_or_its_descendants(run):
    answer = hgnn_dist.predict(run, nodes=["dark soup"], top=1000)
    assert len(answer) == len(menu()) - 1 - len(PLACES)
    assert not any("dark soup" in parent for parent in answer["parent"].to_pylist())
    again = pa.table({"id": ["dark soup"], "text": ["dark soup: a soup that is dark"]})
    assert hgnn_dist.predict(run, place=again, top=1000) == answer
    namesake = pa.table({"id": ["dark bread"], "text": NEW["text"][:1]})
    assert hgnn_dist.predict(run, place=namesake)["parent"][0].as_py() == "dark bread"


def test_nodes_that_were_moved_lead_the_misplaced(tmp_path):
    wrong = {"greek dark soup": "sweet wine", "alpine young cheese": "smoked cheese"}
    rows = [(code, wrong.get(code, parent), title) for code, parent, title in menu()]
    file = write(tmp_path / "menu.csv", ("id", "parent", "name"), rows)
    train(tmp_path / "run", QUICK | {"data.path": file, "train.epochs": 8})
    found = hgnn_dist.predict(tmp_path / "run", misplaced=True, top=2).to_pylist()
    assert {row["id"]: row["current"] for row in found} == wrong
    assert all(row["id"].endswith(f" {row['parent']}") for row in found)
    assert len(hgnn_dist.predict(tmp_path / "run", misplaced=True, nodes=["food"])) == 0


def test_new_points_lie_nearest_their_parents_and_old_ones_stay(run, tmp_path):
    twins = pa.table({"id": [1, 2, 3], "text": NEW["text"] + NEW["text"][:1]})
    hgnn_dist.embed(run, tmp_path / "old.parquet")
    hgnn_dist.embed(run, tmp_path / "all.parquet", place=twins)
    old, both = (pq.read_table(tmp_path / f"{it}.parquet").to_pydict() for it in ("old", "all"))
    assert both["id"] == old["id"] + ["1", "2", "3"]
    assert both["embedding"][:-3] == old["embedding"]
    points = np.array(both["embedding"])
    cosh = np.outer(points[-3:, 0], points[:, 0]) - points[-3:, 1:] @ points[:, 1:].T
    nearest = [both["id"][it] for it in cosh.argsort(1)[:, 1]]
    assert nearest == ["dark bread", "sweet wine", "dark bread"]
    with pytest.raises(InputError, match="'wine' is a node already"):
        hgnn_dist.embed(run, tmp_path / "no.parquet", place=pa.table(NEW | {"id": ["x", "wine"]}))
    assert not (tmp_path / "no.parquet").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text\na,tea\nb,\n", "line 3: id 'b' has no text"),
        ("id,text\na,tea\na,rum\n", "line 3: id 'a' is a duplicate"),
        ("id,price\na,3\n", "has no text"),
        ("key,text\na,tea\n", "has no column 'id'.* each item an id"),
        ("id,text\n", "has no rows"),
    ],
)
def test_bad_items_are_refused(run, tmp_path, content, message):
    (tmp_path / "new.csv").write_text(content)
    with pytest.raises(InputError, match=f"new.csv.*{message}"):
        hgnn_dist.predict_to(run, tmp_path / "out.csv", place=tmp_path / "new.csv")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("model", ["sage", "poincare"])
def test_numeric_features_place_items_too(tmp_path, model):
    rng, parents = np.random.default_rng(0), [None, *((node - 1) // 4 for node in range(1, 85))]
    features = np.zeros((85, 24))
    for node in range(1, 85):
        features[node] = features[parents[node]] + rng.normal(size=24)
    table = pa.table({"id": range(85), "parent": parents, "features": features.tolist()})
    pq.write_table(table, tmp_path / "tree.parquet")
    given = {"data.path": tmp_path / "tree.parquet", "model.name": model, "train.epochs": 15}
    train(tmp_path / "run", QUICK | given)
    new = features[[7, 12, 19]] + rng.normal(size=(3, 24))
    place = partial(hgnn_dist.predict, tmp_path / "run", top=1)
    answer = place(place=pa.table({"id": ["a", "b", "c"], "features": new.tolist()}))
    assert answer["parent"].to_pylist() == [7, 12, 19]
    with pytest.raises(InputError, match=r"has 2 feature.*trained on 24"):
        place(place=pa.table({"id": ["a"], "features": [[1.0, 2.0]]}))


@pytest.mark.parametrize(
    ("rows", "keys"),
    [(200, {"train.placement": False}), (200, {"data.columns.text": "none"}), (3, {})],
)
def test_without_a_ranker_there_are_points_alone(tmp_path, rows, keys):
    file = write(tmp_path / "menu.csv", ("id", "parent", "name"), menu()[:rows])
    metrics = train(tmp_path / "run", QUICK | keys | {"data.path": file})
    assert (metrics["steps"], set(metrics["test"]) >= {"map", "distortion"}) == (0, True)
    with pytest.raises(InputError, match="cannot rank parents"):
        hgnn_dist.predict(tmp_path / "run", place=pa.table(NEW))


def answer_on(group, request):
    serve(request, group, lambda message: None)


def test_two_workers_agree_with_one_and_resume(ranks, source, tmp_path):
    given = QUICK | {"data.path": source, "train.schedule": "constant"}
    one, two = train(tmp_path / "one", given), train_on(ranks, 2, tmp_path / "two", given)
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-3)
    assert two["test"] == pytest.approx(one["test"], abs=1e-2)
    train_on(ranks, 2, tmp_path / "parts", given | {"train.epochs": 1})
    train_on(ranks, 2, tmp_path / "parts", given | {"train.resume": True})
    assert_same_weights(tmp_path / "two", tmp_path / "parts")

    folder, out = RunFolder.at(tmp_path / "two"), tmp_path / "out.parquet"
    asked = PredictRequest(pa.array(["greek dark soup"]), None, 3)  # which leaves a worker idle
    question = partial(write_predictions, asked, StoragePath.of(out))
    store = StoragePath.of(folder.data_info().store).local
    ranks(2, answer_on, Request(folder.saved_config(), store, folder, question, True))
    alone = hgnn_dist.predict(tmp_path / "two", nodes=["greek dark soup"], top=3)
    assert pq.read_table(out)["parent"] == alone["parent"]


def test_a_checkpoint_holds_the_points_once(run):
    content = saved(run)
    assert content["model"]["tangents"].data_ptr() == content["best_model"]["tangents"].data_ptr()


@pytest.mark.parametrize("node", ["greek dark soup", "dark soup"])
def test_a_hidden_nodes_shortlist_says_nothing_of_its_parent(node):
    codes, parents, texts = zip(*menu(), strict=True)
    features = np.random.default_rng(0).normal(size=(len(codes), 8)).astype(np.float32)
    items, row, found = Items(features, Words.of(texts)), codes.index(node), []
    for parent in (parents[row], "wine", "alpine dark bread"):
        edges = np.array([(at, codes.index(it)) for at, it in enumerate(parents) if it])
        edges[row - 1, 1] = codes.index(parent)
        lister = Shortlister(Hierarchy.of(edges, len(codes)), items, np.ones(len(codes), bool))
        found.append(lister.for_nodes(np.array([row]), length=200))
    for other in found[1:]:
        assert all(map(np.array_equal, found[0], other))


def test_a_familys_likelihood_is_that_of_its_smoothed_counts_without_the_item():
    texts = ["supply x", "fuel provide x", "arm provide y", "move y", "run go", "crew provide z"]
    edges, visible = np.array([(1, 0), (2, 0), (4, 3)]), np.arange(6) < 5
    words = Words.of(texts)
    families = Families(Similarity(Items(np.eye(6), words), visible), edges, visible)
    asked, candidates = np.array([1, 5]), np.array([[0, 3, -1]] * 2)
    own = np.array([[True, False, False], [False] * 3])
    found = families.of(words.take(asked), candidates, asked, own)
    for row, item in enumerate(asked):
        others = {at: set(texts[at].split()) for at in range(5) if at != item}
        for slot, members in enumerate([{0, 1, 2} - {item}, {3, 4}]):
            odds = 0
            for word in texts[item].split():
                having = {at for at, it in others.items() if word in it}
                share = (len(having) + 0.5) / 5
                rate = (len(having & members) + PRIORS * share) / (len(members) + PRIORS)
                odds += np.log(rate / share)
            by_part = found[row, slot].reshape(len(PARTS), -1)
            assert by_part[PARTS.index("words")] == pytest.approx(np.arcsinh(odds / 4), abs=1e-6)
    assert not found[:, 2].any()


def test_marked_leaves_are_held_out_and_other_marked_nodes_are_not_trained_on():
    hierarchy = Hierarchy.of(np.array([(node, (node - 1) // 3) for node in range(1, 40)]), 40)
    marks = np.full(40, MISSING)
    marks[[2, 20, 21]], marks[30] = TEST, VAL
    split = Split.of(hierarchy, marks, 0)
    assert (sorted(split.test), list(split.val)) == ([20, 21], [30])
    assert set(range(40)) - set(split.train) == {0, 2, 20, 21, 30}


def test_calibration_finds_the_temperature_that_made_the_answers():
    logits = 2 * torch.randn(4000, 6, generator=torch.Generator().manual_seed(0))
    drawn = torch.multinomial(logits.softmax(1), 1, generator=torch.Generator().manual_seed(1))
    right = (drawn == torch.arange(5)).numpy()
    assert fit_temperature(2 * logits, right) == pytest.approx(2, rel=0.08)
    errors = [placement_scores(it * logits, right)["placement_ece"] for it in (1, 2)]
    assert errors[0] < 0.03 < 0.1 < errors[1]


@pytest.mark.parametrize(
    "text",
    [
        "Iced tea: a drink",
        "iced tea is a drink",
        "iced tea iced tea is a drink",
        "iced_tea: iced tea is a drink",
    ],
)
def test_a_name_is_told_from_its_definition(text):
    assert split_text(text) == (["iced", "tea"], ["a", "drink"])
