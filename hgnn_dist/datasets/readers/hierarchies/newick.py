"""Trees in the Newick format, such as `((oak:0.1,elm:0.2),ash);`."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.files import first_lines, text_blocks
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.hierarchies import unread
from hgnn_dist.datasets.readers.names import as_integers, prefix_ids
from hgnn_dist.datasets.readers.numbers import NUMBER
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Arcs, Graph

QUOTED = r"""(?:'[^'\n]*')+|"[^"\n]*\""""
QUOTED_OR_COMMENT = re.compile(rf"({QUOTED})|\[[^\]]*\]")
TREE = re.compile(rf"""(?=[^\s;])(?:{QUOTED}|[^;'"]+|['"])+""")
# What stands between two of the marks ( ) and comma, or a bracket that opens in the wrong place.
PIECE = re.compile(rf"(?:{QUOTED}|[^(),])+\(?|\)\(")
NODE = re.compile(rf"({QUOTED}|[^':\[\]()]*)\s*(?::\s*({NUMBER})?)?")
BACKSLASH = "\0"  # stands in for it while parsing, since Biopython takes it for an escape
SUPPORT = re.compile(rf"{NUMBER}(/({NUMBER})?)*")  # 95, 0.9, or IQ-TREE's 80.5/95


class Clade(NamedTuple):
    name: str | None
    parent: int
    length: float | None
    is_leaf: bool


def read_newick(files: Files) -> Graph:
    """Read every tree in the file, with branch lengths as weights."""
    path = files["trees"]
    if unread.FORMAT.opens(first_lines(path)):
        unread.refuse(path)
    trees = [_flatten(root) for root in _parse(path)]
    if not trees:
        raise InputError(f"{path}: is empty: it has no tree.")
    clades, sizes = [clade for tree in trees for clade in tree], [len(tree) for tree in trees]
    supports = _supports(clades)
    names = [None if it.name in supports and not it.is_leaf else it.name for it in clades]
    notes = ["Numbers on inner nodes read as support values, not as names."] if supports else []
    starts = np.cumsum([0, *sizes])
    ids, repeated = _ids(names, starts)
    if repeated:
        notes.append(
            f"Names that repeat in a tree are told apart by position, as in {quote(repeated)}."
        )
    graphs = pa.array(np.repeat(np.arange(len(trees)), sizes)) if len(trees) > 1 else None
    ids = as_integers(ids) if graphs is None else prefix_ids(graphs, ids)

    parents = np.array([clade.parent for clade in clades])
    children = np.flatnonzero(parents != MISSING)
    ends = np.stack([children, (parents + np.repeat(starts[:-1], sizes))[children]], axis=1)
    lengths = np.array([clade.length for clade in clades], np.float32)[children]
    blank = np.isnan(lengths)
    if blank.any() and not blank.all():
        notes.append(f"Branches without a length given the weight 1: {blank.sum():,}.")
    arcs = Arcs(
        ends, weights=None if blank.all() else np.nan_to_num(lengths, nan=1), hierarchy=True
    )
    text = pa.array([name and name.replace("_", " ") for name in names], pa.large_string())
    text = text if any(names) else None
    return Graph.from_arcs(ids, arcs, graphs=graphs, text=text, notes=tuple(notes))


def opens(head: list[str]) -> bool:
    """Tell whether lines start a tree, and are not edges between ids such as `(0, 1)`."""
    text = QUOTED_OR_COMMENT.sub(lambda it: "x" * bool(it[1]), "\n".join(head)).strip()
    if not text.startswith("(") or re.search(r"[^(),;]\n[^(),;:]", text):
        return False
    if text.endswith(";") and text.count(";") == 1:
        return True
    depth, outside = 0, []
    for piece in re.split(r"([()])", text):
        depth -= piece == ")"
        outside += [piece] if depth <= 0 else []
        depth += piece == "("
    label = r"\(\)[^(),;\s]*"
    return bool(re.fullmatch(rf"({label}\s*;\s*)*\(?|{label}", "".join(outside)))


