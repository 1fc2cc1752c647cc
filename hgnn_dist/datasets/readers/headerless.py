"""Read an edge list whose first line, if it is a header at all, does not say what is where."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import delimited
from hgnn_dist.datasets.readers.columns import ENDS, Roles
from hgnn_dist.datasets.readers.delimited import PUNCTUATION, split_line
from hgnn_dist.datasets.readers.ends import find_ends
from hgnn_dist.datasets.readers.layout import (
    ADD_HEADER,
    TRIPLE,
    all_numbers,
    guess_layout,
    starts_with_header,
)
from hgnn_dist.datasets.readers.lines import Lines
from hgnn_dist.datasets.readers.opened import OpenTable
from hgnn_dist.datasets.readers.table import NUMERAL, Table, matches

KNOWN_HEADERS = ({"source", "target"}, {"from", "to"}, {"parent", "child"}, {"head", "tail"})
ATTRIBUTES = (
    r"[ ,;\t](?P<dict>\{(?:'.*)?\})$"  # what networkx.write_edgelist puts after the two ids
)
TVE = r"(?i)^\s*(t\s+\S+|v\s+\d+)\s+\S"  # lines that would be misread as two ids and a weight
ADJACENCY = "If each is a node and its neighbours, give the file a name that ends in .adjlist"
MAX_NODES_PER_ROW = 1000  # beyond this, a line of counts declares nodes that no file would have


def is_known_header(cells: list[str]) -> bool:
    return {cell.lower() for cell in cells[:2]} in KNOWN_HEADERS


def read_by_position(source: Lines, data: DataConfig) -> OpenTable:
    """Parse a whole file, and name its columns by `data.columns.names` or from their content."""
    commented, name = source.is_comment(), source.path.name
    if commented.all():
        raise source.error(0, f"is a comment, like every other line. {ADD_HEADER}")
    lines = source[~commented] if commented.any() else source
    _refuse_other_formats(lines)
    if (
        matches(lines.text[-50:], r"^\w+::\S+$").all() and matches(lines.text[-1:], r"^\d+::").all()
    ):  # MovieLens
        lines = replace(lines, text=pc.replace_substring(lines.text, "::", "\t"))
    lines, dicts = _split_off_dicts(lines)
    separator, notes = _guess_separator(lines.head()), []
    while len(lines.text) > 1 and _starts_with_title(lines.head(), separator):
        notes.append(f"Line {lines.numbers[0]} of {name} skipped as a title.")
        lines = lines[1:]
    lines, declared_nodes = _skip_counts(lines, separator, data, notes)
    top = split_line(lines.head()[0], separator)
    if len(absent := set(ENDS) - {cell.lower() for cell in top}) == 1:
        raise lines.error(0, f"is a header with no column {absent.pop()!r}. {ADD_HEADER}")
    if len(top) < 2:
        raise lines.error(0, "is not an edge: expected two ids and a separator between them")
    if dicts is not None and len(top) > 2:
        raise lines.error(
            0, "has more than two ids before its attributes. Save the graph as GraphML"
        )
    if separator == " " and len({len(line.split()) for line in lines.head()}) > 2:
        raise lines.error(0, f"starts lines of uneven length. {ADJACENCY}")
    columns, numbers = delimited.parse(lines, separator, len(top))
    while len(columns) > max(2, len(data.columns.names)) and not matches(columns[-1], ".").any():
        columns.pop()

    header, has_header = _name_columns(lines, columns, separator, data, notes)
    if has_header:
        columns, numbers = [column[1:] for column in columns], numbers[1:]
    ends = [columns[i] for i in (0, 2 if header[:3] == TRIPLE else 1)]
    if commented.any() and not all_numbers(*ends):
        comments = source[commented]
        for i, line in enumerate(comments.text.to_pylist()):
            if len(split_line(line, separator)) == len(top):
                raise comments.error(i, f"may be a comment or an edge. {ADD_HEADER}")
    directed = header[:3] == TRIPLE
    if dicts is not None:
        attributes = _dict_columns(dicts[len(dicts) - len(numbers) :], name, notes)
        header, columns = [*header, *attributes], [*columns, *attributes.values()]

    def read(roles: Roles) -> Iterator[Table]:
        named = [role for role, column in roles.given.items() if column]
        if named and not (has_header or data.columns.names or dicts is not None):
            raise lines.error(0, f"is no header, which {roles.key(named[0])} needs. {ADD_HEADER}")
        selected, ignored = roles.select(lines.path, header)
        cells = {role: columns[i] for role, i in selected.items()}
        table = Table(
            lines.path, cells, numbers, (*notes, *ignored), **roles.describe(header, selected)
        )
        for end in set(ENDS) & set(cells) if separator == " " else ():
            mixed = matches(cells[end], "[,;|]$|^[,;|]")
            table.refuse(mixed, end, "has another separator than the rest of the file")
        yield replace(
            table,
            directed=directed or table.directed,
            declared_nodes=declared_nodes,
            separator=separator,
        )

    return OpenTable(lines.path, header, read, by_position=not data.columns.names)


def _name_columns(
    lines: Lines, columns: list[pa.Array], separator: str, data: DataConfig, notes: list[str]
) -> tuple[list[str], bool]:
    """Return names that `Roles` understands, and whether the first row is a header."""
    top, names = [column[0].as_py() for column in columns], list(data.columns.names)
    if names:
        if len(names) != len(columns):
            fault = f"has {len(columns)} cells, but data.columns.names has {len(names)}"
            raise lines.error(0, f"{fault}. Name every column")
        repeats_names = [it.lower() for it in top] == [it.lower() for it in names]
        return names, data.first_line == "header" or repeats_names
    if find_ends(top) and len(columns[0]) > 1 and all_numbers(*(it[1:] for it in columns)):
        return top, True
    if len(columns) > 3:
        raise lines.error(0, f"has {len(columns)} cells, not two ids and a weight. {ADD_HEADER}")
    has_header = data.first_line == "header"
    if data.first_line == "auto":
        has_header = starts_with_header(lines, columns)
    if not has_header:
        return guess_layout(lines, columns, separator, notes), False
    notes.append(
        f"Line {lines.numbers[0]} of {lines.path.name} read as a header: {', '.join(top)}."
    )
    if len(top) == 3 and not (find_ends(top) or data.columns.edge_label):
        return guess_layout(lines[1:], [it[1:] for it in columns], separator, notes), True
    return top, True


def _refuse_other_formats(lines: Lines) -> None:
    if matches(lines.text[:2], TVE).all() and matches(lines.text[:2], r"^\s*[vV]\s+\d").any():
        raise lines.error(0, "is in the t/v/e format. Give the file a name that ends in .graph")
    if matches(lines.text[:50], r"^\w+:( \w+)*$").all():
        raise lines.error(0, f"is not an edge. {ADJACENCY}")
    if matches(lines.text[:1], r"^\s*<(\?xml|graphml)").all():
        raise lines.error(0, "is XML. If it is GraphML, give it a name that ends in .graphml")


def _split_off_dicts(lines: Lines) -> tuple[Lines, pa.Array | None]:
    """Separate the text of networkx's attribute dicts from the ids."""
    if not all(matches(part, ATTRIBUTES).all() for part in (lines.text[:1], lines.text)):
        return lines, None
    ids = replace(lines, text=pc.replace_substring_regex(lines.text, ATTRIBUTES, ""))
    return ids, pc.extract_regex(lines.text, ATTRIBUTES).field("dict")


