"""Reading and checking queries, given as patterns, paths, names or graphs in memory."""

import logging
import os
import pickle
import re
import stat
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object, read_graph, source_files
from hgnn_dist.datasets.readers.molecules.graphs import as_one_molecule, from_string, is_molecular
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.smiles import PREFIX, SMILES
from hgnn_dist.datasets.source import is_path, is_store, locate
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES
from hgnn_dist.matching.notation import syntax
from hgnn_dist.matching.notation.files import split
from hgnn_dist.matching.notation.grammar import Text
from hgnn_dist.matching.query.keys import Keys, count_parts, read_like_target
from hgnn_dist.matching.query.several import members_of

log = logging.getLogger(__name__)

MAX_QUERY_BYTES = 64 * 2**20  # so that a target given as the query is refused without reading it
SMALL_FILE = 1 << 14  # bytes
ON_ALTERNATIVES = re.compile(r"label_separator='\|'|^Labels in .* read as lists")  # readers' notes
PATTERN_START = re.compile(r"(?i)\s*(match\s*)?\(")
PATTERN_ENDINGS = (".cypher", ".gql")


class PatternText(str):
    """A pattern, whatever else its text might name."""


class Read(NamedTuple):
    """A query that knows of no target yet."""

    name: str
    query: Graph | syntax.Written
    notes: list[str]


def numbered(given: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Yield each query with the name that it gets if it has none. Patterns are marked as such."""
    patterns = 0
    for position, it in enumerate(given):
        # os.path's test is false for a name that is too long, where Path's raises.
        if type(it) is str and PATTERN_START.match(it) and not os.path.exists(it):  # noqa: PTH110
            it = PatternText(it)
        patterns += isinstance(it, PatternText)
        yield f"pattern{patterns}" if isinstance(it, PatternText) else f"query_{position}", it


def content_of(given: Any) -> Hashable | None:
    """Return what tells that a query has been read before, if that is quicker than reading it."""
    if isinstance(given, PatternText):
        return given
    with suppress(OSError, ValueError, TypeError, AttributeError, pickle.PicklingError):
        if not is_path(given):
            if not hasattr(given, "is_multigraph") or len(given) > MAX_QUERY_NODES:
                return None
            kind = given.is_directed(), given.is_multigraph(), given.graph
            return pickle.dumps((kind, [*given.nodes.items()], [*given.adjacency()]))
        if (name := os.fspath(given)).startswith(PREFIX):
            return name
        folder = os.path.isdir(name)  # noqa: PTH112, as Path would cost a third of a question
        files = sorted(it.path for it in os.scandir(name)) if folder else [name]
        return name, *((it, _small_file(it)) for it in files)
    return None


def _small_file(name: str) -> bytes:
    status = os.stat(name)  # noqa: PTH116
    if status.st_size > SMALL_FILE or not stat.S_ISREG(status.st_mode):  # a pipe is read once
        raise ValueError
    with open(name, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()


def read_queries(given: Any, unnamed: str, keys: Keys, reading: Reading) -> list[Read]:
    """Read one argument, which may hold many queries. They are then named as in `file:2`."""
    if isinstance(given, PatternText):
        return [Read(unnamed, syntax.parse(Text(given, unnamed)), [])]
    if is_path(given) and os.fspath(given).lower().endswith(PATTERN_ENDINGS):
        return _read_patterns(os.fspath(given))
    name, where, read = _reader(given, unnamed)
    try:
        graph, notes = read_like_target(lambda data: read(reading.settings(data)), keys)
    except InputError as error:
        if "data.columns." not in str(error):
            raise
        raise InputError(
            f"{error} The keys describe the target: a query has its column names or the usual ones."
        ) from None
    members = dict(members_of(graph, where))
    for note in graph.notes:
        if not ON_ALTERNATIVES.search(note):
            log.warning(note)
    return [_checked(f"{name}{suffix}", it, notes) for suffix, it in members.items()]


def _read_patterns(where: str) -> list[Read]:
    path = locate(where)
    assert path
    if not path.is_file() or path.stat().st_size > MAX_QUERY_BYTES:
        raise InputError(f"{where}: should be a file of patterns, of 64 MB at most.")
    try:
        texts = list(split(path.read_text("utf-8-sig"), where))
    except (OSError, UnicodeDecodeError):
        raise InputError(f"{where}: cannot be read as UTF-8 text.") from None
    if not texts:
        raise InputError(f"{where}: holds no pattern.")
    names = [f"{path.stem}:{it + 1}" for it in range(len(texts))] if texts[1:] else [path.stem]
    return [Read(name, syntax.parse(it), []) for name, it in zip(names, texts, strict=True)]


def _checked(name: str, graph: Graph, notes: list[str]) -> Read:
    if is_molecular(graph):
        return Read(name, as_one_molecule(graph), notes)
    if (parts := count_parts(graph)) > 1:
        advice = ""
        if graph.sides and len(graph.ids.unique()) < graph.num_nodes:
            advice = " Its two sides have separate ids. For one set of ids, use the header src,dst."
        notes = [*notes, f"it is disconnected, and its {parts} parts are matched together.{advice}"]
    return Read(name, graph, notes)


def _reader(given: Any, unnamed: str) -> tuple[str, str, Callable[[DataConfig], Graph]]:
    """Return a query's name in answers, its name in messages, and a function that reads it."""
    if not is_path(given):
        title = getattr(given, "name", None)
        if hasattr(given, "HasProp") and given.HasProp("_Name"):  # an RDKit molecule
            title = given.GetProp("_Name")
        name = title if isinstance(title, str) and title else unnamed
        return name, name, partial(from_object, given, allow_no_edges=True)
    if (smiles := _as_smiles(given)) is not None:
        # The target's keys say nothing of a string.
        origin = given if given.startswith(PREFIX) else f"{given} (no file has this name)"
        return smiles, smiles, lambda _: from_string(smiles, origin)
    where, path = os.fspath(given), locate(os.fspath(given))
    if path is None or is_store(path):
        raise InputError(f"{where}: a query is a small graph in files, not a generator or store.")
    if sum(file.stat().st_size for file in source_files(path)) > MAX_QUERY_BYTES:
        raise InputError(f"{where}: is too large for a query. The target comes first.")
    name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    return name, where, partial(read_graph, path, allow_no_edges=True)


def _as_smiles(given: Any) -> str | None:
    """Return the SMILES in a string that is marked as one, or looks like one and names no file."""
    if not isinstance(given, str):
        return None
    if given.startswith(PREFIX):
        return given.removeprefix(PREFIX).strip()
    if not SMILES.fullmatch(given.strip()):
        return None
    with suppress(InputError, OSError):  # a long molecule is too long for a file's name
        locate(given)
        return None
    return given.strip()
