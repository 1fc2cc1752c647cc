"""The time to a given MRR on WN18RR at 32 numbers an entity, beside PyKEEN (`pip install pykeen`).

    python benchmarks/links_pykeen.py [--trial SECONDS] [--longest SECONDS]

Each of several PyKEEN set-ups trains for `--trial` CPU seconds, and the best on validation goes on
to `--longest`. Only its steps are timed. Ours are whole runs, with their scoring and re-ranking.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from links import trained
from report import table

from hgnn_dist.datasets.source import locate

VALIDATION_TRIPLES = 1000
# The model, its width (a complex number counts twice), its loss, and Adam's rate.
SET_UPS = [
    ("MuRE", 32, "crossentropy", 0.03),
    ("MuRE", 32, "bcewithlogits", 0.01),
    ("RotatE", 16, "nssa", 0.01),
    ("ComplEx", 16, "crossentropy", 0.03),
]
BATCH, NEGATIVES = 1024, 32
OUR_EPOCHS = (2, 8)


class Peer:
    def __init__(
        self, triples: dict[str, Any], name: str, dim: int, loss: str, rate: float
    ) -> None:
        from pykeen.models import model_resolver
        from pykeen.training import SLCWATrainingLoop

        self.name, self.seconds, self._triples, self._epochs = f"{name}, {loss}", 0.0, triples, 0
        given = {"triples_factory": triples["train"], "embedding_dim": dim, "loss": loss}
        self._model = model_resolver.make(name, given | {"random_seed": 0})
        self._loop = SLCWATrainingLoop(
            model=self._model,
            triples_factory=triples["train"],
            optimizer=torch.optim.Adam(self._model.parameters(), rate, fused=True),
            negative_sampler_kwargs={"num_negs_per_pos": NEGATIVES},
            automatic_memory_optimization=False,
        )

    def train_until(self, seconds: float) -> None:
        while self.seconds < seconds:
            started, self._epochs = time.process_time(), self._epochs + 1
            self._loop.train(
                self._triples["train"],
                self._epochs,
                BATCH,
                continue_training=self._epochs > 1,
                use_tqdm=False,
            )
            self.seconds += time.process_time() - started

    def mrr(self, split: str, count: int | None = None) -> float:
        from pykeen.evaluation import RankBasedEvaluator

        asked = self._triples[split].mapped_triples
        asked = asked[np.random.default_rng(0).permutation(len(asked))[:count]]
        known = [it.mapped_triples for it in self._triples.values()]
        results = RankBasedEvaluator().evaluate(
            self._model, asked, batch_size=4, additional_filter_triples=known, use_tqdm=False
        )
        return results.get_metric("mrr")


def read_triples() -> dict[str, Any]:
    from pykeen.triples import TriplesFactory

    folder = locate("wn18rr")
    rows = {
        it: pd.read_csv(next(folder.glob(f"{it}.txt*")), sep="\t", header=None, dtype=str).values
        for it in ("train", "valid", "test")
    }
    whole = TriplesFactory.from_labeled_triples(np.concatenate(list(rows.values())))
    ids = {"entity_to_id": whole.entity_to_id, "relation_to_id": whole.relation_to_id}
    return {name: TriplesFactory.from_labeled_triples(it, **ids) for name, it in rows.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trial", type=float, default=60)
    parser.add_argument("--longest", type=float, default=300)
    given, triples = parser.parse_args(), read_triples()
    rows, peers = [], {}
    for set_up in SET_UPS:
        (peer := Peer(triples, *set_up)).train_until(given.trial)
        peers[peer] = peer.mrr("valid", VALIDATION_TRIPLES)
        rows.append([f"PyKEEN {peer.name}", f"{peer.seconds:.0f}", f"{peers[peer]:.3f}", ""])
        print(rows[-1], flush=True)
    (peer := max(peers, key=peers.__getitem__)).train_until(given.longest)
    rows.append([f"PyKEEN {peer.name}", f"{peer.seconds:.0f}", "", f"{peer.mrr('test'):.3f}"])
    with tempfile.TemporaryDirectory() as folder:
        for epochs in OUR_EPOCHS:
            settings = {"data.path": "wn18rr", "train.epochs": epochs}
            run = trained(Path(folder, str(epochs)), "knowledge_graph", settings)
            alone = run["baselines"]["test"]["before_reranking"]["mrr"]
            scores = f"{run['val']['mrr']:.3f}", f"{run['test']['mrr']:.3f}"
            rows.append([f"Ours, {epochs} epochs", f"{run['seconds']:.0f}", *scores])
            rows.append(
                [
                    "Its model and steps alone",
                    f"{sum(run['epoch_seconds']):.0f}",
                    "",
                    f"{alone:.3f}",
                ]
            )
    table(["Model", "CPU seconds", "Validation MRR", "Test MRR"], rows)


if __name__ == "__main__":
    main()
