"""Finding a target's most frequent patterns."""

import json
import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.open_target import check_direction
from hgnn_dist.api.sources import FOR_TRAINING, for_reading, located
from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import HgnnError, InputError
from hgnn_dist.io import atomic
from hgnn_dist.io.paths import PathLike, absolute, is_vacant
from hgnn_dist.io.storage_path import StoragePath

if TYPE_CHECKING:
    from hgnn_dist.matching.motifs.job import Findings

log = logging.getLogger(__name__)

MAX_SIZE = 20


def motifs(
    target: Any,
    overrides: Mapping[str, Any] | None = None,
    *,
    size: int,
    out: PathLike,
    top: int = 10,
    model: PathLike | None = None,
    directed: bool | None = None,
    timeout: float = 60.0,
    workers: int = 1,
) -> list[dict[str, Any]]:
    """Find the target's most frequent connected patterns, and write each as a query and a picture.

    Args:
        target: A path, the name of a data set, or a Python object such as a networkx graph.
        overrides: `data.*` keys, which describe the target.
        size: The number of nodes in a motif, from 2 to 20.
        out: The folder to create. It may exist if it is empty.
        top: How many motifs to find.
        model: The folder of a matching run. It is not used, since counting finds better motifs.
        directed: Whether edges have direction. By default, as the target's format says.
        timeout: How many seconds the search may go on after its first round.
        workers: How many workers share the search.

    Returns:
        The motifs, most frequent first, with the fields of `hgnn-dist motifs --json`.
    """
    if not (isinstance(size, int) and 2 <= size <= MAX_SIZE):
        raise InputError(f"--size must be a whole number from 2 to {MAX_SIZE}, not {size!r}.")
    if not (isinstance(top, int) and top > 0):
        raise InputError(f"--top must be a whole number above 0, not {top!r}.")
    if not timeout > 0:
        raise InputError(f"--timeout must be above 0, not {timeout}.")
    given = {"cluster.workers": workers, "cluster.device": "cpu"}
    cluster = settings.section(ClusterConfig, "cluster", settings.read_overrides(given))
    data, keys = settings.data_only(overrides or {}, "motifs"), settings.flatten(overrides or {})
    check_direction(data, directed)
    folder = _new_folder(out)
    if model is not None:
        from hgnn_dist.runs.folder import RunFolder

        RunFolder.at(model).check_trained()
        log.warning("--model is not used: exact counts lead to more frequent motifs, and sooner.")
    for key in filter(FOR_TRAINING.fullmatch, keys):
        log.warning("%s has no effect on motifs.", key)

    from hgnn_dist.matching.motifs.job import MotifJob
    from hgnn_dist.matching.query import inputs

    source, job = located(target, for_reading(data), keys), MotifJob(size, top, timeout)
    graph, _ = inputs.load(source, [], directed)
    if graph.holders:
        raise InputError(
            f"{source.data.path}: has nodes with several labels, but a motif's nodes have one. "
            "Keep one label for each, or give the edges alone."
        )
    rounds: list[Findings] = []
    if cluster.workers == 1:
        job.run(graph, partial(_receive, rounds))
    else:
        from hgnn_dist import launch
        from hgnn_dist.matching.query.target_store import target_store

        with launch.connect(cluster) as pool:
            store, _ = target_store(source, pool.count)
            pool.run(partial(job.work, store.path, graph.directed), partial(_receive, rounds))
    found = rounds[-1]
    if not found.proven and not found.queries:
        raise HgnnError("no motif could be counted in time. Raise --timeout, or lower --size.")
    if not found.proven:
        log.warning("The frequencies are exact, but a longer --timeout may find higher ones.")
    elif len(found.queries) < top:
        log.warning("The target has only %d pattern(s) of %d nodes.", len(found.queries), size)
    return _write(found, folder)


def _new_folder(out: PathLike) -> Path:
    """Refuse, before the search, a folder that could not be written after it."""
    folder = absolute(out)
    if not is_vacant(folder):
        raise InputError(f"{out} exists and is not an empty folder. Choose another --out.")
    if missing := [it for it in (folder, *folder.parents) if not it.exists()]:
        StoragePath.of(missing[-1]).check_new()
    return folder


def _receive(rounds: list["Findings"], message: "Findings | str") -> None:
    if isinstance(message, str):
        log.warning(message)
        return
    rounds.append(message)
    counts = message.frequencies
    best = f"frequencies {counts[0]:,} to {counts[-1]:,}" if counts else "no motif"
    log.info("Beam of %s, %.1f s: %s", f"{message.width:,}", message.seconds, best)


def _write(found: "Findings", folder: Path) -> list[dict[str, Any]]:
    import networkx

    from hgnn_dist.plots.motifs import motifs as pictures

    digits, answers = len(str(len(found.queries))), []
    names = [f"motif_{rank:0{digits}}" for rank in range(1, len(found.queries) + 1)]
    counted = "in {:,} graph(s)" if found.collection else "frequency {:,}"
    titles = [
        f"{name}: {counted.format(n)}" for name, n in zip(names, found.frequencies, strict=True)
    ]
    rows = zip(
        names, found.queries, found.frequencies, pictures(found.queries, titles), strict=True
    )
    with atomic.new_folder(folder) as draft:
        for name, query, frequency, figure in rows:
            files = {"file": f"{name}.json", "picture": f"{name}.png"}
            content = networkx.node_link_data(query, edges="links")
            for link in content["links"]:
                del link["key"]
            (draft / files["file"]).write_text(json.dumps(content, indent=1) + "\n")
            figure.savefig(draft / files["picture"])
            paths = {field: str(folder / file) for field, file in files.items()}
            answers.append({**paths, "frequency": frequency, "proven": found.proven})
    return answers
