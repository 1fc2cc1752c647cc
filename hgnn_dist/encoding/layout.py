"""The form in which stores and runs record an encoding: a JSON entry for each feature column."""

from collections.abc import Iterator
from typing import Any

from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.errors import InputError

VERSION = 1  # raise it when an entry would be applied differently, and keep the old way for 1
MATRIX = "the matrix of features"  # the name of a `Graph.features` that came from no column

Entry = dict[str, Any]


def new_entry(name: str, kind: str, width: int, **fitted: Any) -> Entry:
    return {"version": VERSION, "name": name, "kind": kind, "width": width, **fitted}


def check_version(encoding: Encoding) -> None:
    if any(entry.get("version") not in range(1, VERSION + 1) for entry in encoding):
        raise InputError("the run's features were encoded by a later release. Upgrade hgnn-dist.")


def list_length(entry: Entry) -> int:
    """Return how many numbers a row gives for a list or a single number."""
    return int(entry.get("length", 1))


def item_name(entry: Entry, position: int) -> str:
    """Return what messages call one number of a list. They count from 1."""
    unnamed = entry["name"] in (MATRIX, "features")
    return f"feature {position + 1}" + ("" if unnamed else f" of {entry['name']}")


def number_entries(encoding: Encoding) -> Iterator[tuple[str, Entry]]:
    """Yield the name and the entry of every number, of a list's items, and of sparse entries."""
    for entry in encoding:
        if entry["kind"] in ("number", "date"):
            yield entry["name"], entry
        elif entry["kind"] == "list":
            positions = entry.get("apart", range(len(entry["items"])))
            for position, item in zip(positions, entry["items"], strict=True):
                yield item_name(entry, position), item
            if "entries" in entry:
                yield entry["name"], entry["entries"]


def only_numbers(encoding: Encoding) -> bool:
    return all(entry["kind"] in ("number", "list") for entry in encoding)


def is_scaled(entry: Entry) -> bool:
    return any("knots" in it or "unit" in it for _, it in number_entries([entry]))


def is_plain(encoding: Encoding) -> bool:
    """Tell whether the features are the numbers as they were given, but for far values."""
    return only_numbers(encoding) and all(
        entry["width"] == list_length(entry) and not is_scaled(entry) for entry in encoding
    )


def same_features(first: Encoding, second: Encoding) -> bool:
    """Tell whether a model that was trained on one encoding can take features in the other."""

    def content(encoding: Encoding) -> Encoding:  # a model counts by its revision, not its place
        return [entry | {"model": "model" in entry} for entry in encoding]

    ours, theirs = ([entry["name"].lower() for entry in it] for it in (first, second))
    in_order = ours == theirs or not set(ours) & set(theirs)
    return (is_plain(first) and is_plain(second) and in_order) or content(first) == content(second)
