"""Encoders: stacks of layers that run on sampled blocks, or on a whole graph layer by layer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.block import Block, Features, SparseRows
from hgnn_dist.nn.column_bag import ColumnBag
from hgnn_dist.nn.input_scale import bounded, input_scale
from hgnn_dist.nn.layer import Layer, ModuleLayer
from hgnn_dist.nn.manifolds import FlatManifold, HyperbolicManifold, Manifold


class EncoderConfig(ModelConfig):
    """The `model.*` keys of a node encoder, such as `dim` and `layers`, as attributes.

    This is a pydantic model. Each field that a subclass adds, with its type and a default, becomes
    a key. Set `hyperbolic = True` in the subclass if the encoder's output is hyperbolic, and
    `needs_attributes = True` if its layers read types, weights, times or direction.
    """

    needs_degrees: ClassVar[bool] = False  # of the input nodes, in the whole graph
    needs_attributes: ClassVar[bool] = False  # the optional ones of a `Block`
    needs_features: ClassVar[bool] = False  # even if it has a node table
    shallow: ClassVar[bool] = False  # the embeddings are the points of a node table
    table_only: ClassVar[bool] = False  # its layers take a node table's points, and no features

    def with_dim(self, dim: int) -> "EncoderConfig":
        """Return the settings for a last layer that must be `dim` wide."""
        return self.model_copy(update={"dim": dim})


class RelationalConfig(EncoderConfig):
    """The keys of an encoder whose layers can read edges' labels, direction and weights."""

    edge_attributes: bool = False

    @property
    def needs_attributes(self) -> bool:  # type: ignore[override]
        return self.edge_attributes


class EncoderInputs(NamedTuple):
    """What an encoder is given for its S input nodes. It has features, points or both.

    Attributes:
        features: [S, in_dim] dense or sparse rows.
        points: [S, dim] rows of the node table, as tangent vectors at the origin.
        degrees: [S] degrees in the whole graph. Each block's sources are the first input nodes, so
            these serve every layer.
    """

    features: Features | None
    points: Tensor | None = None
    degrees: Tensor | None = None


class Stage(NamedTuple):
    """One layer of an encoder, in the two halves that layer-wise inference needs.

    Attributes:
        transform: Maps each node by itself. The first stage's takes `EncoderInputs`, and the
            others take the previous stage's output.
        width: The width of what `transform` returns.
        propagate: `Layer.propagate`, or None if the layer does not aggregate.
    """

    transform: Callable[[Any], Tensor]
    width: int
    propagate: Callable[[Tensor, Block, Tensor | None], Tensor] | None


