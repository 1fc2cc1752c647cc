"""A matching model's index of a target, built on first use."""

import logging
import time
from functools import partial
from typing import TYPE_CHECKING

import filelock

from hgnn_dist.errors import InputError
from hgnn_dist.io import atomic
from hgnn_dist.io.holds import hold
from hgnn_dist.io.paths import PathLike, absolute, is_vacant

if TYPE_CHECKING:
    from hgnn_dist.launch.workers import Workers
    from hgnn_dist.matching.query.batch import IndexLocation
    from hgnn_dist.matching.query.model import MatchingModel
    from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)


def indexed(
    stored: "tuple[Store, str]",
    directed: bool,
    matching_model: "MatchingModel",
    index: PathLike | None,
    pool: "Workers",
) -> "IndexLocation":
    """Return where the model's index of this target is, after building it if there is none.

    Args:
        stored: The target's store and its fingerprint.
        index: The index's folder, or None for one in the cache.
    """
    from hgnn_dist.matching.query.batch import IndexLocation
    from hgnn_dist.matching.query.index import MANIFEST, identity, open_index, write_index
    from hgnn_dist.partitioning.cache import cached

    store, fingerprint = stored
    expected = identity(fingerprint, matching_model, directed)
    key = "-".join(str(value)[:16] for value in expected.values())
    folder = absolute(index) if index else cached("indexes", key)
    with filelock.FileLock(cached("locks", key)):
        if is_vacant(folder):
            log.info("Indexing %s nodes into %s", f"{store.manifest.num_nodes:,}", folder)
            start = time.perf_counter()
            with atomic.new_folder(folder) as draft:
                pool.run(
                    partial(write_index, store.path, matching_model.run, expected, draft),
                    log.warning,
                )
            log.info("Indexed in %.1f s", time.perf_counter() - start)
        hold(folder / MANIFEST, pool)  # whose workers may open it only later
    if len(open_index(folder, expected)) != store.manifest.num_nodes:
        raise InputError(f"the index {folder} is of another reading of the target. Remove it.")
    return IndexLocation(matching_model.run, folder, expected)
