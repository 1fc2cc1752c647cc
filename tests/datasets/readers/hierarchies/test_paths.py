import random

import networkx as nx
import pytest

from hgnn_dist.datasets.readers.hierarchies.paths import opens

GARDEN = "Garden\nGarden > Clay Pots\nGarden > Clay Pots > Glazed\nGarden > Seeds\n"
LINKS = {
    ("Garden > Clay Pots", "Garden"),
    ("Garden > Clay Pots > Glazed", "Garden > Clay Pots"),
    ("Garden > Seeds", "Garden"),
}


@pytest.mark.parametrize("joint", [" > ", ">", " >> ", " » ", "/", " / ", "::", "|", "\\"])
def test_each_mark(read, links, texts, joint):
    graph = read(GARDEN.replace(" > ", joint))
    assert links(graph) == {tuple(it.replace(" > ", joint) for it in pair) for pair in LINKS}
    assert list(texts(graph).values()) == ["Garden", "Clay Pots", "Glazed", "Seeds"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GARDEN.replace("\n", "  \r\n\r\n"),
        "Garden > Seeds\nGarden > Clay Pots > Glazed",
        "Garden>Seeds\nGarden > Clay Pots > Glazed >\n",
        "#Version 2\n# Our shop\n" + GARDEN + GARDEN,
        "Our shop\nCategory\n" + GARDEN,
        "".join(f'"{line}",,\n' for line in GARDEN.splitlines()),
    ],
)
def test_ways_of_saving(read, links, text):
    graph = read(text, "a.csv.gz")
    assert (links(graph), graph.num_nodes) == (LINKS, 4)


def test_a_random_forest_equals_the_prefix_tree_of_networkx(read, links):
    pick = random.Random(0)
    paths = [pick.choices("abc", k=pick.randint(2, 6)) for _ in range(200)]
    trie = nx.prefix_tree(paths)
    trie.remove_node(-1)
    routes = nx.shortest_path(trie, 0)
    ids = {v: " > ".join(trie.nodes[u]["source"] for u in route[1:]) for v, route in routes.items()}
    graph = read("\n".join(map(" > ".join, paths)))
    assert links(graph) == {(ids[child], ids[parent]) for parent, child in trie.edges if parent}


@pytest.mark.parametrize(
    ("form", "ids"),
    [("{} - {}", [412, 413, 9]), ("gid://s/{} : {}", ["gid://s/412", "gid://s/413", "gid://s/9"])],
)
def test_ids_before_the_paths(read, links, texts, form, ids):
    top = "Food, Drink & Tobacco"
    rows = {412: top, 413: f"{top} > Tea", 9: f"{top} > Tea > Green - loose"}
    graph = read("# Version: 2021-09-21\n" + "\n".join(form.format(*it) for it in rows.items()))
    assert links(graph) == {(ids[1], ids[0]), (ids[2], ids[1])}
    assert texts(graph) == dict(zip(ids, [top, "Tea", "Green - loose"], strict=True))


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("TVs > >50 inch\nTVs > AC/DC", ["TVs", "TVs > >50 inch", "TVs > AC/DC"]),
        ("/usr/lib\n/usr/bin", ["/usr", "/usr/lib", "/usr/bin"]),
        ("path\na|b|c\na|b|d", ["a", "a|b", "a|b|c", "a|b|d"]),
        ("1 - A > 2 - B\n1 - A", ["1 - A", "1 - A > 2 - B"]),
        ("a, b > c\na, b > d\ne > f", ["a, b", "a, b > c", "a, b > d", "e", "e > f"]),
        ("\xe9 a > b\ne\u0301\xa0a > c", ["\xe9 a", "\xe9 a > b", "\xe9 a > c"]),
        ("7 - A > B\n8 - A > C", ["A", "7", "8"]),
    ],
)
def test_ids(read, text, ids):
    assert read(text).ids.to_pylist() == ids


def test_a_deep_path_has_short_ids(read):
    graph = read(" > ".join(["n"] * 3000))
    assert graph.arcs.ends.tolist() == [[i + 1, i] for i in range(2999)]
    assert max(map(len, graph.ids.to_pylist())) < 1100


@pytest.mark.parametrize(
    "text",
    [
        "a|b\nb|c",
        "a|b|1\nb|c|2",
        "My graph\na|b\nb|c",
        "a/b c/d\na/b c/e",
        "usr usr/lib\nusr usr/lib/x",
        "a/b c/d {}\na/b c/e {'w': 1}",
        "std::map\tstd::pair\nstd::set\tstd::pair",
        "parent,child\nA,A > B\nA > B,A > B > C",
        "A > B, A\nA > C, A",
        "Edges of 2020/21\n1 2\n2 3",
        "id,path\n1,A\n2,A > B",
        "id,path\n1,A\n2,A > B\n,\n,",
        "Taxonomy\nsrc|dst\na|b",
        "src, dst\nA, A > B\nA, A > B > C",
        "a -> b\nb -> c",
        "<a> <p> <b> .",
        "1 2\n2 3",
    ],
)
def test_other_files_are_left_alone(text):
    assert not opens(text.splitlines())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 - A\n2 - A > B\nA > C", "line 3: 'A > C' has no id"),
        ("1 - A\n2 - A > B\n2 - A > C", "line 3: two nodes would have the id '2'"),
        ("1 - A\n2 - A > B\n3 - A > B", "line 3: 'A > B' already has the id '2'"),
    ],
)
def test_faults_are_named(write, refusal, text, message):
    assert message in refusal(write({"a.txt": text}) / "a.txt")
