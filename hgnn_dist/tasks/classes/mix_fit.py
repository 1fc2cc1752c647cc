"""Fitting the mix on validation nodes, where the model is as often wrong as it will be in use."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.mix import chunk_size, combine, evidence, surroundings
from hgnn_dist.tasks.classes.state import Mix, put
from hgnn_dist.tasks.classes.tally import Scorer

FEWEST_NODES = 50  # with fewer for validation, a gain cannot be told from luck
PAIRS, NODES = 1 << 18, (400, 30_000)  # of a node and a class to fit on, within limits on the nodes
NODES_FOR_AFFINITY = 20_000
RIDGE = 0.5
MOST_STEPS, CLOSE_ENOUGH = 30, 1e-6


class Fit(NamedTuple):
    """Weights, and the [N] loss that each node would have if it had been left out of the fit."""

    weights: np.ndarray
    held_out: np.ndarray


def fit_mix(labels: Labels, model: Scorer, mix: Mix) -> bool:
    """Fill in `mix`, and tell whether it is clearly better than the model. This is collective."""
    graph, size = labels.graph, chunk_size(labels.width)
    if min(labels.count("val") - FEWEST_NODES + 1, labels.count("train")) <= 0:
        return False
    prior = (labels.sizes("train") + 1) / (labels.count("train") + 2)
    put(mix.prior, prior)
    if mix.affinity is not None:
        put(mix.affinity, _affinity(labels, model, prior))
    most = int(np.clip(PAIRS // labels.width, *NODES))
    found = [
        (*evidence(surroundings(labels, model, nodes), mix, labels.several), labels.mask(nodes))
        for nodes in labels.chunks(["val"], size, most)
    ]
    gates, clues, truth = (
        graph.channel.gather(np.concatenate(it)) for it in zip(*found, strict=True)
    )
    del found
    result = np.empty(0), False
    if graph.group.rank == 0:
        fit = regress(gates, clues, truth, labels.several)
        # The rival is the model with its confidence and its priors corrected, as the mix does too.
        gains = regress(gates[:, :1], clues[:, :3], truth, labels.several).held_out - fit.held_out
        result = fit.weights, bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
    weights, helps = graph.group.broadcast_object(result)
    put(mix.weights, weights)
    return helps


def _affinity(labels: Labels, model: Scorer, prior: np.ndarray) -> np.ndarray:
    """Estimate log P(own class | a neighbour's class) / P(own class) around training nodes."""
    together = np.zeros((labels.width, labels.width + 1))
    for nodes in labels.chunks(["train"], chunk_size(labels.width), NODES_FOR_AFFINITY):
        own = np.c_[labels.mask(nodes), np.ones(len(nodes))]
        together += surroundings(labels, model, nodes).neighbours.T @ own
    together = labels.summed(together)
    return np.asarray(np.log((together[:, :-1] + prior) / (together[:, -1:] + 1) / prior))


def regress(gates: np.ndarray, clues: np.ndarray, truth: np.ndarray, several: bool) -> Fit:
    """Fit the weights of `combine` by logistic regression with a ridge, with Newton's method.

    The problem is convex, so the result depends on no seed, and not on the order of the nodes.

    Args:
        gates: [N, G].
        clues: [N, K, C].
        truth: [N, C] mask.
        several: Whether each class has a sigmoid of its own, in place of one softmax.
    """
    gates, clues = gates.astype(np.float64), clues.astype(np.float64)
    nodes, shape = len(gates), (gates.shape[1], clues.shape[1])
    gate_pairs = (gates[:, :, None] * gates[:, None]).reshape(nodes, -1)

    def outcome(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        logits = combine(gates, clues, weights.reshape(shape))
        if several:
            losses, chances = np.logaddexp(0, np.where(truth, -logits, logits)), expit(logits)
        else:
            logs = log_softmax(logits, 1)
            losses, chances = -logs * truth, np.exp(logs)
        return losses.sum() + RIDGE * weights @ weights / 2, losses.sum(1), chances

    weights = np.zeros(shape[0] * shape[1])
    total, losses, chances = outcome(weights)
    for _ in range(MOST_STEPS):
        slopes = gates[:, :, None] * (clues @ (chances - truth)[:, :, None])[:, None, :, 0]
        slopes = slopes.reshape(nodes, -1)
        scaled = clues * (chances * (1 - chances) if several else chances)[:, None]
        bends = scaled @ clues.transpose(0, 2, 1)
        if not several:
            means = clues @ chances[:, :, None]
            bends -= means * means.transpose(0, 2, 1)
        blocks = (gate_pairs.T @ bends.reshape(nodes, -1)).reshape(np.repeat(shape, 2))
        hessian = blocks.transpose(0, 2, 1, 3).reshape(len(weights), -1)
        inverse = np.linalg.inv(hessian + RIDGE * np.eye(len(weights)))
        gradient = slopes.sum(0) + RIDGE * weights
        step = inverse @ gradient
        if step @ gradient < CLOSE_ENOUGH:
            break
        while (tried := outcome(weights - step))[0] > total + CLOSE_ENOUGH:
            step /= 2
        weights, (total, losses, chances) = weights - step, tried
    # Leaving a node out would move the weights by about `inverse` times its slope.
    return Fit(weights.reshape(shape), losses + (slopes @ inverse * slopes).sum(1))
