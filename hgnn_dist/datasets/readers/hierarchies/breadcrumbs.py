"""Find the mark between the names in strings such as "Garden > Seeds", and split them at it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.hierarchies.tree import Paths
from hgnn_dist.datasets.readers.table import first_true, matches, quote

ARROWS = (">>", ">", "»", "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}", "→")
CLEAR_MARKS = (*ARROWS, "::")
OTHER_MARKS = ("|", ";", "/", "\\")  # these are also common inside a name
PATH_HEADER = (
    r"(?i:((full|category|taxonomy|tree)[ _.-]?)?(path|lineage|breadcrumbs?|hierarchy|taxonomy))"
)
CATEGORY_HEADER = r"(?i:((google[ _])?product[ _.-]?)?categor(y|ies)([ _.-]?(name|tree))?|taxon)"
SPACE = r"[\s\x{a0}]"
CUT = "\x1f"


def find_mark(cells: pa.Array, share: float = 0.5) -> str | None:
    """Return the mark between names. One of OTHER_MARKS must be in this share of the cells."""
    counts = {
        mark: pc.match_substring(cells, mark).true_count for mark in (*CLEAR_MARKS, *OTHER_MARKS)
    }
    # Max keeps the first of equals, so ">>" wins over ">" only if it is in as many cells.
    clear, other = (max(marks, key=counts.__getitem__) for marks in (CLEAR_MARKS, OTHER_MARKS))
    spaced = counts[clear] and matches(cells, rf"\s{clear}\s").any()
    if spaced or 2 * counts[clear] >= max(counts[other], 1):
        return clear
    return other if counts[other] >= max(share * matches(cells, r"\S").sum(), 1) else None


def split_paths(cells: pa.Array, mark: str) -> Paths:
    """Split [R] strings at a mark. If it has spaces around it, "AC/DC" and ">50" stay whole."""
    bare = re.escape(mark)
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    padded = f"{SPACE}{bare}({SPACE}|$)"
    spaced = matches(cells, padded)
    cut = pc.replace_substring(cells, mark, CUT)
    if spaced.any():
        at_spaces = pc.replace_substring_regex(cells, f"{padded}|{bare}{SPACE}", CUT)
        # A row such as "Garden>Seeds" among the others was typed without its spaces.
        typed = ~spaced & (mark in ARROWS) & ~matches(cells, rf"{bare}[\d=]|<")
        cut = pc.if_else(typed, cut, at_spaces)
    joint = f" {mark} " if spaced.any() else mark
    if not spaced.any() and matches(cells, f"{bare} ").any():
        joint = f"{mark} "
    paths = from_lists(pc.split_pattern(cut, CUT))._replace(joint=joint)
    if (whole := first_true(pc.match_substring(paths.names, mark))) is None:
        return paths
    name = quote(paths.names[whole].as_py())
    note = f"Names such as {name} kept whole, since paths are split at {joint!r} with its spaces."
    return paths._replace(notes=(*paths.notes, note))


def from_lists(lists: pa.Array) -> Paths:
    """Flatten [R] lists of names, without blanks and without QIIME's empty ranks such as g__."""
    names = pc.utf8_trim_whitespace(lists.flatten().cast(pa.large_string()))
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    named = matches(names, ".") & ~matches(names, "^[a-z]__$")
    return Paths(names.filter(named), rows[named])
