"""Tell from a header which columns hold the two ends of an edge, and what kind of graph it is."""

import re
from collections.abc import Sequence
from functools import lru_cache

from hgnn_dist.config.schema import NO_COLUMN, DataConfig

# Source and destination, best first.
PAIRS = """src:dst source:target from:to child:parent head:tail startid:endid src:dest src:tgt
    src:trg src:target source:dest source:destination origin:destination subject:object
    sender:receiver sender:recipient hyponym:hypernym start:end u:v"""
PEOPLE = """user customer member reader buyer client visitor reviewer student author actor patient
    listener viewer player shopper""".split()  # noqa: SIM905
THINGS = """item movie film product book song track artist album asin isbn business restaurant venue
    article paper game anime video course recipe tag genre drug gene disease""".split()  # noqa: SIM905
FIRST_OF_TWO = re.compile(r"[a-z][a-z_ .-]*(1|[ _.-]a)")  # id1, or gene_a
ID_SPACE = re.compile(r".*:\s*(?:start_|end_)?id\s*\((.+)\)", re.I)  # Neo4j's :START_ID(Reader)
NEO4J_END = re.compile(r".*:\s*(start|end)_id\b.*", re.I)
PARENT = re.compile(r"(?:parents?|pid|broader|isa|hypernyms?|reportsto|manager|supervisor)")
PARENT_OF = re.compile(r"parent(.+)|(.+)parent(?:id)?")  # parent_tax_id, CategoryParentID
IDS = ("id", "nodeid", "node", "code", "key", "child")


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """Reduce a column's name to its bare word: `~from`, `From Node` and `fromId` give "from"."""
    name = name[:100]
    if neo4j := NEO4J_END.fullmatch(name.strip()):
        return f"{neo4j[1].lower()}id"
    word = _word(name)
    bare = re.fullmatch(r"(?:id|node)?(.{2,}?)(?:nodeid|node|vertex|idx|id|name|code|key)?", word)
    return bare[1] if bare else word


def find_ends(header: Sequence[str]) -> tuple[int, int] | None:
    """Return the positions of the source and the destination, if the names tell them."""
    names = [name.strip().lower() for name in header]
    stems = [stem(name) for name in names]
    for pair in PAIRS.split():
        for words in (names, stems):
            src, dst = pair.split(":")
            if src in words and dst in words:
                return words.index(src), words.index(dst)
    if len(names) == 3 and names[0] in ("", "unnamed: 0") and all(names[1:]):  # a row index
        return None if any(map(is_parent, names)) else (1, 2)
    if any(map(is_parent, names)):
        return None
    people = [i for i, word in enumerate(header) if kind_of(word) in PEOPLE]
    things = [i for i, word in enumerate(header) if kind_of(word) in THINGS]
    if people and things:
        return people[0], things[0]
    for i, name in enumerate(names[:3]):
        twin = name[:-1] + ("2" if name.endswith("1") else "b")
        if FIRST_OF_TWO.fullmatch(name) and twin in names:
            return i, names.index(twin)
    return None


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
    stems = set(map(stem, header))
    triples = bool({"head", "subject"} & stems and {"relation", "rel", "predicate"} & stems)
    return triples or any(NEO4J_END.fullmatch(name) for name in header)


def is_parent(name: str) -> bool:
    word = _word(name)
    return bool(PARENT.fullmatch(stem(name)) or PARENT.fullmatch(word) or PARENT_OF.fullmatch(word))


def find_parent(header: Sequence[str], data: DataConfig) -> tuple[int, int] | None:
    """Return the positions of the id and the parent, if the table has a row for each node."""
    columns, words = data.columns, [_word(name) for name in header]
    if columns.src or columns.dst or columns.parent == NO_COLUMN:
        return None
    has_text = columns.text not in ((), (NO_COLUMN,))
    if columns.parent:
        parents = [i for i, word in enumerate(words) if word == _word(columns.parent)]
    elif find_ends(header) and not (columns.id or columns.label or columns.features or has_text):
        return None
    else:  # of parent_name and parent_id, the latter
        parents = [i for i, name in enumerate(header) if is_parent(name)]
        parents.sort(
            key=lambda i: (words[i].endswith("name"), not PARENT.fullmatch(stem(header[i])))
        )
    others = [i for i, word in enumerate(words) if word and i not in parents]
    if not (parents and others):
        return None
    suffix = PARENT_OF.fullmatch(words[parents[0]])
    own = (suffix[1] or suffix[2]) if suffix else ""
    for name in (_word(columns.id),) if columns.id else (own, own + "id", *IDS):
        if name and name in words:
            return words.index(name), parents[0]
    return min(others, key=lambda i: not words[i].endswith(("id", "code"))), parents[0]


def _word(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def kind_of(name: str) -> str:
    """Return the singular noun in a name such as `userId` or `Books`."""
    word = stem(name)
    return word.removesuffix("s") if word != "business" else word
