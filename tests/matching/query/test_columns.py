"""What `match` says about the target's columns and ids."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hgnn_dist


@pytest.fixture
def people(tmp_path):
    nodes = {"id": [1, 2], "name": ["Ada", "Bo"], "photo": [b"\xff", b"a"]}
    pq.write_table(pa.table(nodes), tmp_path / "nodes.parquet")
    pq.write_table(pa.table({"src": [1], "dst": [2]}), tmp_path / "edges.parquet")
    return tmp_path


def test_bytes_are_refused_for_a_text_file(people):
    with pytest.raises(hgnn_dist.InputError, match=r"a\.photo holds .*binary"):
        hgnn_dist.match(people, pattern="(a)", columns="photo", out=people / "out.csv")
    assert len([*people.iterdir()]) == 2


@pytest.mark.parametrize(
    ("pattern", "columns", "ignored"),
    [
        ("(a)", None, ["name, photo"]),
        ("(a)", "name", ["photo"]),
        ("(a {name: 'Bo'})", "photo", []),
    ],
)
def test_a_column_in_use_is_not_called_ignored(people, caplog, pattern, columns, ignored):
    hgnn_dist.match(people, pattern=pattern, columns=columns)
    said = [it.split("ignored: ")[1].split(".")[0] for it in caplog.messages if "ignored: " in it]
    assert said == ignored


def test_an_unknown_id_gets_a_note(people, caplog):
    assert not hgnn_dist.match(people, pattern="(a {id: 99})")[0]["found"]
    assert "the target has no node 99." in caplog.text
