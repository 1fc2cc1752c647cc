"""The WordNet database: synsets joined by pointers, classified by lexicographer file."""

import re
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.files import numbered_lines
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph, simple_edges

BUCKETS = 256
NOUNS = """Tops act animal artifact attribute body cognition communication event feeling food group
    location motive object person phenomenon plant possession process quantity relation shape state
    substance time"""
VERBS = """body change cognition communication competition consumption contact creation emotion
    motion perception possession social stative weather"""
LEXNAMES = (  # in the order of their file numbers
    *("adj.all", "adj.pert", "adv.all"),
    *(f"noun.{name}" for name in NOUNS.split()),
    *(f"verb.{name}" for name in VERBS.split()),
    "adj.ppl",
)
WORD = re.compile(r"[^\W_]+")


class Synset(NamedTuple):
    key: str
    lexname: str
    targets: list[str]
    gloss: str
    path: Path
    line: int


def read_wordnet(files: Files) -> Graph:
    synsets = [synset for path in files.values() for synset in _read_synsets(path)]
    position: dict[str, int] = {}
    for i, synset in enumerate(synsets):
        if position.setdefault(synset.key, i) != i:
            raise InputError(f"{synset.path}, line {synset.line}: {synset.key} is a duplicate.")
    src, dst = [], []
    for i, synset in enumerate(synsets):
        for target in synset.targets:
            if target not in position:
                raise InputError(
                    f"{synset.path}, line {synset.line}: points to {target}, which no data file "
                    "holds. Check that the four files are complete and of one release."
                )
            src.append(i)
            dst.append(position[target])
    edges, simplified = simple_edges(np.array(src), np.array(dst), len(synsets))
    classes, labels = np.unique([synset.lexname for synset in synsets], return_inverse=True)
    return Graph(
        ids=pa.array(list(position), pa.string()),
        edges=edges,
        features=_hash_glosses([synset.gloss for synset in synsets]),
        labels=labels.astype(np.int64),
        classes=tuple(classes.tolist()),
        simplified=simplified,
        text=pa.array([synset.gloss.strip() or None for synset in synsets], pa.large_string()),
        features_from_text=True,
    )


def _read_synsets(path: Path) -> Iterator[Synset]:
    for number, line in numbered_lines(path):
        if not line.strip() or line.startswith("  "):  # the licence is indented
            continue
        try:
            head, gloss = line.split("|", 1)
            fields = head.split()
            count = 4 + 2 * int(fields[3], 16)  # the field that counts the pointers
            pointers = range(count + 1, count + 1 + 4 * int(fields[count]), 4)
            targets = [_key(fields[i + 2], fields[i + 1]) for i in pointers]
            lexname = LEXNAMES[int(fields[1])]
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}, line {number}: is not a whole WordNet synset.") from error
        yield Synset(_key(fields[2], fields[0]), lexname, targets, gloss, path, number)


def _key(part_of_speech: str, offset: str) -> str:
    """Return a synset's id. Offsets repeat across files, and pointers write `a` for type `s`."""
    return ("a" if part_of_speech == "s" else part_of_speech) + offset


def _hash_glosses(glosses: list[str]) -> np.ndarray:
    """Return [N, BUCKETS] float32 hashed word counts, with each row scaled to unit length."""
    bucket = cache(lambda word: zlib.crc32(word.encode()) % BUCKETS)
    cells = [
        row * BUCKETS + bucket(word)
        for row, gloss in enumerate(glosses)
        for word in WORD.findall(gloss.lower())
    ]
    counts = np.zeros((len(glosses), BUCKETS), np.float32)
    np.add.at(counts.ravel(), np.array(cells, np.int64), np.float32(1))
    counts /= np.sqrt(np.einsum("ij,ij->i", counts, counts)).clip(min=1)[:, None]
    return counts


FORMAT = Format(
    name="a WordNet database",
    expected="WordNet's data.noun, data.verb, data.adj and data.adv",
    read=read_wordnet,
    required={f"data.{part}": rf"data\.{part}(\.gz)?" for part in ("noun", "verb", "adj", "adv")},
)
