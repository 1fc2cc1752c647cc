"""HGCN against equally tuned Euclidean models, on large hierarchies."""

from report import at_least, say, table

from tables.hgcn import BASELINE_SEEDS, SEEDS
from tables.studies import RECONSTRUCTION, TABLE_MODELS
from tables.sweeps import Row, Settings, Sweeps, cell, mean

DIMENSIONS = (4, 16, 64)
WORDNET = {"data.path": "wordnet", "train.schedule": "cosine"}
CONVOLUTIONS = {
    name: {"model.name": name.lower(), "model.skip": True}
    for name in ("GCN", "GAT", "SAGE", "HGCN")
}


def _by_dimension(
    sweeps: Sweeps, folder: str, base: Settings, models: dict[str, Settings], grid: list[Settings]
) -> list[dict[str, Row]]:
    return [
        sweeps(folder, base | {"model.dim": dim}, models, BASELINE_SEEDS, grid)
        | sweeps(folder, base | {"model.dim": dim}, {"HGCN": models["HGCN"]}, SEEDS, grid)
        for dim in DIMENSIONS
    ]


def _show(title: str, found: list[dict[str, Row]], score: str) -> None:
    header = [title, *(f"Dimension {dim}" for dim in DIMENSIONS)]
    table(header, ([model, *(cell(rows[model], score) for rows in found)] for model in found[0]))


def wordnet_classes(sweeps: Sweeps) -> None:
    grid = [{"train.lr": 0.01}, {"train.lr": 0.03}]
    classes = _by_dimension(sweeps, "wordnet_nc", WORDNET | {"train.epochs": 8}, CONVOLUTIONS, grid)
    _show("Class F1", classes, "f1")
    for dim, rows in zip(DIMENSIONS, classes, strict=True):
        lead = 100 * (mean(rows["HGCN"], "f1") - mean(rows["GAT"], "f1"))
        at_least(f"HGCN's lead over GAT at dimension {dim}", lead, 0)


def wordnet_links(sweeps: Sweeps) -> None:
    links = {"task": "link_prediction", "train.epochs": 4, "train.batch_size": 4096}
    grid = [{"train.lr": 0.01}, {"train.lr": 0.03, "model.fermi_dirac_r": 6}]
    _show(
        "Link AUC", _by_dimension(sweeps, "wordnet_lp", WORDNET | links, CONVOLUTIONS, grid), "auc"
    )


def ncbi(sweeps: Sweeps) -> None:
    base = RECONSTRUCTION | {
        "data.path": "ncbi_taxonomy",
        "train.epochs": 3,
        "train.batch_size": 8192,
    }
    grid = [{"train.table_lr": 0.1}, {"train.table_lr": 0.5}]
    found = _by_dimension(sweeps, "ncbi_lp", base, TABLE_MODELS, grid)
    say("Reconstruction of the NCBI taxonomy, in per cent.")
    _show("MAP", found, "map")
    _show("Distortion", found, "distortion")
