"""Steps that read the types, direction and weights of edges, beside steps that ignore them."""

import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from report import at_most, say, table

from speed.internals import trainer_steps
from speed.measure import Stepper, clock
from speed.setting import Keys, Setting, config_of, has_data

TYPES, ROUNDS, SECONDS = 20, 3, 0.5
LINKS = {"task": "link_prediction", "model.residual": True, "model.skip": True}


def write_graph(folder: Path, nodes: int) -> str:
    """Write a random graph with five typed, weighted arcs for each node, and dense features."""
    rng, count = np.random.default_rng(0), 5 * nodes
    edges = {end: rng.integers(nodes, size=count) for end in ("src", "dst")}
    edges |= {"label": rng.integers(TYPES, size=count), "weight": rng.random(count)}
    pd.DataFrame(edges).to_parquet(folder / "edges.parquet")
    features = list(rng.standard_normal((nodes, 64), np.float32))
    columns = {"id": range(nodes), "features": features, "label": rng.integers(8, size=nodes)}
    pd.DataFrame(columns).to_parquet(folder / "nodes.parquet")
    return str(folder)


def step_seconds(model: Stepper, setting: Setting) -> float:
    """Return the mean over whole cycles of sampling: CPU time, or wall time on a GPU."""
    now = (lambda: clock(setting.device)) if setting.on_gpu else time.process_time
    with closing(model.start()) as steps:
        next(steps)
        start, count = now(), 0
        while count == 0 or count % model.cycle or now() - start < SECONDS * (not setting.quick):
            next(steps)
            count += 1
        return (now() - start) / count


def _jobs(setting: Setting) -> dict[str, Keys]:
    def random(nodes: int) -> Keys:
        return {"data.path": write_graph(setting.folder(), nodes), "data.directed": True}

    if setting.quick:
        return {"Random, 500 nodes": random(500)}
    real = {
        "WN18RR links, node table, width 32": {"data.path": "wn18rr", "model.dim": 32} | LINKS,
        "AIDS classes, width 16": {"data.path": "AIDS", "model.inputs": "degree", "model.dim": 16},
    }
    jobs = {name: keys for name, keys in real.items() if has_data(keys["data.path"])}
    return jobs | {f"Random, {nodes:,} nodes": random(nodes) for nodes in (100_000, 5000)}


def run(setting: Setting) -> None:
    rows, ratios = [], {}
    for name, keys in _jobs(setting).items():
        configs = (config_of(keys | {"model.edge_attributes": on}) for on in (False, True))
        models = [trainer_steps(config, setting) for config in configs]
        rounds = [[step_seconds(it, setting) for it in models] for _ in range(1 + ROUNDS)]
        plain, typed = np.array(rounds[1:]).T  # the first round compiles
        ratios[name] = float(np.median(typed / plain))
        times = (f"{1000 * np.median(it):.1f}" for it in (plain, typed))
        rows.append([name, *times, f"{ratios[name]:.2f}"])
    say(f"Medians of {ROUNDS} alternating rounds.")
    table(["Job", "Plain step (ms)", "Typed step (ms)", "Typed / plain"], rows)
    at_most("a typed step over a plain one, at worst", max(ratios.values()), 1.5)
