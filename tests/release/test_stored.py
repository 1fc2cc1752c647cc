"""Files that a release wrote still open, give its answers, and train on to its losses.

Each folder `vN` holds one release's files and answers: see make_fixtures.py. If a test here fails,
the code needs a migration. The fixtures stay as they are.
"""

import copy
import json
import multiprocessing
import os
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import torch
import yaml

import hgnn_dist
from tests.release import observe

HERE = Path(__file__).parent
ANSWERS = {
    file.parent.name: json.loads(file.read_text()) for file in sorted(HERE.glob("v*/answers.json"))
}
TOLERANCE = 1e-4  # for other processors' rounding
FINISHED = ["classes", "links", "pretrained", "matching"]

every_release = pytest.mark.parametrize("version", ANSWERS)
slow = pytest.mark.skipif(
    not os.environ.get("HGNN_DIST_SLOW_TESTS"), reason="starts Ray; set HGNN_DIST_SLOW_TESTS=1"
)


def every(section):
    cases = [(version, name) for version, answers in ANSWERS.items() for name in answers[section]]
    return pytest.mark.parametrize(("version", "name"), cases)


def unpack(version, *folders):
    """Copy folders of a release's files to the working directory, as if they were written there.

    `graphs` has the sources, and `cache` the stores that the runs were trained on.
    """
    root = Path.cwd()
    with zipfile.ZipFile(HERE / version / "files.zip") as archive:
        for folder in folders:
            names = [name for name in archive.namelist() if name.startswith(f"{folder}/")]
            assert names, f"{version} has no {folder}"
            for file in (Path(archive.extract(name, root)) for name in names):
                if file.suffix in (".json", ".yaml"):
                    text = file.read_text("utf-8").replace(ANSWERS[version]["root"], str(root))
                    file.write_text(text, "utf-8")
    return root


def assert_close(found, released, where="the answer"):
    """Equal but for rounding. A dictionary may have gained keys."""
    if isinstance(released, dict):
        assert released.keys() <= found.keys(), where
        for key, value in released.items():
            assert_close(found[key], value, f"{where}[{key!r}]")
    elif isinstance(released, list):
        assert len(found) == len(released), where
        for at, value in enumerate(released):
            assert_close(found[at], value, f"{where}[{at}]")
    elif isinstance(released, float):
        assert found == pytest.approx(released, rel=TOLERANCE, abs=TOLERANCE), where
    else:
        assert found == released, where


def assert_same_table(file, released):
    found, released = pq.read_table(file), pq.read_table(released)
    assert [found.schema.field(it.name).type for it in released.schema] == released.schema.types
    assert_close(found.to_pylist(), released.to_pylist())
    stamps = [json.loads(table.schema.metadata[b"hgnn-dist"]) for table in (found, released)]
    assert stamps[0].pop("version") >= stamps[1].pop("version")
    assert_close(*stamps)


