"""The settings, with their types, limits and defaults. docs/configuration.md says what each does.

A key that only some models have is declared in those models' own files.
"""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    SerializeAsAny,
    Tag,
    model_validator,
)


def _sum_to_one(shares: tuple[float, ...]) -> tuple[float, ...]:
    if len(shares) != 3 or min(shares) <= 0 or not math.isclose(sum(shares), 1, abs_tol=1e-6):
        raise ValueError("give three positive shares, [train, val, test], that sum to 1")
    return shares


def _not_zero(fanout: int) -> int:
    if fanout == 0 or fanout < -1:
        raise ValueError("a fanout is a positive number, or -1 for every neighbour")
    return fanout


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


MAX_DIM = 4096
NO_COLUMN = "none"  # as the name of an optional column, it turns that column off
CLASS_METRICS = ("f1", "macro_f1", "accuracy", "ap")
CLASS_KEYS = (
    "train.known_labels",
    "train.class_weights",
    "train.thresholds",
    "train.positive_class",
)

Count = Annotated[int, Field(ge=1, lt=2**31)]
Dim = Annotated[int, Field(ge=1, le=MAX_DIM)]
Layers = Annotated[int, Field(ge=1, le=32)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Shares = Annotated[tuple[float, ...], AfterValidator(_sum_to_one)]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
AutoBool = Annotated[bool | Literal["auto"], Field(union_mode="left_to_right")]
Fanout = Annotated[int, Field(lt=2**31), AfterValidator(_not_zero)]
Fanouts = Annotated[
    Annotated[Fanout, Tag("one")] | Annotated[tuple[Fanout, ...], Tag("each")],
    Discriminator(lambda value: "each" if isinstance(value, list | tuple) else "one"),
]
Workers = Annotated[
    Annotated[int, Field(ge=1, le=65_536), Tag("some")] | Annotated[Literal["all"], Tag("all")],
    Discriminator(lambda value: "all" if value == "all" else "some"),
]


class Section(BaseModel):
    """An immutable group of keys, such as `train.*`, that refuses unknown ones."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SirConfig(Section):
    nodes: int = Field(default=120_000, ge=10, le=100_000_000)
    trees: Count = 1
    signal: float = Field(default=0.5, ge=0, le=1)
    seed: Seed = 0

    @model_validator(mode="after")
    def _trees_fit(self) -> "SirConfig":
        if 2 * self.trees > self.nodes:
            raise ValueError(f"data.sir.trees={self.trees} is over half of data.sir.nodes")
        return self


class SyntheticConfig(Section):
    graphs: int = Field(default=1000, ge=1, le=100_000)
    nodes: int = Field(default=40, ge=10, le=1000)
    family: Literal["mixed", "er", "ba"] = "mixed"
    labels: int = Field(default=0, ge=0, le=10_000)
    palettes: bool = False
    seed: Seed = 0


class ColumnsConfig(Section):
    """The user's own names for the native columns. An empty one stands for the usual name."""

    first_release: ClassVar[bool] = False  # whether to read only as the first release did
    decimal_comma: ClassVar[bool] = False  # true for a run whose features had one

    src: str = ""
    dst: str = ""
    edge_label: str = ""
    weight: str = ""
    time: str = ""
    edge_split: str = ""
    src_type: str = ""
    dst_type: str = ""
    id: str = ""
    label: str = ""
    type: str = ""
    parent: str = ""
    features: Names = ()
    categories: Names = ()
    text: Names = ()
    split: str = ""
    graph: str = ""
    label_separator: str = Field(default="", max_length=1)
    numeric_label: bool = False
    levels: Names = ()
    names: Names = ()


class DataConfig(Section):
    path: str = Field(default="sir", min_length=1)
    columns: ColumnsConfig = ColumnsConfig()
    directed: AutoBool = "auto"
    bipartite: AutoBool = "auto"
    first_line: Literal["auto", "header", "edge", "counts"] = "auto"
    missing_ids: Names = ()
    text_encoder: str = Field(default="hashed", min_length=1)
    scale: AutoBool = "auto"
    node_split: Shares = (0.6, 0.2, 0.2)
    edge_split: Shares = (0.85, 0.05, 0.1)
    split_by: Literal["node", "graph", "time"] = "node"
    split_seed: Seed = 0
    stable_split: bool = True
    reconstruct: bool = False
    partitioner: Literal["auto", "metis", "stream", "buckets"] = "auto"
    sir: SirConfig = SirConfig()
    synthetic: SyntheticConfig = SyntheticConfig()

    @model_validator(mode="after")
    def _one_protocol(self) -> "DataConfig":
        if self.reconstruct and self.split_by != "node":
            raise ValueError(
                f"data.reconstruct=true holds nothing out, so drop data.split_by={self.split_by}"
            )
        return self

    def with_columns(self, **names: Any) -> "DataConfig":
        """Return a copy in which these `data.columns` keys are changed."""
        return self.model_copy(update={"columns": self.columns.model_copy(update=names)})


class ModelConfig(Section):
    """The `model.*` keys that every model accepts. A model's own `Config` class extends this.

    Attributes:
        hyperbolic: Whether the model's embeddings lie in hyperbolic space.
        aggregates: Whether its layers take messages from neighbours.
        ignores: Dotted keys that the model accepts but never reads. Setting one gives a warning.
        train_defaults: Defaults of `train.*` keys that the model replaces.
    """

    hyperbolic: ClassVar[bool] = False
    aggregates: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = ()
    train_defaults: ClassVar[dict[str, Any]] = {}

    name: str = "hgcn"
    inputs: Literal["auto", "table", "degree"] = "auto"
    dim: Dim = 64
    layers: Layers = 2
    dropout: float = Field(default=0.0, ge=0, lt=1)
    curvature: float = Field(default=1.0, ge=1e-3, le=1e3)
    classifier: Literal["linear", "hyperbolic", "none"] = "linear"
    decoder: Literal["distance", "relations"] = "distance"
    fermi_dirac_r: float = 2.0
    fermi_dirac_t: float = Field(default=1.0, gt=0)
    kernels: Literal["auto", "reference"] = "auto"
    bfloat16: bool = False

    @classmethod
    def accepts(cls, key: str, value: object) -> bool:
        """Tell whether the model has the part that `model.<key>=<value>` asks for."""
        needs_curvature = (key, value) == ("classifier", "hyperbolic")
        return key in cls.model_fields and (cls.hyperbolic or not needs_curvature)


class SamplerConfig(Section):
    fanouts: Fanouts = 10
    backend: Literal["auto", "dgl", "torch"] = "auto"


class MatchingConfig(Section):
    directed: AutoBool = "auto"
    split: Shares = (0.7, 0.1, 0.2)
    max_nodes: int = Field(default=29, ge=6, le=60)  # a neighbourhood's nodes are bits of an int64
    steps_per_epoch: Count = 200
    eval_pairs: int = Field(default=6000, ge=6, le=100_000)
    margin: float = Field(default=0.5, gt=0)
    curriculum: bool = True
    index_radius: int = Field(default=2, ge=1, le=8)


class TrainConfig(Section):
    epochs: Count = 10
    batch_size: Count = 1024
    lr: float = Field(default=0.01, gt=0)
    table_lr: float = Field(default=0.1, gt=0)
    table_start: Literal["random", "tree", "smooth"] = "random"
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: float = Field(default=0.0, ge=0)
    max_grad_norm: float = Field(default=0.0, ge=0)
    negatives: int = Field(default=1, ge=1, le=65_536)
    hard_negatives: float = Field(default=0.0, ge=0, le=1)
    link_loss: Literal["binary", "ranking", "softmax"] = "binary"
    metric: Literal[
        "auto", "f1", "macro_f1", "accuracy", "ap", "auc", "mrr", "hits@10", "recall@20", "ndcg@20"
    ] = "auto"
    known_labels: AutoBool = "auto"
    class_weights: AutoBool = "auto"
    thresholds: bool = True
    positive_class: Literal["rarer", "last"] = "rarer"
    rerank: bool = False
    pretrain_epochs: int = Field(default=0, ge=0, lt=2**31)
    pretrain_batch_size: int = Field(default=0, ge=0, lt=2**31)
    freeze_encoder: bool = False
    placement: bool = True
    patience: int = Field(default=100, ge=0)
    seed: Seed = 0
    resume: bool = False
    init_from: str = ""
    checkpoint_seconds: float = Field(default=300.0, ge=0)

    @property
    def link_metric(self) -> str:
        """The score of held-out links that picks the best epoch."""
        if self.metric != "auto":
            return self.metric
        return "mrr" if self.link_loss == "softmax" else "auc"


class ClusterConfig(Section):
    workers: Workers = 1
    device: Literal["auto", "cpu", "cuda"] = "auto"
    sharded: bool = False
    halo_cache: float = Field(default=0.25, ge=0)
    max_restarts: int = Field(default=10, ge=0)
    wait_seconds: float = Field(default=60.0, ge=0)


class OutputConfig(Section):
    dir: str = ""
    pictures: bool = True


class Config(Section):
    """All the settings of a run. `settings.build` makes one, and checks that its keys agree."""

    task: str = "node_classification"
    data: DataConfig = DataConfig()
    model: SerializeAsAny[ModelConfig] = ModelConfig()
    sampler: SamplerConfig = SamplerConfig()
    matching: MatchingConfig = MatchingConfig()
    train: TrainConfig = TrainConfig()
    cluster: ClusterConfig = ClusterConfig()
    output: OutputConfig = OutputConfig()

    @model_validator(mode="after")
    def _metric_fits(self) -> "Config":
        if self.task == "link_prediction" and self.train.metric in {*CLASS_METRICS} - {"ap"}:
            raise ValueError(f"train.metric={self.train.metric} is for task=node_classification")
        return self

    @property
    def fanouts(self) -> tuple[int, ...]:
        """One fanout per layer, from the input layer on. Empty if the model does not aggregate."""
        if not self.model.aggregates:
            return ()
        given = self.sampler.fanouts
        return (given,) * self.model.layers if isinstance(given, int) else given
