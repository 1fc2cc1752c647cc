"""Scores, embeddings and predictions from a trained run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.api.requests import check_embed, note_missing_labels, predict_request
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike, cache_folder
from hgnn_dist.io.storage_path import StoragePath

if TYPE_CHECKING:
    import pyarrow as pa

    from hgnn_dist.store.store import Store
    from hgnn_dist.tasks.task import PredictRequest


def evaluate(
    run: PathLike,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    baselines: bool = False,
) -> dict[str, Any]:
    """Score a run's best epoch.

    Args:
        run: The run folder.
        overrides: `data.*` and `cluster.*` keys to change, as in {"cluster.workers": 2}.
        graph: A path or a Python object to use in place of the graph that the run was trained on.
        baselines: Add the key "baselines", as in metrics.json. A classifier also adds "classes",
            and with two classes "positive_class".

    Returns:
        The scores under "val" and "test". A classifier on other data also has "all".
    """
    job = InferenceJob(run, overrides, graph)

    from hgnn_dist.serving.questions import scores

    return job.answer(partial(scores, baselines=baselines), scoring=True)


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
    check_embed(job, space, place)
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
    exact: bool = False,
    explain: bool = False,
    truth: bool = False,
    columns: str | Sequence[str] | None = None,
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
        relation: For a knowledge graph, the label of the edges to predict or to score, or "" for
            those without one. By default a file of `pairs` gives each pair's own.
        reverse: Take `nodes` as the `dst` of edges, and rank their `src`.
        exact: Compare each node with every other, even where an index would find most of its
            likeliest links far sooner.
        explain: List the neighbours of `nodes`, each with how far the node's class or number
            falls without it. `top` then limits their number.
        truth: For classes, add the columns `split` and `true_label`.
        columns: Columns of the nodes file, such as their names, to give after each node's id, as
            in `id.name` or `dst.name`.

    Returns:
        The columns `id`, `label` and `probability`, or `src`, `dst`, `probability` and `distance`.
        Parents have `id`, `parent` and `probability`, and with `misplaced` also `current` and
        `current_probability`. An explanation has `id`, `neighbour` and `weight`.
        If types of node have their own ids, `type` follows, or `src_type` and `dst_type`.
    """
    import pyarrow.parquet as pq

    from hgnn_dist.api.carried_columns import CarriedColumns

    job = InferenceJob(run, overrides, graph)
    request = predict_request(
        job, nodes, pairs, top, place, misplaced, relation, reverse, exact, explain, truth
    )
    carry = CarriedColumns(job, graph).carrier(columns, request.place)
    with _scratch_file() as file:
        return _predict(job, request, place, file, lambda _: carry(pq.read_table(file)))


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
    exact: bool = False,
    explain: bool = False,
    truth: bool = False,
    columns: str | Sequence[str] | None = None,
) -> dict[str, Any]:
    """Write the result of `predict` to a file, holding only a chunk of it in memory.

    Args:
        out: The Parquet or CSV file to create, a path or a URI.
        run, overrides, graph, nodes, pairs, top: As for `predict`.
        place, misplaced, relation, reverse, exact, explain, truth, columns: Likewise.

    Returns:
        The `file`, and its number of `rows`.
    """
    job = InferenceJob(run, overrides, graph)
    request = predict_request(
        job, nodes, pairs, top, place, misplaced, relation, reverse, exact, explain, truth
    )
    if not columns:
        return _predict(job, request, place, out, dict)
    file = _new_file(out, ".parquet", ".csv")

    from hgnn_dist.api.carried_columns import CarriedColumns
    from hgnn_dist.serving.questions import rewrite

    carry = CarriedColumns(job, graph).carrier(columns, request.place)
    with _scratch_file() as plain:  # the driver adds the columns, as it alone has the source
        return _predict(job, request, place, plain, lambda _: rewrite(plain, carry, file))


@contextmanager
def _scratch_file() -> Iterator[Path]:
    with TemporaryDirectory(dir=cache_folder("scratch")) as folder:  # which all hosts see
        yield Path(folder, "predictions.parquet")


def _predict(
    job: InferenceJob,
    request: "PredictRequest",
    place: Any,
    out: PathLike,
    then: Callable[[Any], Any],
) -> Any:
    file = _new_file(out, ".parquet", ".csv")

    from hgnn_dist.serving.questions import write_predictions

    def check(store: "Store") -> None:
        job.task.predictor.check_predict(job.run, request.answered, store)
        note_missing_labels(job, store)

    question = partial(write_predictions, request, file)
    return job.answer(question, check=check, out=file, then=then, place=place)


def _new_file(out: PathLike, *endings: str) -> StoragePath:
    file = StoragePath.of(out)
    if not file.name.lower().endswith(endings):
        raise InputError(f"{file}: the name must end in {' or '.join(endings)}.")
    file.check_new()
    return file
