"""NeuroMatch's pairs a second, and the share of its training time spent waiting for them.

The curriculum is off, so every step has neighbourhoods of the last stage, which are the largest.
"""

from report import at_most, table

import hgnn_dist
from speed.internals import pairs_in_epoch, phase_seconds
from speed.setting import CONFIGS, Setting, config_of, has_data

JOBS = {"COX2": CONFIGS / "neuromatch_cox2.yaml", "DD": CONFIGS / "neuromatch_dd.yaml"}
SHORT = {
    "train.epochs": 1,
    "matching.steps_per_epoch": 100,
    "matching.curriculum": False,
    "matching.eval_pairs": 120,
}
TINY = {"data.path": "synthetic", "data.synthetic.graphs": 20, "matching.steps_per_epoch": 5}


def run(setting: Setting) -> None:
    jobs = {"synthetic": JOBS["COX2"]} if setting.quick else JOBS
    rows, shares = [], {}
    for name in filter(has_data, jobs):
        keys = setting.for_run(SHORT | TINY if setting.quick else SHORT)
        metrics = hgnn_dist.train(jobs[name], keys, progress=False)
        pairs = pairs_in_epoch(config_of(keys, jobs[name]))
        (seconds,) = metrics["epoch_seconds"]
        shares[name] = phase_seconds(metrics["run_dir"])["sampling"][0] / seconds
        each_step = round(pairs / metrics["steps"])
        rows.append([name, each_step, f"{pairs / seconds:,.0f}", f"{shares[name]:.1%}"])
    if rows:
        table(["Target", "Pairs a step", "Pairs a second", "Waiting for pairs"], rows)
    for name, share in shares.items():
        at_most(f"the share of time spent waiting for pairs on {name}", share, 0.25)
