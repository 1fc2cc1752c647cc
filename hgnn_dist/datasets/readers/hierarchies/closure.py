"""The is-a benchmark of Ganea, Bécigneul and Hofmann: numbered pairs, and their vocabulary."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.cycles import refuse_cycle
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.hierarchies.semeval import read_tabbed
from hgnn_dist.graph.graph import Arcs, Graph

PAIRS = r"(.+)\.(train_\d+percent|full_transitive|valid|test)(\.gz)?"
BASIC = r".+\.train_0percent(\.gz)?"  # the transitive reduction


def read_closure(files: Files) -> Graph:
    """Read one file of (ancestor, descendant) pairs. Every name in the vocabulary is a node."""
    pairs = read_tabbed(files["pairs"], "ancestor", "descendant")
    vocab = read_tabbed(_vocabulary(pairs.path)[0], "number", "name")
    for column, cells in vocab.columns.items():
        vocab.refuse_repeats(column, cells)
    numbers, ids = vocab.columns["number"], vocab.columns["name"].cast(pa.string())
    fault = f"is not in {vocab.path.name}"
    ends = [
        pairs.look_up(it, pairs.columns[it], numbers, fault) for it in ("descendant", "ancestor")
    ]
    arcs = Arcs(np.stack(ends, axis=1), hierarchy=True)
    refuse_cycle(ids, arcs.ends, pairs.where)
    words = pc.replace_substring_regex(vocab.columns["name"], r"\.[nvasr]\.\d+$", "")
    graph = Graph.from_arcs(ids, arcs, text=pc.replace_substring(words, "_", " "))
    note = (
        f"{pairs.path.name} read as ancestor, then descendant, with the names in {vocab.path.name}."
    )
    if "vocab" in files:
        note += " For another of the folder's files of pairs, give its path."
    return replace(graph, notes=(note,))


def _vocabulary(pairs: Path) -> list[Path]:
    """Return the vocabulary beside a file of pairs, or []."""
    stem = re.sub(PAIRS, r"\1", pairs.name, flags=re.IGNORECASE)
    return files_matching(sorted(pairs.parent.iterdir()), re.escape(stem) + r"\.vocab(\.gz)?")


class _Closure(Format):
    def match(self, entries: list[Path]) -> Files:
        """Take pairs that have a vocabulary. In a folder, the largest set's basic edges."""
        found = files_matching(entries, PAIRS if len(entries) == 1 else BASIC)
        sets = [{"pairs": pairs, "vocab": vocab} for pairs in found for vocab in _vocabulary(pairs)]
        largest = max(sets, key=lambda files: files["vocab"].stat().st_size, default={})
        return {role: path for role, path in largest.items() if path in entries}


FORMAT = _Closure(
    name="a numbered closure",
    expected="NAME.train_0percent with NAME.vocab",
    read=read_closure,
    required={"pairs": PAIRS},
)
