"""The readers' notes on ignored columns, which wait until a question has named its own."""

import logging
import re
from collections.abc import Iterable

log = logging.getLogger(__name__)

IGNORED = re.compile(r"(Columns of .+? ignored: )(.+?)((?: and \d+ more)?\.(?: To use any.*)?)")


class TargetNotes:
    """Logs the notes on a target, each once."""

    def __init__(self) -> None:
        self._held: list[re.Match] = []

    def add(self, notes: Iterable[str]) -> None:
        for note in notes:
            if found := IGNORED.fullmatch(note):
                self._held.append(found)
            else:
                log.warning(note)

    def release(self, used: Iterable[str]) -> None:
        """Log the notes that were held back, without the columns that are `used`."""
        held, self._held = self._held, []
        names = {it.lower() for it in used} if held else set()
        for start, listed, end in (it.groups() for it in held):
            if others := [it for it in listed.split(", ") if it.lower() not in names]:
                log.warning(start + ", ".join(others) + end)
