"""A folder with a file for each graph, read as the disjoint union of the graphs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import native, tve
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.columns import named_columns
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.names import Labels, as_integers, encode_labels, prefix_ids
from hgnn_dist.datasets.readers.settings import apply_settings
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Arcs, Graph

MEMBER = r".+\.(edgelist|graph)(\.gz)?"
DOCUMENT = r"(readme|licen[cs]e).*|thumbs\.db|desktop\.ini"
FLAGS = ("directed", "oriented", "hierarchy")
BLANKS = {  # field of Arcs -> (its value in a member that lacks it, what that means)
    "weights": (np.float32(1), "the weight 1"),
    "times": (np.float64("nan"), "none"),
    "split": (np.int8(MISSING), "none"),
}


def member_files(members: list[Path], entries: list[Path]) -> Files:
    """Return member graph name -> file. Refuse other files, which might be graphs left out."""
    if others := sorted(set(entries) - {*members, *files_matching(entries, DOCUMENT)}):
        raise InputError(
            f"{others[0]}: lies in a collection, which may hold only .edgelist and .graph files. "
            "Move or rename it, or give the path of one graph."
        )
    files: Files = {}
    for path in members:
        stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
        if ":" in stem:
            raise InputError(f"{path}: has a colon in its name, which would make ids ambiguous.")
        if files.setdefault(stem, path) != path:
            raise InputError(
                f"{path.parent}: holds both {files[stem].name} and {path.name}. Rename one of them."
            )
    return files


def read_collection(files: Files, data: DataConfig) -> Graph:
    """Read every member. Node 7 of the file a.graph gets the id "a:7"."""
    members = [_read_member(path, data) for path in files.values()]
    ids, graphs = [], []
    for stem, member in zip(files, members, strict=True):
        stems = pa.repeat(stem, member.num_nodes)
        ids.append(prefix_ids(stems, member.ids))
        graphs.append(stems if member.graphs is None else prefix_ids(stems, member.graphs))
    arcs, notes = _join_arcs(members)
    labels = _merge_labels([_labels_as_text(it.labels, it.classes, it.num_nodes) for it in members])
    notes = [*(note for member in members for note in member.notes), *notes]
    fields = _join_types(members) | {"graphs": pa.concat_arrays(graphs)}
    uses = next((member.columns for member in members if member.columns), ())
    graph = build_graph(pa.concat_arrays(ids), arcs, labels, notes, columns=uses, **fields)
    return replace(graph, notes=tuple(dict.fromkeys(graph.notes)))  # members repeat each other's


def _read_member(path: Path, data: DataConfig) -> Graph:
    files = tve.FORMAT.match([path])
    if files and (keys := named_columns(data.columns)):
        raise InputError(f"{path}: has no named columns. Leave data.columns.{min(keys)} out.")
    member = tve.read_tve(files) if files else native.read_native({"edges": path}, data)
    if not member.num_nodes:
        raise InputError(f"{path}: the graph is empty. Remove it from the collection.")
    return apply_settings(member, data, path)


def _join_arcs(members: list[Graph]) -> tuple[Arcs, list[str]]:
    """Concatenate the members' arcs. Returns notes on what only some of them have."""
    parts = [member.source_arcs for member in members]
    starts = np.cumsum([0, *(member.num_nodes for member in members)])
    ends = [part.ends.astype(np.int64) + start for part, start in zip(parts, starts, strict=False)]
    labels = _merge_labels([_labels_as_text(it.labels, it.classes, len(it.ends)) for it in parts])
    fields: dict[str, Any] = {flag: all(getattr(it, flag) for it in parts) for flag in FLAGS}
    notes = []
    if any(part.directed for part in parts) and not fields["directed"]:
        notes.append("Only some members are directed. For all to be, set data.directed=true.")
    for name, (blank, meaning) in BLANKS.items():
        given = [getattr(part, name) for part in parts]
        if any(values is not None for values in given):
            pairs = zip(given, ends, strict=True)
            filled = [np.full(len(rows), blank) if it is None else it for it, rows in pairs]
            fields[name] = np.concatenate(filled)
            if any(values is None for values in given):
                notes.append(f"Only some members have {name}. The others' edges have {meaning}.")
    return Arcs(np.concatenate(ends), *labels, **fields), notes


def _join_types(members: list[Graph]) -> dict[str, Any]:
    """Return the fields of `Graph` for the nodes' types. A member without any has the type ""."""
    types = [_labels_as_text(it.node_types, it.type_names, it.num_nodes) for it in members]
    codes, names = encode_labels(pa.concat_arrays(types).fill_null(""))
    if codes is None or names == ("",):
        return {}
    sides = {it.sides and tuple(names.index(it.type_names[i]) for i in it.sides) for it in members}
    shared = sides.pop() if len(sides) == 1 else None
    return {"node_types": codes.astype(np.int32), "type_names": names, "sides": shared}


def _labels_as_text(codes: np.ndarray | None, classes: Sequence[int | str], count: int) -> pa.Array:
    """Decode labels to strings, since each file numbers its classes differently."""
    if codes is None:
        return pa.nulls(count, pa.string())
    return pa.array(map(str, classes), pa.string()).take(pa.array(codes, mask=codes == MISSING))


def _merge_labels(labels: list[pa.Array]) -> Labels:
    return encode_labels(as_integers(pa.concat_arrays(labels)))


FORMAT = Format(
    name="a collection of graphs",
    expected="two or more .edgelist or .graph files",
    read=read_collection,
    required={},  # the files have no fixed roles: see `member_files`
    has_columns=True,
)
