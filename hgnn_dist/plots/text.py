"""Users' ids and labels in a picture: never markup, and never a row of empty boxes."""

import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

FAMILY = "DejaVu Sans"  # ships with matplotlib
LONGEST = 28


def spell(value: object, longest: int = LONGEST) -> str:
    """The text to draw. A character that no installed font has becomes its Python escape."""
    text = str(value)
    if len(text) > longest:  # names tend to differ at their ends
        text = f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"
    return "".join(
        letter if _family_with(letter) else letter.encode("unicode_escape").decode()
        for letter in text
    )


def literally(texts: Iterable[str]) -> dict[str, Any]:
    """The Text properties under which these results of `spell` are drawn as they are."""
    needed = {_family_with(letter) or FAMILY for text in texts for letter in text}
    return {
        "parse_math": False,
        "usetex": False,
        "fontfamily": [FAMILY, *sorted(needed - {FAMILY})],
    }


def entitle(heading: Text, title: str) -> None:
    shown = spell(title, 90)
    heading.set(text=shown, **literally([shown]))


def caption(figure: Figure, sentences: Iterable[str]) -> None:
    """Say under the picture what it shows. The figure's layout makes room."""
    text = textwrap.fill(" ".join(sentences), int(13.5 * figure.get_figwidth()))
    figure.supxlabel(text, fontsize=9, color="0.3", **literally([text]))


@cache
def _family_with(letter: str) -> str | None:
    if not letter.isprintable():
        return None
    fonts = font_manager.fontManager.ttflist
    upright = {font.name for font in fonts if font.style == "normal" and font.weight == 400}
    # Last Resort has a placeholder for everything, and the TeX fonts use their own encodings.
    others = sorted(name for name in upright if not name.startswith(("Last Resort", "cm")))
    return next((name for name in (FAMILY, *others) if ord(letter) in _letters(name)), None)


@cache
def _letters(family: str) -> frozenset[int]:
    try:
        font = font_manager.get_font(
            font_manager.findfont(font_manager.FontProperties(family=[family]))
        )
    except (OSError, RuntimeError):  # listed, but removed or damaged since
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())
