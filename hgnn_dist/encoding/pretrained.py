"""Encode text with a sentence-transformers model: each distinct text once, on the workers."""

import functools
import hashlib
import logging
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.model_folder import folder_digest
from hgnn_dist.encoding.vector_cache import VectorCache, text_keys
from hgnn_dist.errors import InputError
from hgnn_dist.io.in_memory import IN_MEMORY
from hgnn_dist.io.paths import cache_folder

if TYPE_CHECKING:
    from hgnn_dist.datasets.source import RunOnWorkers
    from hgnn_dist.distributed.group import Group, MessageCallback

log = logging.getLogger(__name__)

CHUNK_TEXTS = 1024  # at most this much work is lost when a worker is interrupted
REPORT_SECONDS = 30


class Model(NamedTuple):
    """A model as a run records it.

    Attributes:
        name: Its name on the hub, or its folder.
        revision: The hub's commit, or the hash of the folder's files.
        width: The length of its vectors.
    """

    name: str
    revision: str
    width: int


_loaded: dict[tuple[str, str], Any] = {}  # by name and revision, until the encoding is done


def find_model(name: str) -> Model:
    """Load a model, from the hub if need be, to learn its width and revision."""
    loaded = _load(name, None)
    revision = folder_digest(name) or loaded.model_card_data.base_model_revision or "main"
    _loaded[name, revision] = loaded
    return Model(name, revision, loaded.encode(["a"], show_progress_bar=False).shape[1])


def encode_texts(
    model: Model, texts: pa.Array, run_on_workers: "RunOnWorkers | None"
) -> Callable[[slice], np.ndarray]:
    """Encode those of the [N] texts that the cache lacks.

    Returns:
        A function that gives the [R, width] vectors of a slice of the texts. A null gives zeros.
    """
    if IN_MEMORY.get():
        return _encode_here(model, texts).__getitem__
    identity = model.revision if folder_digest(model.name) else f"{model.name}@{model.revision}"
    folder = cache_folder(f"text/{hashlib.sha256(identity.encode()).hexdigest()[:24]}")
    cache, encoded = VectorCache(folder, model.width), texts.dictionary_encode()
    distinct = encoded.dictionary
    keys = text_keys(text.as_py() for text in distinct)
    try:
        # What workers leave undone, as when their hosts have another cache, is done here.
        for run in (run_on_workers, None) if run_on_workers else (None,):
            if (missing := cache.find(keys) < 0).any():
                _encode_missing(model, distinct.filter(missing), cache, run)
    finally:
        _loaded.clear()
    positions = np.r_[cache.find(keys), -1][np.asarray(encoded.indices.fill_null(-1))]
    return lambda rows: cache.take(positions[rows])


def _encode_here(model: Model, texts: pa.Array) -> np.ndarray:
    """Return [N, width] vectors without the cache, for a run that stays loaded."""
    vectors = np.zeros((len(texts), model.width), np.float32)
    if given := texts.drop_null().to_pylist():
        encoded = _resident(model).encode(given, show_progress_bar=False)
        vectors[np.asarray(texts.is_valid())] = encoded
    if not np.isfinite(vectors).all():
        raise InputError(f"data.text_encoder={model.name} gives vectors that are not finite.")
    return vectors


@functools.lru_cache(maxsize=2)
def _resident(model: Model) -> Any:
    return _load(model.name, model.revision).to(_best_device())


def _encode_missing(
    model: Model, texts: pa.Array, cache: VectorCache, run: "RunOnWorkers | None"
) -> None:
    log.info(f"Encoding {len(texts):,} texts with {model.name}")
    reported = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_SECONDS:
            reported = time.monotonic()
            log.info(f"Encoding text: {share:.0%}")

    file, table = cache.folder / f".{uuid.uuid4().hex}.partial", pa.table({"text": texts})
    try:
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table, CHUNK_TEXTS)
        work = functools.partial(_encode_share, model, file)
        if run:
            run(work, report)
        else:
            work(None, report)
    finally:
        file.unlink(missing_ok=True)


def _encode_share(model: Model, file: Path, group: "Group | None", send: "MessageCallback") -> None:
    """On a worker: encode its share of the file's chunks, and put them in the cache."""
    rank, size = (group.rank, group.size) if group else (0, 1)
    if not file.is_file():
        return
    chunks, cache = pa.ipc.open_file(file), VectorCache(file.parent, model.width)
    loaded = None
    for index in range(rank, chunks.num_record_batches, size):
        texts = chunks.get_batch(index)["text"].to_pylist()
        if loaded is None:
            loaded = _loaded.pop(model[:2], None) or _load(model.name, model.revision)
            loaded.to(group.device if group else _best_device())
        vectors = loaded.encode(texts, show_progress_bar=False).astype(np.float32)
        if not np.isfinite(vectors).all():
            raise InputError(f"data.text_encoder={model.name} gives vectors that are not finite.")
        cache.add(texts, vectors)
        if rank == 0:
            send((index + 1) / chunks.num_record_batches)


def _best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _load(name: str, revision: str | None) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            f"data.text_encoder={name} needs the extra [text] on every host: "
            f"pip install 'hgnn-dist[text]' ({error})."
        ) from None
    revision = None if Path(name).is_dir() else revision
    try:
        return SentenceTransformer(name, device="cpu", revision=revision, trust_remote_code=False)
    except Exception as error:  # each of the hub, transformers and safetensors has its own classes
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"data.text_encoder={name} cannot be loaded. Give `hashed`, or the name or folder of "
            "a sentence-transformers model that needs no code of its own. "
            f"The library says: {reason}"
        ) from None