def contents(*folders):
    files = (file for folder in folders for file in Path(folder).rglob("*"))
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.fixture(scope="module")
def for_run():
    """`for_run(function, run, *args)` calls `function(run, *args)` where the draws repeat.

    Matching draws its pairs with DGL, whose seeds hold only in a process that has not used its
    generator otherwise, as other tests may have.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:

        def call(function, run, *args):
            if yaml.safe_load((run / "config.yaml").read_text())["task"] != "subgraph_matching":
                return function(run, *args)
            fresh.submit(os.chdir, Path.cwd()).result()
            fresh.submit(observe.use_cache, os.environ["HGNN_DIST_CACHE"]).result()
            return fresh.submit(function, run, *args).result()

        yield call


@every("runs")
def test_a_run_scores_as_it_did_on_its_old_store(version, name, for_run):
    root = unpack(version, name, "cache")  # and not its source
    assert_close(for_run(hgnn_dist.evaluate, root / name), ANSWERS[version]["runs"][name]["scores"])


@every("runs")
def test_a_finished_run_trains_a_further_epoch_as_it_did(version, name, for_run):
    root, released = unpack(version, name, "graphs"), ANSWERS[version]["runs"][name]["resumed"]
    assert_close(for_run(observe.resumed, root / name, released["overrides"]), released["outcome"])


@every("stopped")
def test_a_run_that_stopped_within_an_epoch_resumes_to_the_same_end(version, name, for_run):
    root, released = unpack(version, name, "graphs"), ANSWERS[version]["stopped"][name]
    assert_close(for_run(observe.resumed, root / name, released["overrides"]), released["outcome"])
    scores = {split: released["outcome"][split] for split in ("val", "test")}
    assert_close(for_run(hgnn_dist.evaluate, root / name), scores)


@slow
@every_release
def test_a_stopped_run_with_two_shards_resumes_on_two_workers(version):
    run = unpack(version, "stopped/table", "graphs") / "stopped/table"
    assert_close(observe.resumed(run, {}), ANSWERS[version]["two_workers"]["outcome"])
    assert json.loads((run / "metrics.json").read_text())["workers"] == 2


@every_release
@pytest.mark.parametrize("left", ["cache", "graphs"], ids=["from-store", "from-source"])
@pytest.mark.parametrize("name", FINISHED)
def test_a_run_embeds_and_predicts_as_it_did(version, name, left, caplog):
    """From the source, a run with a node table answers only if the fingerprint is the same."""
    run = unpack(version, f"finished/{name}", "tables", left) / "finished" / name
    hgnn_dist.embed(run, "embeddings.parquet")
    assert_same_table("embeddings.parquet", f"tables/{name}-embeddings.parquet")
    if name != "matching":
        hgnn_dist.predict_to(run, "predictions.parquet", top=2)
        assert_same_table("predictions.parquet", f"tables/{name}-predictions.parquet")
    assert "has changed" not in caplog.text


@every_release
@pytest.mark.parametrize("name", FINISHED)
def test_answering_leaves_a_run_and_its_store_as_they_were(version, name):
    root = unpack(version, f"finished/{name}", "graphs", "cache")
    run, before = root / "finished" / name, contents("finished", "cache")
    hgnn_dist.evaluate(run)
    hgnn_dist.embed(run, "embeddings.parquet")
    observe.matches(root, run) if name == "matching" else hgnn_dist.predict(run)
    assert any(axes.lines for axes in hgnn_dist.plot(run, "curves").axes)
    assert contents("finished", "cache") == before


@every_release
@pytest.mark.parametrize("name", FINISHED)
def test_a_runs_config_repeats_the_run(version, name, for_run):
    run = unpack(version, f"finished/{name}", "graphs") / "finished" / name
    released = observe.outcome(json.loads((run / "metrics.json").read_text()))
    found = for_run(observe.repeated, run)
    if name == "pretrained":  # a Euclidean link phase magnifies rounding, to 1e-3 in the loss
        assert found["train_loss"] == pytest.approx(released["train_loss"], abs=0.02)
    else:
        assert_close(found, released)


@every_release
@pytest.mark.parametrize("name", ["classes", "links"])
def test_a_run_keeps_its_split_without_its_store_and_hands_it_on(version, name, caplog):
    run = unpack(version, f"finished/{name}", "graphs") / "finished" / name
    released = ANSWERS[version]["runs"][f"finished/{name}"]["scores"]
    assert_close(hgnn_dist.evaluate(run), released)
    still = {"lr": 1e-12, "table_lr": 1e-12, "known_labels": False, "epochs": 1, "init_from": run}
    given = {"train": still, "output.dir": "next", "output.pictures": False}
    assert_close(hgnn_dist.train(None, given, progress=False), released)
    assert "flatter" not in caplog.text


@every("store")
def test_a_store_trains_as_it_did(version, name):
    unpack(version, "store")
    released, before = ANSWERS[version]["store"][name], contents("store")
    metrics = hgnn_dist.train(None, released["overrides"] | {"output.dir": "run"}, progress=False)
    assert_close(metrics, released["outcome"])
    assert contents("store") == before


@every_release
def test_partitioning_its_source_again_leaves_a_store_as_it_is(version):
    unpack(version, "store", "graphs")
    before = contents("store")
    assert hgnn_dist.partition("graphs/papers", 2, "store")["parts"] == 2
    assert contents("store") == before


@every_release
def test_a_store_with_fields_that_a_release_lacks_has_a_version_that_it_refuses(version):
    unpack(version, "store", "graphs")
    hgnn_dist.partition("graphs/papers", 2, "new")
    released, new = (json.loads(Path(it, "store.json").read_text()) for it in ("store", "new"))
    assert new.keys() <= released.keys() or new["version"] > released["version"]


@every("sources")
def test_a_source_keeps_its_fingerprint(version, name):
    source, overrides, released = ANSWERS[version]["sources"][name]
    assert observe.fingerprint(source, overrides, unpack(version, "graphs") / "out") == released


@every_release
def test_exact_search_writes_the_same_mappings(version):
    root = unpack(version, "graphs", "tables")
    found = observe.matches(root, None, out="mappings.parquet")
    assert_close(found, ANSWERS[version]["matches"]["exact"])
    assert_same_table("mappings.parquet", "tables/mappings.parquet")


@every_release
@pytest.mark.parametrize("run", ["finished/matching", "models/monotone"])
def test_an_index_is_accepted_and_ranks_the_same_places(version, run):
    index = f"indexes/{Path(run).name}"
    root, before = unpack(version, run, index, "graphs"), contents(index)
    found = observe.matches(root, run, index=index)
    released = copy.deepcopy(ANSWERS[version]["matches"][run])
    for answer, old in zip(found, released, strict=True):
        for place, was in zip(answer["places"], old["places"], strict=True):
            was["accepted"] &= place["verdict"] != "ruled_out"  # exact search corrects the model
    assert_close(found, released)
    assert contents(index) == before


def sweep_again(version):
    return hgnn_dist.sweep(out="sweep", progress=False, **ANSWERS[version]["sweep"])


@every_release
@pytest.mark.usefixtures("without_ray")
def test_a_finished_sweep_runs_no_trial_again(version):
    unpack(version, "sweep", "graphs")
    released, before = json.loads(Path("sweep/sweep.json").read_text()), contents("sweep/trials")
    assert released["ran"] == released["trials"] > 0
    del released["format"], released["version"]
    assert_close(sweep_again(version), released | {"ran": 0})
    assert contents("sweep/trials") == before


@every_release
@pytest.mark.parametrize("row", [0, 1])
def test_a_sweeps_best_config_repeats_its_first_seed(version, row):
    unpack(version, "sweep", "graphs")
    row = json.loads(Path("sweep/sweep.json").read_text())["rows"][row]
    released = json.loads(Path(row["runs"][0]["run_dir"], "metrics.json").read_text())
    given = {"output.dir": "run", "output.pictures": False}
    assert_close(hgnn_dist.train(row["config"], given, progress=False), observe.outcome(released))


READERS = {
    "store/store.json": lambda version: hgnn_dist.train(
        None, {"data.path": "store", "output.dir": "run", "train.epochs": 1}
    ),
    "finished/links/run.json": lambda version: hgnn_dist.evaluate("finished/links"),
    "finished/links/checkpoints/??????.pt": lambda version: hgnn_dist.evaluate("finished/links"),
    "finished/links/checkpoints/*.table-0.pt": lambda version: hgnn_dist.evaluate("finished/links"),
    "indexes/matching/index.json": lambda version: observe.matches(
        Path.cwd(), "finished/matching", index="indexes/matching"
    ),
    "sweep/sweep.json": sweep_again,
    "sweep/trials/*.json": sweep_again,
    "sweep/trials/*/metrics.json": sweep_again,
}


@every_release
@pytest.mark.usefixtures("without_ray")
@pytest.mark.parametrize("pattern", READERS)
def test_a_file_of_a_far_newer_version_is_refused_and_kept(version, pattern):
    root = unpack(version, "graphs", "store", "finished", "indexes", "sweep")
    for file in root.glob(pattern):
        if file.suffix == ".pt":
            torch.save(torch.load(file, weights_only=True) | {"version": 99}, file)
        else:
            file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 99}))
    before = {file: file.read_bytes() for file in root.glob(pattern)}
    with pytest.raises(hgnn_dist.InputError, match="version 99"):
        READERS[pattern](version)
    assert {file: file.read_bytes() for file in root.glob(pattern)} == before
