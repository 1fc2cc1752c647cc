"""Recognise a text encoder that is kept in a folder, by the content of its files."""

import functools
import hashlib
import os
from pathlib import Path

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import expand

HASHED = "hashed"  # the value of data.text_encoder that needs no model


def model_folder(name: str) -> Path | None:
    """Return the absolute folder that `data.text_encoder` names, if it names one."""
    return expand(name).resolve() if name != HASHED and expand(name).is_dir() else None


def with_absolute_encoder(data: DataConfig) -> DataConfig:
    """Make `data.text_encoder` absolute if it is a folder, for workers and later commands."""
    folder = model_folder(data.text_encoder)
    return data.model_copy(update={"text_encoder": str(folder)}) if folder else data


def folder_digest(name: str) -> str | None:
    """Hash the files of the folder that `data.text_encoder` names, less hidden ones and notes."""
    if not (folder := model_folder(name)):
        return None
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        inside = file.relative_to(folder)
        if file.suffix != ".md" and not any(part.startswith(".") for part in inside.parts):
            stat = file.stat()
            digest.update(os.fsencode(inside) + _hash(file, stat.st_size, stat.st_ctime_ns))
    return digest.hexdigest()


@functools.cache
def _hash(file: Path, *version: int) -> bytes:
    digest = hashlib.sha256()
    try:
        with file.open("rb") as opened:
            while chunk := opened.read(1 << 20):
                digest.update(chunk)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}.") from None
    return digest.digest()
