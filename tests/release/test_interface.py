"""All that a release offered is still there. More may be added, but nothing removed or changed.

Each `vN/interface.json` was taken from a release by make_fixtures.py.
"""

import functools
import http.server
import json
import logging
import os
import re
import socket
import subprocess
import sysconfig
import threading
from pathlib import Path

import pytest
import torch
import yaml

import hgnn_dist
from hgnn_dist.config.released import PLAIN_CLASSES
from tests.release import observe

RELEASED = {
    file.parent.name: json.loads(file.read_text())
    for file in sorted(Path(__file__).parent.glob("v*/interface.json"))
}
TINY = {"data.sir.nodes": 60, "model.dim": 4, "train.epochs": 1, "output.pictures": False}

every_release = pytest.mark.parametrize("version", RELEASED)


def every(section):
    cases = [(version, name) for version, it in RELEASED.items() for name in it[section]]
    return pytest.mark.parametrize(("version", "name"), cases)


@every_release
def test_the_public_names_remain(version):
    names = RELEASED[version]["names"]
    assert set(names) <= set(hgnn_dist.__all__)
    assert [name for name in names if not callable(getattr(hgnn_dist, name))] == []
    assert re.match(r"\d+\.\d+", hgnn_dist.__version__)


@every("parameters")
def test_a_signature_gains_only_optional_parameters(version, name):
    """A parameter that was required may also gain a default."""
    released, found = RELEASED[version]["parameters"][name], observe.parameters(name)
    found = [bare if (bare := it.partition(" = ")[0]) in released else it for it in found]
    assert [it for it in found if it in released] == released
    positional = [it for it in released if ": POSITIONAL" in it]
    assert found[: len(positional)] == positional
    assert [it for it in found if it not in released and not re.search(" = |: VAR_", it)] == []


@every("bases")
def test_a_class_keeps_its_bases(version, name):
    assert set(RELEASED[version]["bases"][name]) <= set(observe.bases(name))


@every_release
def test_a_layer_loads_the_weights_that_a_user_saved(version):
    state = {name: torch.zeros(shape) for name, shape in RELEASED[version]["layer_state"].items()}
    layer = hgnn_dist.HGCNConv(3, 2, curvature=4.0, skip=True)
    assert layer.curvature.item() == pytest.approx(4)
    layer.load_state_dict(state)
    assert layer.curvature.item() == pytest.approx(1)
    assert not layer(torch.ones(2, 3), torch.tensor([[0], [1]])).any()


@every("commands")
def test_a_command_keeps_its_flags_and_their_choices(version, name):
    released, found = RELEASED[version]["commands"][name], observe.flags(name)
    assert released.keys() <= found.keys()
    for flag, choices in released.items():
        assert (found[flag] is None) == (choices is None), f"whether {flag} takes a value"
        assert not found[flag] or (choices and set(choices) <= set(found[flag])), flag


