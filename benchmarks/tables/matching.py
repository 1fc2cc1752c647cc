"""NeuroMatch beside its ablations and baselines, and its transfer from synthetic graphs."""

import statistics

from report import at_least, table

import hgnn_dist
from hgnn_dist.config import settings
from tables.sweeps import Row, Sweeps, beside, cell, mean

SEEDS = 3
MIX, HARD = "_paper_mix", ""
# Every model gets these steps.
BUDGET = {
    "train.epochs": 1,
    "train.batch_size": 32,
    "model.dim": 32,
    "matching.steps_per_epoch": 1000,
    "matching.eval_pairs": 3000,
}
GRID = [{"train.lr": 0.003}, {"train.lr": 0.01}]
EXCEPT = {
    "dd": {"model.dim": 64, "model.layers": 2},
    "msrc_21": {"matching.steps_per_epoch": 3000},
    "synthetic": {"matching.steps_per_epoch": 1600},
}
PAPER = {"train.hard_negatives": 0, "train.rerank": False}
MODELS = {
    "GMNN": {"model.name": "gmnn"},
    "RDGCN": {"model.name": "rdgcn"},
    "No curriculum": PAPER | {"matching.curriculum": False},
    "NM-MLP": {"model.name": "nm_mlp"},
    "NM-NTN": {"model.name": "nm_ntn"},
    "NM-Box": {"model.name": "nm_box"},
    "NeuroMatch": PAPER,
}
# From Ying, Lou, You, Wen, Canedo and Leskovec 2020, in the order of MODELS.
PUBLISHED = {
    "E-R": [73.6, 79.5, 82.4, 88.7, 89.1, 84.5, 93.5],
    "COX2": [75.9, 80.1, 95.0, 95.4, 89.3, 88.5, 97.2],
    "DD": [80.6, 81.3, 96.7, 98.4, 96.4, 91.4, 97.5],
    "MSRC_21": [82.5, 81.9, 89.2, 93.5, 94.7, 90.8, 96.1],
    "FIRSTMM_DB": [81.5, 82.4, 87.2, 92.9, 89.6, 93.8, 95.5],
    "PPI": [72.0, 76.8, 82.6, 85.5, 85.7, 77.4, 89.9],
    "WN18": [80.3, 79.6, 81.4, 87.9, 85.0, 82.7, 89.3],
}
# Likewise: trained on synthetic graphs, and in the domain.
PUBLISHED_TRANSFER = {
    "ENZYMES": (78.9, 92.9),
    "COX2": (93.9, 95.1),
    "AIDS": (92.2, 94.3),
    "PPI": (81.0, 84.5),
    "IMDB-BINARY": (74.2, 81.8),
}


def _config(title: str) -> str:
    return "neuromatch_" + title.lower().replace("e-r", "er").replace("-", "_")


def _trained(sweeps: Sweeps, title: str, models: list[str]) -> dict[str, Row]:
    config = _config(title)
    base = BUDGET | EXCEPT.get(config.removeprefix("neuromatch_"), {})
    return sweeps(config, base, {name: MODELS[name] for name in models}, SEEDS, GRID, config)


def _counted(rows: list[Row], protocol: str) -> list[str]:
    return ["Count test", *(f"{100 * mean(row, f'count_test{protocol}'):.1f}" for row in rows)]


def _compare(sweeps: Sweeps, models: list[str]) -> list[Row]:
    """Print both protocols, and return NeuroMatch's rows."""
    found = {title: _trained(sweeps, title, models) for title in PUBLISHED}
    ours = [rows["NeuroMatch"] for rows in found.values()]
    lines = [
        [name, *(beside(cell(found[it][name], f"auroc{MIX}"), PUBLISHED[it][at]) for it in found)]
        for at, name in enumerate(MODELS)
        if name in models
    ]
    matches = [f"{mean(row, f'true_matches{MIX}'):.0%}" for row in ours]
    lines += [_counted(ours, MIX), ["Drawn negatives that were matches", *matches]]
    table(["The paper's mix", *found], lines)
    lines = [[name, *(cell(rows[name], "auroc") for rows in found.values())] for name in models]
    table(["The hard protocol", *found], [*lines, _counted(ours, HARD)])
    return ours


def alone(sweeps: Sweeps) -> None:
    ours = _compare(sweeps, ["NeuroMatch"])
    for row, (title, published) in zip(ours, PUBLISHED.items(), strict=True):
        at_least(title, 100 * mean(row, f"auroc{MIX}"), published[-1])


def with_baselines(sweeps: Sweeps) -> None:
    _compare(sweeps, list(MODELS))


def reranked(sweeps: Sweeps) -> None:
    """The default NeuroMatch, with one seed and its own learning rate, beside the tuned RDGCN."""
    rows = []
    for title in (*PUBLISHED, "com-DBLP"):
        config = _config(title)
        base = BUDGET | EXCEPT.get(config.removeprefix("neuromatch_"), {})
        (run,) = sweeps(f"{config}_reranked", base, {"Re-ranked": {}}, 1, None, config).values()
        rival = 100 * mean(_trained(sweeps, title, ["RDGCN"])["RDGCN"], "auroc")
        others, own = run["baselines"]["test"], 100 * mean(run, "auroc")
        stages = [others[it]["auroc"]["mean"] for it in ("before_reranking", "untrained_alignment")]
        rows.append([title, *(f"{it:.1f}" for it in (*(100 * it for it in stages), own, rival))])
        at_least(f"{title}, re-ranked", own, rival)
    table(["The hard protocol", "Embedding", "Untrained alignment", "Re-ranked", "RDGCN"], rows)


def _transferred(synthetic: Row, title: str) -> Row:
    """Like a sweep's row, for its runs on another graph."""
    path = settings.read_file(settings.find_file(_config(title)))["data.path"].value
    runs = [
        hgnn_dist.evaluate(run["run_dir"], {"data.path": path})["test"] for run in synthetic["runs"]
    ]
    scores = {name: [run[name] for run in runs] for name in ("auroc", f"auroc{MIX}")}
    spreads = {
        name: {"mean": statistics.fmean(each), "std": statistics.stdev(each)}
        for name, each in scores.items()
    }
    return {"n": len(runs), "runs": runs, "test": spreads}


def transfer(sweeps: Sweeps) -> None:
    synthetic, *own = (
        _trained(sweeps, title, ["NeuroMatch"])["NeuroMatch"]
        for title in ("synthetic", *PUBLISHED_TRANSFER)
    )
    found = {
        "Trained on synthetic graphs": [
            _transferred(synthetic, title) for title in PUBLISHED_TRANSFER
        ],
        "Trained in the domain": own,
    }
    lines = []
    for (name, rows), published in zip(
        found.items(), zip(*PUBLISHED_TRANSFER.values(), strict=True), strict=True
    ):
        lines.append([name])
        for title, row, score in zip(PUBLISHED_TRANSFER, rows, published, strict=True):
            lines[-1].append(beside(cell(row, f"auroc{MIX}"), score))
            at_least(f"{title}, {name.lower()}", 100 * mean(row, f"auroc{MIX}"), score)
    table(["The paper's mix", *PUBLISHED_TRANSFER], [*lines, _counted(own, MIX)])
    lines = [[name, *(cell(row, "auroc") for row in rows)] for name, rows in found.items()]
    table(["The hard protocol", *PUBLISHED_TRANSFER], [*lines, _counted(own, HARD)])
