"""The errors that hgnn-dist raises on purpose. Each carries one message meant for the user."""

import errno
import re


class HgnnError(Exception):
    """The base class of them all."""


class InputError(HgnnError):
    """A file, setting or resource request is wrong. The command exits with status 2."""


class TrainingError(HgnnError):
    """A run with valid input could not go on. The command exits with status 1."""


class Diverged(TrainingError):
    """The loss or the embeddings are no longer finite. A restart would not help."""


class WorkersLost(TrainingError):
    """A worker died or stopped answering. This is the only failure that is retried."""


class Stopped(HgnnError):
    """The workers were asked to stop, and have saved their state."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tell a failed allocation. For one in main memory, torch raises a plain RuntimeError."""
    if isinstance(error, RuntimeError):
        return bool(
            re.search("out of memory|can't allocate memory|bad_alloc|ALLOC_FAILED", str(error))
        )
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM
