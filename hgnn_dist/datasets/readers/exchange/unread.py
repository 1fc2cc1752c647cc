"""Formats that are not read. Each is named in its refusal, with a way to convert it."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.exchange.fallback import Fallback, after_comments
from hgnn_dist.datasets.readers.exchange.xml_graph import has_root
from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Files, files_matching
from hgnn_dist.datasets.readers.molecules.tables import read_molecules
from hgnn_dist.datasets.readers.native import read_native
from hgnn_dist.datasets.smiles import SMILES
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

MOLECULES = "Save the molecules as SMILES, or load them with RDKit and pass the list"


class Unread(NamedTuple):
    """A format, the endings of its file names, a test of its first lines, and advice."""

    name: str
    endings: str
    opens: Callable[[list[str]], bool]
    advice: str


def _starts(pattern: str, comments: str = "") -> Callable[[list[str]], bool]:
    """Test the first lines. In those of a binary file, the byte 0x80 is U+DC80."""
    return after_comments(re.compile(pattern).match, comments)


def _opens_with_smiles(head: list[str]) -> bool:
    """Tell whether lines start with different molecules, some with a ring, branch or bond."""
    first = [re.split(r"[\s,;]", line)[0] for line in head]
    clear = sum(bool(re.search(r"\(.+\)|[A-Z]=[A-Z]|c1c.*1", cell)) for cell in first)
    distinct = len(set(first)) == len(first) > 1
    return distinct and 3 * clear >= len(first) and all(map(SMILES.fullmatch, first))


def _is_metis(head: list[str]) -> bool:
    """Tell whether a line of counts is followed by the neighbours of node 1, 2 and so on."""
    rows = [line.split() for line in head if line[0] != "%"]
    if len(rows) < 4 or not all(re.fullmatch(r"\d{1,18}", cell) for row in rows for cell in row):
        return False
    counts, *lists = [list(map(int, row)) for row in rows]
    pairs = {(u, v) for u, row in enumerate(lists, 1) for v in row}
    mirrored = all((v, u) in pairs for u, v in pairs if v <= len(lists))
    uneven = len(set(map(len, lists))) > 1 or len(lists[0]) > 4
    return len(counts) in (2, 3) and len(lists) <= counts[0] and mirrored and uneven


UNREAD = (
    Unread(
        "an SDF or MOL file",
        "sdf|mol|mol2",
        _starts(r"(.*\n){0,3}\d+ +\d+[ \d]* V[23]000\b|@<TRIPOS>"),
        MOLECULES,
    ),
    Unread(
        "Graphviz DOT",
        "dot|gv",
        _starts(r'(?i)(strict\s+)?(di)?graph(\s+("[^"]*"|\w+))?\s*\{', "#/*"),
        "Convert it to GML with Graphviz's gv2gml",
    ),
    Unread(
        "graph6 or sparse6",
        "g6|s6|graph6|sparse6",
        _starts(">>(graph|sparse)6<<"),
        "Load it with networkx.read_graph6 or read_sparse6, and save it as GraphML",
    ),
    Unread(
        "a DIMACS file",
        "dimacs|clq",
        _starts(r"p\s+[a-z]+\s+\d+\s+\d+\s*\n[aen]\s+\d", "c"),
        "Keep the lines that start with e or a, without that letter, as an edge list",
    ),
    Unread("an LGL file", "lgl", _starts("(?!)"), "Load it with igraph, and save it as GraphML"),
    Unread(
        "a METIS file",
        "metis",
        _is_metis,
        "Delete the counts, start each line with its node's number, and name it NAME.adjlist",
    ),
    Unread(
        "N-Quads, TriG or JSON-LD",
        "nq|trig|jsonld",
        _starts("(?!)"),
        "Convert it to N-Triples with rdflib's rdfpipe",
    ),
    Unread(
        "a spreadsheet workbook",
        "xls[xmb]|ods",
        _starts(
            r"(?s)PK\x03\x04.*(\[Content_Types\]\.xml|xl/work|opendocument\.spread)|.{1,4}\x11.{1,3}\x1a"
        ),
        "Save the sheet as CSV UTF-8",
    ),
    Unread(
        "a NumPy or SciPy file",
        "np[yz]",
        _starts("\udc93NUMPY"),
        "Load it in Python, and save the adjacency matrix with scipy.io.mmwrite",
    ),
    Unread(
        "a pickle or a PyTorch file",
        "pkl|pickle|gpickle",
        _starts("(?s)\udc80[\x02-\x05]|PK\x03\x04.{,200}data\\.pkl"),
        "Loading it could run code. If you trust it, load it in Python and pass the graph",
    ),
    Unread(
        "a MATLAB file",
        "(?!)",
        _starts(r"MATLAB \d\.\d MAT-file"),
        "Load it with scipy.io.loadmat, and save the matrix with scipy.io.mmwrite",
    ),
    Unread(
        "an archive",
        "zip|tar|tgz|7z|rar|bz2|xz|zst",
        _starts(r"(?s)PK\x03\x04|.{200,257}\0ustar"),
        "Unpack it, and give the file or folder",
    ),
    Unread("XGMML", "xgmml", has_root("graph"), "Export it from Cytoscape as GraphML"),
)


class UnreadFormat(Fallback):
    def match(self, entries: list[Path]) -> Files:
        """In a folder, such a file is seldom the graph that is meant."""
        return super().match(entries) if len(entries) == 1 and entries[0].is_file() else {}


def refuse(files: Files, data: DataConfig) -> Graph:
    """Name the file's format. Lines that start with a SMILES are read, as edges or molecules."""
    path = files["graph"]
    found = [it for it in UNREAD if files_matching([path], rf".+\.({it.endings})(\.gz)?")]
    found = found or [it for it in UNREAD if it.opens(first_lines(path))]
    if not found:
        with suppress(InputError):
            graph = read_native({"edges": path}, data)
            if graph.num_nodes < 1.9 * len(graph.edges):  # each molecule with its name gives 2
                return graph
        return read_molecules({"molecules": path}, data)
    name, *_, advice = found[0]
    raise InputError(f"{path}: is {name}, which is not read. {advice}.")


FORMAT = UnreadFormat(
    name="a file of another kind",
    expected="",
    read=refuse,
    required={"graph": rf".+\.({'|'.join(it.endings for it in UNREAD)})(\.gz)?"},
    opens=lambda head: _opens_with_smiles(head) or any(it.opens(head) for it in UNREAD),
)
