"""Target nodes with several labels. Each distinct set of labels is searched as one class."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.matching.exact.edge_needs import Alternatives


def label_text(label: int | str) -> str:
    """Normalise a label, since a file's reader may give 1 as `1`, `1.0` or `True`."""
    text = re.sub(r"^(0|-?[1-9]\d*)\.0$", r"\1", unicodedata.normalize("NFC", str(label)))
    return {"True": "1", "False": "0"}.get(text, text)


class NodeLabels(NamedTuple):
    """One class for each of N nodes.

    Attributes:
        codes: [N] positions in `classes`, or MISSING.
        classes: Labels, or sets of them as `a & b`.
        holders: If any node has several labels, the classes that hold each label.
    """

    codes: np.ndarray
    classes: tuple[str, ...]
    holders: Alternatives | None = None

    @classmethod
    def of(cls, labels: np.ndarray | Ragged, classes: Sequence[int | str]) -> "NodeLabels":
        """Convert [N] positions in the user's `classes`, or a sorted list of them for each node."""
        texts = [*map(label_text, classes)]
        if isinstance(labels, Ragged):
            return cls._of_lists(labels, texts)
        codes = {name: code for code, name in enumerate(dict.fromkeys(texts))}
        return cls(np.array([*map(codes.get, texts), MISSING])[labels], tuple(codes))

    @classmethod
    def _of_lists(cls, labels: Ragged, texts: list[str]) -> "NodeLabels":
        numbers = pa.array(labels.values).cast(pa.string())
        lists = pa.LargeListArray.from_arrays(labels.indptr, numbers)
        distinct = pc.binary_join(lists, " ").dictionary_encode()
        table, holders = [], defaultdict(set)
        codes: dict[frozenset[str], int] = {}
        for listed in distinct.dictionary.to_pylist():
            own = frozenset(texts[int(it)] for it in listed.split())
            table.append(codes.setdefault(own, len(codes)) if own else MISSING)
        for own in codes:
            for label in own:
                holders[label].add(_name(own))
        frozen = {label: frozenset(names) for label, names in holders.items()}
        return cls(np.array(table)[distinct.indices.to_numpy()], tuple(map(_name, codes)), frozen)


def _name(labels: frozenset[str]) -> str:
    """Name a set. An & within a label is doubled, so that no two sets have one name."""
    return " & ".join(label.replace("&", "&&") for label in sorted(labels))
