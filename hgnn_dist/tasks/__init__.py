"""What is learned: each task supplies its model, batches, loss and metrics."""

from hgnn_dist.tasks.link_prediction import LinkPrediction
from hgnn_dist.tasks.node_classification import NodeClassification
from hgnn_dist.tasks.subgraph_matching import SubgraphMatching
from hgnn_dist.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    "node_classification": NodeClassification,
    "link_prediction": LinkPrediction,
    "subgraph_matching": SubgraphMatching,
}
