"""An ontology in the OBO format, such as the Gene Ontology: its terms, joined by is_a."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.cycles import refuse_cycle
from hgnn_dist.datasets.readers.files import numbered_lines
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.readers.names import encode_labels
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph

STANZAS = ("[Term]", "[Typedef]", "[Instance]")
TAGS = {
    "id",
    "name",
    "def",
    "namespace",
    "default-namespace",
    "is_a",
    "is_obsolete",
    "relationship",
}
ESCAPES = {"n": " ", "t": " ", "W": " "}


def read_obo(files: Files) -> Graph:
    """Read the terms that are not obsolete, with their namespaces as labels."""
    path = files["ontology"]
    terms, namespace = _read_terms(path)
    obsolete = {key for key, term in terms.items() if term.get("is_obsolete", "").lower() == "true"}
    terms = {key: term for key, term in terms.items() if key not in obsolete}
    links = [(key, _first_word(it)) for key, term in terms.items() for it in term["is_a"]]
    kept = [link for link in links if link[1] not in obsolete]
    imported = list(dict.fromkeys(parent for _, parent in kept if parent not in terms))
    number = {key: i for i, key in enumerate([*terms, *imported])}
    ids = pa.array(list(number), pa.string())
    ends = np.array([(number[a], number[b]) for a, b in kept], np.int64).reshape(-1, 2)
    refuse_cycle(ids, ends, lambda arc: f"{path}, line {terms[kept[arc][0]]['line']}")

    others = Counter(_first_word(it) for term in terms.values() for it in term["relationship"])
    counts = format_names([f"{name} ({count:,})" for name, count in others.most_common()])
    notes = [f"Relationships other than is_a left out: {counts}."] if others else []
    if obsolete:
        notes.append(f"Obsolete terms left out: {len(obsolete):,}.")
    if len(kept) < len(links):
        notes.append(f"Links to obsolete terms left out: {len(links) - len(kept):,}.")
    if imported:
        example = quote(imported[0])
        notes.append(
            f"Parents kept without a [Term] of their own: {len(imported):,}, such as {example}."
        )
    unknown = [None] * len(imported)
    namespaces = [term.get("namespace", namespace) or None for term in terms.values()]
    labels, classes = encode_labels(pa.array(namespaces + unknown, pa.string()))
    text = pa.array([*map(_text, terms.values()), *unknown], pa.large_string())
    arcs = Arcs(ends, hierarchy=True)
    return Graph.from_arcs(ids, arcs, labels=labels, classes=classes, text=text, notes=tuple(notes))


def _read_terms(path: Path) -> tuple[dict[str, dict[str, Any]], str | None]:
    """Return id -> the term's tags and its "line", and the default namespace."""
    # `obonet.read_obo` would hide the obsolete terms, and add the relationships as edges.
    from obonet.read import get_sections

    starts: list[int] = []
    _, stanzas, _, header = get_sections(_tidy_lines(path, starts))
    terms: dict[str, dict[str, Any]] = {}
    for line, stanza in zip(starts, stanzas, strict=True):
        if not stanza.get("id"):
            raise InputError(f"{path}, line {line}: this [Term] has no id.")
        # Stanzas with one id describe one term.
        term = terms.setdefault(stanza["id"], {"line": line, "is_a": [], "relationship": []})
        for tag in ("is_a", "relationship"):
            term[tag] += stanza.pop(tag, [])
        term |= stanza
    return terms, header.get("default-namespace", [None])[0]


def _tidy_lines(path: Path, starts: list[int]) -> Iterator[str]:
    """Yield the lines that are used, and add the line number of each [Term] to `starts`.

    obonet takes a blank line for the end of a stanza, but the format does not. It would lose the
    tags after a stray one, and merge two terms that have none between them.
    """
    yield "format-version: 1.2"  # or it logs a warning about the header
    has_id = False
    for number, line in numbered_lines(path):
        tag, colon, value = (part.strip() for part in line.partition(":"))
        where = f"{path}, line {number}"
        if line.lstrip()[:1] in ("", "!"):
            continue
        if (stanza := tag.partition("!")[0].strip().title()) in STANZAS:
            starts += [number] if stanza == "[Term]" else []
            has_id = False
            yield from ("", stanza)
        elif not colon:
            raise InputError(f"{where}: {quote(line)} should be [Term], or a tag, ':' and a value.")
        elif tag == "id" and has_id:
            raise InputError(f"{where}: is a second id in one stanza. Put [Term] above it.")
        elif tag in ("is_a", "relationship") and not _first_word(value):
            raise InputError(f"{where}: {tag} names no term.")
        elif tag in TAGS:
            has_id |= tag == "id"
            yield f"{tag}: {_first_word(value) if tag == 'id' else _protected(value)}"


def _protected(value: str) -> str:
    """Cut a definition down to its quoted text, in which "!" does not start a comment."""
    quoted = re.match(r'"((?:[^"\\]|\\.)*)"\s*(\[|$)', value)
    return re.sub(r"(?<!\\)([!{])", r"\\\1", quoted[1]) if quoted else value


def _first_word(value: str) -> str:
    return re.split(r"[\s!{]", value, maxsplit=1)[0]


def _text(term: dict[str, Any]) -> str | None:
    text = ": ".join(filter(None, (term.get("name"), term.get("def"))))
    return re.sub(r"\\(.)", lambda it: ESCAPES.get(it[1], it[1]), text) or None


FORMAT = Format(
    name="an OBO ontology",
    expected="NAME.obo",
    read=read_obo,
    required={"ontology": r".+\.obo(\.gz)?"},
    opens=lambda head: "[Term]" in head or any(it.startswith("format-version:") for it in head[:3]),
)
