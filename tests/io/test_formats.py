import json

import pytest

from hgnn_dist import InputError
from hgnn_dist.io.formats import RUN, Format

THIRD = Format("example", (lambda old: {"size": old["n"]}, lambda old: {"sizes": [old["size"]]}))


@pytest.mark.parametrize(
    ("version", "content"), [(1, {"n": 7}), (2, {"size": 7}), (3, {"sizes": [7]})]
)
def test_each_older_version_is_migrated_step_by_step_and_left_as_it_is(tmp_path, version, content):
    file = tmp_path / "a.json"
    Format("example", THIRD.migrations[: version - 1]).write_json(file, content)
    assert THIRD.read_json(file) == {"sizes": [7]}
    assert json.loads(file.read_text()) == {"format": "example", "version": version, **content}


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (4, "Upgrade hgnn-dist"),
        (0, "damaged"),
        ("1", "damaged"),
        (None, "damaged"),
        (1, "damaged.*'n'"),
    ],
)
def test_only_a_newer_version_asks_for_an_upgrade(version, message):
    with pytest.raises(InputError, match=message):
        THIRD.upgrade({"format": "example", "version": version}, "a.json")


@pytest.mark.parametrize(
    ("task", "reconstruct", "metric"),
    [
        ("node_classification", True, "f1"),
        ("link_prediction", False, "auc"),
        ("link_prediction", True, "map"),
        ("subgraph_matching", False, "auroc"),
    ],
)
def test_a_run_of_version_1_gains_its_metric(task, reconstruct, metric):
    record = {"config": {"task": task}, "data": {"reconstruct": reconstruct}}
    stamped = {"format": RUN.name, "version": 1, **record}
    data = {"reconstruct": reconstruct, "encoding": [], "reader_version": 1, "type_names": []}
    assert RUN.upgrade(stamped, "run.json") == record | {"metric": metric, "data": data}
