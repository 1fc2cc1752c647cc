"""A run that is loaded once, and then answers from memory."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.api.requests import (
    check_embed,
    id_array,
    new_tables,
    note_missing_labels,
    predict_request,
)
from hgnn_dist.errors import InputError
from hgnn_dist.io.in_memory import in_memory
from hgnn_dist.io.paths import PathLike

if TYPE_CHECKING:
    import pyarrow as pa

    from hgnn_dist.hierarchy.placement.new_items import NewItems


def load(
    run: PathLike, overrides: Mapping[str, Any] | None = None, *, graph: Any = None
) -> "Model":
    """Load a run's best epoch into this process, and embed every node.

    Args:
        run: The run folder, of any task and any number of workers.
        overrides: `data.*` keys to change, or `cluster.device`.
        graph: A path or a Python object to use in place of the graph that the run was trained on.

    Returns:
        An object with the methods `predict` and `embed`, which several threads may share.
    """
    job = InferenceJob(run, overrides, graph)
    if (workers := job.config.cluster.workers) != 1:
        raise InputError(f"a loaded run has one worker, so leave out cluster.workers={workers}.")
    job.task.predictor.check_embed(job.run, job.config, None)
    return Model(job, graph)


class Model:
    """What `load` returns."""

    def __init__(self, job: InferenceJob, graph: Any) -> None:
        from hgnn_dist.api.carried_columns import CarriedColumns
        from hgnn_dist.serving.session import Session

        self._job, self._columns = job, CarriedColumns(job, graph, repeated=True)
        with in_memory():
            self._session: Session = job.answer(Session, in_process=True)
        note_missing_labels(job, self._session.store)

    def __repr__(self) -> str:
        return f"hgnn_dist.load({str(self._job.run)!r})"

    def predict(
        self,
        nodes: Sequence[int | str] | None = None,
        *,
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
        new: tuple[Any, Any] | None = None,
    ) -> "pa.Table":
        """Answer as `hgnn_dist.predict` does, whose arguments these are.

        The first request for links builds an index. On a large graph it then serves every request
        that is not `exact`, however few its nodes.

        Args:
            new: The edges and the nodes that are new, each an Arrow table, a pandas frame or a
                file. The answer is that for the graph with them, and by default is for those
                nodes. They are not kept.
        """
        job, store = self._job, self._session.store
        tables = new_tables(job, new)
        request = predict_request(
            job,
            nodes,
            pairs,
            top,
            place,
            misplaced,
            relation,
            reverse,
            exact,
            explain,
            truth,
            bool(new),
        )
        job.task.predictor.check_predict(job.run, request.answered, store)
        with in_memory():
            carry = self._columns.carrier(columns, request.place)
        return carry(self._session.predict(request, self._begin(place), tables))

    def embed(
        self,
        nodes: Sequence[int | str] | None = None,
        *,
        space: Literal["hyperboloid", "poincare", "tangent"] | None = None,
        place: Any = None,
        new: tuple[Any, Any] | None = None,
    ) -> "pa.Table":
        """Return the rows that `hgnn_dist.embed` writes.

        Args:
            nodes: The ids to answer for, in order. By default all nodes.
            space, place: As for `hgnn_dist.embed`.
            new: As for `predict`.
        """
        tables = new_tables(self._job, new)
        check_embed(self._job, space, place)
        ids = None if nodes is None else id_array(nodes)
        return self._session.embed(ids, space or "hyperboloid", self._begin(place), tables)

    def _begin(self, place: Any) -> "NewItems | None":
        """Say if the source has changed, and read any items to place."""
        self._job.warn_if_stale()
        with in_memory():
            return self._job.items(place, self._session.store)
