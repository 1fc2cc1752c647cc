import re
import subprocess
import sys
from pathlib import Path

import pytest

from hgnn_dist import InputError
from hgnn_dist.config import registry, settings
from hgnn_dist.config.arguments import overrides
from hgnn_dist.config.unused_keys import unused_keys
from tests.samples import config_of, train

ROOT = Path(__file__).parents[2]


def load(tmp_path, text):
    (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return settings.build(settings.read_file(tmp_path / "c.yaml"))


def test_values_take_the_type_of_their_key(tmp_path):
    text = "\ufefftrain:\r\n  lr: 1e-3\r\n  resume: Yes\r\n\r\nmodel:\r\noutput.dir: 007\r\n"
    config = load(tmp_path, text + "data: {path: no}\r\nsampler:\r\n  fanouts: [5, -1]\r\n")
    assert (config.train.lr, config.train.resume, config.fanouts) == (0.001, True, (5, -1))
    assert (config.output.dir, config.data.path) == ("007", "no")
    assert load(tmp_path, "# nothing yet\n") == config_of({})


@pytest.mark.parametrize("written", ["[3,4]", "[3, 4]", "3,4", [3, 4]])
def test_a_list_override(written):
    assert config_of({"sampler.fanouts": written}).fanouts == (3, 4)


def test_one_fanout_serves_every_layer():
    assert config_of({"sampler": {"fanouts": "-1"}, "model.layers": "3"}).fanouts == (-1, -1, -1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  epoch: 3", "line 2: unknown key train.epoch. Did you mean train.epochs?"),
        ("lr: 3", "unknown key lr. Did you mean train.lr?"),
        ("model:\n  dim: 2\nmodel:\n  dim: 4", "line 4: model.dim is set twice"),
        ("model:\n  dim: wide", "line 2: model.dim=wide: input should be a valid integer"),
        ("model:\n  dim:", "model.dim has no value"),
        ("model: hgcn", "line 1: expected `key: value` lines for model"),
        ("- a", "expected `key: value` lines"),
        ("model:\n\tdim: 2", "line 2: not valid YAML"),
        ("train:\n  lr: nan", "train.lr=nan: input should be a finite number"),
        ("train:\n  lr: 0,01", "train.lr=0,01: input should be a valid number"),
        ("sampler:\n  fanouts: [5, 0]", "sampler.fanouts=[5,0]: a fanout is a positive number"),
        ("sampler:\n  fanouts: [5]", "sampler.fanouts=[5] does not fit model.layers=2"),
        ("data:\n  node_split: [0.5, 0.4, 0.4]", "that sum to 1"),
        ("data:\n  sir: {nodes: 1000000000}", "data.sir.nodes=1000000000: input should be less"),
        ("task: !!python/object/apply:os.getcwd []", "task=[]: input should be a valid string"),
        ("task: links", "line 1: task=links: input should be one of node_classification"),
        ("model:\n  head: 2", "line 2: unknown key model.head. Did you mean model.heads?"),
        ("heads: 2", "unknown key heads. Did you mean model.heads?"),
        ("model:\n  heads: 2", "line 2: model.heads=2 is not for model.name=hgcn, only for gat"),
        ("data: &a {sir: *a}", "unknown key data.sir.sir"),
        (b"task: caf\xe9", "Save it as UTF-8"),
    ],
)
def test_a_bad_config_names_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, text)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_load_and_are_named_for_their_task(path):
    task = settings.build(settings.read_file(path)).task
    endings = {"nc": "node_classification", "lp": "link_prediction"}
    endings |= dict.fromkeys(["graph", "links", "recommend"], "link_prediction")
    assert task == endings.get(path.stem.rpartition("_")[2], "subgraph_matching")


def test_the_settings_page_gives_every_key_with_its_default():
    page = (ROOT / "docs/configuration.md").read_text()
    rows = dict(re.findall(r"^\| `([a-z0-9_.]+)` \| `?([^`|]*?)`? \|", page, re.MULTILINE))
    own = {f"model.{key}" for cls in registry.model_configs().values() for key in cls.model_fields}
    assert rows.keys() == settings.DEFAULTS.keys() | own
    assert config_of(rows) == config_of({})


def test_built_in_configs_are_found_by_name_unless_a_file_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("sir_nc", "sir_nc.yaml", "configs/sir_nc.yaml"):
        assert settings.find_file(name).samefile(ROOT / "configs/sir_nc.yaml")
    with pytest.raises(InputError, match="Did you mean cora_lp"):
        settings.find_file("kora_lp")
    Path("sir_nc.yaml").touch()
    assert settings.find_file("sir_nc.yaml") == Path("sir_nc.yaml")


@pytest.mark.parametrize(
    ("words", "idle"),
    [
        ("model.name=gcn model.curvature=3 sampler.fanouts=5", "model.curvature"),
        ("model.name=hnn model.curvature=3 sampler.fanouts=5", "sampler.fanouts"),
        ("train.negatives=5 matching.margin=1", "train.negatives matching.margin"),
        ("train.negatives=5 train.pretrain_epochs=1 train.pretrain_batch_size=9", ""),
        (
            "task=link_prediction train.negatives=5 train.pretrain_batch_size=9",
            "train.pretrain_batch_size",
        ),
        ("task=subgraph_matching matching.margin=1 data.split_by=graph", "data.split_by"),
        ("model.name=poincare model.layers=3 model.dropout=0.5", "model.layers model.dropout"),
        ("model.name=euclidean model.dropout=0.5 model.bfloat16=1", "model.dropout model.bfloat16"),
        ("model.name=euclidean_features model.layers=3 model.dropout=0.5", "model.layers"),
        ("model.name=mlp sampler.backend=dgl", "sampler.backend"),
        ("task=subgraph_matching model.name=monotone model.dropout=0.5", "model.dropout"),
        (
            "task=subgraph_matching model.name=gmnn model.dropout=0.5 matching.margin=1",
            "matching.margin",
        ),
        (
            "task=subgraph_matching model.name=nm_box matching.index_radius=3",
            "matching.index_radius",
        ),
        ("cluster.halo_cache=1", "cluster.halo_cache"),
        ("cluster.halo_cache=1 cluster.sharded=true", ""),
        ("data.path=synthetic data.sir.trees=2 data.synthetic.nodes=20", "data.sir.trees"),
    ],
)
def test_keys_that_are_never_read_are_named(words, idle):
    config = settings.build(settings.read_overrides(overrides(words.split())))
    assert sorted(note.split()[0] for note in unused_keys(config)) == sorted(idle.split())


def test_no_built_in_config_has_a_key_that_is_never_read():
    files = list(settings.find_file("cora_lp").parent.glob("*.yaml"))
    assert len(files) > 20
    assert not [
        it for file in files for it in unused_keys(settings.build(settings.read_file(file)))
    ]


@pytest.mark.parametrize(("inputs", "warned"), [("auto", True), ("table", False)])
def test_the_tables_rate_is_unused_where_features_take_its_place(tmp_path, caplog, inputs, warned):
    train(tmp_path, {"train.table_lr": 0.5, "model.inputs": inputs, "train.epochs": 1})
    assert ("train.table_lr has no effect without a node table" in caplog.text) == warned


@pytest.mark.parametrize(
    "word", ["train.epoch=3", "train.lr=fast", "task=links", "model.name=hgnc"]
)
def test_a_mistake_outside_the_models_own_keys_is_refused_before_torch_is_imported(word):
    code = "import sys; from hgnn_dist.cli.commands import run; "
    code += f"print(run(['train', {word!r}]), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "2",
        "False",
    ]
