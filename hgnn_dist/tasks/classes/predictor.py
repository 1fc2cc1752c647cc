"""A classifier's answers, as rows of `id`, `label` and `probability`."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.classes.answers import answers
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.node_task import NodePredictor
from hgnn_dist.tasks.task import PredictRequest


class ClassPredictor(NodePredictor):
    knows_truth = True

    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        if request.pairs:
            raise InputError(f"{run} predicts classes; --pairs needs a task=link_prediction run.")

    @classmethod
    def rests_on_labels(cls, run: RunFolder, config: Config) -> bool:
        """Only a finished run has a mix, and only one that kept it has this baseline."""
        metrics = json.loads(run.metrics.read_bytes()) if run.metrics.is_file() else {}
        return "model_alone" in metrics.get("baselines", {}).get("val", {})

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        labels, names = Labels(self.context), pa.array(self.info.classes)
        scorer, rule = answers(self.model, self.embeddings.table, labels)
        for nodes in self.node_chunks(request.nodes, chunk_rows(self.model.values_per_example)):
            logits = scorer(nodes)
            mask, preferences = rule.choose(logits), rule.preferences(logits)
            if top := min(request.top or 0, labels.width):
                mask[:] = False
                np.put_along_axis(mask, np.argpartition(-preferences, top - 1)[:, :top], True, 1)
            rows, codes = mask.nonzero()
            order = np.lexsort((-preferences[rows, codes], rows))
            rows, codes = rows[order], codes[order]
            columns = {
                "id": self.ids.of(nodes).take(rows),
                "label": names.take(codes),
                "probability": rule.probabilities(logits)[rows, codes],
                **self.ids.type_columns(type=nodes[rows]),
            }
            if request.truth:
                columns |= {name: it.take(rows) for name, it in _truth(labels, nodes).items()}
            yield pa.table(columns)


def _truth(labels: Labels, nodes: np.ndarray) -> dict[str, pa.Array]:
    """Return each node's split and its own label, or null. Several labels are a list in JSON."""
    splits, (indptr, codes), names = labels.splits(nodes), labels.of(nodes), labels.names
    if len(set(map(type, names))) > 1:  # another graph may have words beside the model's numbers
        names = list(map(str, names))
    lists = pa.LargeListArray.from_arrays(indptr, pa.array(names).take(codes))
    if labels.several or labels.graph.store.manifest.several_labels:
        cells = [json.dumps(it, ensure_ascii=False) if it else None for it in lists.to_pylist()]
        true = pa.array(cells, pa.string())
    else:
        true = lists.values.take(pa.array(indptr[:-1], mask=np.diff(indptr) == 0))
    return {"split": pa.array(SPLITS).take(pa.array(splits, mask=splits < 0)), "true_label": true}
