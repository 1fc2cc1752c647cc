"""Checking the options of `predict` and `embed`, before any graph is read."""

import logging
import os
from collections.abc import Sequence, Sized
from numbers import Integral
from typing import TYPE_CHECKING, Any

from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import expand

if TYPE_CHECKING:
    import pyarrow as pa

    from hgnn_dist.datasets.readers.pairs import PairList
    from hgnn_dist.store.store import Store
    from hgnn_dist.tasks.task import PredictRequest

log = logging.getLogger(__name__)

MAX_TOP = 1000


def check_embed(job: InferenceJob, space: str | None, place: Any) -> None:
    if space not in (None, "hyperboloid", "poincare", "tangent"):
        raise InputError(f"the space is hyperboloid, poincare or tangent, not {space!r}.")
    job.task.predictor.check_embed(job.run, job.config, space)
    if place is not None:
        job.check_place()


def new_tables(job: InferenceJob, new: Any) -> tuple[Any, Any] | None:
    """Check the argument `new`, without reading it."""
    if new is None:
        return None
    job.task.predictor.check_new(job.run, job.config, job.info)
    if not isinstance(new, tuple | list) or len(new) != 2 or new[1] is None:
        raise InputError(
            "`new` is a pair of tables, (edges, nodes). The nodes need at least their `id`, and "
            "the edges may be None."
        )
    return new[0], new[1]


def predict_request(
    job: InferenceJob,
    nodes: Sequence[int | str] | None,
    pairs: Any,
    top: int | None,
    place: Any,
    misplaced: bool,
    relation: int | str | None,
    reverse: bool,
    exact: bool,
    explain: bool,
    truth: bool,
    has_new: bool = False,
) -> "PredictRequest":
    """Check the arguments of `predict`, and read any file of pairs."""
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
    if truth and not job.task.predictor.knows_truth:
        raise InputError(f"--truth is for classes, and {job.run} is of task={job.config.task}.")
    if truth and explain:
        raise InputError("--explain lists neighbours, and takes no --truth.")
    if explain:
        job.task.predictor.check_explain(job.run, job.config)
        if nodes is None and not has_new:
            raise InputError("--explain needs the nodes to explain. Name them with --id.")
    if top is not None and not (isinstance(top, Integral) and 1 <= top <= MAX_TOP):
        raise InputError(f"--top is from 1 to {MAX_TOP:,}, not {top!r}.")

    from hgnn_dist.tasks.task import PredictRequest

    listed = None if pairs is None else _read_pairs(pairs, job, relation is None)
    ends, labels = ((listed.src, listed.dst), listed.labels) if listed else (None, None)
    ids = None if nodes is None else id_array(nodes)
    request = PredictRequest(
        ids, ends, top, misplaced, place is not None, None, relation, reverse, exact, labels
    )._replace(explain=explain, truth=truth)
    job.task.predictor.check_relation(job.run, job.config, job.info, request)
    job.task.predictor.check_predict(job.run, request.answered, None)
    return request


def note_missing_labels(job: InferenceJob, store: "Store") -> None:
    """Say so if the run's answers rested on training labels, and this graph has none."""
    from hgnn_dist.store.fields import NODES

    if not store.count(NODES["train"]) and job.task.predictor.rests_on_labels(job.run, job.config):
        log.warning(
            f"The graph has no labelled training node, and the scores of {job.run} rest on the "
            "labels that are known around a node. These answers come from the model alone, and "
            "may be worse. Give the labels that you have, with the split `train`."
        )


def id_array(given: Sequence[int | str]) -> "pa.Array":
    import pyarrow as pa

    if isinstance(given, str) or not isinstance(given, Sized) or len(given) == 0:
        raise InputError("give the nodes or pairs as a list of at least one.")
    return pa.array([str(name) for name in given], pa.string())


def _read_pairs(pairs: Any, job: InferenceJob, labelled: bool) -> "PairList":
    from hgnn_dist.datasets.readers.pairs import PairList, read_pairs

    if isinstance(pairs, str | os.PathLike):
        columns = job.reading.settings(job.config.data).columns
        relations = job.info.edge_classes if job.config.model.decoder == "relations" else ()
        return read_pairs(expand(pairs), columns, bool(job.info.type_names), relations, labelled)
    if any(
        isinstance(pair, str) or not isinstance(pair, Sized) or len(pair) != 2 for pair in pairs
    ):
        raise InputError("each of the pairs must be two ids.")
    return PairList(id_array([it[0] for it in pairs]), id_array([it[1] for it in pairs]))
