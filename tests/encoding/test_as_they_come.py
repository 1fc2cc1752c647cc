"""Offsets, odd sizes, outliers and codes, in every form in which features arrive."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from hgnn_dist import InputError
from hgnn_dist.encoding import sample

N = 600
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(N, 4)) + 3 * np.eye(4)[np.arange(N) % 3]).astype(np.float32).astype(float)
WORDS = (RNG.random((N, 300)) < 0.03).astype(float)
RING = sparse.eye_array(N, k=1)


def changed(matrix, at, value):
    matrix = matrix.copy()
    matrix[at] = value
    return matrix


@pytest.fixture(params=["list", "columns", "array", "frame", "npy", "npz", "scipy"])
def given(request, save):
    """Turn a matrix into a source."""

    def source(matrix):
        named = {f"f{i + 1}": column for i, column in enumerate(matrix.T)}
        if request.param in ("list", "columns"):
            return save(
                named if request.param == "columns" else {"features": list(matrix)}, "parquet"
            )
        if request.param in ("npy", "npz"):
            folder = save({"label": np.arange(len(matrix)) % 3})
            if request.param == "npy":
                np.save(folder / "features.npy", matrix)
            else:
                sparse.save_npz(folder / "features.npz", sparse.csc_array(matrix))
            return folder
        forms = {"array": matrix, "frame": pd.DataFrame(named), "scipy": sparse.coo_matrix(matrix)}
        return sparse.eye_array(len(matrix), k=1), forms[request.param]

    return source


def test_clean_features_stay_exactly_as_they_are_and_raise_no_alarm(given, encode):
    features, encoding, notes = encode(given(X))
    assert np.array_equal(features, X)
    again, _, more = encode(given(X[:100] + 0.2), encoding)
    assert again == pytest.approx(X[:100] + 0.2, abs=1e-6)
    assert not any(word in notes + more for word in ("scaled", "clipped", "far"))


@pytest.mark.parametrize("spoilt", [X + 2000, X * 1e-6, X * 1e12], ids=["offset", "tiny", "huge"])
def test_offsets_and_sizes_are_undone(given, encode, spoilt):
    features, encoding, notes = encode(given(spoilt))
    assert features == pytest.approx(StandardScaler().fit_transform(X), abs=1e-3)
    assert "scaled" in notes
    stored = json.loads(json.dumps(encoding, allow_nan=False))
    assert np.array_equal(encode(given(spoilt[:3]), stored)[0], features[:3])


def test_an_outlying_row_changes_no_other(given, encode):
    features, _, notes = encode(given(changed(X, 7, 1e9)))
    assert np.array_equal(np.delete(features, 7, 0), np.delete(X, 7, 0))
    assert (X.max(0) < features[7]).all()
    assert features.max() < 12
    assert "Outliers, such as 1e+09, are clipped" in notes


@pytest.mark.parametrize(("code", "size"), [(-9999, 1), (-9999, 500), (32767, 1)])
def test_a_recurring_far_value_is_a_gap(given, encode, code, size):
    gaps = np.random.default_rng(1).random(X.shape) < 0.02
    features, _, notes = encode(given(changed(X * size, gaps, code)))
    medians = np.nanquantile(changed(X * size, gaps, np.nan), 0.5, axis=0, method="lower")
    expected = np.c_[np.where(gaps, medians, X * size), gaps].astype(np.float32)
    assert sorted(features.T.tolist()) == sorted(expected.T.tolist())
    assert f"The value {code} recurs" in notes
    assert encode(given(changed(X, gaps, code)), scale=False)[0].min() <= min(code, 0)


def test_another_graphs_huge_cell_and_other_units_are_named(given, encode):
    encoding = encode(given(X))[1]
    features, _, notes = encode(given(changed(X, (5, 2), 1e20)), encoding)
    assert features.max() < 20
    assert "1e+20, in f" in notes
    assert "far from their values" not in notes
    notes = encode(given(X * [90, 1, 0.01, 1]), encoding)[2].replace("feature ", "f")
    assert "far from their values in training: f1, f3." in notes


def test_a_far_value_outside_the_sample_is_found(encode, monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_ROWS", (50, 50))
    for row in range(3):
        assert encode((RING, changed(X, row, -1e9)))[0].min() > -10


def test_a_wild_item_of_a_list_takes_the_size_of_the_others(encode):
    features = encode((RING, np.c_[X / 20, 2000 + X[:, 0]]))[0]
    assert features[:, :4] == pytest.approx(X / 20)
    assert 0.05 < features[:, 4].std() < 0.1
    assert "loses the last digits of: feature 5" in encode((RING, np.c_[X, 1e12 + X[:, 0]]))[2]


def test_columns_are_found_by_name_even_if_nothing_is_scaled(encode):
    frame = pd.DataFrame(X, columns=["lat", "lon", "alt", "gdp"])
    encoding = encode((RING, frame))[1]
    features, _, notes = encode((RING, frame.iloc[:, ::-1].assign(more=1)), encoding)
    assert np.array_equal(features, X)
    assert "ignored: more" in notes
    with pytest.raises(InputError, match="trained on the column 'lat'"):
        encode((RING, frame.iloc[:, ::-1].rename(columns={"lat": "latitude"})), encoding)


def test_scaled_columns_may_come_as_a_matrix_and_the_reverse(encode):
    frame = pd.DataFrame(X + 2000, columns=list("abcd"))
    for first, second in ((frame, X + 2000), (X + 2000, frame)):
        features, encoding, _ = encode((RING, first))
        again, _, notes = encode((RING, second), encoding)
        assert again == pytest.approx(features, abs=1e-3)
        assert "read by position" in notes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
class TestMostlyZeros:
    @pytest.mark.parametrize("factor", [1, 1e-6, 1e6])
    def test_entries_come_to_unit_size(self, encode, form, factor):
        assert encode((RING, form(WORDS * factor)))[0] == pytest.approx(WORDS)

    def test_codes_become_zeros_and_outliers_are_clipped(self, encode, form):
        gaps = np.random.default_rng(1).random(WORDS.shape) < 0.01
        features, _, notes = encode((RING, form(changed(WORDS, gaps, -9999))))
        assert np.array_equal(features, WORDS * ~gaps)
        assert "The value -9999 recurs" in notes
        features = encode((RING, form(changed(WORDS, (slice(9), 0), 1e9))))[0]
        assert np.array_equal(features[9:], WORDS[9:])
        assert 1 < features[0, 0] < 10

    def test_a_year_beside_words_is_scaled_alone(self, encode, form):
        year = changed(2000 + X[:, 0], slice(5), -9999)
        features, encoding, _ = encode((RING, form(np.c_[WORDS, year])))
        assert np.array_equal(features[:, :300], WORDS)
        assert features[5:, 300] == pytest.approx(
            StandardScaler().fit_transform(X[5:, :1])[:, 0], abs=1e-3
        )
        assert np.array_equal(features[:, 301], year < 0)
        other = np.c_[changed(WORDS, (3, 8), 1e20), year - 1000]
        features, _, notes = encode((RING, form(other)), encoding)
        assert np.abs(features).max() <= 6
        assert "in training: feature 301." in notes
        assert "clipped in: feature 9, feature 301." in notes

    def test_other_units_are_noted(self, encode, form):
        encoding = encode((RING, form(WORDS)))[1]
        assert "far from their values" in encode((RING, form(WORDS / 10)), encoding)[2]


def test_a_sparse_matrix_is_joined_to_other_columns(save, encode):
    folder = save({"town": np.array(["a", "a", "b"])[np.arange(N) % 3]})
    sparse.save_npz(folder / "features.npz", sparse.csr_array(WORDS))
    features = encode(folder, categories="town")[0]
    assert np.array_equal(features, np.c_[WORDS, np.arange(N) % 3 < 2, np.arange(N) % 3 == 2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", ["auto", True, False])
def test_degenerate_matrices_give_finite_features_for_any_other(encode, scale):
    huge = changed(X[:40], slice(None, None, 2), -3e38)
    odd = [0 * huge, 0 * huge + 7, huge, huge > 0, X[:40] * 1e-44, changed(0 * huge, (0, 0), 3e38)]
    ring = sparse.eye_array(40, k=1)
    for matrix in odd:
        encoding = encode((ring, sparse.csr_array(matrix)), scale=scale)[1]
        json.dumps(encoding, allow_nan=False)
        assert all(np.isfinite(encode((ring, other), encoding)[0]).all() for other in odd)
