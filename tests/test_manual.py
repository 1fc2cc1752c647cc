"""The README's commands and the manual's code, run as they are written."""

import csv
import json
import re
import shlex
from pathlib import Path

import networkx as nx
import pandas as pd
import pyarrow.parquet as pq
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hgnn_dist
from hgnn_dist.cli.commands import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def write_messy_taxonomy():
    """As a spreadsheet saves it: a BOM, semicolons, a title, blank rows, repeats and odd names."""
    tree = nx.balanced_tree(3, 4)
    names = ["life", "NA", "007", "7", "dog", 'Café; "x"', *(f"taxon {n}" for n in range(6, 121))]
    kingdoms = [None, *(nx.shortest_path(tree, 0, node)[1] for node in range(1, 121))]
    edges = [(names[child], names[parent]) for parent, child in tree.edges]
    labels = [f"kingdom {it}" if it and node % 9 else "" for node, it in enumerate(kingdoms)]
    tables = {
        "edges": [("Child", "Parent"), *edges, (), edges[0], ("life", "life")],
        "nodes": [
            ("Exported taxa", ""),
            ("ID", "Label"),
            *zip(names, labels, strict=True),
            ("alone", ""),
        ],
    }
    Path("taxa").mkdir()
    for name, rows in tables.items():
        with Path(f"taxa/{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    Path("query.csv").write_text("src,dst\na,b\na,c\na,d\na,e\n")
    return [*names, "alone"], kingdoms


def test_a_messy_taxonomy_goes_through_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (names, kingdoms), printed = write_messy_taxonomy(), {}
    for line in "".join(blocks("README.md", "sh")).splitlines():
        if line.startswith("hgnn-dist ") and "cluster.workers" not in line:
            words = shlex.split(line, comments=True)[1:]
            assert run(words) == 0, line
            printed[words[0]] = printed.get(words[0], "") + capsys.readouterr().out
    assert printed.keys() >= {"inspect", "train", "embed", "predict", "plot", "match"}
    assert "122 (1 isolated)" in printed["inspect"]
    assert pq.read_table("embeddings.parquet")["id"].to_pylist() == names
    exec("".join(blocks("docs/hierarchy-task.md", "python")), recipe := {})
    assert set(recipe["nearest"]("dog", 4)) == {"NA", *names[13:16]}
    assert printed["predict"].count('\n"dog","NA",1,') == 1
    assert pq.read_metadata("matches.parquet").num_rows == 39 * 24
    assert json.loads(Path("runs/taxa/metrics.json").read_text())["test"]["map"] > 0.99
    assert imread("runs/taxa/plots/disk.png").std() > 0.05

    with Path("labels.csv").open(encoding="utf-8") as file:
        predicted = {row["id"]: row["label"] for row in csv.DictReader(file)}
    blanks = [predicted[names[n]] == f"kingdom {kingdoms[n]}" for n in range(9, 121, 9)]
    assert sum(blanks) >= 11

    board = Path("runs/taxa/tensorboard")
    (image,) = EventAccumulator(str(board)).Reload().Images("embeddings/disk")
    assert image.encoded_image_string.startswith(b"\x89PNG")
    shown = [line.split("\t")[0] for line in (board / "nodes.tsv").read_text().splitlines()]
    assert shown == ["id", *names]
    assert len((board / "embeddings.tsv").read_text().splitlines()) == 122
    assert run(["plot", "runs/labels", "curves", "--out", "curves.svg"]) == 0
    assert "<svg" in Path("curves.svg").read_text()


def walk_through(title):
    """Run the commands and the code under a heading. Returns its variables and its tables."""
    page, names, tables = (ROOT / "docs/walkthroughs.md").read_text(), {}, []
    (section,) = [it for it in page.split("\n## ") if it.startswith(title)]
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", section, re.M | re.S):
        if language == "python":
            exec(block, names)
        elif language == "csv":
            tables.append(block)
        else:
            for line in block.replace("\\\n", "").splitlines():
                assert run(shlex.split(line.removeprefix("hgnn-dist "))) == 0, line
    return names, tables


def test_the_walk_through_of_a_classifier(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, _ = walk_through("A classifier")
    answers, metrics = pd.read_csv("fields.csv"), Path("runs/fields/metrics.json").read_text()
    assert list(answers["id.title"]) == names["papers"]["title"]
    assert (answers["label"] == names["field"])[::10].mean() > 0.85
    scores = json.loads(metrics)
    assert scores["test"]["f1"] > scores["baselines"]["test"]["label_propagation"]["f1"]
    assert [it["label"] for it in names["known"]] == list(answers["label"][[10, 210]])
    printed = capsys.readouterr().out
    assert printed.count('\n10,"Paper 10",,') == 3
    assert printed.endswith("\nphysics\n")


def test_the_walk_through_of_a_search(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (names, (table,)), novel = walk_through("A search"), nx.les_miserables_graph()
    assert names["triangles"] == nx.triangles(novel)
    assert Path("pairs.csv").read_text() == table
    major = novel.subgraph(it for it in novel["Javert"] if novel.degree(it, "weight") > 50)
    pairs = pd.read_csv("pairs.csv")[["a.name", "b.name"]].to_numpy()
    assert sorted(map(sorted, pairs)) == sorted(map(sorted, nx.non_edges(major)))
    assert imread("pairs.png").std() > 0.02
    printed = capsys.readouterr().out
    assert f"{sum(nx.triangles(novel).values()) // 3} subgraph(s)" in printed
    assert printed.endswith("\nGavroche\n")


def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    assert names["labels"].num_rows == 34
    assert names["loss"] < 0.1


def test_the_example_of_an_open_target_runs():
    (block,), names = blocks("docs/patterns.md", "python"), {}
    exec(block, names)
    assert set(names["answer"]["table"]["c.club"].to_pylist()) == {"Officer"}


def test_the_encoder_in_the_manual_is_the_one_that_is_tested():
    (example,) = blocks("docs/extending.md", "python")
    assert example == (ROOT / "tests/plugins/my_package.py").read_text()


def test_every_public_name_is_documented_and_every_link_leads_somewhere():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in hgnn_dist.__all__ if f"`{name}" not in page] == []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
            slugs = {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}
            assert not anchor or anchor in slugs, (page.name, file, anchor)
