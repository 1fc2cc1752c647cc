"""The name and version that every stored format carries, and the migration of older versions."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hgnn_dist.errors import InputError
from hgnn_dist.io import migrations
from hgnn_dist.io.storage_path import StoragePath

Content = dict[str, Any]


class Format(NamedTuple):
    """A kind of stored file.

    Attributes:
        name: What files of this kind have under `format`.
        migrations: The functions that take content from version 1 to 2, from 2 to 3, and so on.
            To change the format, append one.
    """

    name: str
    migrations: tuple[Callable[[Content], Content], ...] = ()

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def stamp(self, content: Mapping[str, Any]) -> Content:
        """Add the format's name and version to content that is about to be written."""
        return {"format": self.name, "version": self.version, **content}

    def as_metadata(self, content: Mapping[str, Any]) -> dict[str, str]:
        """Stamp `content`, as metadata for the schema of a Parquet file."""
        return {"hgnn-dist": json.dumps(self.stamp(content))}

    def upgrade(self, content: Any, path: Path | StoragePath) -> Content:
        """Check stamped content that was read from `path`, and migrate it in memory.

        Returns:
            The content in the current version, without the stamp.

        Raises:
            InputError: It is of another format or a newer version, or is damaged.
        """
        if not isinstance(content, dict) or content.pop("format", None) != self.name:
            raise InputError(f"{path}: not an {self.name}.")
        version = content.pop("version", None)
        if type(version) is not int or version < 1:
            raise InputError(f"{path} is damaged: {version!r} is not a version.")
        if version > self.version:
            raise InputError(
                f"{path}: an {self.name} of version {version}, but this release reads up to "
                f"version {self.version}. Upgrade hgnn-dist."
            )
        try:
            for migrate in self.migrations[version - 1 :]:
                content = migrate(content)
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from None
        return content

    def write_json(self, path: Path | StoragePath, content: Mapping[str, Any]) -> None:
        file = StoragePath.of(path) if isinstance(path, Path) else path
        file.write_bytes(json.dumps(self.stamp(content), indent=2).encode() + b"\n")

    def read_json(self, path: Path | StoragePath) -> Content:
        try:
            return self.upgrade(json.loads(path.read_bytes()), path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: cannot be read as an {self.name}: {error}.") from None


MANIFEST = "store.json"  # the file that marks a folder as a store

STORE = Format("hgnn-dist store", (migrations.store_1_to_2,))
RUN = Format("hgnn-dist run", (migrations.run_1_to_2, migrations.run_2_to_3))
CHECKPOINT = Format("hgnn-dist checkpoint")
METRICS = Format("hgnn-dist metrics file")
SWEEP = Format("hgnn-dist sweep")
TRIAL = Format("hgnn-dist trial")
INDEX = Format("hgnn-dist index")
EMBEDDINGS = Format("hgnn-dist table of embeddings")
PREDICTIONS = Format("hgnn-dist table of predictions")
MATCHES = Format("hgnn-dist table of matches")
