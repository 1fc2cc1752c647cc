"""The logits and the rule from which a classifier's scores and its predictions both come."""

from typing import Any

import numpy as np
import torch

from hgnn_dist.store.row_table import RowTable
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.mix import mixed
from hgnn_dist.tasks.classes.rule import Rule
from hgnn_dist.tasks.classes.tally import Scorer


def model_alone(model: Any, embeddings: RowTable) -> Scorer:
    """Return the scorer that decodes each node's embedding."""

    @torch.no_grad()
    def score(nodes: np.ndarray) -> np.ndarray:
        log_weights = model.decision.log_weights
        logits = model(embeddings.take(nodes[:, None]).to(log_weights.device))
        return np.asarray((logits - log_weights).cpu().numpy())

    return score


def uses_mix(model: Any, labels: Labels) -> bool:
    """Tell whether the run has a mix, and the graph in use has labels to give it."""
    return model.mix is not None and bool(model.mix.used) and labels.count("train") > 0


def answers(model: Any, embeddings: RowTable, labels: Labels) -> tuple[Scorer, Rule]:
    """Return the run's final scorer on the graph of `labels`, and its rule."""
    alone = model_alone(model, embeddings)
    if uses_mix(model, labels):
        return mixed(labels, alone, model.mix), model.decision.rule(model.mix.shifts)
    return alone, model.decision.rule(model.decision.shifts)
