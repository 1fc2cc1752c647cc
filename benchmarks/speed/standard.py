"""Whole epochs of the standard job, through `hgnn_dist.train`, beside the peers.

The models take turns, an epoch each, so that a change in the machine's speed meets them all.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from report import at_least, at_most, say, table

import hgnn_dist
from hgnn_dist.config.released import PLAIN_CLASSES
from speed.internals import dense_store_of, phase_seconds
from speed.measure import seconds_for
from speed.peers import GAT, GEOOPT, KINDS, PYG, SAGE, Peer, can_run
from speed.setting import STANDARD_JOB, TINY, WORDNET, Keys, Setting, config_of, has_data

OURS, DENSE, REFERENCE = "hgnn-dist", "hgnn-dist, dense features", "hgnn-dist, reference kernels"
EPOCHS = 3

Epochs = Iterator[tuple[float, float]]  # seconds, and test F1 at the best validation F1 so far


def ours(keys: Keys) -> Epochs:
    for epochs in itertools.count(1):
        resumed = {**PLAIN_CLASSES, **keys, "train.resume": True, "train.epochs": epochs}
        metrics = hgnn_dist.train(STANDARD_JOB, resumed, progress=False)
        yield metrics["epoch_seconds"][-1], metrics["test"]["f1"]


def theirs(peer: Peer) -> Epochs:
    peer.warm_up()
    scores = []
    while True:
        seconds = seconds_for(lambda: list(peer.epoch()), peer.device)
        scores.append(peer.f1())
        yield seconds, max(scores, key=lambda both: both[0])[1]


def gpu_targets(ratios: dict[str, float], where: str) -> None:
    """From our time over each peer's."""
    if PYG in ratios:
        at_most(f"our time over {PYG}'s, {where}", ratios[PYG], 1.2)
    at_least(f"the reference kernels' time over ours, {where}", 1 / ratios[REFERENCE], 5)


def run(setting: Setting) -> None:
    keys = TINY if setting.quick else WORDNET
    if not has_data(keys["data.path"]):
        return
    config = config_of(keys)
    variants = {OURS: {}, DENSE: {"data.path": str(dense_store_of(config.data, setting).path)}}
    if setting.on_gpu or setting.quick:
        variants[REFERENCE] = {"model.kernels": "reference"}
    runs = {name: setting.for_run(keys | changes) for name, changes in variants.items()}
    models = {name: ours(given) for name, given in runs.items()}
    models |= {
        name: theirs(Peer(name, config, setting)) for name in KINDS if can_run(name, setting)
    }
    turns = [[next(model) for model in models.values()] for _ in range(EPOCHS)]

    seconds, f1 = np.array(turns).T
    rows, medians = [], {}
    for name, times, scores in zip(models, seconds, f1, strict=True):
        ratios = seconds[0] / times
        medians[name], dense = float(np.median(ratios)), np.median(seconds[1] / times)
        cells = f"{medians[name]:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}", f"{dense:.2f}"
        rows.append([name, f"{np.median(times):.2f}", *cells, f"{scores[-1]:.3f}"])
    say(f"Medians of {EPOCHS} epochs on `{keys['data.path']}`. Ratios are taken within a turn.")
    table(["Model", "Epoch (s)", "Ours / this", "Range", "Ours, dense / this", "Test F1"], rows)

    spent = {name: phase_seconds(given["output.dir"]) for name, given in runs.items()}
    table(
        ["Where an epoch goes", *(f"{phase.capitalize()} (s)" for phase in spent[OURS])],
        ([name, *(f"{np.median(each):.2f}" for each in spent[name].values())] for name in spent),
    )
    if setting.on_gpu:
        say("Those are the host's seconds: it does not wait for the GPU between phases.")
        gpu_targets(medians, "on the standard job")
        return
    for name, bound, kind in (GAT, 1, "Target"), (GEOOPT, 1 / 6, "Target"), (SAGE, 1, "Goal"):
        if name in medians:
            at_most(f"our time over {name}'s", medians[name], bound, kind)
