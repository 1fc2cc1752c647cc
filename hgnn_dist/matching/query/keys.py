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
FOR_QUERIES = re.compile(r"data\.(columns\.\w+|no_parent|first_line|bipartite)")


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
    layout = {key: keys.pop(key) for key in sorted(LAYOUT & keys.keys())}
    try:
        graph, used = _read_with_fitting(read, keys)
        asked = _named_in(" ".join(graph.notes), layout)
    except InputError as error:
        if not (asked := _named_in(str(error), layout)):
            raise
    notes = []
    if asked:
        graph, used = _read_with_fitting(read, keys | asked, keep=asked)
        notes.append(f"read with {as_words(asked)}, as the target is.")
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
        blamed = set(_named_in(str(error), optional) or optional)  # readers name the key at fault
        blamed |= ENDS if blamed & ENDS else set()
        graph, used = _read_with_fitting(read, {k: keys[k] for k in keys if k not in blamed}, keep)
        # If the query has such a column after all, the error was about its content.
        columns = {it.name.lower() for it in graph.columns if it.use == "ignored"}
        ids = {str(it).lower() for it in graph.ids[:2].to_pylist()}
        named = {key: str(keys[key]).lower() for key in blamed & keys.keys()}
        if columns & {*named.values()} or ids == {named.get(end) for end in ENDS}:
            raise
        return graph, used


def _named_in(message: str, keys: Keys) -> Keys:
    return {key: value for key, value in keys.items() if re.search(rf"{key}\b", message)}
