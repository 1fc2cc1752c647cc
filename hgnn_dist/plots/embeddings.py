"""A sample of a run's embeddings, as a picture and as the files of TensorBoard's projector."""

import io

import numpy as np
import torch
from matplotlib.figure import Figure

from hgnn_dist.evaluation.sample import EmbeddingSample
from hgnn_dist.geometry import ball
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.plots.disk import describe, disk, project
from hgnn_dist.plots.flat import flat

PROJECTOR_CONFIG = """embeddings {
  tensor_name: "%s"
  tensor_path: "embeddings.tsv"
  metadata_path: "nodes.tsv"
}
"""


def draw_embeddings(sample: EmbeddingSample, title: str) -> Figure:
    """Draw hyperbolic embeddings in the Poincaré disk, or Euclidean ones in the plane."""
    if len(sample.ids) < sample.of_nodes:
        title += f": a sample of its {sample.of_nodes:,} nodes"
    graph = sample.edges, sample.labels, sample.classes, sample.ids
    if sample.flat:
        return flat(sample.tangents, *graph, title=title)
    return disk(_clipped(sample), *graph, title=title)


def projection_of(sample: EmbeddingSample) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the [N] radii and angles at which `disk` draws the nodes, and its caption."""
    coords, _, scale = project(_clipped(sample), np.random.default_rng(0))
    return scale * coords.radii, coords.angles, describe(coords, sample.tangents.shape[1], scale)


def _clipped(sample: EmbeddingSample) -> np.ndarray:
    return ball.clip_norm(torch.from_numpy(sample.tangents)).numpy()


def image_bytes(figure: Figure, kind: str = "png") -> bytes:
    """Return the contents of an image file of this kind: "png", "svg" or "pdf"."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind)
    return buffer.getvalue()


def projector_files(sample: EmbeddingSample) -> dict[str, bytes]:
    """Return the projector's files by name, in the order to write them.

    The config comes last, because TensorBoard opens the files that it names at once.
    """
    vectors = io.BytesIO()
    np.savetxt(vectors, sample.tangents, "%.5g", "\t")
    labels = ("(none)" if code == MISSING else sample.classes[code] for code in sample.labels)
    rows = [("id", "label"), *zip(sample.ids, labels, strict=True)]
    lines = ("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows)
    kind = "embeddings" if sample.flat else "tangent vectors"
    return {
        "embeddings.tsv": vectors.getvalue(),
        "nodes.tsv": "".join(lines).encode(),
        "projector_config.pbtxt": (PROJECTOR_CONFIG % kind).encode(),
    }
