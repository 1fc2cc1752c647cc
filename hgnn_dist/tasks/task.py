"""The interface of a task. The training loop and the commands that use a run know only this.

Class methods and those of `Task` that take a `Store` run on the driver, before any worker starts.
The others run on the workers, which all make the same calls in the same order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from torch import Tensor, nn

from hgnn_dist.config import registry
from hgnn_dist.config.schema import Config, ModelConfig
from hgnn_dist.distributed.group import Group
from hgnn_dist.distributed.progress import Report
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.nn.encoder import EncoderConfig
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.store.view import GraphView, view_of

if TYPE_CHECKING:
    from hgnn_dist.hierarchy.placement.new_items import NewItems

Scores = dict[str, float]
Shared = TypeVar("Shared")

# Prefixes of the keys that only some tasks read.
TASK_KEYS = (
    "data.node_split",
    "data.edge_split",
    "data.split_by",
    "data.reconstruct",
    "model.inputs",
    "model.bfloat16",
    "model.decoder",
    "model.fermi_dirac_",
    "sampler.",
    "matching.",
    "train.table_",
    "train.negatives",
    "train.hard_negatives",
    "train.link_loss",
    "train.metric",
    "train.rerank",
    "train.pretrain_batch_size",
    "train.placement",
)


@dataclass
class Context:
    """What the parts of a task are built from, on one worker.

    Attributes:
        config: The run's settings.
        info: What the run records of its training data.
        graph: This worker's view of the graph in use, which in inference may be another graph.
    """

    config: Config
    info: DataInfo
    graph: GraphView
    _shared: dict[Any, Any] = field(default_factory=dict)

    @property
    def is_training_data(self) -> bool:
        return self.graph.store.manifest.fingerprint == self.info.fingerprint

    def shared(self, build: Callable[..., Shared], *more: Any) -> Shared:
        """Call `build(config, info, store, *more)` once, for something that several parts need."""
        if build not in self._shared:
            self._shared[build] = build(self.config, self.info, self.graph.store, *more)
        return self._shared[build]


class TaskComponent:
    """An objective, an evaluator or a predictor, for one model on one graph."""

    def __init__(self, context: Context, model: Any) -> None:
        self.context, self.model = context, model
        self.config, self.info, self.graph = context.config, context.info, context.graph
        self.store, self.group = self.graph.store, self.graph.group


class Batch(Protocol):
    """One worker's share of a step, which may be empty."""

    @property
    def total(self) -> int:
        """The number of examples in this step, over all workers."""

    @property
    def seed(self) -> int:
        """The seed of this worker's dropout in this step."""


BatchType = TypeVar("BatchType", bound=Batch)


class Objective(TaskComponent, ABC, Generic[BatchType]):
    """The batches and the loss.

    Attributes:
        steps_per_epoch: The same on every worker.
        resume_every: An epoch can be resumed only at multiples of this many steps.
        adaptive: Whether `observe` affects the next batch, so that none may be made before it.
    """

    steps_per_epoch: int
    resume_every = 1
    adaptive = False

    @abstractmethod
    def batches(self, epoch: int, first_step: int = 0) -> Generator[BatchType, None, None]:
        """Yield this worker's batches of an epoch on its device, skipping `first_step` steps."""

    @abstractmethod
    def loss(self, batch: BatchType) -> Tensor:
        """Return this worker's summed loss, divided by `batch.total`."""

    def observe(self, step: int, loss: float) -> None:
        """Take note of the global loss of a step, counted from 1."""

    def end_epoch(self, val: Scores, warn: Callable[[str], None]) -> dict[str, Scores]:
        """Look at an epoch's validation scores, and return more scalars for TensorBoard."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


class Evaluation(NamedTuple):
    """The result of an evaluator, which is the same on every worker.

    Attributes:
        scores: By split, and then by name. Any "baselines" hold such scores by split and ranking.
        scalars: More to show in TensorBoard, by group and name.
        curvatures: The K of each hyperbolic layer.
        embeddings: Those that were scored, if they can be drawn.
    """

    scores: dict[str, Any]
    scalars: dict[str, Scores]
    curvatures: Sequence[float] = ()
    embeddings: Embeddings | None = None


class Evaluator(TaskComponent, ABC):
    """The scores.

    Attributes:
        splits: Those that are reported at the end of training, and by `hgnn-dist evaluate`.
    """

    splits: Sequence[str] = ("val", "test")

    @classmethod
    @abstractmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        """Name the validation score that picks the best epoch. Higher must be better."""

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        """Raise InputError if a model trained on `info` cannot be scored on this store."""

    @abstractmethod
    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        """Score each split, without changing the model. `thorough` adds the costly scores."""

    def validate(self) -> Evaluation:
        """Score "val" after an epoch. This may fit something, such as a threshold."""
        return self.evaluate(["val"])

    def review(self, baselines: bool) -> Evaluation:
        """Score a loaded run. Unless `baselines`, the scores of that name need not be computed."""
        return self.evaluate(self.splits, thorough=True)

    def conclude(self) -> Evaluation:
        """Score the best epoch at the end of training. This too may fit buffers of the model."""
        return self.evaluate(self.splits, thorough=True)


class PredictRequest(NamedTuple):
    """The options of `predict`, in the user's ids. Each is None if it was not given."""

    nodes: pa.Array | None
    pairs: tuple[pa.Array, pa.Array] | None
    top: int | None
    misplaced: bool = False
    place: bool = False
    new: "NewItems | None" = None  # the items to place, which are read after the checks
    relation: int | str | None = None
    reverse: bool = False
    exact: bool = False
    labels: np.ndarray | None = None  # of `pairs`: positions among the edge labels, or -1
    repeated: bool = False  # the run stays loaded, so what is built for this serves later requests
    truth: bool = False
    explain: bool = False

    @property
    def answered(self) -> "PredictRequest":
        """What the predictor is asked. In an explanation, `top` counts neighbours instead."""
        return self._replace(top=None) if self.explain else self


