import io
import warnings

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.text import Text

import hgnn_dist


@pytest.fixture
def render():
    """Draw a figure, failing on any warning such as a missing glyph, and return its texts."""

    def draw(figure):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            figure.savefig(io.BytesIO(), format="raw", dpi=40)
        texts = [text for text in figure.findobj(Text) if text.get_visible()]
        assert not any(text.get_parse_math() for text in texts if "$x" in text.get_text())
        return [text.get_text() for text in texts]

    return draw


@pytest.fixture(scope="session")
def hierarchy_run(tmp_path_factory):
    """`hierarchy_run(id=..., parent=..., ...)` embeds the table with these columns."""

    def embed(**columns):
        folder = tmp_path_factory.mktemp("hierarchy")
        pq.write_table(pa.table(columns), folder / "nodes.parquet")
        given = {"task": "hierarchy", "data.path": folder / "nodes.parquet", "model.dim": 4}
        given |= {"output.pictures": False, "output.dir": folder / "run", "cluster.device": "cpu"}
        hgnn_dist.train(None, given, progress=False)
        return folder / "run"

    return embed
