"""Tell from a header which columns are the levels of a hierarchy, and which name its items."""

import re
from collections import defaultdict

from hgnn_dist.datasets.readers.ends import bare
from hgnn_dist.datasets.readers.hierarchies.breadcrumbs import CATEGORY_HEADER, PATH_HEADER

RANKS = """domain superkingdom realm kingdom subkingdom superphylum phylum division subphylum
    superclass class subclass infraclass superorder order suborder infraorder superfamily family
    subfamily tribe subtribe genus subgenus species subspecies strain"""
NUMBERED = r"(l|\w*(?:level|lvl|lv|tier|categor(?:y|yl)|catl?)|rank|depth)(\d{1,5})(name|label|)"
ITEM_ID = r"(item|product|article|sample|otu|asv|feature)(id|code|no|number)|sku|asin|item|product"
CATEGORY_ID = r"(category|cat|node)(id|code)"
TAXON_ID = r"tax(on)?id"
IDS: tuple[str, ...] = (ITEM_ID, "id", "code", CATEGORY_ID, TAXON_ID)
NAMES: tuple[str, ...] = (
    "(item|product)(name|title)",
    "name",
    "title",
    "(category|scientific|common)name",
)


def find_levels(header: list[str]) -> list[int]:
    """Return the positions of the levels from the top down, or of one column of paths, or []."""
    words = [bare(name) for name in header]
    series = defaultdict(list)
    for i, word in enumerate(words):
        if found := re.fullmatch(NUMBERED, word):
            series[found[1], found[3]].append((int(found[2]), i))
    if len(numbered := max(series.values(), key=len, default=[])) > 1:
        return [i for _, i in sorted(numbered)]
    ranks = [rank for rank in RANKS.split() if rank in words]
    # Two such words, as in order,class, may mean something else.
    if len(ranks) > 2 or (len(ranks) == 2 and {"kingdom", "phylum", "genus"} & set(ranks)):
        return [words.index(rank) for rank in ranks]
    words = [re.sub("^(main|top)|name$", "", word) for word in words]
    for word in words:
        chain = [word, f"sub{word}", f"subsub{word}", f"subsubsub{word}"]
        if word and not word.startswith("sub") and chain[1] in words:
            return [words.index(it) for it in chain if it in words]
    patterns = (PATH_HEADER, CATEGORY_HEADER)
    return [i for it in patterns for i, name in enumerate(header) if re.fullmatch(it, name)][:1]


def find_column(header: list[str], patterns: tuple[str, ...], taken: list[int]) -> int | None:
    """Return the position of the free column that fits the earliest pattern."""
    free = [i for i in range(len(header)) if i not in taken]
    return next((i for it in patterns for i in free if re.fullmatch(it, bare(header[i]))), None)
