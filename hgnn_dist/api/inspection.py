"""Looking at a graph before training on it."""

import shlex
from collections.abc import Mapping
from typing import Any

from hgnn_dist.api.sources import located
from hgnn_dist.config import settings
from hgnn_dist.config.arguments import as_words


def inspect(source: Any, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Describe a graph: how it was read, its counts, degrees and hyperbolicity, with advice.

    Args:
        source: A path, the name of a data set, or a Python object.
        overrides: `data.*` keys. `data.split_seed` also seeds the sample of nodes.

    Returns:
        The fields of `hgnn-dist inspect --json`.
    """
    data = settings.data_only(overrides or {}, "inspection")

    from hgnn_dist.analysis.advice import link_config
    from hgnn_dist.analysis.survey import survey
    from hgnn_dist.datasets.source import is_path, is_store

    found = located(source, data, settings.flatten(overrides or {}))
    if found.path and is_store(found.path):
        from hgnn_dist.store.store import Store
        from hgnn_dist.store.stored_graph import graph_from_store

        encoder = Store(found.path).manifest.settings.get("data.text_encoder", "")
        graph, can_direct = graph_from_store(found.path), False
        report = survey(graph, data.split_seed, None, encoder)
    else:
        graph = found.read()
        can_direct = graph.source_arcs.oriented
        report = survey(graph, data.split_seed, found, data.text_encoder)
    task = next(iter(report["tasks"]), None)
    if not (task and is_path(source)):
        return report | {"command": None}
    keys = {"task": task, "data.path": found.data.path, **settings.flatten(overrides or {})}
    words = [as_words({key: value}) for key, value in keys.items()]
    if task == "link_prediction":
        words[0] = link_config(
            bool(report["sides"]), bool(report["edge_types"]), report["features"] != 0
        )
        is_settled = report["directed"] or can_direct or "data.directed" in keys
        if words[0] == "knowledge_graph" and not is_settled:  # that config asks for a direction
            words.append("data.directed=auto")
    return report | {"command": f"hgnn-dist train {shlex.join(words)}"}