class Predictor(TaskComponent, ABC):
    """The answers of a trained model. Each `check_*` raises InputError for what it cannot do.

    Attributes:
        pictures: Those that `plot` can draw besides the curves, with the default first.
        ranks_nodes: Whether an answer compares nodes. If not, it is about one node alone.
    """

    pictures: ClassVar[tuple[str, ...]] = ("disk",)
    knows_truth: ClassVar[bool] = False  # whether it can add each node's split and true label
    ranks_nodes: ClassVar[bool] = False

    @classmethod
    def check_graph(
        cls, run: RunFolder, config: Config, store: Store, info: DataInfo, name: str
    ) -> None:
        """Check that the model can be used on the graph in `store`, which messages call `name`."""

    @classmethod
    def rests_on_labels(cls, run: RunFolder, config: Config) -> bool:
        """Tell whether the run's answers use the labels of a graph's training nodes."""
        return False

    @classmethod
    def check_embed(cls, run: RunFolder, config: Config, space: str | None) -> None:
        """Check that the model has embeddings, in the `space` asked for if any."""

    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        """Check a request: first with no `store`, and again once the graph has been read."""

    @classmethod
    def check_relation(
        cls, run: RunFolder, config: Config, info: DataInfo, request: PredictRequest
    ) -> None:
        """Check a request's `relation` and `reverse`."""
        if request.relation is not None or request.reverse:
            raise InputError(
                f"{run} knows no relations or direction. --relation and --reverse need a run of "
                "the config knowledge_graph, on edges with labels or a direction."
            )

    @classmethod
    def check_place(cls, run: RunFolder, info: DataInfo) -> None:
        """Check that the model can rank parents, for `--place` and `--misplaced`."""
        raise InputError(f"{run} is no hierarchy. Placing items needs a run of task=hierarchy.")

    @classmethod
    def check_new(cls, run: RunFolder, config: Config, info: DataInfo) -> None:
        """Check that the model can answer for new nodes, given their own rows and edges."""
        raise InputError(
            f"{run} is a run of task={config.task}, which takes no `new` nodes. Load it with the "
            "whole graph, as `graph`."
        )

    @classmethod
    def check_explain(cls, run: RunFolder, config: Config) -> None:
        """Check that an answer is about one node, and is made from its neighbourhood."""
        raise InputError(
            f"--explain is for a node's class or number, and {run} is a run of task={config.task}."
        )

    def embed_new(self, items: "NewItems") -> Tensor:
        """Return the [M, dim] embeddings of new items, if `check_place` allows them."""
        raise NotImplementedError

    @abstractmethod
    def embed(self) -> Embeddings:
        """Return the embeddings of all nodes."""

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        """Yield the answer in one or more chunks of rows."""
        raise InputError(f"a run of task={self.config.task} makes no predictions.")


