import os
import shutil
import sys

import numpy as np
import pyarrow as pa
import pytest
from sklearn.utils import murmurhash3_32

from hgnn_dist import InputError
from hgnn_dist.encoding import pretrained
from hgnn_dist.encoding.hashing import WIDTH, hash_texts
from hgnn_dist.io.in_memory import in_memory

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["a small dog", "", "Ein Hund,\nder bellt", "a small dog", "stock markets fell"]


def hashed(*texts):
    return hash_texts(pa.array(texts, pa.large_string()), WIDTH)(slice(None))


def test_hashed_text_never_changes():
    """Runs depend on these positions and signs."""
    expected = np.zeros(WIDTH)
    for piece in ("<cats>", "<cat", "cats", "ats>", "<猫>", "猫"):
        code = murmurhash3_32(piece)
        expected[abs(code) % WIDTH] += np.sign(code)
    assert hashed("ＣＡＴＳ, cats; 猫!")[0] == pytest.approx(expected / 6**0.5)  # noqa: RUF001
    assert not hashed(None, "...").any()


@pytest.mark.parametrize(
    "texts",
    [
        ("fractures of the femur", "femoral fracture", "acute viral hepatitis"),
        ("急性病毒性肝炎", "慢性肝炎", "股骨骨折"),
        ("переломы бедра", "Перелом", "гепатит"),
        ("ตับอักเสบเฉียบพลัน", "โรคตับอักเสบ", "แมว"),
    ],
)
def test_related_texts_are_nearer_in_any_script(texts):
    first, related, other = hashed(*texts)
    assert first @ related > 0.2 + abs(first @ other)


@pytest.fixture(scope="module")
def model():
    library = pytest.importorskip("sentence_transformers")
    try:
        return library.SentenceTransformer(MINILM, device="cpu")
    except Exception as error:  # the hub and its HTTP client have classes of their own
        pytest.skip(f"{MINILM} cannot be downloaded: {error}")


@pytest.fixture
def chunks(tmp_path, monkeypatch):
    """Use an empty cache, and list the files of vectors in it."""
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(pretrained, "CHUNK_TEXTS", 2)
    return lambda: set((tmp_path / "cache").rglob("*.vectors"))


def test_a_loaded_run_encodes_without_the_cache(model, save, encode, chunks):
    with in_memory():
        features, _, _ = encode(save({"text": TEXTS}), encoder=MINILM)
    assert features == pytest.approx(model.encode(TEXTS) * np.c_[list(map(bool, TEXTS))], abs=1e-5)
    assert not chunks()


def test_a_model_gives_the_librarys_vectors_and_encodes_each_text_once(model, save, encode, chunks):
    features, encoding, _ = encode(save({"text": TEXTS}), encoder=MINILM)
    expected = model.encode(TEXTS) * np.c_[list(map(bool, TEXTS))]
    assert features == pytest.approx(expected, abs=1e-5)
    assert len(encoding[0]["revision"]) == 40
    before = chunks()
    again = encode(save({"text": ["new", *TEXTS[::-1]]}), encoding)[0]
    assert np.array_equal(again[:0:-1], features)
    assert [len(np.load(file)) for file in chunks() - before] == [1]

    os.truncate(min(before), 200)
    assert encode(save({"text": TEXTS}), encoding)[0] == pytest.approx(expected, abs=1e-5)


def test_a_folder_is_known_by_its_content(model, save, encode, chunks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model", create_model_card=False)
    graph = save({"text": TEXTS})
    features, encoding, _ = encode(graph, encoder="model")
    assert encoding[0]["model"] == str(tmp_path / "model")
    before = chunks()
    shutil.move("model", "moved")
    assert np.array_equal(encode(graph, encoding, encoder="moved")[0], features)
    assert chunks() == before

    with (tmp_path / "moved/model.safetensors").open("r+b") as weights:
        weights.seek(-(1 << 22), os.SEEK_END)
        weights.write(bytes(1 << 21))
    assert not np.allclose(encode(graph, encoder="moved")[0], features, atol=1e-3)
    with pytest.raises(InputError, match="its files have changed"):
        encode(graph, encoding, encoder="moved")


def test_what_a_model_lacks_is_named(save, encode, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="have no text"):
        encode(save({"f1": [1, 2]}), encoder=MINILM)
    for absent in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="cannot be loaded"):
            encode(save({"text": TEXTS}), encoder=absent)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"hgnn-dist\[text\]"):
        encode(save({"text": TEXTS}), encoder=MINILM)


def test_a_model_replaces_wordnets_own_features(model, encode, tmp_path):
    for part in ("verb", "adj", "adv"):
        (tmp_path / f"data.{part}").write_text("  licence\n")
    (tmp_path / "data.noun").write_text(
        "00000001 05 n 01 dog 0 001 @ 00000002 n 0000 | a pet that barks  \n"
        "00000002 03 n 01 animal 0 000 | a living thing\n"
    )
    assert encode(tmp_path)[0].shape == (2, 256)
    features, _, notes = encode(tmp_path, encoder=MINILM)
    assert features == pytest.approx(model.encode(["a pet that barks", "a living thing"]), abs=1e-5)
    assert "ignored" not in notes
