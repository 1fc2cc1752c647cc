"""A step's time and peak memory beside the peers', by graph, task and width.

All else is as in the standard job. A step runs from sampling through the optimiser.
"""

import itertools
from contextlib import closing

import numpy as np
import torch
from report import say, table

from speed.internals import trainer_steps
from speed.measure import Stepper, cost_of, turn
from speed.peers import KINDS, Peer, can_run
from speed.setting import MILLION, TINY, WORDNET, Keys, Setting, config_of, has_data
from speed.standard import OURS, REFERENCE, gpu_targets

TASKS = {"Classes": "node_classification", "Links": "link_prediction"}
WIDTHS = (16, 64, 256)
TURNS, TURN_SECONDS = 3, 0.25

Models = dict[str, Stepper]


def models_for(keys: Keys, peers: list[str], setting: Setting) -> Models:
    config = config_of(setting.for_run(keys))
    models = {OURS: trainer_steps(config, setting)}
    if setting.on_gpu or setting.quick:
        reference = config_of(setting.for_run({**keys, "model.kernels": "reference"}))
        models[REFERENCE] = trainer_steps(reference, setting)
    # Peers on our batches are too slow for whole cycles, so they escape a little of the sampling.
    return models | {name: Stepper(Peer(name, config, setting).steps) for name in peers}


def compare(models: Models, seconds: float, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """Milliseconds as [turns, models], and MiB as [1, models]."""

    def first_step(model: Stepper) -> None:
        with closing(model.start()) as steps:
            next(steps)

    peaks = []
    for model in models.values():
        first_step(model)  # compiles, and makes the optimiser's moments
        peaks.append(cost_of(lambda: first_step(model), device).mib)  # noqa: B023
    times = [[turn(model, seconds, device) for model in models.values()] for _ in range(TURNS)]
    return 1000 * np.array(times), np.array([peaks])


def over_each(amounts: np.ndarray) -> np.ndarray:
    """Ours over each model's, as the median of the turns."""
    return np.median(amounts[:, :1] / amounts, axis=0)


def cells(amounts: np.ndarray) -> list[str]:
    own, *others = zip(np.median(amounts, axis=0), over_each(amounts), strict=True)
    return [f"{own[0]:,.1f}", *(f"{amount:,.1f} ({ratio:.2f})" for amount, ratio in others)]


def run(setting: Setting) -> None:
    graphs = {"Tiny tree": TINY} if setting.quick else {"WordNet": WORDNET, "1M tree": MILLION}
    graphs = {name: keys for name, keys in graphs.items() if has_data(keys["data.path"])}
    widths, seconds = (WIDTHS[:1], 0.01) if setting.quick else (WIDTHS, TURN_SECONDS)
    peers = [name for name in KINDS if can_run(name, setting)]
    times, peaks = {}, {}
    for case in itertools.product(graphs, TASKS, widths):
        graph, task, width = case
        keys = {**graphs[graph], "task": TASKS[task], "model.dim": width}
        models = models_for(keys, peers, setting)
        times[case], peaks[case] = compare(models, seconds, setting.device)

    counted = "allocated on the GPU" if setting.on_gpu else "resident, without mapped files"
    for title, results in (
        (f"Milliseconds a step, as the median of {TURNS} turns", times),
        (f"Peak MiB of an epoch's first step, beyond graph and model ({counted})", peaks),
    ):
        say(f"{title}. In brackets, ours over that.")
        rows = ([*case, *cells(amounts)] for case, amounts in results.items())
        table(["Graph", "Task", "Width", *models], rows)
    if setting.on_gpu:
        worst = np.max([over_each(amounts) for amounts in times.values()], axis=0)
        gpu_targets(dict(zip(models, worst, strict=True)), "in the worst case above")
