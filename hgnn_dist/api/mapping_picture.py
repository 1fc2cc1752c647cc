"""The picture of `match --plot`, which needs no run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hgnn_dist.io import atomic
from hgnn_dist.matching.query.inputs import OpenTarget, Query
from hgnn_dist.plots.match import match

log = logging.getLogger(__name__)


def draw_first(
    target: OpenTarget,
    queries: Sequence[Query],
    answers: Sequence[dict[str, Any]],
    columns: Sequence[str],
    file: Path,
) -> None:
    """Draw the first mapping of the first query that has one. The first column names the nodes."""
    found = [it for it in zip(queries, answers, strict=True) if "example" in it[1]]
    if not found:
        log.warning("No mapping was found, so %s is not drawn.", file.name)
        return
    query, answer = found[0]
    if found[1:]:
        log.warning("%s shows the query %s, the first that was found.", file.name, query.name)
    captions = next((target.nodes.column(it) for it in columns if it != "graph"), None)
    figure = match(target.graph, query.graph, answer, captions)
    with atomic.new_file(file) as draft:
        figure.savefig(draft, format=file.suffix.lower()[1:])
