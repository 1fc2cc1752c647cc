"""A run's way of reading its data, which it applies to every graph that it is given later."""

import hashlib
import json
from typing import Any, ClassVar, NamedTuple

from hgnn_dist.config.schema import NO_COLUMN, ColumnsConfig, DataConfig
from hgnn_dist.graph.graph import NODE_TEXT

Encoding = list[dict[str, Any]]  # as JSON: an entry for each feature column; see docs/features.md

NEW_COLUMNS = ("weight", "time", "edge_split", "src_type", "dst_type", "type", "parent")


class FirstReleaseColumns(ColumnsConfig):
    first_release: ClassVar[bool] = True


class DecimalCommaColumns(ColumnsConfig):
    decimal_comma: ClassVar[bool] = True


class Reading(NamedTuple):
    """How a source is read, besides what its `data.*` keys say.

    Attributes:
        version: 1 reads only what the first release did.
        encoding: Makes the features. With None, an encoding is fitted to the source.
    """

    version: int = 2
    encoding: Encoding | None = None

    def settings(self, data: DataConfig) -> DataConfig:
        """Return the settings for the readers. They are neither recorded nor in the fingerprint."""
        columns: dict[str, Any] = {}
        if self.version == 1:
            columns = {key: getattr(data.columns, key) or NO_COLUMN for key in NEW_COLUMNS}
            columns["text"] = data.columns.text or (NO_COLUMN,)
            marked = FirstReleaseColumns(**dict(data.columns))
            off = {"bipartite": data.bipartite is True, "scale": False, "columns": marked}
            data = data.model_copy(update=off)
        if any(it.get("decimal_comma") for it in self.encoding or ()):
            data = data.model_copy(update={"columns": DecimalCommaColumns(**dict(data.columns))})
        # As categories, cells are kept as written, though in this table they may look like numbers.
        named = (it for it in self.encoding or () if it.get("name", NODE_TEXT) != NODE_TEXT)
        if words := tuple(it["name"] for it in named if it["kind"] not in ("number", "list")):
            columns["categories"] = words
        return data.with_columns(**columns)

    def key(self, fingerprint: str) -> str:
        """Return a hash of a source's fingerprint and of this way of reading it."""
        if self == AFRESH:
            return fingerprint
        return hashlib.sha256(json.dumps([fingerprint, *self], sort_keys=True).encode()).hexdigest()


AFRESH = Reading()
