"""Tell from its cells what kind of feature a column is."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.numbers import is_missing
from hgnn_dist.datasets.readers.table import LISTS, is_text, matches

UNSIGNED = r"((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)"
NUMBER = rf"(?i)^[-+]?{UNSIGNED}$"
IN_ANY_LOCALE = r"([1-9]\d{0,2}([,. \x{a0}]\d{3})+|\d*)([.,]\d+)?"
ONE_NUMBER = rf"^[-+]?{IN_ANY_LOCALE}$"
# $5, 5%, 5- and (5) count, so that such a column is refused and does not quietly become text.
SIGN = r"\s*[-+\x{2212}\p{Sc}]?\s*"
UNIT = r"\s*[-%\p{Sc}]?\s*"
BRACKETED = r"\s*\(\d[\d.]*\)\s*"  # a negative number in accounts
AMOUNT = rf"{SIGN}({UNSIGNED}|{IN_ANY_LOCALE}(e[-+]?\d+)?){UNIT}"
NUMERIC = rf"(?i)^({AMOUNT}|{BRACKETED}|\s*(true|false)\s*)$"
BARE_LIST = r"^\s*[-+.\d]\S*[\s,;]+[-+.\d]"
BETWEEN = r"[\s\[\](){},;]"
ONLY_NUMBERS = rf"(?i)^{BETWEEN}*((np\.\w+\()?([-+]?{UNSIGNED}|\.\.\.)({BETWEEN}+|$))+$"
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY = rf"\d{{4}}[-/]\d\d?[-/]\d\d?|(\d\d?[-/. ](\d\d?|{MONTH})[-/. ]|{MONTH} \d\d?,? )\d{{4}}"
DATE = rf"(?i)^\s*({DAY})([T ]\d\d?:\d\d.{{0,20}})?\s*$"
MANY_LEVELS = 50


def holds_numbers(cells: pa.Array) -> bool | None:
    """Tell whether at least half of the filled cells are numbers. None if all are gaps."""
    if not len(filled := _filled(cells)):
        return None
    if is_text(cells):
        return _mostly(filled, NUMERIC) and _mostly(filled, r"\w")
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(is_kind(cells.type) for is_kind in kinds)


def holds_dates(cells: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def holds_lists(role: str, cells: pa.Array) -> bool:
    if not is_text(cells):
        return isinstance(cells.type, LISTS)
    top = _filled(cells[:20])
    listed = matches(top, BARE_LIST) & ~matches(top, ONE_NUMBER) | matches(top, r"^\s*[\[({]")
    listed &= ~matches(top, f"^{BRACKETED}$")
    return role == "features" or (listed[:1].any() and _mostly(top, ONLY_NUMBERS))


def kind_of_words(cells: pa.Array) -> str:
    """Return "date", "category" or "text" for a column of strings that are not numbers."""
    filled = _filled(cells)
    if _mostly(filled, DATE):
        return "date"
    distinct = filled.unique()
    wordy = np.mean(pc.count_substring(distinct, " ").to_numpy()) >= 2
    signs = int(wordy) + (len(distinct) > MANY_LEVELS) + (2 * len(distinct) > len(filled))
    return "text" if signs >= 2 else "category"


def _filled(cells: pa.Array) -> pa.Array:
    return cells.filter(~is_missing(cells))


def _mostly(cells: pa.Array, pattern: str) -> bool:
    return bool(2 * matches(cells, pattern).sum() >= len(cells))
