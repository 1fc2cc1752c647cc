"""Locating the source of a command that reads a graph but does not train on it."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from hgnn_dist.config.schema import DataConfig

if TYPE_CHECKING:
    from hgnn_dist.datasets.source import Source

# The keys that only say how a graph is split or encoded, and not how it is read.
FOR_TRAINING = re.compile(
    r"data\.(node_split|edge_split|split_by|split_seed|stable_split|reconstruct|text_encoder|scale)"
)


def for_reading(data: DataConfig) -> DataConfig:
    """Return the settings with the keys `FOR_TRAINING` at their defaults."""
    unused = {name for name in DataConfig.model_fields if FOR_TRAINING.fullmatch(f"data.{name}")}
    return DataConfig.model_validate(data.model_dump(exclude=unused))


def located(given: Any, data: DataConfig, overrides: Collection[str]) -> "Source":
    """Locate a source. If it is a store, it must have been read with the keys in `overrides`."""
    from hgnn_dist.datasets.source import is_store, source_of

    source = source_of(given, data)
    keys = [key for key in overrides if not FOR_TRAINING.fullmatch(key)]
    if keys and is_store(source.path):
        from hgnn_dist.partitioning.cache import store_for

        store_for(source_of(given, for_reading(data)), 1, given=keys)
    return source
