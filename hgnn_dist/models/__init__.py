"""Encoders and decoders, in plain torch."""

from hgnn_dist.models.comparisons import BoxComparison, MlpComparison, TensorComparison
from hgnn_dist.models.gmnn import GraphMatching
from hgnn_dist.models.monotone import MonotoneEncoder
from hgnn_dist.models.neuromatch import NeuroMatch
from hgnn_dist.models.order import OrderEncoder
from hgnn_dist.models.pair_model import PairModel
from hgnn_dist.models.rdgcn import DualGraph

ORDER_ENCODERS: dict[str, type[OrderEncoder]] = {
    "neuromatch": NeuroMatch,
    "monotone": MonotoneEncoder,
}
PAIR_MODELS: dict[str, type[PairModel]] = {
    **ORDER_ENCODERS,
    "nm_mlp": MlpComparison,
    "nm_ntn": TensorComparison,
    "nm_box": BoxComparison,
    "gmnn": GraphMatching,
    "rdgcn": DualGraph,
}