class Encoder(nn.Module):
    """Turns nodes' inputs into embeddings. Hyperbolic ones are tangent vectors at the origin.

    Args:
        config: An instance of the subclass's `Config`.
        column_rms: [in_dim] root mean square of each input column, from which inputs are scaled.
        out_dim: The width of the embeddings, if it is not `config.dim`.

    Attributes:
        dim: The width of the embeddings.
        widest: The most numbers that any layer's input or output holds for a node.
    """

    Config: ClassVar[type[EncoderConfig]] = EncoderConfig
    input_scale: Tensor
    _frozen = False

    def __init__(self, config: Any, column_rms: Tensor, out_dim: int | None = None) -> None:
        super().__init__()
        self.config: EncoderConfig = config
        self.register_buffer("input_scale", input_scale(column_rms).float())
        self.bag: ColumnBag | None = None
        self.dropout = nn.Dropout(config.dropout)
        self.dim: int = out_dim or config.dim
        self.widest: int = max(len(column_rms), config.dim, self.dim)
        last = config.with_dim(out_dim) if out_dim else config
        self.layers = self._build_layers(len(column_rms), last)
        self.convolutions = nn.ModuleList(self.layers)  # checkpoints have this name
        if config.hyperbolic != (self.layers[-1].curvature is not None):
            raise InputError(
                "Config must set hyperbolic = True exactly if the last layer has a `curvature`."
            )

    def take_wide_rows(self, column_rms: Tensor) -> None:
        """Put a `ColumnBag` before the first layer, which must take rows of `config.dim`."""
        self.input_scale = input_scale(column_rms).float()
        self.bag = ColumnBag(column_rms, self.config.dim, self.config.kernels)

    def _build_layers(self, in_dim: int, last: Any) -> list[Layer]:
        """Build all layers. `last` is the config of the last one, whose `dim` may differ."""
        raise NotImplementedError

    def _transform(self, depth: int, x: Any) -> Tensor:
        return self.layers[depth].transform(*self._layer_input(depth, x))

    def _layer_input(self, depth: int, x: Any) -> tuple[Features, Tensor | None]:
        """Apply the previous layer's activation and dropout. Return what `transform` takes."""
        if depth:  # the last layer has no activation, so its output may lie in any orthant
            return self.dropout(x.relu()), None
        x = x.points if x.features is None else x.features
        x = x if self.training else bounded(x, self.input_scale)
        x = (
            x._replace(values=self.dropout(x.values))
            if isinstance(x, SparseRows)
            else self.dropout(x)
        )
        return (self.bag(x, self.input_scale), None) if self.bag else (x, self.input_scale)

    def stages(self) -> list[Stage]:
        """Return a `Stage` for each layer. Evaluation and inference use these, not `forward`."""
        aggregates = self.config.aggregates
        return [
            Stage(
                partial(self._transform, depth),
                layer.width,
                layer.propagate if aggregates else None,
            )
            for depth, layer in enumerate(self.layers)
        ]

    def forward(self, inputs: EncoderInputs, blocks: Sequence[Block]) -> Tensor:
        """Embed the seed nodes of a batch.

        Args:
            inputs: The rows of the first block's sources.
            blocks: One for each layer, from the input layer on. Empty if there is no aggregation.

        Returns:
            [seeds, dim] embeddings of the last block's destinations.
        """
        x: Any = inputs
        for depth, stage in enumerate(self.stages()):
            x = stage.transform(x)
            if stage.propagate:
                x = stage.propagate(x, blocks[depth], inputs.degrees)
        return x

    @property
    def manifold(self) -> Manifold:
        """The space of the embeddings, at the last layer's present curvature."""
        curvature = self.layers[-1].curvature
        return (
            FlatManifold()
            if curvature is None
            else HyperbolicManifold(curvature, self.config.kernels)
        )

    def curvatures(self) -> list[float]:
        """Return the K of each hyperbolic layer."""
        return [k.item() for layer in self.layers if (k := layer.curvature) is not None]

    def freeze(self) -> None:
        """Stop training the encoder, and keep it in eval mode, with no dropout."""
        self.requires_grad_(False).eval()
        self._frozen = True

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(mode and not self._frozen)


class MessagePassingEncoder(Encoder):
    """`model.layers` layers of one kind, with dropout before each and ReLU between them.

    To train an encoder of your own, extend this class, implement `build_layer`, and set
    `model.name=my_package:MyEncoder`. For settings of its own, give it an inner class `Config` that
    extends `EncoderConfig`.
    """

    def build_layer(self, config: Any, in_dim: int) -> nn.Module:
        """Build one layer. This is called once for each, from the input layer on.

        Args:
            config: The model's settings. `config.dim` is the width that this layer must return.
            in_dim: The width of its input.

        Returns:
            A module that is called as `layer(x, edge_index)` and returns [N, config.dim] rows. `x`
            is [N, in_dim], and `edge_index` is [2, E]: the source and destination row of each edge,
            without self-loops. If `config.needs_attributes`, it gets the `Block` as a third
            argument, whose edges are in the same order.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement build_layer")

    def _build_layers(self, in_dim: int, last: Any) -> list[Layer]:
        layers = []
        for config in [self.config] * (self.config.layers - 1) + [last]:
            layer = self.build_layer(config, in_dim)
            if not isinstance(layer, Layer):
                layer = ModuleLayer(layer, in_dim, config.kernels, config.needs_attributes)
            layers.append(layer)
            in_dim = config.dim
        return layers
