"""Checkpoints: tensors and plain values only, so that loading one runs no code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch

from hgnn_dist import atomic
from hgnn_dist.errors import InputError
from hgnn_dist.formats import CHECKPOINT


def save(path: Path, content: dict[str, Any]) -> None:
    buffer = io.BytesIO()
    torch.save(CHECKPOINT.stamp(content), buffer)
    atomic.write_file(path, buffer.getvalue())


def load(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:  # torch writes checksums but does not verify them
            if archive.testzip():
                raise zipfile.BadZipFile
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # a damaged archive or pickle can raise nearly anything
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from None
    return CHECKPOINT.check(content, path)