def _dict_columns(dicts: pa.Array, file: str, notes: list[str]) -> dict[str, pa.Array]:
    """Return a column of text for each key of the dicts. They are parsed, never evaluated."""
    encoded = pc.replace_substring_regex(dicts, r"np\.\w+\(([^()]*)\)", r"\1").dictionary_encode()
    try:
        rows = [dict(ast.literal_eval(text)) for text in encoded.dictionary.to_pylist()]
    except (ValueError, SyntaxError, TypeError, RecursionError):
        notes.append(f"Edge attributes in {file} ignored: they are not all plain values.")
        return {}
    keys = dict.fromkeys(key for row in rows for key in row if key not in ENDS)
    cells = {key: ["" if row.get(key) is None else str(row[key]) for row in rows] for key in keys}
    return {str(key): pa.array(cells[key], pa.large_string()).take(encoded.indices) for key in keys}


def _skip_counts(
    lines: Lines, separator: str, data: DataConfig, notes: list[str]
) -> tuple[Lines, int]:
    """Skip a first line that counts the nodes, the edges or both. Return the nodes' count, or 0."""
    if (
        len(head := lines.head()) > 2
        and head[0].strip().isdecimal()
        and head[1].strip().isdecimal()
    ):
        head, lines = [f"{head[0]} {head[1]}", head[2]], lines[1:]  # each count has its own line
        data = data.model_copy(update={"first_line": "counts"})
    top, *rows = (split_line(line, separator) for line in head[:2])
    top, count = " ".join(top).split(), len(lines.text) - 1
    asked = data.first_line == "counts"
    if not (rows and len(rows[0]) > 1 and len(top) <= 3 and all(map(str.isdecimal, top))):
        if asked:
            raise lines.error(0, "should be numbers of nodes and edges, with edges below it")
        return lines, 0
    nodes, edges = int(top[0]), int(top[-1])
    counts_rows = count in (edges, 2 * edges)
    if asked and len(top) > 1 and not counts_rows:
        raise lines.error(0, f"counts {edges:,} edges, but {count:,} rows follow")
    if not (asked or (data.first_line == "auto" and (counts_rows or len(top) == 1))):
        return lines, 0
    ids = pc.extract_regex(lines.text[1:], r"^\W*(?P<a>\d{1,18})\W+(?P<b>\d{1,18})\b")
    fits = not ids.null_count and nodes <= MAX_NODES_PER_ROW * count
    fits = fits and max(pc.max(it.cast(pa.int64())).as_py() for it in ids.flatten()) <= nodes
    where = f"Line {lines.numbers[0]} of {lines.path.name}"
    if asked or (len(top) != len(rows[0]) and (fits or counts_rows)):
        notes.append(f"{where} read as counts.")
        return lines[1:], nodes if fits and (len(top) > 1 or nodes != count) else 0
    if fits and len(top) > 1 and count > 1:
        notes.append(
            f"{where} is read as an edge, but may be counts, since {count:,} rows follow and no id "
            f"exceeds {nodes:,}. Set data.first_line=counts or data.first_line=edge."
        )
    return lines, 0


