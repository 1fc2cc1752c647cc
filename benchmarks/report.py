"""Results as Markdown, on stdout."""

from collections.abc import Iterable, Sequence


class Skipped(Exception):
    """A section cannot run here. The message says why."""


def say(paragraph: str) -> None:
    print(paragraph, end="\n\n", flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    say("\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines))


def at_most(what: str, measured: float, bound: float, kind: str = "Target") -> None:
    _verdict(f"{kind}: {what}, at most {bound:.3g}", measured, measured <= bound)


def at_least(what: str, measured: float, bound: float) -> None:
    _verdict(f"Target: {what}, at least {bound:.3g}", measured, measured >= bound)


def _verdict(aim: str, measured: float, met: bool) -> None:
    say(f"{aim}. Measured {measured:.3f}: {'met' if met else 'MISSED'}.")
