"""Pictures of a run."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args, overload

from hgnn_dist.api import match_pictures
from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.api.open_target import check_direction
from hgnn_dist.config import settings
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import PathLike
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hgnn_dist.plots.scene import Scene
    from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)

Picture = Literal["disk", "curves", "order", "match", "alignment"]


def usual_picture(job: InferenceJob, query: Any = None) -> Any:
    """Name the picture that `plot` draws by default."""
    return "match" if query is not None else job.task.predictor.pictures[0]


@overload
def plot(
    run: PathLike,
    picture: Picture | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    query: Any = None,
    directed: bool | None = None,
) -> "Figure": ...


@overload
def plot(
    run: PathLike,
    picture: Picture | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    html: PathLike,
) -> str: ...


def plot(
    run: PathLike,
    picture: Picture | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    graph: Any = None,
    query: Any = None,
    directed: bool | None = None,
    html: PathLike | None = None,
) -> "Figure | str":
    """Draw a run.

    Args:
        run: The run folder.
        picture: By default "disk", or for a matching run "order", or with a `query` "match".
        overrides: `data.*` and `cluster.*` keys to change, as in {"cluster.workers": 2}.
        graph: A path or a Python object to use in place of the graph that the run was trained on.
        query: For "match" and "alignment", the query: a path or a networkx graph.
        directed: For those pictures, whether edges have direction. By default, as in the run.
        html: Write the "disk" picture to this .html file, as a page to explore in a browser.

    Returns:
        A matplotlib figure, which has not been saved or shown. With `html`, the file's path.
    """
    job = InferenceJob(run, overrides, graph)
    picture = picture or usual_picture(job, query)
    if picture not in get_args(Picture):
        raise InputError(f"{picture!r} is not one of {', '.join(get_args(Picture))}.")
    if picture not in ("curves", *job.task.predictor.pictures):
        raise InputError(
            f"{job.run} is a run of task={job.config.task}, which has no {picture} picture."
        )
    if picture not in ("match", "alignment") and (query is not None or directed is not None):
        raise InputError("--query and --directed are for the match and alignment pictures.")
    if html is not None:
        return _write_page(job, picture, StoragePath.of(html))
    if picture == "curves":
        return _curves(job.run)
    if picture == "disk" and job.task.drawn_as_tree:
        from hgnn_dist.plots.tree import tree

        return tree(_hierarchy_scene(job), job.run.name)
    if picture == "disk":
        from hgnn_dist.plots.embeddings import draw_embeddings
        from hgnn_dist.serving.questions import sample

        return draw_embeddings(job.answer(sample), job.run.name)
    if picture == "order":
        return match_pictures.order_picture(run, job.store().path)
    if query is None:
        raise InputError("this picture needs a query. Give one with --query.")
    if "data.directed" in settings.flatten(overrides or {}):
        check_direction(job.config.data, directed)
    elif directed is None and graph is None and job.config.matching.directed != "auto":
        directed = bool(job.config.matching.directed)
    return match_pictures.query_picture(run, job.store().path, query, directed, picture != "match")


def _write_page(job: InferenceJob, picture: str, file: StoragePath) -> str:
    if not file.name.lower().endswith((".html", ".htm")):
        raise InputError(f"{file}: the name must end in .html.")
    if picture != "disk":
        raise InputError(f"--html shows nodes in the disk. For the {picture} picture, use --out.")
    if not (job.task.drawn_as_tree or job.config.model.hyperbolic):
        raise InputError(
            f"{job.run} has the Euclidean embeddings of model.name={job.config.model.name}, which "
            "lie in no disk. Leave --html out to draw them in the plane."
        )
    file.check_writable()

    from hgnn_dist.plots.page import page
    from hgnn_dist.plots.scene import embedding_scene
    from hgnn_dist.serving.questions import sample

    def write(scene: "Scene") -> str:
        file.write_bytes(page(scene, job.run.name))
        return str(file)

    if job.task.drawn_as_tree:
        return write(_hierarchy_scene(job))
    stores: list[Store] = []
    return str(
        job.answer(sample, check=stores.append, then=lambda it: write(embedding_scene(it, *stores)))
    )


def _hierarchy_scene(job: InferenceJob) -> "Scene":
    """Read the run's hierarchy from its store. This needs no worker."""
    from hgnn_dist.plots.scene import hierarchy_scene

    store, name = job.store(), job.config.data.path
    job.task.predictor.check_graph(job.run, job.config, store, job.run.data_info(), "this graph")
    return hierarchy_scene(store, name)


def _curves(run: RunFolder) -> "Figure":
    from hgnn_dist.plots.curves import curves

    history = run.checkpoints.newest(log.warning)[1]["history"]
    lists = (history[name] for name in ("train_loss", "val_history", "curvature_history"))
    return curves(*lists, metric=run.recorded("metric").upper(), title=run.name)
