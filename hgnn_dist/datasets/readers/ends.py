"""Tell from a header which columns hold the two ends of an edge, and what kind of graph it is."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from hgnn_dist.config.schema import NO_COLUMN, DataConfig

# Source and destination, best first.
PAIRS = """src:dst source:target from:to child:parent head:tail startid:endid src:dest src:tgt
    src:trg src:target source:dest source:destination origin:destination subject:object
    sender:receiver sender:recipient hyponym:hypernym start:end u:v h:t s:o citing:cited
    follower:followee caller:callee user:friend uid:iid"""
NOT_AN_END = re.compile(r"type|label|date|time|year|day|pos|lat|lo?ng|port\b")  # as in start_date
RELATIONS = ("relation", "rel", "predicate")
PEOPLE = """user customer member reader buyer client visitor reviewer student author actor patient
    listener viewer player shopper playlist session uid""".split()  # noqa: SIM905
THINGS = """item movie film product book song track artist album asin isbn business restaurant venue
    article paper game anime video course recipe tag genre drug gene disease iid""".split()  # noqa: SIM905
FIRST_OF_TWO = re.compile(r"[a-z][a-z_ .-]*(1|[ _.-]a)")  # id1, or gene_a
ID_SPACE = re.compile(r".*:\s*(?:start_|end_)?id\s*\((.+)\)", re.I)  # Neo4j's :START_ID(Reader)
NEO4J_END = re.compile(r".*:\s*(start|end)_id\b.*", re.I)
PARENT = re.compile(r"(?:parents?|pid|broader|isa|hypernyms?|reportsto|manager|mgr|supervisor)")
PARENT_OF = re.compile(r"parent(.+)|(.+)parent(?:id)?")  # parent_tax_id, CategoryParentID
IDS = ("id", "nodeid", "node", "code", "key", "child")


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """Reduce a column's name to its bare word: `~from`, `From Node` and `fromId` give "from"."""
    name = name[:100]
    if neo4j := NEO4J_END.fullmatch(name.strip()):
        return f"{neo4j[1].lower()}id"
    word = bare(name.removesuffix(":token"))  # RecBole gives each column's type
    found = re.fullmatch(r"(?:id|node)?(.{2,}?)(?:nodeid|node|vertex|idx|id|name|code|key)?", word)
    return found[1] if found else word


def find_ends(header: Sequence[str]) -> tuple[int, int] | None:
    """Return the positions of the source and the destination, if the names tell them.

    Of several readings, as in `user,item,from,to`, the one further left is taken.
    """
    names = [name.strip().lower() for name in header]
    for src, dst in (("src", "dst"), ("source", "target")):
        if src in names and dst in names:
            return names.index(src), names.index(dst)
    found = list(_paired(names))
    if not parent_columns(header):
        found += _by_position_or_kind(names)
    return min(found, key=max, default=None)


def _paired(names: list[str]) -> Iterator[tuple[int, int]]:
    """Yield columns named like `from` and `to`, alone or with the same other words."""
    stems = [stem(name) for name in names]
    for src, dst in (pair.split(":") for pair in PAIRS.split()):
        if src in stems and dst in stems:
            yield stems.index(src), stems.index(dst)
        for i, name in enumerate(names if len(src) > 2 else ()):
            if src in name and not NOT_AN_END.search(name):
                twin = re.sub(rf"^{src}|(?<=[ _.-]){src}(?![a-z])", dst, name, count=1)
                if twin != name and twin in names:
                    yield i, names.index(twin)


def _by_position_or_kind(names: list[str]) -> Iterator[tuple[int, int]]:
    if len(names) == 3 and all(names[1:]):
        if names[0] in ("", "unnamed: 0"):  # a row index
            yield 1, 2
        elif stem(names[1]) in RELATIONS:
            yield 0, 2
    people = [i for i, name in enumerate(names) if kind_of(name) in PEOPLE]
    things = [i for i, name in enumerate(names) if kind_of(name) in THINGS]
    if people and things:
        yield people[0], things[0]
    for i, name in enumerate(names[:3]):
        twin = name[:-1] + ("2" if name.endswith("1") else "b")
        if FIRST_OF_TWO.fullmatch(name) and twin in names:
            yield i, names.index(twin)


