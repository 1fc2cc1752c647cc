"""Numbers, categories, dates and text in a table of nodes."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import files
from hgnn_dist.datasets.source import source_of
from hgnn_dist.encoding import sample
from hgnn_dist.encoding.categories import MAX_LEVELS
from hgnn_dist.encoding.encode import describe_features, encode_features
from hgnn_dist.encoding.hashing import WIDTH
from hgnn_dist.graph import spool

N = 200
RNG = np.random.default_rng(0)
Z = RNG.normal(size=N)
MIXED = {
    "age": np.where(np.arange(N) % 7, RNG.integers(18, 80, N), np.nan),
    "born": [f"{1950 + i % 60}-03-{1 + i % 28:02d} 10:00:00" for i in range(N)],
    "code": RNG.choice(["007", "7", "x", "y", "z"], N),
    "member": RNG.random(N) < 0.5,
    "vector": [[i / N, 1.0] for i in range(N)],
    "bio": [f'likes "topic {i}",\nand more' if i % 9 else "" for i in range(N)],
}


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_ordinary_numbers_stay_exactly_as_they_are(save, encode, ending):
    columns = [Z, RNG.integers(18, 80, N), RNG.uniform(3e4, 9e4, N), RNG.random(N) < 0.02]
    columns += [RNG.poisson(0.3, N), RNG.exponential(size=N), np.zeros(N), np.full(N, 5), Z / 30]
    folder = save({f"f{i}": column for i, column in enumerate(columns)}, ending)
    assert encode(folder)[0].tobytes() == np.stack(columns, 1).astype(np.float32).tobytes()
    scaled = encode(folder, scale=True)[0]
    assert scaled[:, :3] == pytest.approx(
        StandardScaler().fit_transform(np.stack(columns[:3], 1)), abs=1e-5
    )
    assert np.isfinite(scaled).all()


@pytest.mark.parametrize(
    "wild",
    [1.7e12 + Z, 1e-12 * Z, 1e-300 * Z, 1e200 * Z, np.exp(6 * Z)],
    ids=["offset", "tiny", "tinier", "huge", "heavy tail"],
)
def test_wild_numbers_come_to_unit_size_and_keep_their_order(save, encode, wild):
    features, encoding, notes = encode(save({"f1": wild, "f2": Z}))
    assert 0.8 < features[:, 0].std() < 1.2
    assert np.abs(features[:, 0]).max() < 4
    assert spearmanr(features[:, 0], wild)[0] > 0.9999
    assert np.array_equal(features[:, 1], Z.astype(np.float32))
    assert "scaled number: f1; number: f2" in notes
    json.dumps(encoding, allow_nan=False)


def test_gaps_are_filled_and_marked_however_they_are_spelled(save, encode):
    folder = save({"f1": ["1", "", "NA", "2", "null", "NaN", "9", "#N/A"], "f2": [""] * 8})
    features = encode(folder, scale=False)[0]
    assert features[:, 0].tolist() == [1, 2, 2, 2, 2, 2, 9, 2]
    assert features[:, 1].tolist() == [0, 1, 1, 0, 1, 1, 0, 1]
    assert np.isfinite(encode(folder)[0]).all()


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"])
def test_dates_are_times(save, encode, layout):
    dates = pd.to_datetime(["2021-03-14", "2019-11-02", "2020-01-25"])
    features = encode(save({"day": dates.strftime(layout)}), features="day", scale=False)[0]
    assert features[:, 0] == pytest.approx([date.timestamp() for date in dates])


def test_only_the_rows_to_fit_on_shape_the_encoding(save, encode):
    fit_on, nodes = np.arange(N) < 150, pd.DataFrame(MIXED)
    changed = nodes.copy()
    changed.loc[150:, ["age", "code", "vector"]] = 1e9, "new", "[50, 50]"
    first, second = (encode(save(it), fit_on=fit_on, features="*")[1] for it in (nodes, changed))
    assert first == second


def test_categories_are_one_hot_and_spellings_merge_unless_forced(save, encode):
    colours = ["red", "dark blue", "Red", "", "NA", "Dark  Blue", "red"]
    for key, levels in (("features", [0, 1, 0, 2, 3, 1, 0]), ("categories", [0, 1, 2, 3, 4, 5, 0])):
        features, _, notes = encode(save({"colour": colours}), **{key: "colour"})
        expected = OneHotEncoder(sparse_output=False).fit_transform(np.c_[levels])
        assert sorted(features.T.tolist()) == sorted(expected.T.tolist())
        assert "differ only in case or spacing" in notes


def test_rare_categories_share_a_column(save, encode):
    features, _, notes = encode(save({"zip": [*range(600), 599]}), categories="zip")
    assert features.shape == (601, MAX_LEVELS + 1)
    assert features[-1, 0] == 1
    assert features[:, -1].sum() == 600 - MAX_LEVELS
    assert "zip has 600 categories" in notes


def test_kinds_and_width_are_told_without_encoding(save, encode):
    folder = save(MIXED)
    source = source_of(folder, DataConfig(columns={"features": "*"}))
    graph, width = describe_features(source.read(), source)
    assert {it.name: it.use for it in graph.columns if it.name in MIXED} == {
        **{"age": "scaled number", "born": "date", "code": "category"},
        **{"member": "scaled number", "vector": "list", "bio": "text"},
    }
    assert width == 2 + 1 + 5 + 1 + 2 + WIDTH == encode(folder, features="*")[0].shape[1]


def test_neither_the_file_format_nor_the_chunks_change_the_features(save, encode, monkeypatch):
    columns = MIXED | {"late": [None] * 150 + ["a", "b"] * 25, "later": [None] * 190 + [*Z[:10]]}
    whole = encode(save(columns), features="*")[0]
    monkeypatch.setattr(files, "BLOCK", 3000)
    monkeypatch.setattr(spool, "CHUNK_VALUES", 3000)
    typed = columns | {"born": pd.to_datetime(MIXED["born"]), "code": pd.Categorical(MIXED["code"])}
    for folder in (save(columns), save(typed, "parquet")):
        assert encode(folder, features="*")[0] == pytest.approx(whole, abs=1e-6)


@pytest.mark.parametrize("rows", [[0, 7], [3, 1, 2], "numeric codes"])
def test_a_row_gets_the_same_features_in_any_other_table(save, encode, rows):
    nodes = pd.DataFrame(MIXED)
    features, encoding, _ = encode(save(nodes), features="*")
    if rows == "numeric codes":
        rows = np.flatnonzero(nodes["code"].isin(["007", "7"]))
    other = save(nodes.iloc[rows, ::-1].rename(columns=str.upper))
    stored = json.loads(json.dumps(encoding))
    assert np.array_equal(encode(other, stored, features="*")[0], features[rows])


def test_new_values_are_harmless_and_a_missing_column_is_named(save, encode):
    _, encoding, _ = encode(save({"a": ["x", "y", "x"], "b": [1, 2, 4]}), features="*")
    features, _, notes = encode(save({"a": ["z", "X"], "b": [1e30, None]}), encoding, features="*")
    assert features[:, :2].tolist() == [[0, 0], [1, 0]]
    assert np.abs(features).max() <= 6
    assert "unseen in training: 1, as 'z'" in notes
    with pytest.raises(InputError, match=r"trained on the column 'b', which .* lacks"):
        encode(save({"a": ["x", "y"]}), encoding, features="*")
    with pytest.raises(InputError, match=r"nodes\.csv, line 2: feature 'b': 'p' is not a number"):
        encode(save({"a": ["x", "y"], "b": ["p", "q"]}), encoding, features="*")
    with pytest.raises(InputError, match="later release"):
        encode(save({"a": ["x", "y"]}), [encoding[0] | {"version": 99}], features="*")


def test_a_run_on_ordinary_numbers_scales_nothing_and_takes_a_matrix(save, encode):
    _, encoding, _ = encode(save({"f1": [1, 2, 3], "f2": [4, 5, 6]}))
    wild = save({"f2": [1e9, 0], "f1": [None, 1]})
    assert encode(wild, encoding)[0].tolist() == [[2, 8], [1, 2]]  # clipped to the limits
    assert encode(save({"features": ["1 2", "3 4"]}), encoding)[0].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(InputError, match="line 2: feature 'f1': is blank"):
        encode(wild, [])


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        ([*range(90), "unknown"], {}, "line 92: feature 'a': 'unknown' is not a number"),
        (["n.d."] * 30 + [*range(90)], {}, "line 2: feature 'a': 'n.d.' is not a number"),
        (["2024-01-31", "2024-02-01", "soon"], {}, "line 4: feature 'a': 'soon' is not clearly"),
        (["01/02/2024", "03/04/2024"], {}, "line 2: feature 'a': '01/02/2024' is not clearly"),
        (["$5", "$7.50"], {}, "line 2: feature 'a': '.5' is not a number"),
        (["(0.33)", "0.5"], {}, "line 2: feature 'a': '.0.33.' is not a number"),
        (["0.33-", "2-", "0.5"], {}, "line 2: feature 'a': '0.33-' is not a number"),
        ([1, 1e39], {"scale": False}, "line 3: feature 'a': is not finite as float32"),
        ([1, 2], {"categories": "a", "text": "a"}, "is in both"),
        ([1, 2], {"text": "b"}, "no column of text like 'b'"),
    ],
)
def test_faults_are_named(save, encode, monkeypatch, cells, keys, message):
    monkeypatch.setattr(files, "BLOCK", 100)
    with pytest.raises(InputError, match=message):
        encode(save({"a": cells}), features="a", **keys)


@pytest.mark.parametrize(
    ("numbers", "keys", "width"),
    [
        (False, {}, WIDTH),
        (False, {"text": "none"}, 0),
        (True, {}, 1),
        (True, {"text": "text"}, 1 + WIDTH),
        (True, {"features": ["f1", "text"]}, 1 + WIDTH),
        (True, {"categories": "text"}, 1 + 3),
    ],
)
def test_text_is_used_alone_or_when_asked_for(save, encode, numbers, keys, width):
    folder = save({"text": ["[a] cat", "", "12 34"]} | ({"f1": [1, 2, 3]} if numbers else {}))
    features, _, notes = encode(folder, **keys)
    assert (0 if features is None else features.shape[1]) == width
    assert ("text is not among the features" in notes) == (width == 1)


def test_text_columns_are_joined_in_the_order_named(save):
    folder = save({"id": ["p", "q"], "b": ["007", ""], "a": ["one\ntwo", ""]})
    for names, text in ((["a", "b"], ["one\ntwo: 007", None]), (["id", "b"], ["p: 007", "q"])):
        graph = source_of(folder, DataConfig(columns={"text": names})).read()
        assert graph.text.to_pylist() == text


def test_a_hierarchys_text_does_not_depend_on_the_order_of_its_columns(tmp_path, encode):
    rows = pd.DataFrame({"id": [1, 2], "parent": ["", 1], "description": "d", "name": ["m", "n"]})
    for names in (["description", "name"], ["name", "description"]):
        rows[["id", "parent", *names]].to_csv(file := tmp_path / "tree.csv", index=False)
        assert source_of(file, DataConfig()).read().text.to_pylist() == ["m: d", "n: d"]
    encoding = encode(file)[1]
    rows.drop(columns="description").to_csv(file, index=False)
    assert "came from description, name, but this from name" in encode(file, encoding)[2]


def test_a_column_of_tokens_named_text_is_ignored(save, encode):
    features, _, notes = encode(save({"text": [[1, 2], [3]]}, "parquet"))
    assert features is None
    assert "Column text of nodes.parquet ignored" in notes


def test_a_wide_table_with_gaps_is_never_held_whole(save, monkeypatch):
    matrix = RNG.normal(size=(30_000, 64))
    matrix[::5, 0] = np.nan
    source = source_of(
        save({f"f{i}": it for i, it in enumerate(matrix.T)}, "parquet"), DataConfig()
    )
    monkeypatch.setattr(spool, "CHUNK_VALUES", 1 << 15)
    monkeypatch.setattr(sample, "SAMPLE_VALUES", 1 << 15)
    tracemalloc.start()
    graph, _ = encode_features(source.read(), source, np.ones(len(matrix), bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.nbytes / 2
    assert np.array_equal(graph.features[:][:, 2:], matrix[:, 1:].astype(np.float32))


@pytest.mark.parametrize(("layout", "other"), [("%d/%m/%Y", "%m/%d/%Y"), ("%m/%d/%Y", "%d/%m/%Y")])
def test_later_dates_are_read_in_the_order_of_the_first(save, encode, layout, other):
    days = pd.date_range("2024-03-01", periods=30)
    features, encoding, _ = encode(save({"day": days.strftime(layout)}), features=["day"])
    for written in layout, "%Y-%m-%d":
        later = encode(save({"day": days[4:6].strftime(written)}), encoding, features=["day"])
        assert np.array_equal(later[0], features[4:6])
    with pytest.raises(InputError, match=r"The run's dates have the \w+ first"):
        encode(save({"day": days[24:26].strftime(other)}), encoding, features=["day"])
