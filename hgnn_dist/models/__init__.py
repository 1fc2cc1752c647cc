"""Encoders and decoders, in plain torch."""

from hgnn_dist.models.monotone import MonotoneEncoder
from hgnn_dist.models.neuromatch import NeuroMatch

ORDER_ENCODERS: dict[str, type[NeuroMatch | MonotoneEncoder]] = {
    "neuromatch": NeuroMatch,
    "monotone": MonotoneEncoder,
}
