"""Texts as sequences of hashed word stems, each divided into a name and a definition.

Runs store only the ranker's weights, so a change here alters the answers of existing runs.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

from hgnn_dist.graph.rows import Ragged

TERMS = 1 << 20
WORD = re.compile(r"\w+|[;,(]")
END_OF_NAME = re.compile(r": | is | [-\u2013\u2014] ")
# A description often starts with the name, which has then been joined to its front once more.
REPEATED_NAME = re.compile(r"^(.{1,80}?):? (?=\1(: | is ))")
ENDING = re.compile(r"(?<=...)(ies|ied|ing|ed|es|(?<!s)s|e|y)$")
CLAUSE = crc32(b";") % TERMS


class Words(NamedTuple):
    """The words of R texts.

    Attributes:
        stems: Each text's stems in their order, as numbers below TERMS.
        name_lengths: [R] how many of them are its name. That is all, if it has no definition.
        grams: [R, TERMS] the character 4-grams of each name.
    """

    stems: Ragged
    name_lengths: np.ndarray
    grams: csr_array

    @classmethod
    def of(cls, texts: Sequence[str | None]) -> "Words":
        stem, grams_of = cache(_stem), cache(_grams)
        stems, grams, lengths = list[int](), list[int](), np.zeros((3, len(texts)), np.int64)
        for row, text in enumerate(texts):
            name, definition = split_text(text or "")
            own = [gram for word in name for gram in grams_of(word)]
            stems += map(stem, name + definition)
            grams += own
            lengths[:, row] = len(name) + len(definition), len(name), len(own)
        in_names = Ragged.of(lengths[2], np.array(grams, np.int64))
        return cls(Ragged.of(lengths[0], np.array(stems, np.int64)), lengths[1], bag(in_names))

    def take(self, rows: np.ndarray) -> "Words":
        return Words(self.stems.take(rows), self.name_lengths[rows], self.grams[rows])


def split_text(text: str) -> tuple[list[str], list[str]]:
    """Return the words of the name and of the definition, as in "tea: a drink" or "tea is hot"."""
    text = REPEATED_NAME.sub("", unicodedata.normalize("NFKC", text).lower().replace("_", " "))
    name, *definition = END_OF_NAME.split(text, maxsplit=1)
    return WORD.findall(name), WORD.findall("".join(definition))


def bag(terms: Ragged, weights: np.ndarray | None = None) -> csr_array:
    """Return [R, TERMS] with the greatest weight that each term has in each row."""
    weights = np.ones(len(terms.values)) if weights is None else weights
    codes = (terms.row_ids() * TERMS + terms.values)[weights > 0]
    order = np.argsort(codes)
    firsts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    greatest = np.maximum.reduceat(weights[weights > 0][order], firsts).astype(np.float32)
    places = np.divmod(codes[order][firsts], TERMS)
    return csr_array((greatest, places), (len(terms.indptr) - 1, TERMS))


def heads(words: Words) -> csr_array:
    """Return [R, TERMS] with a 1 for the last word of each name."""
    lasts = words.stems.indptr[:-1] + words.name_lengths - 1
    return bag(
        words.stems, 1.0 * (np.arange(len(words.stems.values)) == lasts[words.stems.row_ids()])
    )


def _stem(word: str) -> int:
    return crc32(ENDING.sub("", word).encode()) % TERMS


def _grams(word: str) -> list[int]:
    marked = f"<{word}>"
    return [crc32(marked[i : i + 4].encode()) % TERMS for i in range(max(len(marked) - 3, 1))]
