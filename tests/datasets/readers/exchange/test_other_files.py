import io
import pickle
import tarfile
import zipfile

import networkx as nx
import numpy as np
import pytest
from scipy.io import savemat

from hgnn_dist.datasets.readers import source_files


def saved(save):
    save(stream := io.BytesIO())
    return stream.getvalue()


def zipped(name):
    def save(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(name, "1,2\n")

    return saved(save)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.txt", "m\n RDKit\n\n  2  1  0  0  0  0  0  0  0  0999 V2000\n", "an SDF"),
        ("g.txt", "// g\ndigraph G {\n a -> b\n}\n", "Graphviz DOT"),
        ("g.txt", nx.to_graph6_bytes(nx.petersen_graph()), "graph6"),
        ("g.col", "c x\np edge 2 1\ne 1 2\n", "a DIMACS file"),
        ("g.txt", "4 3\n2\n1 3\n2 4\n3\n", "a METIS file"),
        ("g", zipped("[Content_Types].xml"), "a spreadsheet"),
        ("g.xls", bytes.fromhex("d0cf11e0a1b11ae1"), "a spreadsheet"),
        ("g", zipped("g.csv"), "an archive"),
        ("g", tarfile.TarInfo("g.csv").tobuf(), "an archive"),
        ("g.p", pickle.dumps([(1, 2)]), "a pickle"),
        ("g", saved(lambda stream: np.save(stream, np.eye(2))), "a NumPy"),
        ("g.mat", saved(lambda stream: savemat(stream, {"A": np.eye(2)})), "a MATLAB file"),
        ("g.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "OWL/XML"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_formats_that_are_not_read_are_named(write, refusal, name, content, message):
    assert f"{name}: is {message}" in refusal(write({name: content}) / name)


@pytest.mark.parametrize("ending", ["net", "mtx", "sif", "adjlist", "json", "mat", "xls", "txt"])
def test_an_edge_list_under_another_formats_name(read, ending):
    assert read(f"out.{ending}", "5 3\n3 4\n").ids.to_pylist() == [5, 3, 4]


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("1 2 3\n2 3 1\n3 1 2\n", 3),
        ("0 1 2\n1 0 3\n2 3 0\n", 2),
        (",src,dst\n0,0,1\n1,1,0\n", 1),
        ("src,dst,weight\n0,1,1\n1,0,1\n1,1,0\n", 1),
        ("% symmetric ties\n1 2\n", 1),
        ("graph tree\ntree root\n", 2),
        ("[[a]],[[b]]\n[[b]],[[c]]\n", 2),
        ("<a> <b>\n<b> <c>\n", 2),
        ("smiles,grins\ngrins,beams\n", 2),
        ("src,dst,smiles\n1,2,CCO\n", 1),
        ("CC(=O)O p1\nCC(C)O p1\n", 2),
    ],
)
def test_edge_lists_that_resemble_other_formats(read, text, edges):
    graph = read("g.txt", text)
    assert (len(graph.edges), "matrix" in str(graph.notes)) == (edges, False)


@pytest.mark.parametrize("name", ["edges.csv", "g.graph", "g.graphml"])
def test_other_graphs_in_a_folder_give_way(write, name):
    others = ["a.gml", "b.gml", "a.mtx", "a.nt", "a.zip", "raw/edge.csv", "raw/num-node-list.csv"]
    folder = write(dict.fromkeys([name, *others], ""))
    assert source_files(folder) == [folder / name]