def _parse(path: Path) -> Iterator[Any]:
    """Yield the root of each tree, as Biopython reads it."""
    from Bio.Phylo import NewickIO  # a slow import that other formats do not need

    text = "".join(block for _, block in text_blocks(path))
    text = QUOTED_OR_COMMENT.sub(lambda it: it[1] or "\n" * it[0].count("\n"), text)
    for tree in TREE.finditer(text):

        def where(offset: int, start: int = tree.start()) -> str:
            line = text.count("\n", 0, start + offset) + 1
            return f"{path}, line {line}"

        if not tree[0].startswith("("):
            start = quote(tree[0].partition("\n")[0])
            raise InputError(f"{where(0)}: {start} is not a Newick tree, which starts with '('.")
        tidy = PIECE.sub(lambda piece: _tidy(piece, where), tree[0])
        try:
            # With this option, a number on an inner node is kept as its name.
            yield next(NewickIO.parse(io.StringIO(tidy), comments_are_confidence=True)).root
        except NewickIO.NewickError as error:
            raise InputError(f"{where(0)}: is not a whole Newick tree. {error}") from None


def _tidy(piece: re.Match[str], where: Callable[[int], str]) -> str:
    """Quote a node's name, or refuse it. Biopython skips whatever it does not understand.

    It would read `Homo sapiens` as `sapiens`, and `oak:x` as `x`.
    """
    written = piece[0].replace("\n", "").strip()
    after_clade = piece.string[piece.start() - 1 : piece.start()] == ")"
    if written in ("", "(") and not (written and after_clade):
        return written
    found = NODE.fullmatch(written)
    if not found or abs(float(found[2] or 0)) > 3e38:
        raise InputError(
            f"{where(piece.end() - len(piece[0].lstrip()))}: {quote(written)} is not a name with "
            "an optional :length. Check for a missing ',' or ';', and quote an unusual name."
        )
    name = found[1].strip().replace("\\", BACKSLASH)
    if not name.startswith("'"):
        name = "'{}'".format(name.strip('"').replace("'", "''"))
    return name + (f":{float(found[2])!r}" if found[2] else "")


def _flatten(root: Any) -> list[Clade]:
    """List a tree's nodes in preorder. Biopython's own traversals recurse, which limits depth."""
    clades: list[Clade] = []
    stack = [(root, MISSING)]
    while stack:
        clade, parent = stack.pop()
        stack += [(child, len(clades)) for child in reversed(clade.clades)]
        name = (clade.name or "").replace(BACKSLASH, "\\")
        clades.append(Clade(name or None, parent, clade.branch_length, not clade.clades))
    return clades


def _supports(clades: list[Clade]) -> set[str]:
    """Return the numbers on inner nodes, unless all nodes have whole numbers, as taxon ids are."""
    if all(clade.name and clade.name.isdecimal() for clade in clades):
        return set()
    return {it.name for it in clades if it.name and not it.is_leaf and SUPPORT.fullmatch(it.name)}


def _ids(names: list[str | None], starts: np.ndarray) -> tuple[pa.Array, str | None]:
    """Return ids that are unique within each tree, and that of the first name that repeats."""
    mark, every_name = "#", " ".join(filter(None, names))
    while mark in every_name:
        mark += "#"
    ids, repeated = [], None
    for start, stop in pairwise(starts):
        counts = Counter(names[start:stop])
        for position, name in enumerate(names[start:stop], 1):
            ids.append(name if name and counts[name] == 1 else f"{name or ''}{mark}{position}")
            repeated = repeated or (ids[-1] if name and counts[name] > 1 else None)
    return pa.array(ids, pa.string()), repeated


FORMAT = Format(
    name="a Newick tree",
    expected="NAME.nwk",
    read=read_newick,
    # Edge lists are called .tree too, so `opens` decides for that ending and for .tre.
    required={"trees": r".+\.(nwk|newick|nhx|treefile)(\.gz)?"},
    opens=opens,
)