def two_sides(src: str, dst: str) -> tuple[str, str] | None:
    """Return the two types of node, if the names of the end columns say that they differ."""
    spaces = [ID_SPACE.fullmatch(name.strip()) for name in (src, dst)]
    if spaces[0] and spaces[1]:
        return None if spaces[0][1] == spaces[1][1] else (spaces[0][1], spaces[1][1])
    kinds = kind_of(src), kind_of(dst)
    known = all(kind in PEOPLE + THINGS for kind in kinds)
    differ = kinds[0] != kinds[1] and any(kind in THINGS for kind in kinds)
    return kinds if known and differ else None


def says_directed(header: Sequence[str]) -> bool:
    """Tell whether a header is Neo4j's or that of triples, whose edges always have a direction."""
    stems = [stem(name) for name in header]
    triples = bool({"head", "subject"} & {*stems} and {*RELATIONS} & {*stems}) or has_middle_label(
        header
    )
    return triples or any(NEO4J_END.fullmatch(name) for name in header)


def has_middle_label(header: Sequence[str]) -> bool:
    """Tell whether three columns are a triple, such as `h,r,t` or `drug,relation,disease`."""
    is_relation = len(header) == 3 and stem(header[1]) in (*RELATIONS, "r", "p")
    return is_relation and find_ends(header) == (0, 2)


def parent_columns(header: Sequence[str]) -> list[int]:
    """Return the positions of the columns of parents, best first.

    `parent_asin` is none beside `user_id` alone, since no column holds the rows' own asin.
    """
    words, found = [bare(name) for name in header], []
    for i, name in enumerate(header):
        own = _own_column(words[i])
        has_own = own and {own, own + "id", *IDS} & {*words}
        if has_own or PARENT.fullmatch(stem(name)) or PARENT.fullmatch(words[i]):
            found.append(i)
    return sorted(
        found, key=lambda i: (words[i].endswith("name"), not PARENT.fullmatch(stem(header[i])))
    )


def _own_column(parent: str) -> str:
    found = PARENT_OF.fullmatch(parent)
    return (found[1] or found[2]) if found else ""


def is_parent(name: str) -> bool:
    word = bare(name)
    return bool(PARENT.fullmatch(stem(name)) or PARENT.fullmatch(word) or PARENT_OF.fullmatch(word))


def find_parent(header: Sequence[str], data: DataConfig) -> tuple[int, int] | None:
    """Return the positions of the id and the parent, if the table has a row for each node."""
    columns, words = data.columns, [bare(name) for name in header]
    if columns.src or columns.dst or columns.parent == NO_COLUMN or data.bipartite is True:
        return None
    has_text = columns.text not in ((), (NO_COLUMN,))
    if columns.parent:
        parents = [i for i, word in enumerate(words) if word == bare(columns.parent)]
    elif find_ends(header) and not (columns.id or columns.label or columns.features or has_text):
        return None
    else:
        parents = parent_columns(header)
    others = [i for i, word in enumerate(words) if word and i not in parents]
    if not (parents and others):
        return None
    own = _own_column(words[parents[0]])
    for name in (bare(columns.id),) if columns.id else (own, own + "id", *IDS):
        if name and name in words:
            return words.index(name), parents[0]
    return min(others, key=lambda i: not words[i].endswith(("id", "code"))), parents[0]


def bare(name: str) -> str:
    """Reduce "Sub-Category" to "subcategory"."""
    return re.sub(r"[\W_]+", "", name.lower())


def kind_of(name: str) -> str:
    """Return the singular noun in a name such as `userId` or `Books`."""
    word = stem(name).removeprefix("parent")
    return word.removesuffix("s") if word != "business" else word
