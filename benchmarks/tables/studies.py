"""What curvature, dimension and a graph's shape do to HGCN's lead."""

import tempfile
from pathlib import Path

import networkx as nx
from report import say, table

import hgnn_dist
from tables.cells import INDUCTIVE, TRANSDUCTIVE
from tables.hgcn import BASELINE_SEEDS, every_model
from tables.sweeps import Sweeps, cell, mean, settings_of

EUCLIDEAN = ["GCN", "GAT", "SAGE", "SGC"]
DIMENSIONS = (2, 4, 8, 16, 32, 64)
# A model that must reproduce a tree needs negatives from nearby.
RECONSTRUCTION = {
    "task": "link_prediction",
    "data.reconstruct": True,
    "model.inputs": "table",
    "train.negatives": 8,
    "train.hard_negatives": 0.5,
    "train.schedule": "cosine",
}
TABLE_MODELS = {
    "Shallow Euclidean": {"model.name": "euclidean"},
    "Shallow Poincaré": {"model.name": "poincare"},
    "GAT": {"model.name": "gat", "model.skip": True},
    "HGCN": {"model.skip": True},
}


def curvature(sweeps: Sweeps) -> None:
    column = TRANSDUCTIVE["Disease AUC"]
    tuned = settings_of(column.tuned(sweeps, ["HGCN"], BASELINE_SEEDS)["HGCN"])
    fixed = {"model.train_curvature": False}
    rows = {str(k): fixed | {"model.curvature": k} for k in (0.01, 0.1, 1, 10, 100, 1000)}
    found = sweeps(column.name, column.base | tuned, rows | {"Trained": {}}, BASELINE_SEEDS)
    table(["K", *found], [["Disease AUC", *(cell(row, "auc") for row in found.values())]])


def dimensions(sweeps: Sweeps) -> None:
    """Each model keeps the settings that were tuned for it at 16."""
    lines = []
    for title in ("Disease AUC", "Cora AUC"):
        column = TRANSDUCTIVE[title]
        for model, tuned in column.tuned(sweeps, ["GAT", "HGCN"], BASELINE_SEEDS).items():
            rows = {str(dim): {"model.dim": dim} for dim in DIMENSIONS}
            found = sweeps(column.name, column.base | settings_of(tuned), rows, BASELINE_SEEDS)
            lines.append([title, model, *(cell(row, "auc") for row in found.values())])
    table(["", "", *map(str, DIMENSIONS)], lines)
    picture = sweeps.root / "cora.png"
    figure = hgnn_dist.plot(found["2"]["runs"][0]["run_dir"])
    figure.axes[0].set_title("Cora, from its links")
    figure.savefig(picture, dpi=72)
    say(f"Cora in two dimensions is drawn in {picture}.")


def distortion(sweeps: Sweeps) -> None:
    base = RECONSTRUCTION | {"train.epochs": 60, "train.batch_size": 256, "sampler.fanouts": -1}
    grid = [
        {"train.table_lr": rate, "train.link_loss": loss}
        for rate in (0.03, 0.3)
        for loss in ("binary", "ranking")
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tree.edgelist")
        nx.write_edgelist(nx.balanced_tree(3, 6), path, data=False)
        found = [
            sweeps(
                "tree",
                base | {"data.path": path, "model.dim": dim},
                TABLE_MODELS,
                BASELINE_SEEDS,
                grid,
            )
            for dim in (2, 16)
        ]
    say("A ternary tree of 1,093 nodes, from a node table.")
    table(
        ["", "MAP, dimension 2", "Distortion", "MAP, dimension 16", "Distortion"],
        (
            [
                model,
                *(
                    cell(rows[model], score, 1, 2)
                    for rows in found
                    for score in ("map", "distortion")
                ),
            ]
            for model in TABLE_MODELS
        ),
    )


def edge_labels(sweeps: Sweeps) -> None:
    """An atom's element, from degrees alone and with the kinds of its bonds."""
    base = {"data.path": "AIDS", "model.inputs": "degree", "model.dim": 16, "model.residual": True}
    rows = {
        title + ", with edge labels" * on: {
            "model.name": title.lower(),
            "model.edge_attributes": on,
        }
        for title in ("SAGE", "HGCN")
        for on in (False, True)
    }
    found = sweeps("aids_nc", base | {"train.epochs": 10}, rows, BASELINE_SEEDS)
    table(["", *found], [["AIDS F1", *(cell(row, "f1") for row in found.values())]])


def gain_against_delta(sweeps: Sweeps) -> None:
    lines = []
    for title, column in (TRANSDUCTIVE | INDUCTIVE).items():
        if column.links:
            data = {key: value for key, value in column.base.items() if key.startswith("data.sir.")}
            shape = hgnn_dist.inspect(column.base.get("data.path", "sir"), data)["hyperbolicity"]
            rows = every_model(sweeps, column, [*EUCLIDEAN, "HGCN"])
            rival = max(EUCLIDEAN, key=lambda model: mean(rows[model], "auc", "val"))
            ours, theirs = (mean(rows[model], "auc") for model in ("HGCN", rival))
            figures = f"{100 * (ours - theirs):+.1f}", f"{1 - (1 - ours) / (1 - theirs):+.0%}"
            lines.append([title, shape["delta"], round(shape["mean_delta"], 2), rival, *figures])
    header = ["", "δ", "Mean δ", "Best Euclidean convolution", "HGCN's gain", "Error removed"]
    table(header, sorted(lines, key=lambda line: line[2]))
