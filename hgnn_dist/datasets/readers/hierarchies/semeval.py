"""A taxonomy as the SemEval tasks keep it: its terms, their links, descriptions and a split."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.cycles import refuse_cycle
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.names import as_integers, read_unsigned
from hgnn_dist.datasets.readers.table import Table, first_true, matches, quote
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN, VAL, Arcs, Graph

SPLITS = {"train": TRAIN, "validation": VAL, "test": TEST}


def read_semeval(files: Files) -> Graph:
    """Read the terms in their order, with an edge from each to its parents."""
    terms = read_tabbed(files["terms"], "id", "name")
    ids, names = terms.columns["id"], terms.columns["name"]
    terms.refuse_repeats("id", ids)
    # The task's own files have three cells and use names. Later work has two, and uses ids.
    if matches(read_lines(files["edges"]).text[:1], r"\S\t.*\S.*\t\s*\S").all():
        links, keys = read_tabbed(files["edges"], "number", "child", "parent"), names
    else:
        links, keys = read_tabbed(files["edges"], "parent", "child"), ids
    fault = f"is not in {terms.path.name}"
    ends = [links.look_up(end, links.columns[end], keys, fault) for end in ("child", "parent")]
    arcs, ids = Arcs(np.stack(ends, axis=1), hierarchy=True), as_integers(ids.cast(pa.string()))
    refuse_cycle(ids, arcs.ends, links.where)
    notes: list[str] = []
    text = pc.replace_substring_regex(names, r"\|\|.*", "")  # as in breathe||breathe.v.01
    if "desc" in files:
        text = _with_descriptions(text, names, read_tabbed(files["desc"], "name", "text"), notes)
    split = _read_split(files, terms, notes)
    return Graph.from_arcs(ids, arcs, text=text, split=split, notes=tuple(notes))


def read_tabbed(path: Path, *columns: str) -> Table:
    """Read cells that are never quoted. The last keeps any further separators."""
    lines = read_lines(path)
    text, splits = pc.utf8_trim_whitespace(lines.text), len(columns) - 1
    separator = r"\t+" if matches(text, "\t").any() else r"\s+"
    rows = pc.split_pattern_regex(text, separator, max_splits=splits)
    too_short = pc.less_equal(pc.list_value_length(rows), splits)
    lines.refuse(too_short, f"should have {' and '.join(columns)}, with a tab between them")
    cells = {it: pc.utf8_trim_whitespace(pc.list_element(rows, i)) for i, it in enumerate(columns)}
    return Table(path, cells, lines.numbers)


def _with_descriptions(text: pa.Array, names: pa.Array, desc: Table, notes: list[str]) -> pa.Array:
    """Join each term's text to its description, which is found by its row or else by its name."""
    keys, file = desc.columns["name"], desc.path.name
    strays = pc.invert(pc.is_in(keys, names))
    rows = pc.index_in(names, keys)
    if len(keys) == len(names) and pc.all(pc.or_(pc.equal(keys, names), strays)).as_py():
        rows = pa.array(np.arange(len(names)))
        fate = "given to the term in the same row"
    else:
        fate = "ignored"
    if (row := first_true(strays)) is not None:
        count, example = strays.true_count, quote(keys[row].as_py())
        notes.append(
            f"Descriptions in {file} of no known name {fate}: {count:,}, such as {example}."
        )
    pairs = zip(text.to_pylist(), desc.columns["text"].take(rows).to_pylist(), strict=True)
    joined = [
        name if not it else it if it.startswith(name) else f"{name}: {it}" for name, it in pairs
    ]
    return pa.array(joined, pa.large_string())


def _read_split(files: Files, terms: Table, notes: list[str]) -> np.ndarray | None:
    """Return the [N] split, from files of row numbers."""
    if not SPLITS.keys() & files.keys():
        return None
    split = np.full(len(terms), MISSING, np.int8)
    for role, code in SPLITS.items():
        if role not in files:
            continue
        lines = read_lines(files[role], allow_empty=True)
        table = Table(lines.path, {"row": pc.utf8_trim_whitespace(lines.text)}, lines.numbers)
        rows = read_unsigned(table, "row")
        table.refuse(rows >= len(terms), "row", f"is not in {terms.path.name}, counting from 0")
        table.refuse(split[rows] != MISSING, "row", "is in another split too")
        split[rows] = code
        if repeats := len(rows) - int((split == code).sum()):
            notes.append(f"Repeated rows in {lines.path.name} merged: {repeats:,}.")
    return split


FORMAT = Format(
    name="a SemEval taxonomy",
    expected="NAME.terms with NAME.taxo",
    read=read_semeval,
    required={"terms": r".+\.terms(\.gz)?", "edges": r".+\.taxo(\.gz)?"},
    optional={"desc": r".+\.desc(\.gz)?"} | {it: rf".+\.terms\.{it}(\.gz)?" for it in SPLITS},
)
