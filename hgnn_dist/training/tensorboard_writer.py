"""TensorBoard's event files, kept in step with the checkpoints."""

import io
import os
import re
import time
from collections.abc import Mapping
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from hgnn_dist.config.schema import Config
from hgnn_dist.config.settings import as_dict, changed, flatten
from hgnn_dist.io.storage_path import StoragePath

LogPosition = tuple[int, int]  # the number of the log's last file, and that file's size


class TensorBoardWriter:
    """Writes summaries by optimiser step, to a local folder or to object storage.

    Args:
        folder: None on all workers but rank 0, and then nothing is written.
        position: What `flush` returned for the checkpoint that the run resumes from. The log is
            cut back to there, so that steps that are taken again appear once.
        first_step: The first step that will be logged.
    """

    def __init__(self, folder: StoragePath | None, position: LogPosition, first_step: int) -> None:
        self._folder, self._pending = folder, io.BytesIO()
        if folder is None:
            return
        found = (re.fullmatch(r"events\.out\.tfevents\.(\d+)", name) for name in folder.entries())
        numbers = [int(match[1]) for match in found if match]
        for number in numbers:
            if number > position[0]:
                self._file(number).remove()
            elif (
                number == position[0]
                and len(logged := self._file(number).read_bytes()) > position[1]
            ):
                self._file(number).write_bytes(logged[: position[1]])
        # A new name, and a purge, for a TensorBoard that has read what was just removed.
        self._number, self._size = max([position[0], *numbers]) + 1, 0
        self._event(file_version="brain.Event:2")
        self._event(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def _file(self, number: int) -> StoragePath:
        assert self._folder
        return self._folder / f"events.out.tfevents.{number:010d}"

    def _event(self, **fields: Any) -> None:
        if self._folder:
            event = Event(wall_time=time.time(), **fields)
            RecordWriter(self._pending).write(event.SerializeToString())

    def add(self, step: int, groups: Mapping[str, Mapping[str, float]]) -> None:
        """Log scalars, each under the tag `group/name`."""
        values = [
            Summary.Value(tag=tag.replace(".", "/"), simple_value=value)
            for tag, value in flatten(groups).items()
        ]
        self._event(step=step, summary=Summary(value=values))

    def add_settings(self, step: int, config: Config) -> None:
        """Log the settings: all of them for the HParams tab, and the changed ones as Text."""
        if self._folder is None:
            return
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb  # only rank 0 needs these
        from tensorboard.plugins.text.summary_v2 import text_pb

        def shown(values: dict[str, Any]) -> dict[str, Any]:
            # The address of object storage may hold a password.
            kept = (it for it in values.items() if it[0] not in ("output.dir", "train.init_from"))
            return {key: it if isinstance(it, int | float) else str(it) for key, it in kept}

        lines = (f"    {key}={value}" for key, value in shown(changed(config)).items())
        self._event(step=step, summary=text_pb("settings", "\n".join(lines)))
        self._event(step=step, summary=hparams_pb(shown(as_dict(config))))

    def add_charts(self, step: int, title: str, charts: Mapping[str, str]) -> None:
        """Lay out the Custom Scalars tab. Each chart has a line for every tag that matches it."""
        if self._folder is None:
            return
        from tensorboard.plugins.custom_scalar import layout_pb2, metadata
        from tensorboard.util.tensor_util import make_tensor_proto

        lines = [
            layout_pb2.Chart(title=name, multiline=layout_pb2.MultilineChartContent(tag=[pattern]))
            for name, pattern in charts.items()
        ]
        layout = layout_pb2.Layout(category=[layout_pb2.Category(title=title, chart=lines)])
        value = Summary.Value(
            tag=metadata.CONFIG_SUMMARY_TAG,
            metadata=metadata.create_summary_metadata(),
            tensor=make_tensor_proto(layout.SerializeToString()),
        )
        self._event(step=step, summary=Summary(value=[value]))

    def add_image(self, step: int, tag: str, png: bytes, width: int, height: int) -> None:
        image = Summary.Image(encoded_image_string=png, width=width, height=height)
        self._event(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=image)]))

    def flush_if_cheap(self) -> None:
        """Write new events to a local file. On object storage they wait for `flush`."""
        if self._folder and self._folder.local:
            self.flush(durable=False)

    def flush(self, durable: bool = True) -> LogPosition:
        """Write new events, and return the position of the end of the log."""
        if self._folder is None:
            return 0, 0
        new, self._pending = self._pending.getvalue(), io.BytesIO()
        if path := self._file(self._number).local:
            path.parent.mkdir(exist_ok=True)
            with path.open("ab") as file:
                file.write(new)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            self._size += len(new)
        elif new:  # an object cannot grow
            self._number, self._size = self._number + 1, len(new)
            self._file(self._number).write_bytes(new)
        return self._number, self._size
