"""Random questions in Cypher's notation, and their mappings by igraph and brute force."""

import itertools
import random
from typing import NamedTuple

import igraph
import networkx as nx

CONDITIONS = {  # a blank year is unknown, and so is its negation
    "{}.year > 1": lambda it: it.get("year", 0) > 1,
    "NOT {}.year = 2": lambda it: it.get("year", 2) != 2,
    "({0}.year IS NULL OR {0}.name ENDS WITH '1')": lambda it: (
        "year" not in it or it["name"].endswith("1")
    ),
    "NOT {}:A": lambda it: "A" not in it["label"],
}
LABELS = {
    ":A": lambda it: "A" in it["label"],
    ":A|B": lambda it: bool({"A", "B"} & {*it["label"]}),
    ":B&!C": lambda it: "B" in it["label"] and "C" not in it["label"],
}


def target(seed, directed=False, members=0, several=False, nodes=18, edges=60):
    """Return a multigraph with labels, loops and columns. With `members`, so many side by side."""
    rng, graph = random.Random(seed), nx.MultiDiGraph() if directed else nx.MultiGraph()
    for v in range(nodes * max(members, 1)):
        labels = rng.sample("ABC", rng.randrange(4)) if several else rng.choice("ABC")
        graph.add_node(10 * v, label=labels, name=f"n{v}")
        graph.nodes[10 * v].update({"year": rng.randrange(4)} if rng.random() < 0.8 else {})
        graph.nodes[10 * v].update({"graph": f"g{v % members}"} if members else {})
    for member in range(max(members, 1)):
        own = [*graph][member :: max(members, 1)]
        for _ in range(edges):
            graph.add_edge(rng.choice(own), rng.choice(own), label=rng.choice("xy"))
    return graph


class Question(NamedTuple):
    text: str
    at: dict
    tests: list  # for each node, the keys of CONDITIONS and LABELS
    edges: list  # (u, w, has an arrow, labels, is absent)

    @classmethod
    def draw(cls, seed, graph, connected=False):
        rng = random.Random(seed)
        size = rng.choice([2, 3, 3, 4, 4])
        pairs = [(rng.randrange(u), u) for u in range(1, size)]
        pairs = pairs[: -1 if size < 4 and not connected and rng.random() < 0.2 else None]
        pairs += [(rng.randrange(size), rng.randrange(size))] * (rng.random() < 0.4)
        absent = [(rng.randrange(size), rng.randrange(size)) for _ in range(rng.randrange(3))]
        edges, written = [], ([], [])
        for is_absent, (u, w) in [(0, it) for it in pairs] + [(1, it) for it in absent]:
            arrow = graph.is_directed() and rng.random() < 0.5
            labels = rng.choice(["", "", "", "x", "y", "x|y"])
            edges.append((u, w, arrow, labels, is_absent))
            middle = f"[:{labels}]" * bool(labels)
            forward, back = f"(v{u})-{middle}-{'>' * arrow}(v{w})", f"(v{w})<-{middle}-(v{u})"
            written[is_absent].append(back if arrow and rng.random() < 0.5 else forward)
        keys = [*CONDITIONS, *LABELS]
        tests = [rng.sample(keys, rng.choice([0, 0, 0, 1, 2])) for _ in range(size)]
        nodes = [
            f"(v{u}{''.join(it for it in own if it in LABELS)})" for u, own in enumerate(tests)
        ]
        where = [
            it.format(f"v{u}") for u, own in enumerate(tests) for it in own if it not in LABELS
        ]
        where += [f"NOT {it}" for it in written[1]]
        text = ", ".join(nodes + written[0]) + " WHERE " * bool(where) + " AND ".join(where)
        pinned = rng.sample(range(size), rng.choice([0, 1, 1, 1, 2]))
        at = {f"v{u}": rng.sample([*graph], rng.choice([1, 4, 9])) for u in pinned}
        return cls(text, at, tests, edges)

    def missing(self, graph, images, induced=False):
        """Return how many edges a mapping lacks, or None if it breaks any other rule."""
        rules = CONDITIONS | LABELS
        for u, v in enumerate(images):
            pinned = v in self.at.get(f"v{u}", [v])
            if not (pinned and all(rules[it](graph.nodes[v]) for it in self.tests[u])):
                return None
        if len({graph.nodes[v].get("graph") for v in images}) > 1:
            return None
        used, lacking = set(), set()
        for u, w, arrow, labels, absent in self.edges:
            ends = [(images[u], images[w])] + [(images[w], images[u])] * (not arrow)
            arcs = {
                (*pair, key)
                for pair in ends
                for key, it in (graph.get_edge_data(*pair) or {}).items()
                if it["label"] in (labels or "xy")
            }
            if absent and arcs:
                return None
            used |= arcs
            lacking |= set() if arcs or absent else {(frozenset(ends), labels)}
        if induced and not used >= set(graph.subgraph(images).edges(keys=True)):
            return None
        return len(lacking)

    def mappings(self, graph, induced=False):
        ids, size = [*graph], len(self.tests)
        whole = igraph.Graph(len(ids), [(u // 10, w // 10) for u, w in graph.edges()]).simplify()
        shape = igraph.Graph(size, [it[:2] for it in self.edges if not it[4]]).simplify()
        found = (tuple(ids[v] for v in it) for it in whole.get_subisomorphisms_vf2(shape))
        return sorted(it for it in found if self.missing(graph, it, induced) == 0)

    def symmetries(self):
        """Return the orders of its nodes that ask the same, as it is written."""

        def form(order):
            nodes = {
                (order[u], frozenset(own), frozenset(self.at.get(f"v{u}", ())))
                for u, own in enumerate(self.tests)
            }
            return nodes, {
                (frozenset([(order[u], order[w]), *[(order[w], order[u])] * (not arrow)]), *rest)
                for u, w, arrow, *rest in self.edges
            }

        orders = [*itertools.permutations(range(len(self.tests)))]
        return [it for it in orders if form(it) == form(orders[0])]


def rows(table):
    """Return the sorted mappings in an answer's table."""
    names = [it for it in table.column_names if it != "query"]
    return sorted(zip(*(table[it].to_pylist() for it in names), strict=True))
