"""Carrying warnings from Ray's processes to the driver. Their own output stays in Ray's logs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Notice(NamedTuple):
    """A warning that was logged in another process."""

    logger: str
    text: str


class _Forwarder(logging.Handler):
    def __init__(self, send: Callable[[Notice], object]) -> None:
        super().__init__(logging.WARNING)
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(Notice(record.name, record.getMessage()))


@contextmanager
def forwarded(send: Callable[[Notice], object], *loggers: str) -> Iterator[None]:
    """Pass the warnings of these loggers to `send`, for the length of a `with` block."""
    handler = _Forwarder(send)
    for name in loggers:
        logging.getLogger(name).addHandler(handler)
    try:
        yield
    finally:
        for name in loggers:
            logging.getLogger(name).removeHandler(handler)


class Notices:
    """Logs each notice on the driver once, however many workers, starts or trials send it."""

    def __init__(self) -> None:
        self._seen: set[Notice] = set()

    def __call__(self, notice: Notice) -> None:
        if notice not in self._seen:
            self._seen.add(notice)
            logging.getLogger(notice.logger).warning(notice.text)
