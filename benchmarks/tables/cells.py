"""The columns of HGCN's tables: each data set and task, with the grid that every model gets."""

from typing import NamedTuple

from hgnn_dist.config.registry import models_accepting
from tables.sweeps import Row, Settings, Sweeps

MODELS = {
    "Shallow Euclidean": "euclidean",
    "Shallow Poincaré": "poincare",
    "Euclidean + features": "euclidean_features",
    "Poincaré + features": "poincare_features",
    "MLP": "mlp",
    "HNN": "hnn",
    "GCN": "gcn",
    "GAT": "gat",
    "SAGE": "sage",
    "SGC": "sgc",
    "HGCN": "hgcn",
}
SHALLOW = list(MODELS)[:4]
RESIDUAL = {
    f"{title}, residual": {"model.name": MODELS[title], "model.skip": True, "model.residual": True}
    for title in ("SAGE", "HGCN")
}
SMALL = {"model.dim": 16, "sampler.fanouts": -1}


class Column(NamedTuple):
    name: str  # of its folder and of its shipped config
    base: Settings
    grid: list[Settings]

    @property
    def links(self) -> bool:
        return self.base["task"] == "link_prediction"

    @property
    def score(self) -> str:
        return "auc" if self.links else "f1"

    def model(self, title: str) -> Settings:
        """For links, every convolution has a skip: a node's own features say most about them."""
        name = MODELS[title]
        return {
            "model.name": name,
            "model.skip": self.links and name in models_accepting("skip", True),
        }

    def tuned(self, sweeps: Sweeps, titles: list[str], seeds: int) -> dict[str, Row]:
        rows = {title: self.model(title) for title in titles}
        # A shallow model learns a node's class only through links, and has no layers to regularise.
        apart = {title: rows.pop(title) for title in SHALLOW if title in rows and not self.links}
        found = sweeps(self.name, self.base, rows, seeds, self.grid) if rows else {}
        if apart:
            grid = [
                self.grid[-1] | {"train.table_lr": rate, "model.fermi_dirac_r": r}
                for rate in (0.03, 0.3)
                for r in (2, 6)
            ]
            found |= sweeps(self.name, self.base, apart, seeds, grid)
        return found


def _point(lr: float, decay: float = 0.0, dropout: float = 0.0) -> Settings:
    return {"train.lr": lr, "train.weight_decay": decay, "model.dropout": dropout}


def _links(name: str, data: Settings, epochs: int, batch: int, decay: float) -> Column:
    base = {"task": "link_prediction", **SMALL, **data, "train.schedule": "cosine"}
    ranking = {"train.negatives": 5, "train.link_loss": "ranking"}
    grid = [
        _point(0.05) | {"train.table_lr": 0.3},
        _point(0.05, decay) | {"model.fermi_dirac_r": 6},
        _point(0.02, 3 * decay, 0.2) | {"model.fermi_dirac_r": 4, "train.table_lr": 0.03},
        _point(0.03, decay) | ranking,
    ]
    return Column(name, base | {"train.epochs": epochs, "train.batch_size": batch}, grid)


def _planetoid(name: str, decay: float, pretraining: Settings) -> Column:
    base = {"task": "node_classification", **SMALL, "data.path": name, "train.batch_size": 1024}
    frozen = {"train.freeze_encoder": True, "model.fermi_dirac_r": 6, **pretraining}
    grid = [
        _point(0.01, decay / 4, 0.5),
        _point(0.01, decay, 0.7),
        _point(0.03, decay, 0.5),
        frozen,
    ]
    return Column(f"{name}_nc", base | {"train.epochs": 150, "train.patience": 50}, grid)


def _pretraining(epochs: int, batch: int, decay: float) -> Settings:
    return _point(0.03, decay) | {
        "train.pretrain_epochs": epochs,
        "train.pretrain_batch_size": batch,
    }


TRANSDUCTIVE = {
    "Disease AUC": _links("disease_lp", {"data.path": "disease_lp"}, 80, 512, 1e-5),
    "Airport AUC": _links("airport_lp", {"data.path": "airport"}, 60, 4096, 1e-5),
    "PubMed AUC": _links("pubmed_lp", {"data.path": "pubmed"}, 50, 8192, 1e-4),
    "Cora AUC": _links("cora_lp", {"data.path": "cora"}, 80, 1024, 1e-3),
    "PubMed F1": _planetoid("pubmed", 2e-3, _pretraining(20, 8192, 0.0)),
    "Cora F1": _planetoid("cora", 5e-3, _pretraining(40, 1024, 1e-3)),
}

_FOREST = {"data.sir.nodes": 12_000, "data.sir.trees": 20, "data.split_by": "graph"}
_TISSUES = {"data.path": "ohmnet_brain", "model.inputs": "degree", "data.split_by": "graph"}
INDUCTIVE = {
    "SIR forest AUC": _links("forest_lp", _FOREST, 40, 1024, 1e-4),
    "SIR forest F1": Column(
        "forest_nc",
        {"task": "node_classification", **SMALL, **_FOREST, "train.schedule": "cosine"}
        | {"train.epochs": 30, "train.batch_size": 1024},
        [_point(lr, decay) for lr in (0.01, 0.03) for decay in (0.0, 1e-3)],
    ),
    "Brain tissues AUC": _links("tissues_lp", _TISSUES | {"sampler.fanouts": 10}, 6, 4096, 1e-5),
}
