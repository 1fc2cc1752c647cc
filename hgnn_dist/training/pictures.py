"""The pictures that a finished run leaves in TensorBoard."""

from hgnn_dist.run_folder import RunFolder
from hgnn_dist.tasks.portrait import Portrait
from hgnn_dist.training.curves import Curves

NODES_SHOWN = 10_000  # the projector samples anything larger itself


def post(portrait: Portrait, run: RunFolder, curves: Curves, step: int) -> None:
    from hgnn_dist.plots.portraits import disk_of, encoded, projector_files  # slow to import

    figure = disk_of(portrait, run.name)
    width, height = (int(side) for side in figure.bbox.size)
    curves.add_image(step, "embeddings/disk", encoded(figure), width, height)
    curves.flush()
    for name, content in projector_files(portrait).items():
        (run.tensorboard / name).write_bytes(content)