def test_the_installed_command_exits_with_2_for_bad_input():
    done = subprocess.run(
        [Path(sysconfig.get_path("scripts"), "hgnn-dist"), "train", "train.speed=1"],
        env=os.environ | {"PYTHONPATH": str(Path(hgnn_dist.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "train.speed" in done.stderr


def test_a_fault_in_the_settings_is_found_before_the_absent_data():
    """The next three tests rest on this."""
    assert "model.width" in observe.refusal(None, {"model.width": 4})
    assert "model.heads" in observe.refusal(None, {"model.name": "gcn", "model.heads": 2})
    assert "model.heads" in observe.refusal(None, {"model.name": "gat", "model.heads": 7})
    assert "no_such_config" in observe.refusal("no_such_config", {})


@every_release
def test_the_built_in_configs_keep_their_names(version):
    refusals = {name: observe.refusal(name, {}) for name in RELEASED[version]["configs"]}
    assert refusals
    assert {name: why for name, why in refusals.items() if why} == {}


@every("models")
def test_a_model_accepts_every_key_at_its_released_default(version, name):
    released = RELEASED[version]
    given = released["defaults"] | {"task": released["models"][name]["task"], "model.name": name}
    Path("all.yaml").write_text(yaml.safe_dump(given))
    assert observe.refusal("all.yaml", {}) is None
    assert observe.refusal(None, given) is None


@every("models")
def test_a_model_accepts_the_values_that_it_did(version, name):
    model = RELEASED[version]["models"][name]
    given = {"task": model["task"], "model.name": name}
    refusals = [
        observe.refusal(None, given | {key: value})
        for key, values in RELEASED[version]["values"].items()
        for value in values
        if f"{key}={value}" not in model["refuses"]
    ]
    assert set(refusals) == {None}


@pytest.fixture(scope="module")
def fresh_run(tmp_path_factory):
    @functools.cache
    def train(version, name):
        overrides = RELEASED[version]["runs"][name]["overrides"]
        # A fitted batch follows the split's size, and patience how classes are scored.
        overrides = overrides | {"data.stable_split": False} | PLAIN_CLASSES
        return observe.fresh_run(tmp_path_factory.mktemp(name) / "run", overrides)

    return train


@every("runs")
def test_a_run_records_the_released_defaults(version, name, fresh_run):
    """It may leave out the `model.*` options that its model does not have."""
    released = RELEASED[version]["defaults"] | RELEASED[version]["runs"][name]["settings"]
    if released["model.name"] == "neuromatch":  # changed for new runs; test_stored has the old ones
        released["train.hard_negatives"] = 0.5
    found = fresh_run(version, name)["settings"]
    optional = {key for key in released if key.startswith("model.")} - {"model.name", "model.dim"}
    wanted = {key: it for key, it in released.items() if key in found or key not in optional}
    assert {key: found.get(key) for key in wanted} == wanted


@every_release
def test_each_model_option_is_recorded_by_some_run(version, fresh_run):
    runs = [fresh_run(version, name) for name in RELEASED[version]["runs"]]
    assert RELEASED[version]["defaults"].keys() <= {key for it in runs for key in it["settings"]}


@every("runs")
def test_a_run_reports_the_released_metrics_and_tags(version, name, fresh_run):
    released, found = RELEASED[version]["runs"][name], fresh_run(version, name)
    assert released["metrics"].items() <= found["metrics"].items()
    assert set(released["tags"]) <= set(found["tags"])


def test_notes_go_to_the_packages_logger(caplog):
    with caplog.at_level(logging.INFO, "hgnn_dist"):
        hgnn_dist.train(None, TINY | {"train.negatives": 2, "output.dir": "run"}, progress=False)
    loggers = {it.name for it in caplog.records if "train.negatives" in it.getMessage()}
    assert {name.partition(".")[0] for name in loggers} == {"hgnn_dist"}


def test_hgnn_dist_cache_holds_the_stores(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "elsewhere"))
    hgnn_dist.train(None, TINY | {"output.dir": "run"}, progress=False)
    assert len(list(tmp_path.glob("elsewhere/**/store.json"))) == 1


@pytest.mark.parametrize("folder", ["data", "data/below"])
def test_hgnn_dist_data_is_searched_for_a_name(folder, tmp_path, monkeypatch):
    Path(folder).mkdir(parents=True)
    Path(folder, "chain.csv").write_text("src,dst\n" + "".join(f"{n},{n + 1}\n" for n in range(9)))
    monkeypatch.setenv("HGNN_DIST_DATA", str(tmp_path / "data"))
    assert hgnn_dist.partition("chain.csv", 1, "store")["num_edges"] == 9


@pytest.fixture
def mirror(monkeypatch):
    """The address of a server that has no files, and the paths asked of it. No other is reached."""
    asked, resolve = [], socket.getaddrinfo

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    def only_the_mirror(host, port, *args, **kwargs):
        if (host, port) != server.server_address:
            pytest.fail(f"{host}:{port} is not the mirror")
        return resolve(host, port, *args, **kwargs)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(socket, "getaddrinfo", only_the_mirror)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_hgnn_dist_mirror_says_where_to_download_or_not_to(mirror, monkeypatch):
    address, asked = mirror
    monkeypatch.setenv("HGNN_DIST_MIRROR", "off")
    with pytest.raises(hgnn_dist.InputError, match="HGNN_DIST_MIRROR=off"):
        hgnn_dist.partition("airport", 1, "store")
    monkeypatch.setenv("HGNN_DIST_MIRROR", address)
    with pytest.raises(hgnn_dist.InputError, match="404"):
        hgnn_dist.partition("airport", 1, "store")
    assert set(asked) == {"/airport/airport.p"}
