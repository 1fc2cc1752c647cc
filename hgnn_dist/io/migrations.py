"""The steps from each version of a stored format to the next.

A step describes a version that can no longer change, so it uses nothing else of the package.
"""

from typing import Any


def run_1_to_2(record: dict[str, Any]) -> dict[str, Any]:
    """Add `metric`, the name of the validation score that picks the best epoch."""
    metrics = {
        "node_classification": "f1",
        "link_prediction": "map" if record["data"]["reconstruct"] else "auc",
        "subgraph_matching": "auroc",
    }
    return record | {"metric": metrics[record["config"]["task"]]}


def run_2_to_3(record: dict[str, Any]) -> dict[str, Any]:
    """Record that the data was read as the first release did, with its features as given."""
    return record | {
        "data": {"encoding": [], "reader_version": 1, "type_names": []} | record["data"]
    }


def store_1_to_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Change nothing. Version 2 adds fields with defaults, which version 1 would call damage."""
    return manifest
