"""Run folders and graphs on an S3 server on loopback."""

import contextlib
import logging
import uuid
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.io import lock
from hgnn_dist.io.storage_path import StoragePath
from tests.partitioning.parquet_graphs import NODES, arcs, stored, write
from tests.samples import assert_same_weights, steps_logged, train, train_on

TABLE = {"task": "link_prediction", "model.inputs": "table", "train.resume": True}


@pytest.fixture(scope="module")
def server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    yield f"127.0.0.1:{moto.get_host_and_port()[1]}"
    moto.stop()


def uri_at(server, path):
    return f"s3://name:secret@{path}?endpoint_override={server}&scheme=http&region=us-east-1"


@pytest.fixture
def uri(server, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(lock, "LAPSE_SECONDS", 1.5)
    bucket = uuid.uuid4().hex
    fs.FileSystem.from_uri(uri_at(server, bucket) + "&allow_bucket_creation=true")[0].create_dir(
        bucket
    )
    return uri_at(server, f"{bucket}/runs/first")


def test_a_run_on_s3_resumes_past_a_damaged_checkpoint(ranks, uri, tmp_path):
    given = TABLE | {"sampler.fanouts": -1}
    train(tmp_path / "whole", given | {"train.epochs": 4})
    train_on(ranks, 2, uri, given)
    (StoragePath.of(uri) / "checkpoints" / "000003.table-1.pt").write_bytes(b"torn")
    metrics = train(uri, given | {"train.epochs": 4})
    assert metrics["run_dir"] == uri.replace("name:secret@", "")
    with pytest.raises(InputError, match="holds a run already"):
        train(uri)

    out = uri.replace("runs/first", "embeddings.parquet")
    assert hgnn_dist.embed(uri, out)["rows"] == pq.read_metadata(out).num_rows == 600

    (tmp_path / "copy").mkdir()
    system, path = fs.FileSystem.from_uri(uri)
    for file in system.get_file_info(fs.FileSelector(path, recursive=True)):
        if file.is_file:
            copy = tmp_path / "copy" / file.path.removeprefix(path + "/")
            StoragePath.of(copy).write_bytes(system.open_input_stream(file.path).read())
    assert_same_weights(tmp_path / "copy", tmp_path / "whole", 2e-3)
    assert steps_logged(tmp_path / "copy") == steps_logged(tmp_path / "whole")


def test_a_lease_keeps_others_out_and_lapses_when_its_holder_dies(uri):
    folder = StoragePath.of(uri)
    with lock.exclusive(folder):
        left = (folder / lock.LOCK).read_bytes()
        with pytest.raises(InputError, match="is in use"):
            train(uri)
    assert folder.entries() == []
    (folder / lock.LOCK).write_bytes(left)
    assert train(uri)["epochs"] == 3


def test_a_folder_that_cannot_be_reached_is_bad_input(server):
    with pytest.raises(InputError, match=r"nfs://host/run cannot be opened"):
        train("nfs://name:sec/ret@host/run")
    with pytest.raises(InputError, match=r"s3://absent/run.* cannot be used") as error:
        train(uri_at(server, "absent/run"))
    assert "secret" not in str(error.value)


def test_an_interrupted_write_leaves_no_object(uri):
    with contextlib.suppress(KeyboardInterrupt), (StoragePath.of(uri) / "half").writing() as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert StoragePath.of(uri).entries() == []


def upload(folder, uri):
    for file in filter(Path.is_file, folder.rglob("*")):
        target = StoragePath(uri, file.relative_to(folder).parts)
        target.write_bytes(file.read_bytes())


@pytest.mark.parametrize("partitioner", ["buckets", "stream"])
def test_a_graph_on_s3_gives_the_store_of_its_copy(uri, tmp_path, partitioner):
    edges, nodes = dict(zip(("src", "dst"), arcs().T, strict=True)), {"id": range(NODES)}
    source = write(tmp_path / "g", edges, nodes, files=2)
    (source / "edges.parquet/_SUCCESS").touch()
    upload(source, uri)
    ours = stored(uri, tmp_path / "ours", partitioner)
    assert ours.manifest == stored(source, tmp_path / "copy", partitioner).manifest

    upload(write(tmp_path / "bad", edges, {"id": [0] * NODES}, files=2), uri)
    with pytest.raises(
        InputError, match=r"^s3://\w+/runs/first/nodes.parquet, row 2: id 0 is a dup"
    ):
        stored(uri, tmp_path / "refused", partitioner)
    with pytest.raises(InputError, match=r"^s3://\w+/runs/second: no such file"):
        stored(uri.replace("first", "second"), tmp_path / "refused", partitioner)


def test_a_run_on_a_graph_on_s3_records_no_password(uri, tmp_path):
    nodes = {"id": range(NODES), "label": [0, 1] * (NODES // 2), "name": ["n"] * NODES}
    upload(write(tmp_path / "g", dict(zip(("src", "dst"), arcs().T, strict=True)), nodes), uri)
    train(tmp_path / "run", {"data.path": uri, "train.epochs": 1})
    assert "secret" not in "".join(map(Path.read_text, tmp_path.glob("run/*.*")))
    answer = hgnn_dist.predict(tmp_path / "run", {"data.path": uri}, nodes=[7], columns=["name"])
    assert answer["id.name"].to_pylist() == ["n"]
