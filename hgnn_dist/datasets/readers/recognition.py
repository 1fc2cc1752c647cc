"""Decide which format a file or folder is in, from its names and first lines."""

import os
from collections.abc import Sequence
from pathlib import Path

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import (
    airport,
    collection,
    communities,
    disease,
    exchange,
    hierarchies,
    native,
    planetoid,
    split_files,
    tu,
    tve,
    wordnet,
)
from hgnn_dist.datasets.readers.files import first_lines, reading
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.readers.molecules import tables as molecules
from hgnn_dist.datasets.readers.parquet import is_parquet, parts_of
from hgnn_dist.errors import InputError
from hgnn_dist.io.formats import MANIFEST

FORMATS = (
    native.FORMAT,
    wordnet.FORMAT,
    planetoid.FORMAT,
    airport.FORMAT,
    disease.FORMAT,
    tu.FORMAT,
    *hierarchies.FORMATS,
    communities.BY_COMMUNITY,
    communities.BY_NODE,
)
# These may also lie beside a graph in another format, as its queries.
ONE_FILE = (tve.FORMAT, *exchange.ONE_FILE, *hierarchies.ONE_FILE)
FIRST_CHOICE = (tve.FORMAT, exchange.graphml.FORMAT)  # in a folder that holds several of them

MAYBE_NODE_DATA = r".*nodes.*|.+\.np[yz]|(features|labels)\..+"


def expand_parts(files: Files) -> list[Path]:
    return sorted(part for file in files.values() for part in parts_of(file))


def recognise(path: Path) -> tuple[Format, Files]:
    """Decide the format of a file or folder from names alone, and find its files."""
    with reading(path, "a file or folder"):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        fmt, files = _recognise_folder(path) if _is_folder(path) else _recognise_file(path)
        for file in expand_parts(files):
            if not (file.is_file() and os.access(file, os.R_OK)):
                raise InputError(f"{file}: is not a regular file that you may read.")
    return fmt, files


def _is_folder(path: Path) -> bool:
    """Return whether to search the path for files. A folder of Parquet parts counts as a file."""
    if path.is_dir() and is_parquet(path):
        return bool(native.FORMAT.match(sorted(path.iterdir())))
    return path.is_dir()


def _recognise_folder(path: Path) -> tuple[Format, Files]:
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    if (path / "common/member_bounds.npy").exists() or any(path.glob("part-*/keys.npy")):
        raise InputError(
            f"{path} is a damaged store: it has no {MANIFEST}. Partition the source again."
        )
    found = [(fmt, files) for fmt in FORMATS if (files := fmt.match(entries))]
    complete = [(fmt, files) for fmt, files in found if not fmt.missing(files)]
    complete = complete or _match_generic_names(entries)
    if len(complete) == 1:
        return complete[0]
    if complete:
        kinds = " and ".join(f"{fmt.name} ({min(files.values()).name})" for fmt, files in complete)
        raise InputError(f"{path}: holds both {kinds}. Give each its own folder.")
    tables = [entry.name for entry in files_matching(entries, ".+" + native.ENDING)]
    if len(tables) > 1 and (not found or found[0][0] is native.FORMAT):
        raise InputError(
            f"{path}: no graph recognised in this folder. Of {', '.join(tables[:6])}, rename the "
            "table of edges to edges and that of nodes to nodes, with the same endings, as in "
            "edges.csv and nodes.csv."
        )
    if found:
        fmt, files = found[0]
        alone = " For the edge list alone, give the path of the file." if "edges" in files else ""
        raise InputError(
            f"{path}: has {min(files.values()).name} but no {fmt.missing(files)[0]} file. "
            f"Expected {fmt.expected}.{alone}"
        )
    raise InputError(
        f"{path}: no graph recognised in this folder. Expected {native.FORMAT.expected}; or train, "
        "valid and test files of edges; or one of the other layouts in docs/input.md. For a graph "
        "in one file, give the path of the file."
    )


def _match_generic_names(entries: list[Path]) -> list[tuple[Format, Files]]:
    """Match the fallback formats, whose files (train.txt, q.graph) may lie beside another graph."""
    if "train" in (files := split_files.TEXT_FILES.match(entries)):
        return [(split_files.TEXT_FILES, files)]
    if len(members := files_matching(entries, collection.MEMBER)) > 1:
        return [(collection.FORMAT, collection.member_files(members, entries))]
    files, tables = split_files.TABLES.match(entries), files_matching(entries, ".+" + native.ENDING)
    if found := _matching(FIRST_CHOICE, entries):
        return found
    if "train" in files:
        return [(split_files.TABLES, files)]
    if found := _matching([fmt for fmt in ONE_FILE if fmt.expected], entries):
        return found
    if len(tables) != 1:
        return _matching((*ONE_FILE, molecules.FORMAT), entries) if not tables else []
    if "nodes" in (files := native.NODES_ALONE.match(entries)):
        return [(native.NODES_ALONE, files)]
    return [(native.FORMAT, {"edges": tables[0]})]


def _matching(formats: Sequence[Format], entries: list[Path]) -> list[tuple[Format, Files]]:
    return [(fmt, files) for fmt in formats if (files := fmt.match(entries))]


def _recognise_file(path: Path) -> tuple[Format, Files]:
    exchange.refuse_part(path)
    if "nodes" in (files := native.NODES_ALONE.match([path])):
        return native.NODES_ALONE, files
    for fmt in (*FORMATS, *ONE_FILE, molecules.FORMAT):
        files = fmt.match([path])
        if files and "edges" not in files:
            if fmt.missing(files):
                raise InputError(f"{path}: is only one part of {fmt.name}. Give its folder.")
            return fmt, files
    return native.FORMAT, {"edges": path}


def recognise_content(path: Path, data: DataConfig) -> tuple[Format, Files] | None:
    """Tell from its first lines whether a file with a generic name is other than a table."""
    if molecules.holds_molecules(path, data):
        return molecules.FORMAT, {"molecules": path}
    if is_parquet(path) or data.columns.src or data.columns.dst or data.columns.names:
        return None
    head = first_lines(path)
    fmt = next((fmt for fmt in (*FORMATS, *ONE_FILE) if fmt.opens(head)), None)
    return (fmt, dict.fromkeys(fmt.required, path)) if fmt else None


def unread_file_notes(path: Path, fmt: Format, files: Files) -> list[str]:
    """Return a note for each unread file, such as nodes.xlsx, that the user may have meant."""
    if fmt not in (native.FORMAT, native.NODES_ALONE, split_files.TABLES, disease.FORMAT):
        return []
    if path in files.values():
        beside = sorted(path.parent.iterdir()) if "edges" in native.FORMAT.match([path]) else []
        found = files_matching(beside, "|".join(native.FORMAT.optional.values()))
        return [f"File not read: {file.name}. To use it, give the folder." for file in found]
    others = sorted(it for it in set(path.iterdir()) - set(files.values()) if it.name[0] != ".")
    if fmt is disease.FORMAT or native.FORMAT.match(list(files.values())).get("edges"):
        return [f"File not read: {file.name}." for file in files_matching(others, MAYBE_NODE_DATA)]
    # No file is named edges, so any other might be the one that was meant.
    names = [it.name for it in others if not files_matching([it], collection.DOCUMENT)]
    read = ", ".join(file.name for file in files.values())
    return [f"Read {read}, and not {format_names(names)}."] if names else []
