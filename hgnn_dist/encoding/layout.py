"""The form in which stores and runs record an encoding: a JSON entry for each feature column."""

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


def is_plain(encoding: Encoding) -> bool:
    """Tell whether the features are the numbers as they were given."""
    return all(
        it["kind"] == "list" or (it["kind"], it["width"], "knots" in it) == ("number", 1, False)
        for it in encoding
    )


def same_features(first: Encoding, second: Encoding) -> bool:
    """Tell whether a model that was trained on one encoding can take features in the other."""

    def content(encoding: Encoding) -> Encoding:  # a model counts by its revision, not its place
        return [entry | {"model": "model" in entry} for entry in encoding]

    return (is_plain(first) and is_plain(second)) or content(first) == content(second)