class Task(ABC):
    """Defines a model, an objective, an evaluator and a predictor. `registry.TASKS` names it.

    Attributes:
        objective: None if the model is finished with no gradient step.
        default_model: The `model.name` to use if none is given.
        model_config: The settings class that its models' `Config` must extend.
        defaults: Those that it replaces, by dotted key. A key that the model lacks is skipped.
        keys: Which of TASK_KEYS, `train.pretrain_epochs` and `model.classifier` it reads.
        message_edges: Which edges carry messages in training and scoring, "all" or "train".
        exact_graph: Whether the model reads labels and edges just as the source lists them.
        drawn_as_tree: Whether the disk picture lays out the graph's hierarchy, not embeddings.
    """

    objective: ClassVar[type[Objective] | None]
    evaluator: ClassVar[type[Evaluator]]
    predictor: ClassVar[type[Predictor]]
    default_model: ClassVar[str]
    model_config: ClassVar[type[ModelConfig]]
    defaults: ClassVar[dict[str, Any]] = {}
    keys: ClassVar[tuple[str, ...]] = ()
    message_edges: ClassVar[str] = "all"
    exact_graph: ClassVar[bool] = False
    drawn_as_tree: ClassVar[bool] = False

    @abstractmethod
    def build_model(self, context: Context) -> nn.Module:
        """Build the model on the CPU. Its shape must follow from `config` and `info` alone."""

    def build_objective(self, context: Context, model: Any) -> Objective:
        """Build `objective`, or another if the settings choose among several."""
        assert self.objective
        return self.objective(context, model)

    def takes_steps(self, info: DataInfo) -> bool:
        """Tell whether a run on such data trains the objective, if the task has one."""
        return True

    def initialise(self, context: Context, model: Any, report: Report, /) -> None:
        """Do what a new run needs before its first step. Only rank 0 should call `report`."""

    def reads_labels(self, config: Config) -> bool:
        """Tell whether an answer rests on the training labels of the graph in use."""
        return False

    def warnings(self, context: Context) -> list[str]:
        """Return what a new run should warn of, if it takes all workers to find that out."""
        return []

    def files(self, model: Any) -> dict[str, bytes]:
        """Return the content of any further files for the run folder, by name."""
        return {}

    def check_config(self, config: Config) -> None:
        """Raise InputError for settings that disagree, whatever the graph."""
        if config.train.pretrain_epochs and "train.pretrain_epochs" not in self.keys:
            raise InputError("train.pretrain_epochs is for task=node_classification.")
        if config.model.classifier != "linear" and "model.classifier" not in self.keys:
            raise InputError(
                f"model.classifier={config.model.classifier} is for task=node_classification."
            )
        if config.train.freeze_encoder and not config.train.pretrain_epochs:
            raise InputError("train.freeze_encoder=true needs train.pretrain_epochs.")

    def unused_keys(self, config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
        """Yield prefixes of keys that the task does not read, with the reason."""
        yield tuple(key for key in TASK_KEYS if key not in self.keys), f"with task={config.task}"

    def resolve_config(self, config: Config, store: Store) -> Config:
        """Fill in defaults that depend on the graph. Raises InputError if it cannot be trained."""
        return config

    def data_info(self, config: Config, store: Store) -> DataInfo:
        """Describe the training data, for the run's record."""
        manifest = store.manifest
        return DataInfo(
            fingerprint=manifest.fingerprint,
            num_features=manifest.num_features,
            reconstruct=manifest.reconstruct,
            classes=manifest.classes,
            several_labels=manifest.several_labels,
            edge_classes=manifest.edge_classes,
            directed=manifest.directed,
            store=str(store.path),
            encoding=manifest.encoding,
            reader_version=manifest.reader_version,
            type_names=manifest.type_names,
        )

    def notes(self, config: Config, store: Store) -> list[str]:
        """Return what the user should know of the graph, as this run reads it."""
        return store.manifest.notes + (not self.exact_graph) * store.manifest.embedding_notes

    def advice(self, config: Config, store: Store, metrics: dict[str, Any]) -> str:
        """Return a warning about a finished run, given its metrics.json, or else ""."""
        return ""

    def pretraining(self, config: Config, store: Store) -> Config | None:
        """Return the settings of a run to train first, whose model is given to `start_from`."""
        return None

    def start_from(self, model: Any, pretrained: Any) -> None:
        """Copy what was pre-trained into a new model."""

    def open(
        self, config: Config, info: DataInfo, store: Store, group: Group, all_edges: bool = False
    ) -> Context:
        """Open the graph on a worker. With `all_edges`, held-out edges carry messages too."""
        messages = fields.NEIGHBOURS["all" if all_edges else self.message_edges]
        view = view_of(store, messages, group, config.cluster, needs_attributes(config))
        return Context(config, info, view)


def needs_attributes(config: Config) -> bool:
    """Tell whether the model's blocks carry the attributes of edges and nodes."""
    return isinstance(config.model, EncoderConfig) and config.model.needs_attributes


def task_for(config: Config) -> Task:
    return registry.task(config.task)
