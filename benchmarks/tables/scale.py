"""HGCN against equally tuned Euclidean models, on large hierarchies."""

from report import at_least, table

from tables.cells import MODELS, RESIDUAL, SHALLOW
from tables.hgcn import BASELINE_SEEDS, SEEDS
from tables.sweeps import Row, Settings, Sweeps, cell, mean, settings_of

DIMENSIONS = (4, 16, 64)
WORDNET = {"data.path": "wordnet", "train.schedule": "cosine"}
NCBI = {
    "task": "link_prediction",
    "data.path": "ncbi_taxonomy",
    "data.reconstruct": True,
    "model.dim": 16,
    "sampler.fanouts": 5,
    "train.epochs": 3,
    "train.batch_size": 8192,
    "train.schedule": "cosine",
    "train.hard_negatives": 0.3,
}
CONVOLUTIONS = {
    name: {"model.name": name.lower(), "model.skip": True}
    for name in ("GCN", "GAT", "SAGE", "HGCN")
}
# The residual layers get one more setting each. SAGE has no curvature to start from.
THIRD_SETTING = {"hgcn": {"model.curvature": 30}, "sage": {"model.fermi_dirac_r": 10}}


def _by_dimension(
    sweeps: Sweeps, folder: str, base: Settings, models: dict[str, Settings], grid: list[Settings]
) -> list[dict[str, Row]]:
    ours = {name: own for name, own in models.items() if own["model.name"] == "hgcn"}
    return [
        sweeps(folder, base | {"model.dim": dim}, models, BASELINE_SEEDS, grid)
        | sweeps(folder, base | {"model.dim": dim}, ours, SEEDS, grid)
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
    links = {"task": "link_prediction", "train.epochs": 4, "train.batch_size": 1024}
    grid = [{"train.lr": 0.01}, {"train.lr": 0.03, "model.fermi_dirac_r": 6}]
    models = CONVOLUTIONS | {"HGCN from K = 300": CONVOLUTIONS["HGCN"] | {"model.curvature": 300}}
    found = _by_dimension(sweeps, "wordnet_lp", WORDNET | links, models, grid)
    for dim, rows in zip(DIMENSIONS, found, strict=True):
        base = WORDNET | links | {"model.dim": dim}
        for name, own in RESIDUAL.items():
            third = grid[1] | THIRD_SETTING[own["model.name"]]
            rows |= sweeps("wordnet_lp", base, {name: own}, BASELINE_SEEDS, [*grid, third])
        lead = mean(rows["HGCN, residual"], "auc") - mean(rows["SAGE, residual"], "auc")
        at_least(f"HGCN's lead over SAGE at dimension {dim}", 100 * lead, 0)
    _show("Link AUC", found, "auc")


def _tuned_on_ncbi(sweeps: Sweeps) -> dict[str, Row]:
    """Settings, and the Euclidean model, are chosen at dimension 16 alone: a run takes minutes."""
    layered = [
        {"model.layers": 1, "train.table_lr": 0.15},
        {"model.layers": 2, "train.table_lr": 0.5},
        {
            "train.table_lr": 0.3,
            "train.hard_negatives": 0.0,
            "train.schedule": "constant",
            "sampler.fanouts": 10,
        },
    ]
    convolutions = {name: CONVOLUTIONS[name] for name in ("GAT", "SAGE", "HGCN")}
    shallow = {name: {"model.name": MODELS[name]} for name in SHALLOW[:2]}
    tuned = sweeps("ncbi_lp", NCBI, shallow, 1, [{"train.table_lr": it} for it in (0.15, 0.5)])
    return tuned | sweeps("ncbi_lp", NCBI, convolutions, 1, layered)


def ncbi(sweeps: Sweeps) -> None:
    tuned = _tuned_on_ncbi(sweeps)
    validation = {name: mean(row, "map", "val") for name, row in tuned.items()}
    table(["", *tuned], [["Validation MAP", *(f"{100 * it:.1f}" for it in validation.values())]])

    rival = max(("Shallow Euclidean", "GAT", "SAGE"), key=validation.__getitem__)
    counts = {rival: BASELINE_SEEDS, "HGCN": SEEDS}
    found: list[dict[str, Row]] = [{} for _ in DIMENSIONS]
    for dim, rows in zip(DIMENSIONS, found, strict=True):
        for name, seeds in counts.items():
            own = {name: settings_of(tuned[name])}
            rows |= sweeps("ncbi_lp", NCBI | {"model.dim": dim}, own, seeds)
    for title, score in (("MAP", "map"), ("Distortion", "distortion"), ("AUC", "auc")):
        _show(title, found, score)


def ncbi_longer(sweeps: Sweeps) -> None:
    """Whether the order of the models is only that of their first epochs."""
    tuned = _tuned_on_ncbi(sweeps)
    rows = {name: settings_of(tuned[name]) for name in (*SHALLOW[:2], "SAGE", "HGCN")}
    found = sweeps("ncbi_lp", NCBI | {"train.epochs": 12}, rows, 1)
    lines = (
        [title, *(f"{100 * mean(row, score):.1f}" for row in found.values())]
        for title, score in (("MAP", "map"), ("Distortion", "distortion"))
    )
    table(["Twelve epochs", *found], lines)
