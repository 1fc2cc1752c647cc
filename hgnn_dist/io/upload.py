"""Copying a finished local file to a pyarrow file system, so that it arrives whole or not at all.

pyarrow commits a stream however it ends, and its own `upload` loses the errors of its thread.
"""

import mmap
import os
import uuid
from contextlib import suppress
from typing import IO, Any

# These replace an object when its stream is closed. Azure and HDFS empty it on opening.
REPLACE_ON_CLOSE = ("s3", "gcs")


def upload(file: IO[bytes], system: Any, path: str) -> None:
    """Give `path` the content of `file`. After an error it has its old content, or is absent."""
    if system.type_name in REPLACE_ON_CLOSE:
        _write(file, system, path)
        return
    folder, _, name = path.rpartition("/")
    draft = f"{folder}/.{name.lstrip('.')}.{uuid.uuid4().hex[:8]}.partial"
    try:
        _write(file, system, draft)
        try:
            system.move(draft, path)
        except NotImplementedError:  # Azure without a hierarchical namespace
            system.copy_file(draft, path)  # which the server finishes, even if this process dies
    finally:
        with suppress(OSError):
            system.delete_file(draft)


def _write(file: IO[bytes], system: Any, path: str) -> None:
    file.flush()
    size, before = os.fstat(file.fileno()).st_size, system.get_file_info(path)
    try:
        with system.open_output_stream(path, compression=None) as stream:
            if size:  # one call, so that Ctrl-C is heard only after it
                stream.write(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))
        if (stored := system.get_file_info(path).size or 0) < size:
            raise OSError(f"{stored:,} of {size:,} bytes reached {path}")
    except BaseException:
        with suppress(OSError):
            now = system.get_file_info(path)
            if now.size != size and (now.size, now.mtime_ns) != (before.size, before.mtime_ns):
                system.delete_file(path)
        raise
