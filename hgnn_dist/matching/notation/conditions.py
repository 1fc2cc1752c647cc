"""Conditions on one node, and their evaluation on columns, with Cypher's logic of nulls."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.table import is_text

Value = bool | int | float | str
ORDERINGS = {"<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}
ON_TEXT = {"STARTS WITH": "starts_with", "ENDS WITH": "ends_with", "CONTAINS": "match_substring"}


@dataclass(frozen=True)
class Comparison:
    """A test of a column: IN some values, IS NULL, or one of ORDERINGS or ON_TEXT with a value.

    Conditions are equal wherever they are written. `at` is the place, for messages.
    """

    column: str
    operator: str
    values: frozenset[Value]
    at: int = field(compare=False)


@dataclass(frozen=True)
class HasLabel:
    """Whether a node has any of these labels or, for one that is no label, that type."""

    names: frozenset[str]


@dataclass(frozen=True)
class Logic:
    """AND, OR, or the NOT of one part."""

    operator: str
    parts: frozenset["Condition"]


Condition = Comparison | HasLabel | Logic


class Nodes(Protocol):
    """The R nodes on which a condition is evaluated."""

    def cells(self, column: str) -> pa.Array: ...

    def have(self, labels: frozenset[str]) -> pa.Array: ...


class Mismatch(Exception):
    """A comparison that its column does not admit. The arguments are its place and the fault."""


def leaves(condition: Condition) -> Iterator[Comparison | HasLabel]:
    if isinstance(condition, Logic):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition


def evaluate(condition: Condition, nodes: Nodes) -> pa.Array:
    """Return [R] true, false, or null where a cell is blank and so the answer unknown."""
    if isinstance(condition, HasLabel):
        return nodes.have(condition.names)
    if isinstance(condition, Comparison):
        return _compare(condition, nodes.cells(condition.column))
    parts = [evaluate(part, nodes) for part in condition.parts]
    if condition.operator == "NOT":
        return pc.invert(parts[0])
    return reduce(pc.and_kleene if condition.operator == "AND" else pc.or_kleene, parts)


def _compare(test: Comparison, cells: pa.Array) -> pa.Array:
    blank = cells.is_null(nan_is_null=True)
    if test.operator == "IS NULL" or cells.type == pa.null():
        return blank if test.operator == "IS NULL" else pa.nulls(len(cells), pa.bool_())
    function: Callable[..., pa.Array]
    try:
        if test.operator in ON_TEXT:
            (value,), function = test.values, getattr(pc, ON_TEXT[test.operator])
            found = function(cells.cast(pa.string()), str(value))
        elif test.operator == "IN":
            found = pc.is_in(*_alike(cells, [*test.values], ordered=False))
        else:
            cells, values = _alike(cells, [*test.values], ordered=True)
            found = getattr(pc, ORDERINGS[test.operator])(cells, values[0])
    except (pa.ArrowException, ValueError, OverflowError):
        kind = "text" if is_text(cells) else cells.type
        shown = ", ".join(sorted(map(repr, test.values))[:3])
        fault = f"the column {test.column} holds {kind}, which cannot be compared with {shown}."
        raise Mismatch(test.at, fault) from None
    return pc.if_else(blank, None, found)


def _alike(cells: pa.Array, values: list[Value], ordered: bool) -> tuple[pa.Array, pa.Array]:
    """Bring cells and values to one type. Text has no order against numbers: '10' < '9'."""
    if is_text(cells):
        if ordered and not isinstance(values[0], str):
            raise ValueError
        if any(isinstance(it, bool) for it in values):  # as a text file holds them
            return pc.utf8_lower(cells), pa.array([str(it).lower() for it in values], cells.type)
    elif pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type):
        with suppress(pa.ArrowInvalid):
            return cells, pa.array(map(str, values), pa.string()).cast(cells.type)
        cells = cells.cast(pa.float64(), safe=False)
    texts = pa.array(map(str, values), pa.string())
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        with suppress(pa.ArrowInvalid):  # a time without a zone is in UTC
            return cells, texts.cast(pa.timestamp(cells.type.unit)).cast(cells.type)
    return cells, texts.cast(cells.type)
