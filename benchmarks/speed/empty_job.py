"""Two Ray workers whose function only creates a file: the peers of `start`.

Usage: empty_job.py ray FILE OBJECT_STORE_BYTES, or empty_job.py hgnn-dist FILE
"""

import sys
import tempfile
from pathlib import Path


def by_ray_train(began: Path, object_store_bytes: str) -> None:
    """With the options that hgnn-dist gives to `ray.init`. The caller sets its variables."""
    import ray
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchTrainer

    ray.init(
        "local",
        num_cpus=2,
        num_gpus=0,
        object_store_memory=int(object_store_bytes),
        include_dashboard=False,
        log_to_driver=False,
    )
    with tempfile.TemporaryDirectory() as unused:
        TorchTrainer(
            lambda: began.touch(),
            scaling_config=ScalingConfig(num_workers=2),
            run_config=RunConfig(storage_path=unused),
        ).fit()


def by_our_launcher(began: Path) -> None:
    from hgnn_dist import launch
    from hgnn_dist.config.schema import ClusterConfig

    with launch.connect(ClusterConfig(workers=2, device="cpu")) as workers:
        workers.run(lambda group, send: began.touch(), print)


if __name__ == "__main__":
    launcher, file, *more = sys.argv[1:]
    {"ray": by_ray_train, "hgnn-dist": by_our_launcher}[launcher](Path(file), *more)
