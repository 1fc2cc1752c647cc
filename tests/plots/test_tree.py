import cmath
import itertools
import math

import networkx as nx
import numpy as np
import pytest
from matplotlib.image import imread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hgnn_dist
from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.cli.commands import run as command
from hgnn_dist.plots.embeddings import image_bytes
from hgnn_dist.plots.layout import lay_out
from hgnn_dist.plots.naming import branches
from hgnn_dist.plots.scene import hierarchy_scene
from hgnn_dist.store.store import Store
from tests.samples import train


def random_parents(count, seed):
    """In breadth-first order, with chains as well as wide fans."""
    steps = np.random.default_rng(seed).choice([0, 1, 2], count - 2, p=[0.7, 0.2, 0.1])
    return np.r_[-1, np.minimum(np.r_[0, steps.cumsum()], np.arange(count - 1))]


@pytest.mark.parametrize("seed", range(3))
def test_no_two_edges_of_a_layout_cross(seed):
    parents, angles, lengths = lay_out(random_parents(120, seed))
    frames = [np.eye(3)]  # Lorentz matrices
    for parent, angle, length in zip(parents[1:], angles[1:], lengths[1:], strict=True):
        cos, sin, cosh, sinh = np.cos(angle), np.sin(angle), np.cosh(length), np.sinh(length)
        turn = [[1, 0, 0], [0, cos, -sin], [0, sin, cos]]
        frames.append(frames[parent] @ turn @ [[cosh, sinh, 0], [sinh, cosh, 0], [0, 0, 1]])
    points = np.array(frames)[:, :, 0]
    klein = (points[:, 1] + 1j * points[:, 2]) / points[:, 0]  # where geodesics are straight

    def separates(edge, other):
        a, b = klein[list(edge)]
        return np.prod(((klein[list(other)] - a) / (b - a)).imag) < 0

    for one, other in itertools.combinations(list(enumerate(parents))[1:], 2):
        assert set(one) & set(other) or not (separates(one, other) and separates(other, one))


def test_a_hundred_thousand_siblings_are_kept_apart():
    _, angles, lengths = lay_out(np.r_[-1, np.zeros(100_000, np.int64)])
    apart = 2 * np.arcsinh(np.sinh(lengths[2:]) * np.sin(np.diff(angles[1:]) / 2))
    assert 0.3 < apart.min() <= apart.max() < 0.5


def test_a_branch_that_holds_most_nodes_is_divided():
    parents = np.r_[-1, 0, 0, 0, 1, 1, 1, 2, [4] * 9, [5] * 9, [6] * 9]
    tops, branch = branches(parents)
    assert tops.tolist() == [2, 4, 5, 6]
    assert branch.tolist() == [-1, -1, 0, -1, 1, 2, 3, 0, *[1] * 9, *[2] * 9, *[3] * 9]


@pytest.fixture(scope="module")
def dag():
    """Two roots, a lone node, and some further parents."""
    tree = nx.balanced_tree(3, 3)
    edges = [(f"n{child}", f"n{parent}") for parent, child in tree.edges]
    graph = nx.DiGraph([*edges, ("n20", "n3"), ("n30", "top"), ("n30", "n4"), ("n5", "top")])
    graph.add_node("alone")
    return graph


@pytest.fixture(scope="module")
def run(hierarchy_run, dag):
    return hierarchy_run(id=list(dag), parent=["|".join(dag[node]) for node in dag])


def edges_of(scene):
    ids, parents = scene.ids.to_pylist(), scene.layout.parents
    pairs = [*((node, parents[node]) for node in np.flatnonzero(parents > 0)), *scene.links]
    return sorted((ids[child], ids[parent]) for child, parent in pairs)


def test_a_scene_has_every_edge_once_however_the_store_is_divided(run, dag, tmp_path):
    job = InferenceJob(run, None, None)
    hgnn_dist.partition(job.config.data.path, 3, tmp_path / "store")
    whole, divided = (hierarchy_scene(it, "") for it in (job.store(), Store(tmp_path / "store")))
    assert edges_of(whole) == edges_of(divided) == sorted(dag.edges)
    assert whole.ids == divided.ids
    assert "Its 3 roots" in whole.notes[1]
    assert "3 nodes have several parents" in whole.notes[2]


