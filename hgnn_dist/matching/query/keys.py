"""Reading a query that may have been saved like its target, or in the usual way."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from hgnn_dist.analysis.hyperbolicity import components
from hgnn_dist.config import settings
from hgnn_dist.config.arguments import as_words
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

Keys = dict[str, Any]  # values by dotted key

ENDS = {"data.columns.src", "data.columns.dst"}
LAYOUT = {"data.first_line", "data.columns.names"}  # would misread a file of another layout
USUAL = ("src", "dst", "id", "label", "type")  # a query may have these in their usual sense
FOR_QUERIES = re.compile(r"data\.(columns\.\w+|missing_ids|first_line|bipartite)")


def _config(keys: Keys) -> DataConfig:
    return DataConfig.model_validate(settings.nest(keys).get("data", {}))


def read_like_target(read: Callable[[DataConfig], Graph], keys: Keys) -> tuple[Graph, list[str]]:
    """Read a query with those of the target's keys that fit it.

    Args:
        read: Reads the query with the given settings. A query is small, so it may be read often.
        keys: The keys with which the target is read.

    Returns:
        The query, and notes on how the keys were applied.
    """
    keys = {
        key: value
        for key, value in keys.items()
        if FOR_QUERIES.fullmatch(key) and value != settings.DEFAULTS.get(key, value)
    }
    # With default column names, a triangle would become three separate edges.
    two_sided = keys.get("data.bipartite") is True and keys.pop("data.bipartite")
    # A query's nodes are often numbered from 0, whatever 0 means in the target.
    numbers = [*filter(str.isdigit, missing := keys.pop("data.missing_ids", []))]
    if words := [it for it in missing if it not in numbers]:
        keys["data.missing_ids"] = words
    layout, notes = {key: keys.pop(key) for key in sorted(LAYOUT & keys.keys())}, []
    try:
        graph, used = _read_with_fitting(read, keys)
    except InputError as error:
        if not (asked := _named_in(str(error), layout)):
            raise
        graph, used = _read_with_fitting(read, keys | asked, keep=asked)
    else:
        if asked := _named_in(" ".join(graph.notes), layout):
            with suppress(InputError):
                graph, used = _read_with_fitting(read, keys | asked, keep=asked)
    if kept := {*numbers} & {*map(str, graph.ids.to_pylist())}:
        notes.append(f"its id {min(kept)} is a node, although it is one of data.missing_ids.")
    odd = {k: v for k, v in used.items() if k in LAYOUT or (v in USUAL and not k.endswith(v))}
    if odd:
        notes.append(f"read with {as_words(odd)}, as the target is.")
    if two_sided and graph.sides is None and ENDS & used.keys():
        with suppress(InputError):
            sided = read(_config(used | {"data.bipartite": True}))
            if sided.num_nodes == graph.num_nodes:
                return sided, notes
            if count_parts(sided) == 1:
                return sided, [*notes, "an id in both columns is two nodes, as in the target."]
    return graph, notes


def count_parts(graph: Graph) -> int:
    """Return the number of connected components."""
    return int(components(graph.edges, graph.num_nodes).max()) + 1


def _read_with_fitting(
    read: Callable[[DataConfig], Graph], keys: Keys, keep: Mapping[str, Any] = {}
) -> tuple[Graph, Keys]:
    """Read a query without the keys that name columns it lacks. Return the other keys too."""
    try:
        return read(_config(keys)), keys
    except InputError as error:
        if not (optional := {key: keys[key] for key in keys if key not in keep}):
            raise
        at_fault = _named_in(str(error), optional)  # a reader names the key whose column is absent
        blamed = {*(at_fault or optional), *(ENDS if ENDS & at_fault.keys() else ())}
        rest = {key: keys[key] for key in keys if key not in blamed}
        try:
            graph, used = _read_with_fitting(read, rest, keep)
        except InputError as second:
            raise (second if at_fault else error) from None
        # If the query has such a column after all, the error was about its content.
        columns = {it.name.lower() for it in graph.columns if it.use == "ignored"}
        ids = {str(it).lower() for it in graph.ids[:2].to_pylist()}
        named = {key: str(keys[key]).lower() for key in blamed & keys.keys()}
        if columns & {*named.values()} or ids == {named.get(end) for end in ENDS}:
            raise
        return graph, used


def _named_in(message: str, keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if re.search(rf"{key}\b", message)}
