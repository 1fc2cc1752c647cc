"""RDF as N-Triples, Turtle or RDF/XML. Each triple between two resources is an edge."""

import logging
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import properties
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.exchange.fallback import Fallback, after_comments
from hgnn_dist.datasets.readers.exchange.xml_graph import has_root
from hgnn_dist.datasets.readers.files import first_lines, open_file, reading, text_blocks
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

BASE = "file:///relative/"  # or rdflib resolves relative IRIs against the working directory
LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
TRIPLE = re.compile(r'(<[^\s>]*>|_:\S+)\s*<[^\s>]*>\s*[<_"].*\.\s*(#.*)?$', re.M)
DIRECTIVE = re.compile(r"(?i)@?(prefix\s+[\w.-]*:|base)\s*<[^\s>]*>")
opens_triples = after_comments(TRIPLE.match, "#")
opens_turtle = after_comments(DIRECTIVE.match, "#")
opens_xml = has_root("RDF")


def read_rdf(files: Files, data: DataConfig) -> Graph:
    """Read the file with rdflib. Nodes are numbered as they first appear, and so are blank ones."""
    from rdflib import BNode, Literal  # a slow import that most formats do not need

    path = files["graph"]
    properties.refuse_node_attributes(path, data.columns)
    number: dict[Any, int] = {}
    captions: dict[int, list[Any]] = {}
    ends, predicates, literals = [], [], 0
    for subject, predicate, value in _parse(path):
        source = number.setdefault(subject, len(number))
        if not isinstance(value, Literal):
            ends.append((source, number.setdefault(value, len(number))))
            predicates.append(str(predicate).removeprefix(BASE))
        elif str(predicate) == LABEL:
            captions.setdefault(source, []).append(value)
        else:
            literals += 1
    blanks = (f"_:b{i}" for i in range(1, len(number) + 1))
    ids = [next(blanks) if isinstance(it, BNode) else str(it).removeprefix(BASE) for it in number]
    arcs, table = properties.arcs_from_attributes(
        path,
        np.array(ends, np.int64).reshape(-1, 2),
        ["predicate"],
        lambda *_: pa.array(predicates, pa.string()),
        data.columns,
        {},
    )
    if literals:
        table = table.noting(f"Triples of {path.name} that end in a literal ignored: {literals:,}.")
    arcs = arcs._replace(directed=True)
    graph = build_graph(pa.array(ids, pa.string()), arcs, notes=table.notes, columns=table.uses())
    if not captions:
        return graph
    text = [str(min(captions[i], key=_foreign)) if i in captions else None for i in number.values()]
    return replace(graph, text=pa.array(text, pa.string()))


def _foreign(label: Any) -> bool:
    return not (label.language or "en").lower().startswith("en")


def _parse(path: Path) -> list[tuple[Any, Any, Any]]:
    """Return the distinct triples in the file's order, which rdflib's own stores do not keep."""
    import rdflib

    triples: dict[tuple[Any, Any, Any], None] = {}

    class Collector(rdflib.Graph):
        def add(self, triple: tuple[Any, Any, Any]) -> None:
            triples[triple] = None

    def parse(content: str | bytes, syntax: str) -> list[tuple[Any, Any, Any]]:
        triples.clear()
        logger = logging.getLogger("rdflib.term")  # it logs each literal that it cannot convert
        level = logger.level
        logger.setLevel(logging.CRITICAL)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                Collector().parse(data=content, format=syntax, publicID=BASE)
        finally:
            logger.setLevel(level)
        return list(triples)

    head = first_lines(path)
    if has_root("Ontology")(head):
        raise InputError(f"{path}: is OWL/XML, which is not read. Save it as Turtle or RDF/XML.")
    if opens_xml(head) or "".join(head).startswith(("<?xml", "<!DOCTYPE")):
        with reading(path, "RDF/XML"), open_file(path, "rb") as stream:
            return parse(stream.read(), "xml")
    text = "".join(block for _, block in text_blocks(path))
    if opens_triples(head):  # this parser is the faster, but only Turtle's reports a line
        with suppress(rdflib.exceptions.ParserError):
            return parse(text, "nt")
    try:
        return parse(text + "\n", "turtle")
    except rdflib.plugins.parsers.notation3.BadSyntax as error:
        line = min(error.lines + 1, text.rstrip().count("\n") + 1)
        fault = f"is not N-Triples or Turtle ({error._why})"
        raise InputError(f"{path}, line {line}: {fault}.") from None
    except IndexError:  # the parser ran past the end
        raise InputError(f"{path}: ends within a statement. Complete the file.") from None


FORMAT = Fallback(
    name="RDF",
    expected="one NAME.nt or NAME.ttl",
    read=read_rdf,
    required={"graph": r".+\.(nt|ttl|n3|rdf|owl)(\.gz)?"},
    opens=lambda head: opens_triples(head) or opens_turtle(head) or opens_xml(head),
)
