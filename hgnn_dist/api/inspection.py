"""Looking at a graph before training on it."""

import os
from collections.abc import Mapping
from typing import Any

from hgnn_dist import settings
from hgnn_dist.errors import InputError
from hgnn_dist.paths import PathLike


def inspect(source: PathLike, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return a graph's counts, components, degrees, labels and hyperbolicity, with advice.

    `overrides` takes `data.*` keys, and `data.split_seed` also seeds the sample of nodes.
    """
    given = settings.read_overrides(overrides or {})
    for key in given:
        if not key.startswith("data.") or key == "data.path":
            raise InputError(f"{key} has no bearing on inspection.")
    data = settings.build({**given, "data.path": settings.Setting(os.fspath(source))}).data

    from hgnn_dist.graph.source import Source
    from hgnn_dist.graph.survey import survey

    return survey(Source(data).read(), data.split_seed)