def _guess_separator(head: list[str]) -> str:
    """Choose the first separator that splits at least half of the first lines."""
    if all(re.fullmatch(r" *([^\s,;|]+ +){2}[-+]?[\d,.]+ *", line) for line in head[-5:]):
        return " "  # any comma is a decimal comma in the weight
    for separator in PUNCTUATION:
        split = sum(len(split_line(line, separator)) > 1 for line in head)
        if separator == "\t" and split < len(head) and all(len(line.split()) == 2 for line in head):
            continue  # tabs on some lines and spaces on others
        if 2 * split >= len(head):
            return separator
    return " "


def _starts_with_title(head: list[str], separator: str) -> bool:
    """Return whether the first line is a title rather than a header or an edge."""
    filled = [[cell for cell in split_line(line, separator) if cell] for line in head]
    top, row = filled[0], filled[-1]
    if len(top) == 1:
        below = next((cells for cells in filled if len(cells) > 1), [])
        if is_known_header(below) or re.search(r"[^\W\d].* \w", top[0]):
            return True
    words = all(cell[0].isalpha() for cell in top[:2])
    numbers = all(re.match(NUMERAL, cell) for cell in row)
    # Skip it only above two columns. Above more, it may be a header that says which are the ids.
    return words and numbers and len(top) != len(row) == 2
