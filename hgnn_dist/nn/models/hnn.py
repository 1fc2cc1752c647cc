"""The hyperbolic neural network (Ganea, Bécigneul and Hofmann 2018), which ignores the graph."""

from torch import Tensor

from hgnn_dist.graph.block import Features
from hgnn_dist.nn.encoder import EncoderConfig, MessagePassingEncoder
from hgnn_dist.nn.models.hgcn import HGCNConv


class HNNLayer(HGCNConv):
    """HGCN's layer without its aggregation: it returns log_o h."""

    def transform(self, x: Features, column_scale: Tensor | None = None) -> Tensor:
        return self._add_bias(super().transform(x, column_scale), self.bias)


class HNN(MessagePassingEncoder):
    class Config(EncoderConfig):
        hyperbolic = True
        aggregates = False
        train_curvature: bool = True

    def build_layer(self, config: Config, in_dim: int) -> HNNLayer:
        options = config.model_dump(include={"curvature", "kernels", "bfloat16", "train_curvature"})
        return HNNLayer(in_dim, config.dim, attention=False, **options)
