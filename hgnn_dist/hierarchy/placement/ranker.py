"""The network that ranks a shortlist of parents."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hgnn_dist.config import registry
from hgnn_dist.graph.block import Block
from hgnn_dist.hierarchy.placement.shortlist import LENGTH, Shortlists
from hgnn_dist.nn.encoder import EncoderInputs

WIDTH, MESSAGE_WIDTH = 64, 16
ABSENT = -1e4  # the logit of a gap in a list. Infinity would give gradients of NaN


class Ranker(nn.Module):
    """Scores each candidate from its own signals, and from those of its ancestors and children.

    A shortlist is a small graph, with the hierarchy's edges between its candidates. One encoder
    passes messages down those edges and another passes them up, since encoders ignore direction.

    Args:
        config: The `model.*` keys, which choose the encoders. A shallow model has none.
        num_signals: S.

    Attributes:
        temperature: Divides the logits, to calibrate the probabilities.
    """

    temperature: Tensor

    def __init__(self, config: Any, num_signals: int) -> None:
        super().__init__()
        self.inputs = nn.Linear(2 * num_signals, WIDTH)
        build, config = registry.model_class(config.name), config.with_dim(MESSAGE_WIDTH)
        count = 0 if config.shallow else 2
        self.encoders = nn.ModuleList(build(config, torch.ones(WIDTH)) for _ in range(count))
        self._layers: int = config.layers
        joined = WIDTH + count * MESSAGE_WIDTH
        self.hidden = nn.Sequential(nn.Linear(joined, WIDTH), nn.SiLU())
        self.output, self.elsewhere = nn.Linear(WIDTH, 1, bias=False), nn.Linear(WIDTH, 1)
        nn.init.zeros_(self.output.weight)  # so that training starts from the shortlist's order
        self.register_buffer("temperature", torch.ones(()))

    def forward(self, lists: Shortlists) -> Tensor:
        """Return [B, C + 1] logits. The last stands for every node that is not on the list."""
        arrays = lists.signals, lists.links, lists.nodes[..., None] < 0
        signals, links, gaps = (torch.as_tensor(it).to(self.temperature.device) for it in arrays)
        signals = signals.float()
        # How far a candidate falls short of the list's best says more than the signal itself.
        behind = signals - signals.amax(1, keepdim=True)
        own = nn.functional.silu(self.inputs(torch.cat([signals, 2 * behind], dim=-1)))
        rows, parts = own.flatten(0, 1), [own]
        item, child, _ = where = (links >= 0).nonzero(as_tuple=True)
        edges = torch.stack([links[where].long(), child]) + item * links.shape[1]
        for encoder, ends in zip(self.encoders, (edges, edges.flip(0)), strict=False):
            block = Block.of(ends, len(rows))
            inputs = EncoderInputs(rows, degrees=block.indptr.diff().float())
            encoded = encoder(inputs, [block] * self._layers)
            parts.append(encoded.unflatten(0, own.shape[:2]))
        hidden = self.hidden(torch.cat(parts, dim=-1))
        logits = (4 * self.output(hidden) + 4 * behind[..., :1]).masked_fill(gaps, ABSENT)
        return torch.cat([logits[..., 0], self.elsewhere(hidden[:, :8].mean(1))], dim=1)

    @torch.no_grad()
    def logits(self, lists: Shortlists, step: int = 256) -> Tensor:
        """Return `forward` of any number of lists, in evaluation mode and on the CPU."""
        starts = range(0, len(lists.nodes), step)
        parts = [self.eval()(lists.take(slice(at, at + step))).cpu() for at in starts]
        return torch.cat([torch.empty(0, lists.nodes.shape[1] + 1), *parts])

    def probabilities(self, lists: Shortlists) -> Tensor:
        """Return the [B, C] calibrated float64 probabilities of the candidates.

        Training and calibration saw lists of LENGTH. So those candidates are scored by themselves,
        and any further ones get a share of what they leave.
        """
        heat, links = self.temperature.item(), lists.links[:, :LENGTH]
        arrays = lists.nodes[:, :LENGTH], lists.signals[:, :LENGTH]
        usual = Shortlists(*arrays, np.where(links < LENGTH, links, -1), lists.nearest)
        found = (self.logits(usual).double() / heat).softmax(1)
        if lists.nodes.shape[1] > LENGTH:
            further = (self.logits(lists)[:, LENGTH:].double() / heat).softmax(1)
            found = torch.cat([found[:, :-1], found[:, -1:] * further], dim=1)
        return found[:, :-1]


def surprise(logits: Tensor, right: Tensor) -> Tensor:
    """Return [B] negative log probabilities of any right answer, given a [B, C] mask of parents."""
    right = torch.cat([right, ~right.any(1, keepdim=True)], dim=1)
    return logits.logsumexp(1) - logits.masked_fill(~right, ABSENT).logsumexp(1)
