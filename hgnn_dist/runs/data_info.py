"""What a run records of its training data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class DataInfo:
    """All that is needed of the training data to build the model again, on any graph.

    Attributes:
        fingerprint: The hash of the source's content and of its `data.*` settings.
        num_features: The width of a node's features, or 0.
        reconstruct: Whether every edge was trained on.
        classes: The user's node labels, in the order of the model's outputs.
        several_labels: Whether a node may have more than one.
        edge_classes: The user's edge labels.
        directed: Whether the model takes edges as directed, if it can tell.
        store: The path of the store that the run was trained on.
        table: Whether the model has a node table.
        encoding, reader_version: As in the store's manifest. Other graphs are read the same way.
        type_names: The user's names for the types of node.
        source_stamp: A hash of the sizes and times of the source's files, if it has any.
        fitted_keys: The `train.*` keys whose values were chosen for this data, and not by the user.
    """

    fingerprint: str
    num_features: int
    reconstruct: bool
    classes: list[int | str]
    several_labels: bool
    edge_classes: list[int | str]
    directed: bool
    store: str
    table: bool = False
    encoding: list[dict[str, Any]] = field(default_factory=list)
    reader_version: int = 1
    type_names: list[str] = field(default_factory=list)
    source_stamp: str = field(default="", compare=False)
    fitted_keys: list[str] = field(default_factory=list, compare=False)
