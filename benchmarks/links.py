"""Rank links with the shipped configs and their flat twins, and print the scores as Markdown.

    python benchmarks/links.py [TABLE ...] [--seeds N] [--out FOLDER]

Each run is kept in FOLDER, so the command can be stopped and continued.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from report import say, table

import hgnn_dist

# A flat table is moved by plain Adam, whose step has its length in every coordinate.
FLAT_TRIPLES = {"model.name": "euclidean", "train.table_lr": 0.03}
FLAT_RATINGS = {"model.name": "lightgcn", "train.table_lr": 0.03, "model.fermi_dirac_t": 0.03}
# By table: the config, the data, the scores, and the settings of each model.
TABLES = {
    "wordnet": (
        "wordnet_lp",
        "wordnet",
        ["mrr", "hits@10"],
        {"HGCN": {}, "SAGE": {"model.name": "sage"}},
    ),
    "triples": (
        "knowledge_graph",
        "wn18rr",
        ["mrr", "hits@1", "hits@10"],
        {"RotH": {}, "RotE": FLAT_TRIPLES},
    ),
    "ratings": (
        "recommend",
        "amazon_cd",
        ["recall@20", "ndcg@20"],
        {"HGCF": {}, "LightGCN": FLAT_RATINGS},
    ),
}


def trained(folder: Path, config: str, settings: dict) -> dict:
    """Return a run's metrics, with the CPU `seconds` of its whole training."""
    record = folder.with_suffix(".json")
    if not record.exists():
        started = time.process_time()
        fixed = {"output.dir": folder, "output.pictures": False, "train.resume": True}
        fixed["data.stable_split"] = False  # the split of the manual's figures
        metrics = hgnn_dist.train(config, settings | fixed, progress=False)
        record.write_text(json.dumps(metrics | {"seconds": time.process_time() - started}))
    return json.loads(record.read_text())


def cells(results: list[dict], names: list[str]) -> list[str]:
    values = np.array([[it[name] for name in names] for it in results])
    if len(results) == 1:
        return [f"{it:.3f}" for it in values[0]]
    return [f"{it.mean():.3f} ± {it.std(ddof=1):.3f}" for it in values.T]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "tables", nargs="*", default=list(TABLES), metavar="TABLE", help=", ".join(TABLES)
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/links"))
    given = parser.parse_args()
    for name in given.tables:
        (config, data, scores, models), rows = TABLES[name], []
        for model, settings in models.items():
            runs = [
                trained(
                    given.out / f"{name}-{model}-{seed}",
                    config,
                    settings | {"data.path": data, "train.seed": seed},
                )
                for seed in range(given.seeds)
            ]
            others = [it["baselines"]["test"] for it in runs]
            seconds = f"{np.mean([it['seconds'] for it in runs]):.0f}"
            rows += [
                [f"{model}, re-ranked", *cells([it["test"] for it in runs], scores), seconds],
                [
                    f"{model} alone",
                    *cells([it.pop("before_reranking") for it in others], scores),
                    "",
                ],
            ]
        rows += [
            [f"Untrained: {it.replace('_', ' ')}", *cells([found], scores), ""]
            for it, found in others[0].items()
        ]
        say(f"## {config} on {data}")
        table(["Ranked by", *scores, "CPU seconds"], rows)


if __name__ == "__main__":
    main()
