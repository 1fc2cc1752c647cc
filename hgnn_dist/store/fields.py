"""The arrays of a store, each declared once. docs/formats.md says what they hold.

To add an array, declare it here with `optional=True`, so that older stores still open. Write it
with `StoreWriter.write`, and ask `Store.has` before reading it.
"""

from typing import Literal

import numpy as np

from hgnn_dist.graph.graph import SPLITS

Per = Literal["node", "edge", "item", "store"]
DECLARED: dict[str, "Field"] = {}  # every field by its name, for the check on opening a store

# One entry of a sparse row of features, which is stored and sent as one int64.
ENTRY = np.dtype([("column", "<i4"), ("value", "<f4")])


class Field(str):
    """The name of a stored array, with its layout.

    Attributes:
        per: What a row stands for, which decides where it is kept.
            "node": a node, in that node's partition. Rows may differ in length.
            "edge": an entry of the attribute lists, in the same partition and order.
            "item": a tuple of nodes, such as a training edge, in the partition of its first node.
            "store": anything else. The array is kept once, in `common/`.
        dtype: The type of its values.
        optional: Whether a store may lack it.
    """

    per: Per
    dtype: type
    optional: bool

    def __new__(
        cls, name: str, per: Per = "node", dtype: type = np.int64, optional: bool = False
    ) -> "Field":
        field = super().__new__(cls, name)
        field.per, field.dtype, field.optional = per, dtype, optional
        DECLARED.setdefault(name, field)
        return field


def data_file(field: Field) -> str:
    """Return the name of the file that holds a field's values."""
    return f"{field}.npy"


def indptr_file(field: Field) -> str:
    """Return the name of the file of row offsets, which exists if the rows differ in length."""
    return f"{field}_indptr.npy"


FEATURES = Field("features", dtype=np.float32, optional=True)
LABELS = Field("labels", optional=True)
VALUES = Field("values", dtype=np.float64, optional=True)
KEYS = Field("keys")
BY_KEY = Field("by_key")
NODE_SPLIT = Field("node_split", dtype=np.int8, optional=True)
NODE_TYPE = Field("node_type", dtype=np.int32, optional=True)
BY_TYPE = Field("by_type", optional=True)
# A store has two edge sets: "all" edges, and the "train" edges of link prediction.
NEIGHBOURS = {edges: Field(f"{edges}_neighbours") for edges in ("all", "train")}
DEGREES = {edges: Field(f"{edges}_degrees", dtype=np.float32) for edges in NEIGHBOURS}
# The attribute lists have an entry at both ends of every distinct arc.
ARC_NEIGHBOURS = {edges: Field(f"{edges}_arc_neighbours", optional=True) for edges in NEIGHBOURS}
_EDGE_DTYPES = {
    "edge_type": np.int32,
    "edge_weight": np.float32,
    "edge_time": np.float64,
    "edge_reversed": np.bool_,
}
# By edge set, and then by their name in a `Block`.
EDGE_ATTRIBUTES = {
    edges: {name: Field(f"{edges}_{name}", "edge", it, True) for name, it in _EDGE_DTYPES.items()}
    for edges in NEIGHBOURS
}
# The lists whose offsets a per-edge field shares.
LISTS_OF = {it: ARC_NEIGHBOURS[e] for e, named in EDGE_ATTRIBUTES.items() for it in named.values()}

ARCS = Field("arcs", "item")
# A value for each row of ARCS, by its name in `Arcs`.
ARC_VALUES = {
    "weights": Field("arc_weights", "item", np.float32, optional=True),
    "times": Field("arc_times", "item", np.float64, optional=True),
    "split": Field("arc_split", "item", np.int8, optional=True),
}
NODES = {split: Field(f"{split}_nodes", "item") for split in SPLITS}
EDGES = {split: Field(f"{split}_edges", "item") for split in SPLITS}
NON_EDGES = {split: Field(f"{split}_non_edges", "item") for split in SPLITS[1:]}
# Each training item's position in its whole split, by the field that holds the items.
POSITIONS = {items: Field(f"{items}_places", "item") for items in (NODES["train"], EDGES["train"])}

FEATURE_RMS = Field("feature_rms", "store", np.float64, optional=True)
MEMBER_BOUNDS = Field("member_bounds", "store")
TYPE_BOUNDS = Field("type_bounds", "store", optional=True)
TRAIN_MEMBERS = Field("train_members", "store", optional=True)
TRAIN_MEMBER_BOUNDS = Field("train_member_bounds", "store", optional=True)
QUERIES = {split: Field(f"{split}_queries", "store", optional=True) for split in SPLITS[1:]}
PATHS = {split: Field(f"{split}_paths", "store", optional=True) for split in SPLITS[1:]}
