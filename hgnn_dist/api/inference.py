"""Scores, embeddings and predictions from a trained run."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike, cache_folder, expand
from hgnn_dist.io.storage_path import StoragePath

if TYPE_CHECKING:
    import pyarrow as pa

MAX_TOP = 1000


def evaluate(
    run: PathLike, overrides: Mapping[str, Any] | None = None, *, graph: Any = None
) -> dict[str, Any]:
    """Score a run's best epoch.

    Args:
        run: The run folder.
        overrides: `data.*` and `cluster.*` keys to change, as in {"cluster.workers": 2}.
        graph: A path or a Python object to use in place of the graph that the run was trained on.

    Returns:
        The scores under "val" and "test". A classifier on other data also has "all", and a
        link run has "baselines", as in metrics.json.
    """
    job = InferenceJob(run, overrides, graph)

    from hgnn_dist.serving.questions import scores

    return job.answer(scores, scoring=True)


def embed(
    run: PathLike,
    out: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    space: Literal["hyperboloid", "poincare", "tangent"] | None = None,
    place: Any = None,
) -> dict[str, Any]:
    """Write each node's `id` and `embedding` to a Parquet file, and its `type` if ids need one.

    Args:
        run: The run folder.
        out: The file to create, a path or a URI.
        overrides: `data.*` and `cluster.*` keys to change, as in {"cluster.workers": 2}.
        graph: A path or a Python object to use in place of the graph that the run was trained on.
        space: The coordinates of a hyperbolic model: D + 1 on the hyperboloid, which is the
            default, or D in the Poincaré ball or the origin's tangent space.
        place: For a hierarchy, new items as for `predict`. Their rows follow those of the nodes.

    Returns:
        The `file`, its number of `rows`, the `space` and its `curvature` K. Other models give the
        space "euclidean" or "order", and the curvature None.
    """
    job = InferenceJob(run, overrides, graph)
    if space not in (None, "hyperboloid", "poincare", "tangent"):
        raise InputError(f"the space is hyperboloid, poincare or tangent, not {space!r}.")
    job.task.predictor.check_embed(job.run, job.config, space)
    if place is not None:
        job.check_place()
    file = _new_file(out, ".parquet")

    from hgnn_dist.serving.questions import write_embeddings

    return job.answer(
        partial(write_embeddings, space or "hyperboloid", file), out=file, place=place
    )


def predict(
    run: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    nodes: Sequence[int | str] | None = None,
    pairs: PathLike | Sequence[tuple[int | str, int | str]] | None = None,
    top: int | None = None,
    place: Any = None,
    misplaced: bool = False,
    relation: int | str | None = None,
    reverse: bool = False,
) -> "pa.Table":
    """Predict nodes' classes, their likeliest new links or parents, or the probabilities of pairs.

    Args:
        run: The run folder.
        overrides: `data.*` and `cluster.*` keys to change, as in {"cluster.workers": 2}.
        graph: A path or a Python object to use in place of the graph that the run was trained on.
        nodes: The ids to answer for, each of which may be written as "TYPE:ID". By default all
            nodes, or for links in a bipartite graph those of the source side.
        pairs: For a link model, the pairs to score: an edge-list file, or a list of pairs of ids.
        top: How many labels or links to give for each node. By default a classifier gives the
            labels that it predicts, a link model 10 links, and a hierarchy 5 parents.
        place: For a hierarchy, new items whose parents to rank: a file, an Arrow table or a pandas
            frame, with `id` and text or features.
        misplaced: For a hierarchy, list the nodes that fit another parent better than their own,
            the worst first. `top` then limits their number.
        relation: For a knowledge graph, the label of the edges to predict or to score.
        reverse: Take `nodes` as the `dst` of edges, and rank their `src`.

    Returns:
        The columns `id`, `label` and `probability`, or `src`, `dst`, `probability` and `distance`.
        Parents have `id`, `parent` and `probability`, and with `misplaced` also `current` and
        `current_probability`.
        If types of node have their own ids, `type` follows, or `src_type` and `dst_type`.
    """
    import pyarrow.parquet as pq

    with TemporaryDirectory(dir=cache_folder("scratch")) as folder:  # which all hosts see
        file = Path(folder, "predictions.parquet")
        return _predict(
            run,
            file,
            overrides,
            graph,
            nodes,
            pairs,
            top,
            place,
            misplaced,
            relation,
            reverse,
            lambda _: pq.read_table(file),
        )


def predict_to(
    run: PathLike,
    out: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    nodes: Sequence[int | str] | None = None,
    pairs: PathLike | Sequence[tuple[int | str, int | str]] | None = None,
    top: int | None = None,
    place: Any = None,
    misplaced: bool = False,
    relation: int | str | None = None,
    reverse: bool = False,
) -> dict[str, Any]:
    """Write the result of `predict` to a file, holding only a chunk of it in memory.

    Args:
        out: The Parquet or CSV file to create, a path or a URI.
        run, overrides, graph, nodes, pairs, top: As for `predict`.
        place, misplaced, relation, reverse: Likewise.

    Returns:
        The `file`, and its number of `rows`.
    """
    return _predict(
        run, out, overrides, graph, nodes, pairs, top, place, misplaced, relation, reverse, dict
    )


def _predict(
    run: PathLike,
    out: PathLike,
    overrides: Mapping[str, Any] | None,
    graph: Any,
    nodes: Sequence[int | str] | None,
    pairs: Any,
    top: int | None,
    place: Any,
    misplaced: bool,
    relation: int | str | None,
    reverse: bool,
    then: Callable[[Any], Any],
) -> Any:
    job = InferenceJob(run, overrides, graph)
    if pairs is not None and (nodes is not None or top is not None):
        raise InputError("--pairs scores the pairs given, and takes neither --id nor --top.")
    if pairs is not None and reverse:
        raise InputError("--pairs lead from src to dst, and take no --reverse.")
    if place is not None and (nodes is not None or pairs is not None or misplaced):
        raise InputError("--place takes --top, but none of --id, --pairs and --misplaced.")
    if misplaced and pairs is not None:
        raise InputError("--misplaced takes --id and --top, but not --pairs.")
    if place is not None or misplaced:
        job.check_place()
    if top is not None and not 1 <= top <= MAX_TOP:
        raise InputError(f"--top is from 1 to {MAX_TOP:,}, not {top}.")

    from hgnn_dist.serving.questions import write_predictions
    from hgnn_dist.tasks.task import PredictRequest

    ends = None if pairs is None else _read_pairs(pairs, job)
    ids = None if nodes is None else _ids(nodes)
    request = PredictRequest(ids, ends, top, misplaced, place is not None, None, relation, reverse)
    job.task.predictor.check_relation(job.run, job.config, job.run.data_info(), request)
    check = partial(job.task.predictor.check_predict, job.run, request)
    check(None)
    file = _new_file(out, ".parquet", ".csv")
    question = partial(write_predictions, request, file)
    return job.answer(question, check=check, out=file, then=then, place=place)


def _ids(given: Sequence[int | str]) -> "pa.Array":
    import pyarrow as pa

    if isinstance(given, str) or len(given) == 0:
        raise InputError("give the nodes or pairs as a list of at least one.")
    return pa.array([str(name) for name in given], pa.string())


def _read_pairs(pairs: Any, job: InferenceJob) -> tuple["pa.Array", "pa.Array"]:
    from hgnn_dist.datasets.readers import read_pairs

    if isinstance(pairs, str | os.PathLike):
        columns = job.reading.settings(job.config.data).columns
        return read_pairs(expand(pairs), columns, bool(job.run.data_info().type_names))
    if any(isinstance(pair, str) or len(pair) != 2 for pair in pairs):
        raise InputError("each of the pairs must be two ids.")
    return _ids([pair[0] for pair in pairs]), _ids([pair[1] for pair in pairs])


def _new_file(out: PathLike, *endings: str) -> StoragePath:
    file = StoragePath.of(out)
    if not file.name.lower().endswith(endings):
        raise InputError(f"{file}: the name must end in {' or '.join(endings)}.")
    file.check_new()
    return file
