"""Tell from a header which columns hold the two ends of an edge, and what kind of graph it is."""

import re
from collections.abc import Sequence
from functools import lru_cache

# Source and destination, best first.
PAIRS = """src:dst source:target from:to child:parent head:tail startid:endid src:dest src:tgt
    src:trg src:target source:dest source:destination origin:destination subject:object
    sender:receiver sender:recipient hyponym:hypernym start:end u:v"""
PEOPLE = """user customer member reader buyer client visitor reviewer student author actor patient
    listener viewer player shopper"""
THINGS = """item movie film product book song track artist album asin isbn business restaurant venue
    article paper game anime video course recipe tag genre drug gene disease"""
NUMBERED = re.compile(r"(.*[a-z].*?)([12])|(.+[ _.-])([ab])")  # id1 and id2, gene_a and gene_b
ID_SPACE = re.compile(r".*:\s*(?:start_|end_)?id\s*\((.+)\)", re.I)  # Neo4j's :START_ID(Reader)
NEO4J_END = re.compile(r".*:\s*(start|end)_id\b.*", re.I)
PARENT = re.compile(r"parent.*|.*parent|pid|broader|isa|hypernym|reportsto")


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """Reduce a column's name to its bare word: `~from`, `From Node` and `fromId` give "from"."""
    if neo4j := NEO4J_END.fullmatch(name.strip()):
        return f"{neo4j[1].lower()}id"
    word = re.sub(r"[\W_]+", "", name.lower())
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
    people = [i for i, word in enumerate(stems) if _kind(word) in PEOPLE.split()]
    things = [i for i, word in enumerate(stems) if _kind(word) in THINGS.split()]
    if people and things:
        return people[0], things[0]
    numbered = [NUMBERED.fullmatch(name) for name in names]
    for i, found in enumerate(numbered):
        twin = found and names[i][:-1] + {"1": "2", "a": "b"}.get(names[i][-1], "\0")
        if twin in names and i < 2:
            return i, names.index(twin)
    return None


def two_sides(src: str, dst: str) -> tuple[str, str] | None:
    """Return the two types of node, if the names of the end columns say that they differ."""
    spaces = [ID_SPACE.fullmatch(name.strip()) for name in (src, dst)]
    if spaces[0] and spaces[1]:
        return None if spaces[0][1] == spaces[1][1] else (spaces[0][1], spaces[1][1])
    kinds = _kind(stem(src)), _kind(stem(dst))
    known = all(kind in PEOPLE.split() + THINGS.split() for kind in kinds)
    differ = kinds[0] != kinds[1] and any(kind in THINGS.split() for kind in kinds)
    return kinds if known and differ else None


def is_parent(name: str) -> bool:
    return PARENT.fullmatch(stem(name)) is not None


def _kind(word: str) -> str:
    return word.removesuffix("s") if word != "business" else word
