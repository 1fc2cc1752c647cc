"""Running out of memory: refusing a model that cannot fit, and naming the keys that would help."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from hgnn_dist.config import registry
from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError, TrainingError, is_out_of_memory
from hgnn_dist.nn.encoder import EncoderConfig
from hgnn_dist.tasks.task import task_for

# Bytes at least. A weight has a gradient, two moments and two constants of Adam's beside it.
PER_WEIGHT, PER_TABLE_ENTRY = 6 * 4, 2 * 4
FEW_WEIGHTS = 10_000_000
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_room(config: Config, table_rows: int) -> None:
    """Refuse a model that is certain not to fit on this host. The system might just kill it.

    Args:
        table_rows: The nodes in one worker's share of the node table, or 0.
    """
    model = config.model
    is_trained = "sampler." in task_for(config).keys and not config.train.freeze_encoder
    if not (isinstance(model, EncoderConfig) and model.name in registry.MODELS and is_trained):
        return
    weights = 0
    if model.layers * model.dim**2 > FEW_WEIGHTS:  # the meta device takes seconds to import
        one_column = torch.zeros(1)
        with torch.device("meta"):
            encoder = registry.model_class(model.name)(model, one_column)
        weights = PER_WEIGHT * sum(it.numel() for it in encoder.parameters())
    kind, limit = "main memory", _main_memory()
    needed = weights + PER_TABLE_ENTRY * table_rows * model.dim
    if config.cluster.device != "cpu" and torch.cuda.is_available():
        kind, needed, limit = (
            "GPU memory",
            weights,
            torch.cuda.get_device_properties(0).total_memory,
        )
    if needed > limit:
        raise InputError(
            f"training this model takes over {needed / 1e9:,.1f} GB of {kind}, and there are "
            f"{limit / 1e9:,.1f} GB. Lower model.dim={model.dim} or model.layers={model.layers}."
        )


def _main_memory() -> int:
    """Return the least of the host's memory, its container's and this process's limit."""
    limits = [psutil.virtual_memory().total]
    for file in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text()))
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    least = min(limits) + psutil.swap_memory().total
    return int(least if cap == resource.RLIM_INFINITY else min(least, cap))


@contextmanager
def naming_keys(config: Config) -> Iterator[None]:
    """Turn a failed allocation, on the host or on a GPU, into a TrainingError of one line."""
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if not is_out_of_memory(error):
            raise
        model, read = config.model, task_for(config).keys
        keys = [f"model.dim={model.dim}"]
        if not task_for(config).drawn_as_tree:
            keys += [f"model.layers={model.layers}", f"train.batch_size={config.train.batch_size}"]
        if "sampler." in read and config.fanouts:
            keys.append(f"sampler.fanouts=[{','.join(map(str, config.fanouts))}]")
        if "matching." in read:
            keys.append(f"matching.max_nodes={config.matching.max_nodes}")
        place = "the GPU" if "CUDA" in str(error) else "a worker"
        raise TrainingError(
            f"{place} ran out of memory. Train again, with another output.dir, and lower one of "
            f"{', '.join(keys)}."
        ) from None
