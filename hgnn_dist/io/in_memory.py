"""Where large scratch arrays go: into temporary files, or for a loaded run into memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

IN_MEMORY = ContextVar("in_memory", default=False)


@contextmanager
def in_memory(wanted: bool = True) -> Iterator[None]:
    """Have this thread write no scratch or cache files meanwhile, or let it again."""
    token = IN_MEMORY.set(wanted)
    try:
        yield
    finally:
        IN_MEMORY.reset(token)


def scratch_array(chunks: Iterable[np.ndarray], dtype: DTypeLike) -> np.ndarray:
    """Join chunks of this type into a flat array, which is mapped from a file that has no name."""
    if IN_MEMORY.get():
        held = bytearray()
        for chunk in chunks:
            held += chunk.tobytes()
        return np.frombuffer(held, dtype)
    with tempfile.TemporaryFile() as file:
        for chunk in chunks:
            file.write(chunk.tobytes())
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r+")) if file.tell() else np.empty(0, dtype)
