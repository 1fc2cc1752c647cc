"""Two tasks that the package does not have, each of which needs only a line in the registry."""

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.inputs.sharded_embedding import ShardedEmbedding
from hgnn_dist.nn.decoders import NodeClassifier
from hgnn_dist.store import fields
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeObjective
from hgnn_dist.tasks.node_task import NodeEvaluator, NodePredictor, NodeTask, in_chunks
from hgnn_dist.tasks.task import Evaluation, Evaluator, Predictor, Task


def first_feature(graph, nodes):
    return Examples(nodes, graph.take_local(fields.FEATURES, nodes[:, 0])[:, :1])


class RegressionObjective(NodeObjective):
    items = fields.NODES["train"]

    def local_batch(self, items, count, rng):
        return LocalBatch(first_feature(self.graph, items), count)

    def summed_loss(self, logits, targets):
        return (logits - targets).square().sum()


class RegressionEvaluator(NodeEvaluator):
    items = fields.NODES

    @classmethod
    def metric(cls, config, info):
        return "r2"

    def examples(self, split, size):
        chunks = in_chunks(self.graph.local(self.items[split]), size)
        return (first_feature(self.graph, nodes) for nodes in chunks)

    def outcomes(self, logits, targets):
        return torch.cat([logits, targets], dim=1)

    def score(self, outcomes):
        predicted, actual = outcomes.T
        return {"r2": float(1 - np.mean((predicted - actual) ** 2) / actual.var())}


class RegressionPredictor(NodePredictor):
    def predict(self, request):
        for nodes in self.node_chunks(request.nodes, 100):
            values = self.model(self.rows(nodes[:, None]))[:, 0].numpy()
            yield pa.table({"id": self.ids.of(nodes), "value": values})


class Regression(NodeTask):
    """Learns each node's first feature."""

    objective, evaluator, predictor = RegressionObjective, RegressionEvaluator, RegressionPredictor

    def add_decoder(self, context, encoder):
        return NodeClassifier(encoder, 1)


class DegreeEvaluator(Evaluator):
    @classmethod
    def metric(cls, config, info):
        return "edges"

    def evaluate(self, splits, thorough=False):
        ends = self.group.all_gather_object(float(self.model["degrees"].points.sum()))
        return Evaluation({split: {"edges": sum(ends) / 2} for split in splits}, {})


class DegreePredictor(Predictor):
    def embed(self):
        rows = torch.cat([table.points for table in self.model.values()], dim=1)
        return Embeddings(RowTable([rows], 2, self.graph.bounds, self.graph.channel), "euclidean")


class Degrees(Task):
    """A construction, with no gradient step: it fills tables of degrees and of their squares."""

    objective, evaluator, predictor = None, DegreeEvaluator, DegreePredictor
    default_model, model_config = "euclidean", ModelConfig

    def build_model(self, context):
        model, degrees = nn.ModuleDict(), torch.tensor(context.graph.local(fields.DEGREES["all"]))
        for power, name in enumerate(("degrees", "squares"), 1):
            model[name] = ShardedEmbedding(context.graph, 1, 0, False, "auto", f"{name}.")
            model[name].points[:, 0] = degrees**power
        return model
