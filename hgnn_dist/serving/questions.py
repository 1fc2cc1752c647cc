"""The workers' side of evaluate, embed, predict and plot. Rank 0 writes any file."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import torch
from torch import Tensor

from hgnn_dist.evaluation.inference import Embeddings, every_node
from hgnn_dist.evaluation.sample import EmbeddingSample, sample_embeddings
from hgnn_dist.geometry import ball
from hgnn_dist.geometry.spaces import Hyperboloid, PoincareBall
from hgnn_dist.hierarchy.placement.new_items import NewItems
from hgnn_dist.hierarchy.polar import Polar
from hgnn_dist.io.formats import EMBEDDINGS, PREDICTIONS
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.serving.explanations import explain
from hgnn_dist.serving.worker import LoadedRun
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.tasks.node_task import NodePredictor, in_chunks
from hgnn_dist.tasks.task import Predictor, PredictRequest, Scores

SPACES = {"hyperboloid": Hyperboloid, "poincare": PoincareBall}
NODES_DRAWN = 200_000
REWRITTEN = 1 << 20  # rows at a time


def scores(run: LoadedRun, baselines: bool = False) -> dict[str, Scores]:
    """Return the scores of each split, and if asked those of any baselines."""
    return run.evaluator().review(baselines).scores


def sample(run: LoadedRun) -> EmbeddingSample:
    """Return the embeddings of as many nodes as can be drawn."""
    return sample_embeddings(run.predictor().embed(), run.context.graph, NODES_DRAWN)


def answers(predictor: Predictor, request: PredictRequest) -> Iterator[pa.Table]:
    """Yield the chunks of a prediction, or of its explanation."""
    if not request.explain:
        return predictor.predict(request)
    assert isinstance(predictor, NodePredictor)
    return explain(predictor, request)


def write_predictions(
    request: PredictRequest, out: StoragePath, run: LoadedRun, new: NewItems | None = None
) -> dict[str, Any]:
    """Write the predictor's rows to `out`, and return the `file` and its number of `rows`."""
    chunks = answers(run.predictor(), request._replace(new=new))
    return _write(chunks, PREDICTIONS.as_metadata({}), out, run)


def write_embeddings(
    space: str, out: StoragePath, run: LoadedRun, new: NewItems | None = None
) -> dict[str, Any]:
    """Write each node's id and embedding, and then those of any `new` items.

    `space` names the coordinates of hyperbolic ones.
    """
    predictor = run.predictor()
    embeddings = predictor.embed()
    chunks = embedding_rows(predictor, embeddings, NodeIds(predictor.graph), space, new)
    about = describe(embeddings, space)
    return _write(chunks, EMBEDDINGS.as_metadata(about), out, run) | about


def describe(embeddings: Embeddings, space: str) -> dict[str, Any]:
    """Return the `space` and `curvature` of the rows that `embedding_rows` gives."""
    _, own_space, curvature = embeddings
    return {"space": own_space if curvature is None else space, "curvature": curvature}


def embedding_rows(
    predictor: Predictor,
    embeddings: Embeddings,
    ids: NodeIds,
    space: str,
    new: NewItems | None,
    only: np.ndarray | None = None,
) -> Iterator[pa.Table]:
    """Yield the rows of all nodes or of `only` some, and then of `new`. Rank 0 alone gets them."""
    graph, (table, _, curvature) = predictor.graph, embeddings

    def with_rows(names: pa.Table, rows: Tensor) -> pa.Table:
        values = rows.numpy() if curvature is None else _coordinates(rows, space, curvature)
        offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
        lists = pa.ListArray.from_arrays(offsets, values.ravel())
        return names[: len(lists)].add_column(1, "embedding", lists)

    added = [with_rows(pa.table({"id": new.ids}), predictor.embed_new(new))] if new else []
    size = table.chunk_rows // 2 + 1
    for nodes in every_node(graph, size) if only is None else in_chunks(only, size):
        rows = table.take(nodes if graph.group.rank == 0 else nodes[:0])
        names = ids.of(nodes)
        if new and new.ids.type != names.type:  # words beside numbers
            names = names.cast(pa.string())
        chunk = with_rows(pa.table({"id": names, **ids.type_columns(type=nodes)}), rows)
        yield chunk
    for it in added:
        it = it.set_column(0, "id", it["id"].cast(names.type))
        yield pa.concat_tables([chunk[:0], it], promote_options="default")  # with no `type`


def _coordinates(rows: Tensor, space: str, curvature: float) -> np.ndarray:
    """Convert tangent vectors. Points need float64 to stay on their manifold when far out."""
    if rows.dtype == torch.float64:  # a hierarchy's, which lie beyond the radius of float32
        return Polar.of(rows.numpy()).coordinates(space)
    tangents = ball.clip_norm(rows.double() / curvature**0.5) * curvature**0.5
    if space == "tangent":
        return tangents.float().numpy()
    return SPACES[space](curvature).exp_origin(tangents).numpy()


def _write(
    chunks: Iterator[pa.Table], metadata: dict[str, str], out: StoragePath, run: LoadedRun
) -> dict[str, Any]:
    """Write one or more chunks as CSV or Parquet. Making them needs every rank's collectives."""
    if run.context.graph.group.rank > 0:
        return {"rows": sum(map(len, chunks))}
    return _write_file(chunks, metadata, out)


def rewrite(file: Path, change: Callable[[pa.Table], pa.Table], out: StoragePath) -> dict[str, Any]:
    """Copy a Parquet file of predictions to `out`, and `change` each chunk on the way."""
    with pq.ParquetFile(file) as rows:
        chunks = (pa.table(it) for it in rows.iter_batches(REWRITTEN))
        changed = map(change, chain([next(chunks, rows.schema_arrow.empty_table())], chunks))
        return _write_file(changed, PREDICTIONS.as_metadata({}), out)


def _write_file(
    chunks: Iterator[pa.Table], metadata: dict[str, str], out: StoragePath
) -> dict[str, Any]:
    first, rows = next(chunks), 0
    cls = pyarrow.csv.CSVWriter if out.name.lower().endswith(".csv") else pq.ParquetWriter
    with out.writing() as file, cls(file, first.schema.with_metadata(metadata)) as writer:
        for chunk in chain([first], chunks):
            writer.write_table(chunk)
            rows += len(chunk)
    return {"file": str(out), "rows": rows}