def test_a_node_with_several_labels_has_its_first(tmp_path):
    (tmp_path / "a.csv").write_text("id,parent,label\na,,\nb,a,x|y\nc,a,y\nd,b,\n")
    hgnn_dist.partition(
        tmp_path / "a.csv", 1, tmp_path / "s", {"data.columns.label_separator": "|"}
    )
    scene = hierarchy_scene(Store(tmp_path / "s"), "")
    assert (scene.classes, scene.labels.tolist()) == (["x", "y"], [-1, 0, 1, -1])


def test_edges_from_parent_to_child_are_drawn_the_right_way_up(tmp_path):
    (tmp_path / "a.csv").write_text("src,dst\ntop,a\ntop,b\ntop,c\n")
    hgnn_dist.partition(tmp_path / "a.csv", 1, tmp_path / "s")
    scene = hierarchy_scene(Store(tmp_path / "s"), "")
    assert (scene.ids.to_pylist(), len(scene.links)) == (["top", "a", "b", "c"], 0)
    assert "from parent to child" in scene.notes[1]


def test_too_large_a_hierarchy_keeps_its_top_and_says_so(run, dag):
    scene = hierarchy_scene(InferenceJob(run, None, None).store(), "", most=15)
    kept = {"alone", "top", *(f"n{n}" for n in range(13))}
    assert set(scene.ids.to_pylist()[1:]) == kept
    assert edges_of(scene) == sorted(dag.subgraph(kept).edges)
    assert any("Only the 15 nodes" in note for note in scene.notes)


def test_the_picture_puts_depths_on_rings_and_branches_in_wedges(hierarchy_run, render):
    tree = nx.bfs_tree(nx.balanced_tree(3, 3), 0)
    parents, names = [next(iter(tree.pred[n]), None) for n in tree], [f"$x{n}$" for n in tree]
    figure = hgnn_dist.plot(hierarchy_run(id=list(tree), parent=parents, name=names))
    assert "are not the run's coordinates" in " ".join(" ".join(render(figure)).split())
    axes = figure.axes[0]
    radii = 2 * np.arctanh(np.hypot(*np.array(axes.collections[1].get_offsets()).T))
    assert np.bincount(np.rint(3 * radii / radii.max()).astype(int)).tolist() == [1, 3, 9, 27]
    places = {text.get_text(): complex(*text.get_position()) for text in axes.texts}
    assert len(places) > 30
    for top in (1, 2, 3):
        below = [places[names[n]] for n in nx.descendants(tree, top) if names[n] in places]
        assert max(abs(cmath.phase(it / places[names[top]])) for it in below) < math.pi / 3
    boxes = [text.get_window_extent() for text in axes.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_the_command_writes_either_kind_of_file(run, tmp_path, capsys):
    assert command(["plot", str(run)]) == 0
    assert imread(run / "plots" / "disk.png").std() > 0.05
    assert command(["plot", str(run), "--html", str(tmp_path / "new" / "a.html")]) == 0
    assert capsys.readouterr().out.split()[-1] == str(tmp_path / "new" / "a.html")
    assert hgnn_dist.plot(run, html=tmp_path / "b.html") == str(tmp_path / "b.html")
    assert (tmp_path / "new" / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_page_is_refused_where_it_makes_no_sense(run, tmp_path):
    train(tmp_path / "flat", {"model.name": "gcn", "train.epochs": 1})
    (tmp_path / "other.csv").write_text("child,parent\na,b\nc,b\n")
    for folder, name, given, message in [
        (run, "a.png", {}, "must end in .html"),
        (run, "a.html", {"picture": "curves"}, "For the curves picture, use --out"),
        (run, "a.html", {"graph": tmp_path / "other.csv"}, "cannot answer for this graph"),
        (tmp_path / "flat", "a.html", {}, "Euclidean embeddings of model.name=gcn"),
    ]:
        with pytest.raises(hgnn_dist.InputError, match=message):
            hgnn_dist.plot(folder, html=tmp_path / name, **given)
    assert not list(tmp_path.glob("a.*"))


def test_tensorboard_gets_the_same_picture(run, tmp_path):
    path = InferenceJob(run, None, None).config.data.path
    given = {"task": "hierarchy", "data.path": path, "output.dir": tmp_path / "run"}
    hgnn_dist.train(None, given, progress=False)
    board = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    (image,) = board.Images("embeddings/disk")
    assert image.encoded_image_string == image_bytes(hgnn_dist.plot(tmp_path / "run"))
