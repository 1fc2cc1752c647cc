"""Planning, selection and the summary. Trials run in this process first, so Ray has no work."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.api.sweeps import run_trial
from hgnn_dist.cli.commands import run
from hgnn_dist.config import settings
from hgnn_dist.config.arguments import axes
from hgnn_dist.config.released import FIRST_DEFAULTS
from hgnn_dist.io.lock import exclusive
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.launch import ray_runtime
from hgnn_dist.sweeps.plan import rows_of
from hgnn_dist.sweeps.trials import Trial, data_at
from tests.samples import snapshot, write_communities, write_graph

TINY = {"data.sir.nodes": 300, "model.dim": 4, "train.epochs": 2, "train.batch_size": 64}
TINY["cluster.device"] = "cpu"
WORDS = [f"{key}={value}" for key, value in TINY.items()]
RATES, DIVERGES = [1e-5, 0.05], 1e30


class NeedsRay(Exception):
    pass


@pytest.fixture(autouse=True)
def no_ray(monkeypatch):
    def refuse(plan):
        raise NeedsRay

    monkeypatch.setattr(ray_runtime, "start_local", refuse)


def trial_of(out, overrides, seed=0, defaults=None):
    (row,) = rows_of(settings.read_overrides(overrides), {}, {}, 1, 1)
    (candidate,) = row.candidates
    return Trial.of(
        StoragePath.of(out) / "trials",
        candidate,
        data_at(candidate.config.data.path),
        seed,
        defaults,
    )


def begin(out, overrides):
    with pytest.raises(NeedsRay):
        hgnn_dist.sweep(None, overrides, out=out, progress=False)


def metrics_of(out, rate, seed):
    return Path(str(trial_of(out, TINY | {"train.lr": rate}, seed).run), "metrics.json")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    (out / "sweep.json").write_text('{"format": "hgnn-dist sweep", "version": 1}')
    for rate in (*RATES, DIVERGES):
        for seed in range(1 if rate == DIVERGES else 3):
            run_trial(trial_of(out, TINY | {"train.lr": rate}, seed))
    return out


@pytest.fixture
def out(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "sweep")


def edit(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def test_the_best_point_gives_the_mean_and_spread_and_a_config_that_repeats_it(out, tmp_path):
    grid = {"train.lr": [DIVERGES, *RATES]}
    result = hgnn_dist.sweep(None, TINY, out=out, grid=grid, progress=False)
    read = {it: [json.loads(metrics_of(out, it, n).read_text()) for n in range(3)] for it in RATES}
    best = max(RATES, key=lambda rate: max(read[rate][0]["val_history"]))
    (row,) = result["rows"]
    assert (row["chosen"], row["n"], row["grid"][0]["score"]) == ({"train.lr": best}, 3, None)
    assert (result["trials"], result["failed"], result["ran"]) == (5, 1, 0)
    for split in ("val", "test"):
        for name, found in row[split].items():
            scores = [each[split][name] for each in read[best]]
            assert found == pytest.approx({"mean": np.mean(scores), "std": np.std(scores, ddof=1)})
    assert row["test"]["accuracy"]["std"] > 0
    assert row["seconds"] > sum(sum(each["epoch_seconds"]) for each in read[best])
    stored = json.loads((out / "sweep.json").read_text())
    assert (stored["version"], stored["rows"]) == (1, result["rows"])
    given = {"output.dir": tmp_path / "again", "output.pictures": False}
    again = hgnn_dist.train(row["config"], given, progress=False)
    assert again["train_loss"] == read[best][0]["train_loss"]


@pytest.mark.parametrize(("tuning_seeds", "winner"), [(1, 0), (2, 1)])
def test_only_the_tuning_seeds_best_validation_scores_choose(out, tuning_seeds, winner):
    histories = [[0.9, 0.1], [0.1, 0.2], [1.0, 1.0]], [[0.6, 0.7], [0.6, 0.5], [0.0, 0.0]]
    for at, rate in enumerate(RATES):
        for seed, history in enumerate(histories[at]):
            others = {"f1": float(at != winner)}
            edit(
                metrics_of(out, rate, seed),
                val_history=history,
                val=others,
                test=others,
                baselines={},
            )
    given = {"grid": [{"train.lr": rate} for rate in RATES], "tuning_seeds": tuning_seeds}
    (row,) = hgnn_dist.sweep(None, TINY, out=out, **given)["rows"]
    assert row["chosen"] == {"train.lr": RATES[winner]}


def test_rows_are_not_chosen_between_and_one_without_a_result_says_so(out, capsys):
    words = ["sweep", *WORDS, "--out", str(out), "--compare", "train.lr=1e-5,0.05,1e30"]
    assert run([*words, "--seeds", "1"]) == 1
    printed = capsys.readouterr()
    assert "no result for: train.lr=1e+30" in printed.err
    rows = [line.split() for line in printed.out.splitlines() if line.startswith("train.lr")]
    assert [row[1] for row in rows] == ["1", "1", "0"]
    assert "(1 failed)" in printed.out

    named = {"a/b": {"train.lr": 0.05}, "a b": {}}
    rows = hgnn_dist.sweep(None, TINY, out=out, grid={"train.lr": [1e-5]}, compare=named)["rows"]
    assert [row["chosen"] for row in rows] == [{}, {"train.lr": 1e-5}]
    rates = [settings.build(settings.read_file(Path(row["config"]))).train.lr for row in rows]
    assert rates == [0.05, 1e-5]


def test_only_what_is_missing_needs_ray(out, capsys):
    words = ["sweep", *WORDS, "--out", str(out), "--grid", "train.lr=1e-5,0.05", "--json"]
    before = snapshot(out / "trials")
    assert run(words) == 0
    assert json.loads(capsys.readouterr().out)["ran"] == 0
    assert snapshot(out / "trials") == before
    with pytest.raises(NeedsRay):
        run([*words, "--seeds", "4"])
    # As after a kill between the last checkpoint and the scores.
    file = metrics_of(out, 0.05, 0)
    whole = json.loads(file.read_text())
    file.unlink()
    with pytest.raises(NeedsRay):
        run(words)
    run_trial(trial_of(out, TINY | {"train.lr": 0.05}))
    resumed = json.loads(file.read_text())
    assert (resumed["restarts"], resumed["epoch_seconds"]) == (1, whole["epoch_seconds"])


def test_a_name_follows_from_what_changes_the_scores(tmp_path):
    def name(overrides):
        return trial_of(tmp_path, overrides).run.name

    assert name({}) == name({"train.lr": "1e-2", "output.pictures": True, "model.dim": 64})
    assert name({"train.lr": 0.5}) == name({"train": {"lr": "5e-1"}})
    others = {}, {"train.seed": 1}, {"train.epochs": 10}, {"data.sir.seed": 1}, {"train.lr": 0.5}
    assert len(set(map(name, others))) == len(others)
    # Stored sweeps rely on this, whatever keys later releases add.
    assert name({"model.dim": 4}) == "e70a79fcc730b255"
    # The first release's name for it, from before NeuroMatch's own defaults changed.
    matching = {"task": "subgraph_matching", "data.path": "synthetic"}
    assert trial_of(tmp_path, matching, 0, FIRST_DEFAULTS).run.name == "598d1aa5d3cb97d5"


def test_moved_data_keeps_its_trials_and_changed_data_gets_new_ones(tmp_path, caplog):
    first, moved, out = tmp_path / "first", tmp_path / "moved", tmp_path / "sweep"
    write_communities(first, 60)
    given = {"data.path": first, "model.dim": 4, "train.epochs": 1}
    begin(out, given)
    run_trial(trial := trial_of(out, given))
    shutil.copytree(first, moved)
    assert hgnn_dist.sweep(None, given | {"data.path": moved}, out=out, seeds=1)["ran"] == 0
    assert hgnn_dist.sweep(None, given, out=out, seeds=1)["ran"] == 0
    write_communities(first, 90)
    with pytest.raises(NeedsRay):
        hgnn_dist.sweep(None, given, out=out, seeds=1, progress=False)
    assert "has changed" in caplog.text
    with pytest.raises(InputError, match="changed while"):
        run_trial(trial)


def test_each_model_inherits_only_the_options_that_it_has():
    base = settings.read_overrides({"model.attention": False, "model.skip": True})
    names = {"model.name": ["hgcn", "gat", "mlp"]}
    rows = rows_of(base, {"model.heads": [1, 4]}, names, 1, 1)
    models = [[it.config.model for it in row.candidates] for row in rows]
    assert [
        [it.model_dump(include={"attention", "skip", "heads"}) for it in row] for row in models
    ] == [
        [{"attention": False, "skip": True}],
        [{"skip": True, "heads": 1}, {"skip": True, "heads": 4}],
        [{}],
    ]
    assert rows[2].candidates[0].point == {}


def test_a_key_that_no_trial_reads_gets_a_warning(tmp_path, caplog):
    compare = {"model.name": ["hgcn", "gcn"], "model.curvature": [2]}
    with pytest.raises(NeedsRay):
        hgnn_dist.sweep(None, TINY | {"train.negatives": 5}, out=tmp_path, compare=compare)
    warned = [line for line in caplog.messages if "no effect" in line]
    assert warned == ["train.negatives has no effect without train.pretrain_epochs."]


def test_an_option_cannot_be_abbreviated(capsys):
    with pytest.raises(SystemExit, match="2"):
        run(["sweep", "--out", "sweep", "--seed", "42"])
    assert "unrecognized arguments: --seed" in capsys.readouterr().err


def test_lists_are_values():
    grid = axes(["sampler.fanouts=[5,5],[10, 10],-1", "model.dim=2,4"], "--grid")
    (row,) = rows_of({}, grid, {}, 1, 1)
    found = [(it.config.fanouts, it.config.model.dim) for it in row.candidates]
    assert found == [((n, n), dim) for n in (5, 10, -1) for dim in (2, 4)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--grid train.lr=0.1,-1", "train.lr=-1"),
        ("--grid train.rl=0.1", "unknown key train.rl"),
        ("--grid train.lr", "write KEY=V1,V2"),
        ("--grid train.lr=0.1,", "write KEY=V1,V2"),
        ("--grid sampler.fanouts=[5,5],[10,10", "write KEY=V1,V2"),
        ("--grid train.lr=1 --grid train.lr=2", "twice"),
        ("--grid sampler.fanouts=[5,5] --compare model.layers=2,3", "does not fit"),
        ("--grid task=link_prediction,node_classification", "Compare its values"),
        ("--grid data.sir.signal=0,1", "Compare its values"),
        ("--grid data.node_split=[0.8,0.1,0.1],[0.4,0.3,0.3]", "Compare its values"),
        ("task=subgraph_matching --grid matching.max_nodes=8,20", "Compare its values"),
        ("model.name=gcn model.heads=2 --grid train.lr=1,2", "Set model.heads=1"),
        ("data.path=pair train.pretrain_epochs=1", "link prediction needs at least 3"),
        ("--compare train.seed=1,2", "set by the sweep"),
        ("output.dir=elsewhere", "set by the sweep"),
        ("--seeds 0", "at least 1"),
        ("--tuning-seeds 4", "more than seeds=3"),
        ("--seeds 1000000000", "the most is 10,000"),
        ("--parallel 100000", "room for at most"),
        ("data.path=absent", "no such file"),
        ("data.path=unlabelled", "label"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(
    tmp_path, monkeypatch, capsys, words, message
):
    monkeypatch.chdir(tmp_path)
    write_graph(tmp_path / "unlabelled", nx.path_graph(30))
    Path("pair").mkdir()
    Path("pair/edges.csv").write_text("src,dst\na,b\nc,d\n")
    Path("pair/nodes.csv").write_text("id,label\na,x\nb,y\nc,x\nd,y\n")
    assert run(["sweep", *WORDS, "--out", "sweep", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not Path("sweep").exists()


def test_a_folder_in_use_or_of_something_else_is_refused(out):
    with exclusive(StoragePath.of(out)), pytest.raises(InputError, match="in use"):
        hgnn_dist.sweep(None, TINY, out=out)
    with pytest.raises(InputError, match="neither empty nor a sweep"):
        hgnn_dist.sweep(None, TINY, out=out / "trials")


def test_a_vast_grid_is_refused_without_torch(tmp_path):
    keys = "train.lr model.dim model.layers train.epochs train.patience train.batch_size"
    code = (
        "import sys, hgnn_dist\n"
        f"try: hgnn_dist.sweep(out='x', grid=dict.fromkeys({keys.split()}, range(1, 1000)))\n"
        "except hgnn_dist.InputError as error: print(error, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.endswith("the most is 10,000. False\n")


def test_a_row_that_a_store_cannot_serve_is_refused_before_any_trial(tmp_path):
    hgnn_dist.partition("sir", 1, tmp_path / "store", {"data.sir.nodes": 600, "data.split_seed": 3})
    given, rows = {"data.path": tmp_path / "store"}, {"data.split_seed": [3, 0]}
    with pytest.raises(InputError, match="was split with 3"):
        hgnn_dist.sweep(None, given, out=tmp_path / "sweep", compare=rows)


def test_a_grid_is_not_judged_by_different_scores(tmp_path):
    given, grid = TINY | {"task": "link_prediction"}, {"train.link_loss": ["binary", "softmax"]}
    with pytest.raises(InputError, match=r"by auc and mrr.*train\.metric"):
        hgnn_dist.sweep(None, given, out=tmp_path, grid=grid, progress=False)
    with pytest.raises(NeedsRay):
        hgnn_dist.sweep(None, given | {"train.metric": "mrr"}, out=tmp_path, grid=grid)


def test_a_reranked_trial_is_judged_by_its_reranked_score(tmp_path):
    given = TINY | {"task": "link_prediction", "train.metric": "mrr"}
    (tmp_path / "sweep.json").write_text('{"format": "hgnn-dist sweep", "version": 1}')
    trials = [trial_of(tmp_path, given | {"train.rerank": it}) for it in (False, True)]
    for trial in trials:
        run_trial(trial)
    plain, reranked = (trial.metrics() for trial in trials)
    assert plain["val_history"] == reranked["val_history"]
    grid = {"train.rerank": [False, True]}
    (row,) = hgnn_dist.sweep(None, given, out=tmp_path, grid=grid, seeds=1, progress=False)["rows"]
    scores = [it["score"] for it in row["grid"]]
    assert scores == [max(plain["val_history"]), reranked["val"]["mrr"]]
    assert scores[0] != scores[1]
    popularity = plain["baselines"]["test"]["popularity"]["mrr"]
    assert row["baselines"]["test"]["popularity"]["mrr"] == {"mean": popularity, "std": None}
    with pytest.raises(InputError, match="by auc and mrr"):  # one point is finished, one is new
        hgnn_dist.sweep(None, given, out=tmp_path, grid={"train.metric": ["mrr", "auc"]}, seeds=1)
