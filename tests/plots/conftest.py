import io
import warnings

import pytest
from matplotlib.text import Text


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
