"""Warnings for keys that were changed from their defaults, but that a run never reads."""

from collections.abc import Iterator

from hgnn_dist.config import registry, settings
from hgnn_dist.config.released import PLAIN_CLASSES
from hgnn_dist.config.schema import CLASS_KEYS, Config


def unused_keys(config: Config, has_table: bool = True) -> list[str]:
    """Return a sentence for each such key.

    Args:
        has_table: Whether the model has a node table, which may depend on the graph.
    """
    changed = settings.changed(config)
    causes = {
        key: cause
        for prefixes, cause in _causes(config, has_table)
        for key in changed
        if key.startswith(prefixes)
    }
    return [f"{key} has no effect {cause}." for key, cause in causes.items()]


def _causes(config: Config, has_table: bool) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield prefixes of unused keys, with the reason. Of two reasons, the later is given."""
    model = config.model
    for generator in ("sir", "synthetic"):
        if config.data.path != generator:
            yield (f"data.{generator}.",), f"without data.path={generator}"
    if not config.cluster.sharded:
        yield ("cluster.halo_cache",), "without cluster.sharded=true"
    if not has_table:
        yield ("train.table_",), "without a node table"
    if config.task != "node_classification":  # a run of the first release has the plain values
        values = settings.as_dict(config)
        asked = (key for key in CLASS_KEYS if values[key] != PLAIN_CLASSES[key])
        yield tuple(asked), f"with task={config.task}"
    ignored = model.ignores
    if not model.hyperbolic:
        ignored += ("model.curvature",)
    if not model.aggregates:
        ignored += ("sampler.",)
    yield ignored, f"with model.name={model.name}"
    yield from registry.task(config.task).unused_keys(config)
