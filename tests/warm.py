"""Imported by the process that test ranks are forked from, so that a rank starts in no time."""

import os
import tempfile

os.environ["NUMBA_THREADING_LAYER"] = "workqueue"  # OpenMP's does not survive a fork

import torch

from hgnn_dist.graph.dgl_backend import import_dgl
from tests.samples import train

torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as folder:
    # No draw is made here: a rank must be the first in its process to use DGL's generator.
    given = {"task": "link_prediction", "model.inputs": "table", "sampler.fanouts": -1}
    train(folder, given | {"train.epochs": 1})
import_dgl()
